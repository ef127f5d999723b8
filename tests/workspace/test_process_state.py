"""`Workspace` must not change process-wide state."""

import json
import subprocess
import sys

import pytest

# A separate process, because other tests have already run the library in this one.
SCRIPT = """
import gc, json, logging, os, random, signal, sys, warnings
import cv2, numpy as np, timm, segmentation_models_pytorch, torch, torch.utils.tensorboard
from PIL import Image
from mjuglass import Workspace

def read_state():
    logger = logging.getLogger("mjuglass")
    return {
        "torch random": torch.get_rng_state().tolist(),
        "numpy random": np.random.get_state()[1].tolist(),
        "python random": random.getstate(),
        "torch": [torch.get_num_threads(), torch.backends.cudnn.benchmark, torch.is_grad_enabled()],
        "opencv threads": cv2.getNumThreads(),
        "pillow": Image.MAX_IMAGE_PIXELS,
        "logging": [logger.level, logger.propagate, [*logger.handlers, *logging.root.handlers]],
        "gc": gc.get_threshold(),
        "signals": [repr(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM)],
        "path": [os.getcwd(), *sys.path],
        "pillow warnings": [repr(item) for item in warnings.filters if "Bomb" in repr(item)],
    }

def draw_opencv_random():
    return cv2.randu(np.zeros(4), 0, 1).tolist()

cv2.setRNGSeed(5)
expected_random = draw_opencv_random()
cv2.setRNGSeed(5)
initial_state = read_state()
recipe = {"base": "smoke", "max_steps": 2}
workspace = Workspace(sys.argv[1])
workspace.import_paths(sys.argv[2], size=(64, 48))
workspace.build_splits()
run = workspace.train_model("pspnet-wff", recipe=recipe)
result = workspace.evaluate_run(run)
result.plot_frame(result.frames["id"][0])
workspace.run_benchmark("pspnet-wff", recipe=recipe)
workspace.audit_dataset()
workspace.predict_masks(run, "test", output_directory=workspace.directory / "masks")
workspace.export_dataset("hdf5", workspace.directory / "glass.h5")
changed_names = [name for name, value in read_state().items() if value != initial_state[name]]
if draw_opencv_random() != expected_random:
    changed_names.append("opencv random")
with open(sys.argv[3], "w") as file:
    json.dump(changed_names, file)
"""


@pytest.fixture(scope="module")
def result_file(tmp_path_factory):
    return tmp_path_factory.mktemp("state") / "changed.json"


@pytest.fixture(scope="module")
def process(tmp_path_factory, mju_set, result_file):
    arguments = [tmp_path_factory.mktemp("workspace"), mju_set, result_file]
    process = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process


@pytest.mark.usefixtures("process")
def test_workspace_preserves_process_state(result_file):
    assert json.loads(result_file.read_bytes()) == []


def test_workspace_writes_nothing_to_stdout_descriptor(process):
    assert process.stdout == ""
