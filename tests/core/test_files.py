import os

import pytest

from mjuglass import ConflictError, ResourceError
from mjuglass.core import InputGuard, NextStep, open_atomic_file, write_file, write_output


@pytest.fixture
def existing_file(tmp_path):
    path = tmp_path / "mask.png"
    path.write_bytes(b"old")
    return path


def test_open_atomic_file_keeps_old_content_after_interruption(existing_file, tmp_path):
    with pytest.raises(KeyboardInterrupt), open_atomic_file(existing_file) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert existing_file.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [existing_file]


def test_write_file_reports_os_error_with_path(existing_file):
    path = existing_file / "child.txt"
    with pytest.raises(ResourceError, match="cannot be written") as error_info:
        write_file(path, "text")
    assert error_info.value.location == str(path)


def test_write_output_accepts_equal_content(existing_file):
    write_output(existing_file, b"old", overwrite=False)
    assert existing_file.read_bytes() == b"old"


def test_write_output_rejects_other_content(existing_file):
    with pytest.raises(ConflictError) as error_info:
        write_output(existing_file, b"new", overwrite=False)
    assert error_info.value.next_step is NextStep.OVERWRITE
    assert existing_file.read_bytes() == b"old"


def test_write_output_overwrites_on_request(existing_file):
    write_output(existing_file, b"new", overwrite=True)
    assert existing_file.read_bytes() == b"new"


def test_input_guard_rejects_hard_link_to_input(existing_file, tmp_path):
    os.link(existing_file, tmp_path / "link.png")
    with pytest.raises(ConflictError, match="is an input"):
        InputGuard([existing_file]).check_output(tmp_path / "link.png")
