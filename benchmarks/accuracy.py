"""Accuracy of `lite` and `large`.

`nyu-glass` is much harder than MJU-Glass, and its depth is inpainted, so these scores are not
comparable with the paper's. The recipes in `benchmarks/recipes/` were selected on the validation
split, and each is the second of its model to be scored on the test split. `deeplabv3plus-wff` gets
`quick`'s mobile backbone, and as much CPU time as `lite`. The simulated dataset has 60 rooms and
240 frames, and uses `quick`. All scores are pooled over the test split, at seed 0.
"""

from pathlib import Path

import numpy as np

from benchmarks import common
from mjuglass import GlassDataset, Predictor
from mjuglass.core import threshold_probability
from mjuglass.metrics.confusion import count_pixels
from mjuglass.metrics.iou import compute_pooled_scores

NYU_RECIPES = {
    "deeplabv3plus-wff": "as_long_as_lite.yaml",
    "lite": "lite_nyu.yaml",
    "large": "large_nyu.yaml",
}
SIMULATED_MODELS = ("lite", "large")
SIMULATED_RECIPE = "quick"


def compute_pooled_iou(predictor: Predictor, data: GlassDataset, use_depth: bool) -> float:
    pixel_counts = []
    for sample in data:
        probability = predictor(sample["rgb"], sample["depth"] if use_depth else None)
        pixel_counts.append(count_pixels(sample["mask"], threshold_probability(probability)))
    iou = compute_pooled_scores(np.array(pixel_counts)).iou
    if iou is None:
        raise SystemExit("IoU is undefined, because no target or prediction contains glass.")
    return iou


def print_nyu_scores(root: Path) -> None:
    common.print_header("`nyu-glass`", "Recipe", "IoU", "mIoU", "bIoU")
    for model, recipe in NYU_RECIPES.items():
        run_directory = common.train_model(root, model, recipe)
        scores = common.run_json_command("-C", root, "evaluate", run_directory)
        cells = (f"{scores[key]:.2f}" for key in ("iou", "miou", "biou"))
        common.print_row(f"`{model}`", f"`{recipe}`", *cells)


def print_missing_depth_scores(root: Path) -> None:
    """Print each model's IoU with and without depth, and that of its RGB-only variant."""
    common.print_header(
        "Simulated rooms, IoU", "With depth", "Zero depth", "RGB-only variant", "Zero / RGB-only"
    )
    test_data = GlassDataset(root, "test")
    for model in SIMULATED_MODELS:
        rgbd_predictor = Predictor.load(common.train_model(root, model, SIMULATED_RECIPE))
        rgb_predictor = Predictor.load(common.train_model(root, f"{model}-rgb", SIMULATED_RECIPE))
        rgbd_iou = compute_pooled_iou(rgbd_predictor, test_data, use_depth=True)
        zero_depth_iou = compute_pooled_iou(rgbd_predictor, test_data, use_depth=False)
        rgb_iou = compute_pooled_iou(rgb_predictor, test_data, use_depth=False)
        cells = (f"{iou:.2f}" for iou in (rgbd_iou, zero_depth_iou, rgb_iou))
        common.print_row(f"`{model}`", *cells, f"{zero_depth_iou / rgb_iou:.0%}")


def main() -> None:
    options = common.create_parser(__doc__).parse_args()
    nyu_root = common.prepare_nyu_workspace(options)
    simulated_root = common.prepare_simulated_workspace(options)
    print_nyu_scores(nyu_root)
    print()
    print_missing_depth_scores(simulated_root)


if __name__ == "__main__":
    main()
