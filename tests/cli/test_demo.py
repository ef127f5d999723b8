import pytest

from tests.helpers import SIZE, requires_torch

pytestmark = requires_torch


@pytest.fixture
def short_demo(monkeypatch, mju_set):
    """Replace the recording with an import, and train one model for two steps."""
    from mjuglass.workspace import demo

    def import_frames(workspace, *_arguments, **_options):
        workspace.import_paths(mju_set, size=SIZE)

    monkeypatch.setattr(demo, "add_simulated_frames", import_frames)
    monkeypatch.setattr(demo, "MODELS", ["pspnet-wff"])
    monkeypatch.setattr(demo, "RECIPE", demo.RECIPE._replace(overrides={"max_steps": 2}))


@pytest.mark.usefixtures("short_demo")
def test_demo_prints_table_and_image_path(cli):
    output = cli("demo")
    (markdown_file,) = cli.root.glob("demo/reports/*.md")
    assert markdown_file.read_text("utf-8") in output
    assert output.endswith(f"{cli.root / 'demo/reports/demo.png'}\n")


def test_demo_fails_in_directory_with_dataset(populated_cli):
    assert "another directory" in populated_cli.run_failing("demo", ".")
