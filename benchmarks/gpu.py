"""On a GPU.

Weights are random and frames are simulated, so this shows speed and agreement, not accuracy. The
training baseline is [the plain loop](#training), with the fastest of 4, 8 and 16 workers and
cuDNN's autotuning; its float32 convolutions use TF32, as is torch's default. Agreement is between
`Predictor` on the GPU and the same network in float32 on the CPU, at each model's `paper` size.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks import common, loops, store
from mjuglass import GlassDataset, Predictor, Workspace
from mjuglass.core import resize_color, resize_nearest
from mjuglass.formats import encode_png
from mjuglass.inference.torch_backend import TorchBackend, compute_probability
from mjuglass.models import create, make_input_tensors
from mjuglass.training import load_recipe
from mjuglass.workspace import add_simulated_frames

RECIPE = load_recipe("paper")
MODELS = ("deeplabv3plus-wff", "pspnet-wff", "unet-wff", "segvit-wff", "lite", "large")
SAMPLE_INDICES = (0, 4, 8, 12)
LATENCY_ROUND_COUNT = 50


def write_pngs(data: GlassDataset, directory: Path) -> None:
    for index, sample in enumerate(data):
        arrays = sample["rgb"], sample["depth"], sample["mask"] * 255
        for role, array in zip(store.ROLES, arrays, strict=True):
            (directory / role).mkdir(parents=True, exist_ok=True)
            (directory / role / f"{index}.png").write_bytes(encode_png(array))


def print_agreement(data: GlassDataset, model: str) -> None:
    """Print a row with the difference between the GPU and the CPU, and the GPU's latency."""
    torch.manual_seed(0)
    input_size = RECIPE.resolve_config(model).input_size
    samples = [data[index] for index in SAMPLE_INDICES]
    inputs = make_input_tensors(
        np.stack([resize_color(sample["rgb"], input_size) for sample in samples]),
        np.stack([resize_nearest(sample["depth"], input_size) for sample in samples]),
        torch.device("cpu"),
    )
    network = create(model, pretrained=False)
    # With the initial running statistics the output is constant, and any result would agree.
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
    with torch.no_grad():
        network(*inputs)
        expected = compute_probability(network.eval()(*inputs), data.size).numpy()

    predictor = Predictor(TorchBackend(network, input_size), model)
    actual = np.stack([predictor(sample["rgb"], sample["depth"]) for sample in samples])
    errors = np.abs(actual - expected)
    predict_frame = partial(predictor, samples[0]["rgb"], samples[0]["depth"])
    seconds = common.measure_median_seconds({model: predict_frame}, LATENCY_ROUND_COUNT)[model]
    statistics = (f"{value:.4f}" for value in (expected.std(), errors.mean(), errors.max()))
    common.print_row(f"`{model}`", *statistics, f"{1000 * seconds:.1f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        workspace = Workspace(directory)
        add_simulated_frames(workspace, scene_count=12, views_per_scene=2, seed=1)
        data = workspace.load_dataset()
        png_directory = Path(directory, "pngs")
        write_pngs(data, png_directory)
        common.print_header()
        case = loops.TrainingCase("`paper`", RECIPE.resolve_config(loops.MODEL), round_count=3)
        loops.compare_loops(png_directory, data, [case], unit="ms")
        print()
        common.print_header(
            "Probability of glass", "Standard deviation", "Mean error", "Max error", "Per frame"
        )
        for model in MODELS:
            print_agreement(data, model)
    print(f"\nThe GPU is an {torch.cuda.get_device_name()}, with torch {torch.__version__}.")


if __name__ == "__main__":
    main()
