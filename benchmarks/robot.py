"""Speed on the robot.

One 640×480 frame through `Predictor` on the CPU, preprocessing included. The baseline is the
paper's `deeplabv3plus-wff`, in the faster of torch and ONNX Runtime. Both have random weights.
"""

import tempfile
from functools import partial
from pathlib import Path

from benchmarks import common
from mjuglass import GlassDataset, Predictor
from mjuglass.dataset.glass_dataset import Sample
from mjuglass.models import create
from mjuglass.models.serialization import SavedModel, save_model
from mjuglass.training.recipes import load_recipe

BASELINE_MODEL = "deeplabv3plus-wff"


def measure_latency(
    model: str, sample: Sample, directory: Path, round_count: int
) -> dict[str, float]:
    """Return the median seconds per frame of `model` on each backend."""
    run_directory = directory / model
    onnx_path = directory / f"{model}.onnx"
    architecture = load_recipe("paper").resolve_config(model)
    network = create(model, pretrained=False, architecture=architecture)
    save_model(run_directory, SavedModel(model, architecture, network))
    common.run_command("export", "onnx", run_directory, "-o", onnx_path)
    seconds = {}
    # The backends are timed separately, because their idle threads spin after each call.
    for backend, path in (("torch", run_directory), ("ONNX", onnx_path)):
        predict_frame = partial(Predictor.load(path), sample["rgb"], sample["depth"])
        seconds |= common.measure_median_seconds({backend: predict_frame}, round_count)
    return seconds


def main() -> None:
    workspace = common.prepare_nyu_workspace(common.create_parser(__doc__).parse_args())
    sample = GlassDataset(workspace)[0]
    with tempfile.TemporaryDirectory() as directory:
        baseline_latency = measure_latency(BASELINE_MODEL, sample, Path(directory), round_count=5)
        lite_latency = measure_latency("lite", sample, Path(directory), round_count=200)
    common.print_header()
    for backend, seconds in lite_latency.items():
        title = f"`lite` through {backend}: {1 / seconds:.0f} fps"
        common.print_comparison(
            title, seconds, min(baseline_latency.values()), f"`{BASELINE_MODEL}`"
        )


if __name__ == "__main__":
    main()
