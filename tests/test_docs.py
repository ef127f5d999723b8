"""The manual's examples, extracted from its pages and executed."""

import importlib.util
import re
import runpy
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mjuglass import Workspace
from tests.annotate.helpers import mock_labelme
from tests.helpers import (
    SIZE,
    SIZE_OPTION,
    CommandRunner,
    make_box_shape,
    make_scene_frame,
    requires_torch,
    write_labelme,
    write_tum_sequence,
)
from tests.workspace.helpers import SPLIT_COUNTS

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("**/*.md")])
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!http)(?P<path>[^)#]*)#?(?P<anchor>[^)]*)\)")


def extract_code_blocks(page_name, language):
    text = (DOCS / page_name).read_text("utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def apply_substitutions(code, substitutions):
    """Replace each regular expression in `substitutions`, which must occur in `code`."""
    for pattern, replacement in substitutions.items():
        code, count = re.subn(pattern, replacement, code, flags=re.MULTILINE)
        assert count, f"the example no longer contains {pattern!r}"
    return code


def run_python_example(page_name, keyword, substitutions=None):
    """Execute the page's only example that contains `keyword`, and return its variables."""
    (code,) = [block for block in extract_code_blocks(page_name, "python") if keyword in block]
    variables = {}
    exec(apply_substitutions(code, substitutions or {}), variables)
    return variables


def run_guide(directory, guide_name, substitutions):
    """Run a guide's commands, and return their output.

    `substitutions` replaces the arguments that need hardware, the network or hours.
    """
    script = "".join(extract_code_blocks(f"guides/{guide_name}.md", "sh"))
    lines = apply_substitutions(script, substitutions).splitlines()
    run_command = CommandRunner(directory)
    return "".join(run_command(*shlex.split(line)[1:]) for line in lines)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture
def current_workspace(workspace, monkeypatch):
    """`workspace`, as the current directory."""
    workspace.directory.mkdir(exist_ok=True)
    monkeypatch.chdir(workspace.directory)
    return workspace


@pytest.fixture
def split_workspace(current_workspace, populated_workspace):
    current_workspace.build_splits()
    return current_workspace


def test_dataset_example_selects_split_and_camera(split_workspace):
    assert len(run_python_example("dataset.md", "read_batch")["data"]) == SPLIT_COUNTS["train"] / 2


def test_hdf5_example_reads_first_training_frame(split_workspace):
    split_workspace.export_dataset("hdf5", "glass.h5")
    expected = split_workspace.load_dataset("train")[0]["depth"]
    np.testing.assert_array_equal(run_python_example("dataset.md", "h5py")["depth"], expected)


@pytest.mark.parametrize(
    ("library", "depth_key", "mask_key"),
    [("torchvision", 1, 2), ("albumentations", "depth", "mask")],
)
def test_transform_example_keeps_depth_aligned_with_mask(
    populated_workspace, monkeypatch, library, depth_key, mask_key
):
    if not importlib.util.find_spec(library):
        pytest.skip(f"{library} is not installed")
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    function_name = f"with_{library}"
    transform = run_python_example("dataset.md", function_name)[function_name]
    for sample in populated_workspace.load_dataset(transform=transform):
        depth, mask = np.asarray(sample[depth_key]), np.asarray(sample[mask_key])
        np.testing.assert_array_equal(depth == 0, mask == 1)


@requires_torch
def test_workspace_example_plots_worst_frame(mju_set, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name in ("images", "depth", "mask"):
        shutil.make_archive(name, "zip", mju_set, name)
    variables = run_python_example("python.md", "plot_frame", {'"quick"': '"smoke"'})
    result = variables["result"]
    assert capsys.readouterr().out == f"{result.iou} {result.miou} {result.biou}\n"
    assert result.frame_count == SPLIT_COUNTS["test"]
    assert variables["worst"]["iou"] == result.frames["iou"].min()
    assert isinstance(variables["image"], Image.Image)


@requires_torch
def test_paper_guide_benchmarks_both_split_kinds(current_workspace, mju_set):
    shutil.copytree(mju_set, "mju")
    Path("tiny.yaml").write_text("{base: smoke, max_steps: 2}")
    substitutions = {
        "download mju-glass": shlex.join(["import", "mju", *SIZE_OPTION]),
        "--difficult 400": "--difficult 4",
        "--seeds 3": "--seeds 2 --models pspnet",
        "(benchmark|build-split) ": r"\1 --recipe tiny.yaml ",
    }
    output = run_guide(current_workspace.directory, "paper", substitutions)
    assert "Split: at random" in output
    assert "Split: by time group" in output


@requires_torch
def test_own_dataset_guide_exports_corrected_drafts(current_workspace, mju_set, monkeypatch):
    def label_every_second_image(images):
        for image in images[::2]:
            write_labelme(image.with_suffix(".json"), [make_box_shape(3, 3, 30, 30)])

    mock_labelme(monkeypatch, label_every_second_image)
    frames = [make_scene_frame(seed, 640, 480) for seed in range(3)]
    write_tum_sequence(current_workspace.directory / "sequence", frames)
    current_workspace.import_paths([mju_set / "images", mju_set / "depth"], size=SIZE)
    substitutions = {
        "doctor": "doctor --source sim --cameras 1",
        "--cameras 2": "--source replay:sequence",
        "--recipe quick": "--recipe smoke",
    }
    output = run_guide(current_workspace.directory, "own-dataset", substitutions)
    assert "Exported 46 frames" in output
    origins = set(current_workspace.load_dataset().frames["mask_origin"])
    assert "model-labelled, corrected" in origins


@pytest.fixture(scope="module")
def robot_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("robot")


@pytest.fixture(scope="module")
def robot_output(robot_directory):
    """The output of the robot guide, which leaves glass.onnx in `robot_directory`."""
    from mjuglass.workspace import add_simulated_frames

    add_simulated_frames(Workspace(robot_directory), scene_count=6, views_per_scene=1, seed=0)
    substitutions = {
        "train lite": "train lite --recipe smoke",
        "-paper-": "-smoke-",
        " live ": " live:sim ",
        "--duration 30": "--duration 1",
    }
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(robot_directory)
        return run_guide(robot_directory, "robot", substitutions)


@requires_torch
def test_robot_guide_predicts_with_onnx_runtime(robot_output):
    assert "ONNX Runtime on CPU" in robot_output


@requires_torch
@pytest.mark.usefixtures("robot_output")
def test_robot_guide_writes_video_and_obstacles(robot_directory):
    assert (robot_directory / "check/cam1.mp4").is_file()
    assert (robot_directory / "check/obstacles.mcap").is_file()


@requires_torch
@pytest.mark.usefixtures("robot_output")
def test_obstacle_example_fills_depth(robot_directory, monkeypatch):
    monkeypatch.chdir(robot_directory)
    assert run_python_example("python.md", "ObstacleFinder")["obstacles"].depth.shape == (480, 640)


def test_commands_page_is_current(tmp_path):
    # The script writes the page into its own directory.
    runpy.run_path(shutil.copy(DOCS / "write_commands.py", tmp_path), run_name="__main__")
    expected = (tmp_path / "commands.md").read_text("utf-8")
    assert (DOCS / "commands.md").read_text("utf-8") == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for path, anchor in RELATIVE_LINK_PATTERN.findall(page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            assert anchor in list_anchors(target)
