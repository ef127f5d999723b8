import json

import pytest

from mjuglass import CorruptDataError, UnsupportedVersionError


@pytest.fixture
def record_file(populated_workspace):
    return populated_workspace.train_model("holes", recipe="smoke").directory / "run.json"


def test_evaluate_run_rejects_later_format(workspace, record_file):
    record_file.write_text(json.dumps(json.loads(record_file.read_bytes()) | {"format_version": 2}))
    with pytest.raises(UnsupportedVersionError, match="Upgrade mjuglass") as error_info:
        workspace.evaluate_run(record_file.parent)
    assert error_info.value.version == 2
    assert error_info.value.location == str(record_file)


def test_evaluate_run_rejects_record_with_missing_key(workspace, record_file):
    document = json.loads(record_file.read_bytes())
    del document["seed"]
    record_file.write_text(json.dumps(document))
    with pytest.raises(CorruptDataError, match="no 'seed'"):
        workspace.evaluate_run(record_file.parent)


def test_list_runs_accepts_record_without_parent_key(workspace, record_file):
    document = json.loads(record_file.read_bytes())
    del document["parent"]
    record_file.write_text(json.dumps(document))
    assert workspace.list_runs()["parent"].isna().tolist() == [True]
