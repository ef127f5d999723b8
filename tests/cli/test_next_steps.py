import pytest

from tests.helpers import SIZE, write_image_set


def test_info_suggests_capture_without_dataset(cli):
    assert "mjuglass capture" in cli.run_failing("info")


@pytest.mark.parametrize(
    ("roles", "expected_command"),
    [(["image"], "mjuglass annotate"), (["image", "mask"], "mjuglass build-split")],
)
def test_info_gives_next_command(cli, workspace, tmp_path, roles, expected_command):
    workspace.import_paths(write_image_set(tmp_path / "set", range(12), roles), size=SIZE)
    assert cli.run_json("info")["next"] == expected_command
