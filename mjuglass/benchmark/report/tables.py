"""The benchmark's tables as formatted cells, with the notes that every format must include."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from mjuglass.benchmark.published_scores import PUBLISHED_SCORES_NOTE
from mjuglass.benchmark.results import BenchmarkResult, ModelResult
from mjuglass.core import format_count
from mjuglass.dataset import TAG_DESCRIPTIONS
from mjuglass.metrics import (
    PER_IMAGE_CONVENTIONS,
    PER_IMAGE_TITLES,
    SCORE_TITLES,
    ScoreDifference,
    Scores,
    format_score,
)
from mjuglass.models import get_model_spec
from mjuglass.splits import STALE_DIFFICULT_WARNING

ABLATION_TITLES = {"rgb": "RGB", "add": "sum", "wff": "WFF"}
_SUBSET_TITLES = {"all": "All", "difficult": "Difficult"}
_UNDEFINED_SCORES = Scores(None, None, None)


class Table(NamedTuple):
    """A table of text.

    Attributes:
        name: An identifier, which is part of file names.
        text_column_count: The leading columns that are left-aligned.
    """

    name: str
    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]
    text_column_count: int = 1


def format_heading(result: BenchmarkResult) -> list[str]:
    """Return a line with the recipe and seeds, followed by any warnings."""
    noun = "seeds" if len(result.seeds) > 1 else "seed"
    lines = [f"Recipe {result.recipe_title}, {noun} {', '.join(map(str, result.seeds))}"]
    if result.simulated_count:
        lines.append(f"SIMULATED DATA: {result.simulated_count} of {result.frame_count} frames")
    return lines


def build_tables(result: BenchmarkResult) -> list[Table]:
    """Return those of the main, ablation, comparison and per-image tables that have rows."""
    builders = (
        _build_main_table,
        _build_ablation_table,
        _build_comparison_table,
        _build_per_image_table,
    )
    tables = (build_table(result) for build_table in builders)
    return [_add_split_note(table, result) for table in tables if table.rows]


def build_breakdown_tables(result: BenchmarkResult) -> list[Table]:
    """Return IoU and bIoU by camera and by tag."""
    by_camera = _build_breakdown_table(
        result, "camera", "By camera", result.camera_counts, lambda model: model.scores_by_camera
    )
    by_tag = _build_breakdown_table(
        result,
        "tag",
        "By cause of difficulty",
        result.tag_counts,
        lambda model: model.scores_by_tag,
    )
    by_tag.notes.extend(f"{tag}: {description}." for tag, description in TAG_DESCRIPTIONS.items())
    return [_add_split_note(table, result) for table in (by_camera, by_tag)]


def _add_split_note(table: Table, result: BenchmarkResult) -> Table:
    noun = "simulated test frame" if result.simulated_count else "test frame"
    note = f"{format_count(result.test_count, noun)} at {result.size}. Split: {result.split_kind}."
    composition_note = result.composition.format_text()
    if result.training_no_depth_count:
        frames = format_count(result.training_no_depth_count, "frame")
        composition_note += f" All models were trained without {frames} that lack depth."
    return table._replace(notes=[note, composition_note, *table.notes])


def _format_score_cells(model: ModelResult, subset: str) -> list[str]:
    cells = []
    for score, standard_deviation, published in zip(
        model.scores.get(subset, _UNDEFINED_SCORES),
        model.standard_deviations.get(subset, _UNDEFINED_SCORES),
        model.published_scores.get(subset, _UNDEFINED_SCORES),
        strict=True,
    ):
        cell = format_score(score)
        if standard_deviation is not None:
            cell += f" ± {standard_deviation:.2f}"
        if published is not None:
            cell += f" ({published:.2f})"
        cells.append(cell)
    return cells


def _format_score_notes(result: BenchmarkResult) -> list[str]:
    notes = ["Percent, pooled."]
    if len(result.seeds) > 1:
        notes = ["Percent, pooled; mean ± standard deviation over seeds."]
    if any(model.published_scores for model in result.models):
        notes.append(f"In brackets: {PUBLISHED_SCORES_NOTE}")
    return notes


def _format_difficult_note(result: BenchmarkResult) -> str:
    if not result.difficult_count:
        return "There is no difficult split."
    note = (
        f"Difficult: {format_count(result.difficult_count, 'frame')} "
        f"({result.difficult_without_glass_count} without glass), mined by "
        f"{' and '.join(result.mining_run_names)}, so biased against those runs."
    )
    return f"{note} {STALE_DIFFICULT_WARNING.reason}" if result.is_difficult_stale else note


def _build_main_table(result: BenchmarkResult) -> Table:
    score_titles = [
        f"{subset} {title}" for subset in _SUBSET_TITLES.values() for title in SCORE_TITLES.values()
    ]
    rows = [
        [
            model.model,
            *(cell for subset in _SUBSET_TITLES for cell in _format_score_cells(model, subset)),
            f"{model.parameter_count / 1e6:.2f}",
            f"{model.latency_ms:.1f}",
        ]
        for model in result.models
    ]
    notes = [
        *_format_score_notes(result),
        _format_difficult_note(result),
        f"Latency: one frame, {result.backend}.",
    ]
    return Table(
        "main", "Results", ["Model", *score_titles, "Params (M)", "Latency (ms)"], rows, notes
    )


def _build_ablation_table(result: BenchmarkResult) -> Table:
    variants_by_network: dict[str, dict[str | None, ModelResult]] = {}
    for model in result.models:
        spec = get_model_spec(model.model)
        variants_by_network.setdefault(spec.family, {})[spec.fusion] = model
    rows = []
    for network, variants in variants_by_network.items():
        network_rows = [
            [network, title, *_format_score_cells(variants[fusion], "all")]
            for fusion, title in ABLATION_TITLES.items()
            if fusion in variants
        ]
        if len(network_rows) > 1:
            rows += network_rows
    header = ["Network", "Fusion", *SCORE_TITLES.values()]
    return Table(
        "ablation", "Ablation", header, rows, _format_score_notes(result), text_column_count=2
    )


def _format_difference(difference: ScoreDifference | None) -> str:
    if difference is None:
        return "n/a"
    if difference.low is None:
        return f"{difference.mean:+.2f} {difference.verdict}"
    interval = f"[{difference.low:+.2f}, {difference.high:+.2f}]"
    return f"{difference.mean:+.2f} {interval} {difference.verdict}"


def _build_comparison_table(result: BenchmarkResult) -> Table:
    rows = [
        [comparison.model, comparison.baseline]
        + [_format_difference(comparison.differences.get(name)) for name in ("iou", "biou")]
        for comparison in result.comparisons
    ]
    note = (
        f"Paired 95% intervals, from resampling {format_count(result.test_group_count, 'group')} "
        "of frames and from the variation between seeds."
    )
    header = ["Model", "Baseline", "IoU difference", "bIoU difference"]
    return Table("leads", "Paired comparisons", header, rows, [note], text_column_count=4)


def _build_per_image_table(result: BenchmarkResult) -> Table:
    rows = [
        [model.model]
        + [format_score(getattr(model.per_image, name), name) for name in PER_IMAGE_TITLES]
        for model in result.models
    ]
    notes = [f"{PER_IMAGE_TITLES[name]}: {text}." for name, text in PER_IMAGE_CONVENTIONS.items()]
    header = ["Model", *PER_IMAGE_TITLES.values()]
    return Table("per-image", "Per image, as in other glass papers", header, rows, notes)


def _build_breakdown_table(
    result: BenchmarkResult,
    name: str,
    title: str,
    frame_counts: Mapping[str, int],
    get_scores: Callable[[ModelResult], Mapping[str, Scores]],
) -> Table:
    def format_cells(scores: Sequence[Scores]) -> list[str]:
        return [f"{format_score(item.iou)} / {format_score(item.biou)}" for item in scores]

    rows = [
        [model.model, *format_cells(list(get_scores(model).values()))] for model in result.models
    ]
    header = ["Model", *(f"{subset} ({count})" for subset, count in frame_counts.items())]
    notes = ["Pooled IoU / bIoU; the number of frames is in brackets."]
    return Table(name, title, header, rows, notes)
