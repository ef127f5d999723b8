"""`Workspace` as a notebook uses it."""

import dataclasses
import io
from contextlib import redirect_stdout

import pandas as pd
import pytest
from PIL import Image

from mjuglass import InvalidInputError, Workspace
from tests.helpers import SIZE, make_box_shape, requires_torch, write_image_set, write_labelme
from tests.workspace.helpers import MINIMAL_RECIPE, SPLIT_COUNTS, list_frame_ids

MAX_REPR_LENGTH = 2000


@pytest.fixture(scope="module")
def notebook_workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("notebook"))


@pytest.fixture(scope="module")
def stdout():
    return io.StringIO()


@pytest.fixture(scope="module")
def results(notebook_workspace, mju_set, stdout, tmp_path_factory):
    """The results of the methods that need no torch, by method name."""
    workspace = notebook_workspace
    directory = tmp_path_factory.mktemp("files")
    results = {}
    with redirect_stdout(stdout):
        results["import_paths"] = workspace.import_paths(mju_set, size=SIZE)
        frame_id = list_frame_ids(workspace)[0]
        path = write_labelme(directory / f"{frame_id}.json", [make_box_shape(0, 0, 5, 5)])
        results["import_annotations"] = workspace.import_annotations(path)
        results["undo_annotations"] = workspace.undo_annotations()
        results["remove_frames"] = workspace.remove_frames(frame_id)
        results["restore_frames"] = workspace.restore_frames(frame_id)
        results["build_splits"] = workspace.build_splits()
        results["audit_dataset"] = workspace.audit_dataset()
        results["evaluate_run"] = workspace.evaluate_run("holes")
        results["export_dataset"] = workspace.export_dataset("hdf5", directory / "glass.h5")
        results["read_status"] = workspace.read_status()
    return results


@pytest.fixture(scope="module")
def torch_results(notebook_workspace, results, stdout, tmp_path_factory):
    """The results of the methods that need torch, by method name."""
    workspace = notebook_workspace
    with redirect_stdout(stdout):
        run = workspace.train_model("pspnet-rgb", recipe=MINIMAL_RECIPE)
        return {
            "train_model": run,
            "run_benchmark": workspace.run_benchmark("pspnet-rgb", recipe=MINIMAL_RECIPE),
            "predict_masks": workspace.predict_masks(
                run, "test", output_directory=tmp_path_factory.mktemp("masks")
            ),
        }


@pytest.fixture(params=["results", pytest.param("torch_results", marks=requires_torch)])
def results_by_method(request):
    return request.getfixturevalue(request.param)


@pytest.mark.usefixtures("results_by_method")
def test_methods_print_nothing_to_stdout(stdout):
    assert stdout.getvalue() == ""


def test_results_are_frozen(results_by_method):
    for result in results_by_method.values():
        for field in dataclasses.fields(result):
            with pytest.raises(dataclasses.FrozenInstanceError):
                setattr(result, field.name, None)


def test_results_have_short_repr(results):
    for method, result in results.items():
        assert len(repr(result)) < MAX_REPR_LENGTH, method


def test_evaluation_frames_is_data_frame(results):
    frames = results["evaluate_run"].frames
    assert isinstance(frames, pd.DataFrame)
    assert len(frames) == SPLIT_COUNTS["test"]


def test_plot_frame_returns_pil_image(results):
    result = results["evaluate_run"]
    assert isinstance(result.plot_frame(result.frames["id"][0]), Image.Image)


@requires_torch
def test_list_runs_returns_data_frame(notebook_workspace, torch_results):
    table = notebook_workspace.list_runs()
    assert isinstance(table, pd.DataFrame)
    assert table["name"].tolist() == [torch_results["train_model"].name]


@requires_torch
def test_benchmark_table_is_data_frame(torch_results):
    assert isinstance(torch_results["run_benchmark"].table, pd.DataFrame)


def test_workspace_creates_no_directory_until_it_stores_data(workspace):
    assert workspace.list_runs().empty
    assert not workspace.directory.exists()


def test_workspace_expands_home_directory_in_strings(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    write_image_set(tmp_path / "set", range(2))
    assert Workspace("~/lab").import_paths("~/set", size=SIZE).added_count == 2
    assert (tmp_path / "lab/dataset").is_dir()


@pytest.mark.parametrize(
    ("method", "arguments", "invalid_name"),
    [
        ("import_paths", {"size": "64x48"}, "size"),
        ("label_frames", {"count": 0}, "count"),
        ("build_splits", {"difficult_count": 1.5}, "difficult_count"),
        ("run_benchmark", {"seeds": 0}, "seeds"),
        ("run_benchmark", {"seed": -1}, "seed"),
    ],
)
def test_method_names_invalid_argument(workspace, method, arguments, invalid_name):
    with pytest.raises(InvalidInputError, match=f"^{invalid_name} must be"):
        getattr(workspace, method)(**arguments)
