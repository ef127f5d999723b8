"""ONNX export, and prediction from the exported file."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest
import torch

from mjuglass import Predictor
from mjuglass.core.errors import InvalidInputError, UnsupportedVersionError
from mjuglass.inference.onnx_backend import MODEL_KEY, VERSION_KEY
from mjuglass.inference.onnx_export import convert_to_onnx
from mjuglass.models import MODEL_NAMES, Architecture, create
from mjuglass.models.serialization import SavedModel, save_model
from mjuglass.models.specs import ModelSpec, get_model_spec
from mjuglass.training.recipes import load_recipe
from tests.helpers import CommandRunner, make_scene_frame


class Export(NamedTuple):
    model_name: str
    run_directory: Path
    onnx_path: Path


class FunctionModule(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, rgb, depth):
        return self.function(rgb, depth)


def save_random_run(directory, model_name, width=96, height=80):
    torch.manual_seed(0)
    recipe = load_recipe({"base": "smoke", "width": width, "height": height})
    config = recipe.resolve_config(model_name)
    network = create(model_name, pretrained=False, architecture=config)
    # With the initial normalization the output is constant, and any export would agree.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.weight.data.fill_(1)
    network(torch.rand(2, 3, height, width), 3 * torch.rand(2, 1, height, width))
    save_model(directory, SavedModel(model_name, config, network))
    return directory


def export_random_run(directory, model_name):
    run_directory = save_random_run(directory / "run", model_name)
    onnx_path = directory / "model.onnx"
    onnx_path.write_bytes(convert_to_onnx(run_directory, *make_scene_frame(0)))
    return Export(model_name, run_directory, onnx_path)


def export_with_metadata(directory, metadata):
    onnx_path = export_random_run(directory, "holes").onnx_path
    model = onnx.load(onnx_path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, onnx_path)
    return onnx_path


@pytest.fixture(scope="module", params=MODEL_NAMES)
def export(request, tmp_path_factory):
    return export_random_run(tmp_path_factory.mktemp("export"), request.param)


@pytest.fixture(scope="module")
def onnx_model(export):
    return onnx.shape_inference.infer_shapes(onnx.load(export.onnx_path), strict_mode=True)


@pytest.fixture(scope="module")
def tum_command(tmp_path_factory, real_data):
    """The command, in a workspace with real frames."""
    command = CommandRunner(tmp_path_factory.mktemp("workspace"))
    command("import", real_data / "tum-sequence")
    return command


@pytest.fixture(scope="module")
def lite_export(tum_command, tmp_path_factory):
    directory = tmp_path_factory.mktemp("lite")
    run_directory = save_random_run(directory / "run", "lite", 320, 240)
    tum_command("export", "onnx", run_directory, "-o", directory / "glass.onnx")
    return Export("lite", run_directory, directory / "glass.onnx")


def test_convert_to_onnx_writes_opset_13(onnx_model):
    assert onnx_model.ir_version <= 8
    assert [(opset.domain, opset.version) for opset in onnx_model.opset_import] == [("", 13)]


def test_convert_to_onnx_writes_no_dynamic_operators(onnx_model):
    operators = {node.op_type for node in onnx_model.graph.node}
    assert not operators & {"Shape", "If", "Loop", "NonZero"}


def test_convert_to_onnx_writes_static_shapes(onnx_model):
    shapes = [
        [dimension.dim_value for dimension in value.type.tensor_type.shape.dim]
        for value in (*onnx_model.graph.input, *onnx_model.graph.output)
    ]
    assert shapes == [[1, 240, 320, 3], [1, 240, 320], [1, 240, 320]]


def test_convert_to_onnx_matches_torch(export):
    expected = Predictor.load(export.run_directory)(*make_scene_frame(1))
    assert np.ptp(expected) > 0.05 or export.model_name == "holes"
    np.testing.assert_allclose(
        Predictor.load(export.onnx_path)(*make_scene_frame(1)), expected, atol=5e-3
    )


@pytest.mark.parametrize(
    ("forward", "message"),
    [
        (
            lambda rgb, depth: 9 * rgb[:, :2] if depth.max() == 0 else 0 * rgb[:, :2],
            "run: on a darker frame without depth",
        ),
        (lambda rgb, depth: rgb[:, :2].double().atan().float(), "run: cannot be written in opset"),
    ],
    ids=["data-dependent branch", "unsupported operator"],
)
def test_convert_to_onnx_rejects_unexportable_model(monkeypatch, forward, message):
    model = SavedModel("user:build", Architecture(width=64, height=64), FunctionModule(forward))
    monkeypatch.setattr("mjuglass.inference.onnx_export.load_model", lambda _: model)
    with pytest.raises(InvalidInputError, match=message):
        convert_to_onnx("run", *make_scene_frame(0))


def test_predictor_matches_torch_on_real_frame(tum_command, lite_export):
    sample = tum_command.load_dataset()[12]
    expected = Predictor.load(lite_export.run_directory)(sample["rgb"], sample["depth"])
    actual = Predictor.load(lite_export.onnx_path)(sample["rgb"], sample["depth"])
    np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_predictor_names_backend(lite_export):
    assert Predictor.load(lite_export.onnx_path).backend == "ONNX Runtime on CPU"


def test_predictor_has_spec_of_exported_model(export):
    assert Predictor.load(export.onnx_path).spec == get_model_spec(export.model_name)


def test_predictor_loads_export_of_unknown_model(tmp_path):
    onnx_path = export_with_metadata(tmp_path, {VERSION_KEY: "1", MODEL_KEY: "future"})
    assert Predictor.load(onnx_path).spec == ModelSpec("future", "future")


def test_predictor_rejects_export_of_later_release(tmp_path):
    with pytest.raises(UnsupportedVersionError):
        Predictor.load(export_with_metadata(tmp_path, {VERSION_KEY: "2"}))


def test_predictor_rejects_foreign_onnx_model(tmp_path):
    with pytest.raises(InvalidInputError, match="mjuglass did not export"):
        Predictor.load(export_with_metadata(tmp_path, {}))


def test_predictor_rejects_non_onnx_file(tmp_path):
    (tmp_path / "text.onnx").write_text("hello")
    with pytest.raises(InvalidInputError, match=r"text\.onnx: is not an ONNX model"):
        Predictor.load(tmp_path / "text.onnx")


def test_export_command_rejects_existing_output(tum_command, lite_export):
    arguments = ["export", "onnx", lite_export.run_directory, "-o", lite_export.onnx_path]
    assert "already exists" in tum_command.run_failing(*arguments)


@pytest.fixture(scope="module")
def prediction_directory(lite_export, real_data, tmp_path_factory):
    """The `masks` and the `home` directory of a predict command that could not import torch."""
    directory = tmp_path_factory.mktemp("prediction")
    (directory / "home").mkdir()
    code = "import sys; sys.modules['torch'] = None; from mjuglass.cli import main; main()"
    arguments = [lite_export.onnx_path, real_data / "tum-sequence", "-o", directory / "masks"]
    subprocess.run(
        [sys.executable, "-c", code, "predict", *arguments],
        check=True,
        env={"HOME": directory / "home"},
    )
    return directory


def test_predict_command_runs_export_without_torch(prediction_directory):
    assert len(list((prediction_directory / "masks").iterdir())) == 25


def test_predict_command_disables_telemetry(prediction_directory):
    # ONNX Runtime's telemetry would store a device id in the home directory.
    assert not list((prediction_directory / "home").iterdir())


def test_onnx_runtime_import_restores_environment(tmp_path):
    code = (
        "import os, mjuglass.inference.onnx_runtime; "
        "assert 'ORT_DISABLE_TELEMETRY' not in os.environ"
    )
    subprocess.run([sys.executable, "-c", code], check=True, env={"HOME": tmp_path})
