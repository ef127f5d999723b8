"""Timing of mjuglass's training step against a plain PyTorch loop."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch

from benchmarks import common, store
from mjuglass import GlassDataset
from mjuglass.core.memory import retain_freed_memory
from mjuglass.models import create
from mjuglass.models.device import (
    MAX_COLOR_VALUE,
    MILLIMETERS_PER_METER,
    select_device,
    select_dtype,
)
from mjuglass.training.data_loader import ResizedFrames, iterate_batches
from mjuglass.training.recipes import Hyperparameters
from mjuglass.training.trainer import Trainer

MODEL = "deeplabv3plus-wff"

_DEVICE = select_device()
_HAS_GPU = _DEVICE.type == "cuda"
_WORKER_COUNTS = (4, 8, 16) if _HAS_GPU else (0, 2)
# A GPU runs one step while the next is prepared, so the timer synchronizes only after many.
_STEPS_PER_ROUND = 20 if _HAS_GPU else 1
_EXTRA_MJUGLASS_ROUNDS = 2
_LONG_RUN_STEPS = 100_000
_LEARNING_RATE = 1e-4

StepFunction = Callable[[], torch.Tensor]
"""Runs one training step, and returns its loss."""


class TrainingCase(NamedTuple):
    """A configuration to time, and the number of timing rounds."""

    title: str
    config: Hyperparameters
    round_count: int


class PngDataset(torch.utils.data.Dataset):
    """The baseline's data: PNG files that Albumentations augments, repeated for a long run."""

    def __init__(self, directory: Path, config: Hyperparameters) -> None:
        os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
        import albumentations

        paths_by_role = [sorted((directory / role).iterdir()) for role in store.ROLES]
        self._frame_paths = list(zip(*paths_by_role, strict=True))
        self._transform = albumentations.Compose(
            [
                albumentations.Resize(config.height, config.width),
                albumentations.HorizontalFlip(),
                albumentations.Affine(scale=(config.min_scale, config.max_scale)),
            ],
            additional_targets={"depth": "mask"},
        )

    def __len__(self) -> int:
        return _LONG_RUN_STEPS

    def __getitem__(self, index: int) -> tuple[np.ndarray, ...]:
        paths = self._frame_paths[index % len(self._frame_paths)]
        image, depth, mask = (cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in paths)
        sample = self._transform(image=image, depth=depth, mask=mask)
        return (
            np.ascontiguousarray(sample["image"].transpose(2, 0, 1), np.float32) / MAX_COLOR_VALUE,
            np.float32(sample["depth"][None]) / MILLIMETERS_PER_METER,
            np.int64(sample["mask"] > 0),
        )


def create_baseline_step(
    png_directory: Path, config: Hyperparameters, worker_count: int, uses_autocast: bool
) -> StepFunction:
    network = create(MODEL, pretrained=False, architecture=config).to(_DEVICE)
    optimizer = torch.optim.AdamW(network.parameters())
    loader = torch.utils.data.DataLoader(
        PngDataset(png_directory, config),
        config.batch_size,
        shuffle=True,
        num_workers=worker_count,
        pin_memory=_HAS_GPU,
    )
    batches = iter(loader)

    def run_step() -> torch.Tensor:
        rgb, depth, mask = (tensor.to(_DEVICE, non_blocking=True) for tensor in next(batches))
        with torch.autocast(_DEVICE.type, torch.bfloat16, enabled=uses_autocast):
            loss = torch.nn.functional.cross_entropy(network(rgb, depth), mask)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    return run_step


def create_mjuglass_steps(data: GlassDataset, config: Hyperparameters) -> dict[str, StepFunction]:
    """Return a "full" step that loads its batch, and a "bare" step that reuses one batch."""
    network = create(MODEL, pretrained=False, architecture=config)
    trainer = Trainer(network, config, seed=0, step_count=_LONG_RUN_STEPS)
    frames = ResizedFrames(data, config.input_size)
    for index in range(len(frames)):
        frames[index]  # Fills the cache, as the first epoch does.
    batches = iterate_batches(frames, config, range(_LONG_RUN_STEPS), seed=0, device=_DEVICE)
    first_batch = next(batches)
    return {
        "full": lambda: trainer.run_step(next(batches), _LEARNING_RATE),
        "bare": lambda: trainer.run_step(first_batch, _LEARNING_RATE),
    }


def measure_step_seconds(steps: dict[str, StepFunction], round_count: int) -> dict[str, float]:
    """Return the median seconds per step of each function."""

    def run_round(run_step: StepFunction) -> None:
        losses = [run_step() for _ in range(_STEPS_PER_ROUND)]
        losses[-1].item()  # Waits for the device.

    rounds = {name: partial(run_round, run_step) for name, run_step in steps.items()}
    round_seconds = common.measure_median_seconds(rounds, round_count)
    return {name: seconds / _STEPS_PER_ROUND for name, seconds in round_seconds.items()}


def measure_baseline_seconds(png_directory: Path, case: TrainingCase, uses_autocast: bool) -> float:
    """Return the seconds per step of the plain loop, with its fastest worker count."""
    return min(
        measure_step_seconds(
            {"plain": create_baseline_step(png_directory, case.config, count, uses_autocast)},
            case.round_count,
        )["plain"]
        for count in _WORKER_COUNTS
    )


def compare_loops(
    png_directory: Path, data: GlassDataset, cases: list[TrainingCase], unit: str
) -> None:
    """Print the table rows of each case, with times in `unit`."""
    torch.backends.cudnn.benchmark = True
    precisions = ["float32"]
    if select_dtype(_DEVICE) == torch.bfloat16:
        precisions.append("autocast")
    baseline_seconds = {
        (case.title, precision): measure_baseline_seconds(
            png_directory, case, uses_autocast=precision == "autocast"
        )
        for case in cases
        for precision in precisions
    }
    # The commands tune the allocator too. That is irreversible, so the baseline is timed first.
    retain_freed_memory()
    for case in cases:
        seconds = measure_step_seconds(
            create_mjuglass_steps(data, case.config), case.round_count + _EXTRA_MJUGLASS_ROUNDS
        )
        title = f"`{MODEL}`, {case.title}"
        common.print_comparison(title, seconds["full"], seconds["bare"], "bare step", unit)
        for precision in precisions:
            plain_seconds = baseline_seconds[case.title, precision]
            common.print_comparison(
                title, seconds["full"], plain_seconds, f"plain {precision}", unit
            )
