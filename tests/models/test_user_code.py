"""A custom model's run covers, and keeps, all of the user's code that the model imports."""

import importlib
import json
import os
import shutil
import subprocess
import sys
from types import ModuleType

import pytest

from mjuglass import InvalidInputError, Predictor
from mjuglass.models import custom, read_model_sources
from tests.helpers import make_frame
from tests.workspace.helpers import MINIMAL_RECIPE, copy_workspace, create_workspace

MODEL = "glass_package.network:Network"
NETWORK_SOURCE = """
import torch
{module_statement}

class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Conv2d(1, 2, 1)

    def forward(self, rgb, depth):
        {forward_statement}
        glass = SIGN * (1.0 - 2.0 * (depth > 0))
        return torch.cat([-glass, glass], 1) + 0 * self.layer(depth)
"""
# The file that defines SIGN, and the statements that import it in the module and in `forward`.
IMPORT_STYLES = {
    "absolute": ("glass_sign.py", "from glass_sign import SIGN", ""),
    "relative": ("glass_package/sign.py", "from .sign import SIGN", ""),
    "lazy": ("glass_sign.py", "", "from glass_sign import SIGN"),
    "lazy relative": ("glass_package/sign.py", "", "from . import sign; SIGN = sign.SIGN"),
    "dynamic": ("glass_sign.py", "SIGN = __import__('glass_sign').SIGN", ""),
    "extended path": (
        "vendor/glass_sign.py",
        "import os, sys; sys.path.append(os.path.abspath('vendor')); from glass_sign import SIGN",
        "",
    ),
}


def unload_user_modules():
    for name in [name for name in sys.modules if name.startswith(("glass_package", "glass_sign"))]:
        del sys.modules[name]


@pytest.fixture(scope="module")
def source_workspace(tmp_path_factory, mju_set):
    workspace = create_workspace(tmp_path_factory, mju_set)
    workspace.build_splits()
    return workspace


@pytest.fixture
def split_workspace(source_workspace, workspace):
    return copy_workspace(source_workspace, workspace)


@pytest.fixture(autouse=True)
def code_directory(tmp_path, monkeypatch):
    directory = tmp_path / "code"
    (directory / "glass_package").mkdir(parents=True)
    (directory / "glass_package/__init__.py").touch()
    monkeypatch.chdir(directory)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setattr(custom, "_trusted_names", set())
    yield directory
    unload_user_modules()


@pytest.fixture
def sign_file(request, code_directory):
    """The imported file of a model whose IoU is 100 if SIGN is +1, and 0 if it is -1."""
    name, module_statement, forward_statement = IMPORT_STYLES[getattr(request, "param", "absolute")]
    (code_directory / "glass_package/network.py").write_text(
        NETWORK_SOURCE.format(
            module_statement=module_statement, forward_statement=forward_statement
        )
    )
    path = code_directory / name
    path.parent.mkdir(exist_ok=True)
    path.write_text("SIGN = +1")
    return path


@pytest.fixture
def first_run(split_workspace, sign_file):
    return split_workspace.train_model(MODEL, recipe=MINIMAL_RECIPE)


@pytest.fixture
def other_user(first_run, tmp_path, monkeypatch):
    """Act as a user who trusts the model's name, but has not trained it."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "other_config"))
    monkeypatch.setattr(custom, "_trusted_names", set())
    monkeypatch.setenv(custom.TRUST_VARIABLE, MODEL)


def benchmark_model(workspace):
    (result,) = workspace.run_benchmark(MODEL, recipe=MINIMAL_RECIPE).models
    return result


@pytest.mark.parametrize("sign_file", IMPORT_STYLES, indirect=True)
def test_run_benchmark_retrains_after_edit_of_imported_module(split_workspace, sign_file):
    assert benchmark_model(split_workspace).iou == 100
    sign_file.write_text("SIGN = -1")
    assert benchmark_model(split_workspace).iou == 0


@pytest.mark.parametrize("sign_file", IMPORT_STYLES, indirect=True)
def test_evaluate_run_uses_copy_of_edited_code(split_workspace, sign_file, first_run):
    sign_file.write_text("SIGN = -1")
    second_run = split_workspace.train_model(MODEL, recipe=MINIMAL_RECIPE)
    assert [split_workspace.evaluate_run(run).iou for run in (first_run, second_run)] == [100, 0]


@pytest.mark.parametrize("sign_file", ["lazy", "extended path"], indirect=True)
def test_train_model_reuses_run_after_unrelated_edit(split_workspace, first_run, code_directory):
    (code_directory / "glass_package/unused.py").write_text("VALUE = 1")
    assert split_workspace.train_model(MODEL, recipe=MINIMAL_RECIPE).name == first_run.name


def test_train_model_keeps_only_user_code(first_run):
    code = first_run.directory / "code"
    names = {path.relative_to(code).as_posix() for path in code.rglob("*") if path.is_file()}
    assert names == {"glass_sign.py", "glass_package/__init__.py", "glass_package/network.py"}


@pytest.mark.parametrize("writes_bytecode", [True, False])
def test_run_benchmark_reloads_module_that_user_imported_before_edit(
    split_workspace, sign_file, code_directory, monkeypatch, writes_bytecode
):
    monkeypatch.setattr(sys, "dont_write_bytecode", not writes_bytecode)
    monkeypatch.syspath_prepend(code_directory)
    importlib.import_module("glass_package.network")
    sign_file.write_text("SIGN = -1")
    os.utime(sign_file, (sign_file.stat().st_mtime + 1,) * 2)
    assert benchmark_model(split_workspace).iou == 0


@pytest.mark.parametrize("replacement", [None, "SIGN = ("], ids=["deleted", "syntax error"])
def test_evaluate_run_uses_copy_of_broken_code(split_workspace, first_run, sign_file, replacement):
    if replacement:
        sign_file.write_text(replacement)
    else:
        sign_file.unlink()
    assert split_workspace.evaluate_run(first_run).iou == 100


@pytest.mark.parametrize("sign_file", ["lazy"], indirect=True)
def test_predictor_keeps_versions_of_code_separate(split_workspace, first_run, sign_file):
    sign_file.write_text("SIGN = -1")
    second_run = split_workspace.train_model(MODEL, recipe=MINIMAL_RECIPE)
    first, second = (Predictor.load(run.directory) for run in (first_run, second_run))
    rgb, depth, mask = make_frame(0)
    is_glass = [predictor(rgb, depth)[mask == 1].mean() > 0.5 for predictor in (first, second) * 2]
    assert is_glass == [True, False] * 2


@pytest.mark.parametrize("sign_file", ["extended path"], indirect=True)
def test_new_process_uses_copy_for_old_run_and_edit_for_new_run(
    split_workspace, first_run, sign_file
):
    sign_file.write_text("SIGN = -1")
    script = f"""
import sys, mjuglass
workspace = mjuglass.Workspace(sys.argv[1])
runs = sys.argv[2], workspace.train_model({MODEL!r}, recipe={MINIMAL_RECIPE!r})
print([workspace.evaluate_run(run).iou for run in runs])
"""
    command = [sys.executable, "-c", script, split_workspace.directory, first_run.name]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout) == [100, 0]


@pytest.mark.usefixtures("other_user")
def test_evaluate_run_accepts_run_of_other_user_with_same_code(split_workspace, first_run):
    assert split_workspace.evaluate_run(first_run).iou == 100


@pytest.mark.usefixtures("other_user")
def test_evaluate_run_rejects_run_of_other_user_with_other_code(
    split_workspace, first_run, sign_file
):
    sign_file.write_text("SIGN = -1")
    with pytest.raises(InvalidInputError, match=r"glass_sign\.py differs"):
        split_workspace.evaluate_run(first_run)


def test_evaluate_run_does_not_execute_modified_copy(split_workspace, first_run, code_directory):
    (first_run.directory / "code/glass_sign.py").write_text("open('executed', 'w').close()")
    with pytest.raises(InvalidInputError, match="trained with other code"):
        split_workspace.evaluate_run(first_run)
    assert not (code_directory / "executed").exists()


def test_evaluate_run_rejects_edited_code_of_run_without_copy(
    split_workspace, first_run, sign_file
):
    shutil.rmtree(first_run.directory / "code")
    assert split_workspace.evaluate_run(first_run).iou == 100
    sign_file.write_text("SIGN = -1")
    with pytest.raises(InvalidInputError, match="has changed since it was trained"):
        split_workspace.evaluate_run(first_run)


def test_read_model_sources_includes_script(code_directory, monkeypatch):
    script = code_directory / "train.py"
    script.write_text("import glass_package")
    module = ModuleType("__main__")
    module.__file__ = str(script)
    monkeypatch.setitem(sys.modules, "__main__", module)
    assert set(read_model_sources("__main__:Network")) == {
        "__main__.py",
        "glass_package/__init__.py",
    }


def test_read_model_sources_rejects_model_without_file(monkeypatch):
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    with pytest.raises(InvalidInputError, match="has no source file"):
        read_model_sources("__main__:Network")
