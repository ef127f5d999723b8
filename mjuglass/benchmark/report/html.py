"""Rendering the benchmark as one self-contained HTML page."""

import base64
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jinja2
import numpy as np

from mjuglass.benchmark.aggregation import ScoredRun
from mjuglass.benchmark.report.tables import build_breakdown_tables, build_tables, format_heading
from mjuglass.benchmark.results import BenchmarkResult
from mjuglass.core import (
    GLASS,
    Array,
    Size,
    colorize_depth,
    overlay_errors,
    overlay_mask,
    resize_color,
    threshold_probability,
)
from mjuglass.dataset import GlassDataset, Sample
from mjuglass.formats import encode_jpeg
from mjuglass.inference import Predictor
from mjuglass.metrics import compute_score_array, get_pixel_counts
from mjuglass.models import get_model_spec
from mjuglass.runs import HistoryEntry, Run

_MAX_GALLERY_FRAMES = 4
_MAX_GALLERY_MODELS = 4
_MAX_WEIGHT_SAMPLES = 16
_TILE_WIDTH_PIXELS = 240
_PLOT_SIZE = Size(460, 220)
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000", "#888")
_DASH_PATTERNS = ("none", "6 3", "2 2", "8 3 2 3")
_LINE_STYLES = [(color, dashes) for dashes in _DASH_PATTERNS for color in _COLORS]


class _Chart(NamedTuple):
    title: str
    max_step: int
    max_value: float
    lines: list[tuple[tuple[str, str], str]]
    """Each run's style and SVG points."""


class _FusionWeights(NamedTuple):
    run_name: str
    block: int
    color_weights: Array


class _GalleryRow(NamedTuple):
    frame_id: str
    tiles: list[tuple[str, str]]
    """Each image as base64 JPEG, with its caption."""


def render_html(
    result: BenchmarkResult, scored_runs: Sequence[ScoredRun], test_data: GlassDataset
) -> tuple[str, list[str]]:
    """Return the page, and the ids of the frames whose pixels it contains."""
    scored_by_name = {scored.run.name: scored for scored in scored_runs}
    runs_by_model = [
        [scored_by_name[name].run for name in model.run_names] for model in result.models
    ]
    best_models = sorted(result.models, key=lambda model: -model.iou)[:_MAX_GALLERY_MODELS]
    galleries = _build_galleries(
        [scored_by_name[model.run_names[0]] for model in best_models], test_data
    )
    stride = math.ceil(len(test_data) / _MAX_WEIGHT_SAMPLES)
    samples = [test_data[index] for index in range(0, len(test_data), stride)]
    wff_runs = [runs[0] for runs in runs_by_model if get_model_spec(runs[0].model).fusion == "wff"]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = environment.get_template("report.html").render(
        heading=format_heading(result),
        tables=[*build_tables(result), *build_breakdown_tables(result)],
        legend=list(zip((model.model for model in result.models), _LINE_STYLES, strict=False)),
        charts=[
            _build_chart("Training loss", runs_by_model, lambda entry: entry.loss),
            _build_chart("Validation IoU", runs_by_model, lambda entry: entry.validation_iou),
        ],
        fusion_weights=[item for run in wff_runs for item in _measure_fusion_weights(run, samples)],
        gallery_models=[model.model for model in best_models],
        galleries=galleries,
    )
    return page, [row.frame_id for rows in galleries.values() for row in rows]


def _build_chart(
    title: str, runs_by_model: list[list[Run]], get_value: Callable[[HistoryEntry], float | None]
) -> _Chart:
    curves = [
        (
            style,
            [
                (entry.step, value)
                for entry in run.history
                if (value := get_value(entry)) is not None
            ],
        )
        for style, runs in zip(_LINE_STYLES, runs_by_model, strict=False)
        for run in runs
    ]
    points = [point for _, curve in curves for point in curve]
    max_step, max_value = np.max([(1, 1e-3), *points], axis=0)

    def format_points(curve: list[tuple[int, float]]) -> str:
        if len(curve) == 1:
            curve = [curve[0], curve[0]]  # A polyline needs two points to draw a dot.
        return " ".join(
            f"{_PLOT_SIZE.width * step / max_step:.1f},"
            f"{_PLOT_SIZE.height * (1 - value / max_value):.1f}"
            for step, value in curve
        )

    lines = [(style, format_points(curve)) for style, curve in curves]
    return _Chart(title, int(max_step), max_value, lines)


def _measure_fusion_weights(run: Run, samples: list[Sample]) -> list[_FusionWeights]:
    """Return the sorted color weights of each WFF module's channels, averaged over `samples`."""
    predictor = Predictor.load(run.directory)
    modules = predictor.inference_backend.network.get_fusion_modules()  # type: ignore[attr-defined]
    weights_by_block: dict[int, list[Array]] = {block: [] for block in modules}

    def record_weights(block: int, module: Any, inputs: tuple[Any, ...]) -> None:
        weights_by_block[block].append(module.weights(*inputs)[0, 0].float().cpu().numpy())

    for block, module in modules.items():
        module.register_forward_pre_hook(partial(record_weights, block))
    for sample in samples:
        predictor(sample["rgb"], sample["depth"])
    return [
        _FusionWeights(run.name, block, np.sort(np.mean(weights, axis=0)))
        for block, weights in weights_by_block.items()
    ]


def _build_galleries(
    scored_runs: list[ScoredRun], test_data: GlassDataset
) -> dict[str, list[_GalleryRow]]:
    scores = [compute_score_array(get_pixel_counts(scored.statistics)) for scored in scored_runs]
    ious = np.stack([run_scores[:, 0] for run_scores in scores], axis=1)
    indices = [index for index, record in enumerate(test_data.records) if record.glass_pixels]
    indices.sort(key=lambda index: -ious[index].mean())
    row_count = min(_MAX_GALLERY_FRAMES, (len(indices) + 1) // 2)
    predictors = [Predictor.load(scored.run.directory) for scored in scored_runs]
    tile_height = max(_TILE_WIDTH_PIXELS * test_data.size.height // test_data.size.width, 1)

    def encode_tile(image: Array) -> str:
        tile = resize_color(image, Size(_TILE_WIDTH_PIXELS, tile_height))
        return base64.b64encode(encode_jpeg(tile)).decode()

    def build_row(index: int) -> _GalleryRow:
        sample = test_data[index]
        rgb, depth, mask = sample["rgb"], sample["depth"], sample["mask"]
        images = [rgb, colorize_depth(depth), overlay_mask(rgb, mask == GLASS)]
        for predictor in predictors:
            images.append(overlay_errors(rgb, mask, threshold_probability(predictor(rgb, depth))))
        captions = [sample["id"], "", "", *(f"IoU {iou:.1f}" for iou in ious[index])]
        return _GalleryRow(sample["id"], list(zip(map(encode_tile, images), captions, strict=True)))

    return {
        "Best frames with glass": list(map(build_row, indices[:row_count])),
        "Worst frames with glass": list(map(build_row, indices[row_count:][::-1][:row_count])),
    }
