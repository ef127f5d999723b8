from http import HTTPStatus

import pytest

from mjuglass import CorruptDataError, InvalidInputError, ResourceError
from tests.importers.helpers import MIRROR_FRAME_COUNT, TRUNCATED_BYTES, serve_mirror

pytestmark = pytest.mark.filterwarnings("error::mjuglass.IncompleteResultWarning")


@pytest.fixture
def server(tmp_path, monkeypatch):
    with serve_mirror(tmp_path, monkeypatch) as server:
        yield server


@pytest.mark.parametrize("range_status", [HTTPStatus.PARTIAL_CONTENT, HTTPStatus.OK])
def test_download_dataset_retries_truncated_response(workspace, server, range_status):
    server.truncates_first_response = True
    server.range_status = range_status
    assert workspace.download_dataset("mju-glass").added_count == MIRROR_FRAME_COUNT
    assert server.requested_offsets == [0, TRUNCATED_BYTES, 0, 0]


def test_download_dataset_reuses_downloaded_files(workspace, server):
    workspace.download_dataset("mju-glass")
    server.requested_offsets.clear()
    assert workspace.download_dataset("mju-glass").existing_count == MIRROR_FRAME_COUNT
    assert server.requested_offsets == []


def test_download_dataset_resumes_after_failed_call(workspace, server):
    server.truncates_first_response = True
    server.range_status = HTTPStatus.SERVICE_UNAVAILABLE
    with pytest.raises(ResourceError, match="answered 503"):
        workspace.download_dataset("mju-glass")
    server.truncates_first_response = False
    server.range_status = HTTPStatus.PARTIAL_CONTENT
    server.requested_offsets.clear()
    assert workspace.download_dataset("mju-glass").added_count == MIRROR_FRAME_COUNT
    assert server.requested_offsets[0] == TRUNCATED_BYTES


@pytest.mark.parametrize(
    ("corrupt_content", "error_class", "reason"),
    [
        (lambda content: content[::-1], CorruptDataError, "checksum"),
        (lambda _: b"version lfs", CorruptDataError, "has 11 bytes"),
        (lambda _: None, ResourceError, "answered 404"),
    ],
    ids=["wrong checksum", "wrong size", "missing"],
)
def test_download_dataset_discards_invalid_file(
    workspace, server, corrupt_content, error_class, reason
):
    server.files["depth.zip"] = corrupt_content(server.files["depth.zip"])
    with pytest.raises(error_class, match=reason) as error_info:
        workspace.download_dataset("mju-glass")
    assert error_info.value.location == f"{server.url}/depth.zip"
    assert not list(workspace.directory.rglob("depth.zip*"))
    assert not workspace.paths.dataset.exists()


def test_download_dataset_rejects_unknown_name(workspace, server):
    with pytest.raises(InvalidInputError, match="Did you mean 'mju-glass'"):
        workspace.download_dataset("mju_glass")
    assert server.requested_offsets == []


def test_download_dataset_rejects_url_without_http_scheme(workspace, server, tmp_path):
    with pytest.raises(InvalidInputError, match="is not an http or https URL"):
        workspace.download_dataset("mju-glass", base_url=tmp_path.as_uri())
    assert not workspace.directory.exists()
