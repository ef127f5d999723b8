"""The result of a benchmark, and its stored JSON form."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mjuglass.core import Size
from mjuglass.dataset import SplitComposition
from mjuglass.metrics import (
    PER_IMAGE_CONVENTIONS,
    SCORE_TITLES,
    PerImageScores,
    ScoreDifference,
    Scores,
    serialize_per_image_scores,
    serialize_scores,
)

if TYPE_CHECKING:
    import pandas as pd

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class ModelResult:
    """One model's scores on the test split, as means over seeds.

    Attributes:
        model: The model's name.
        run_names: Its run for each seed.
        parameter_count: Its number of parameters.
        latency_ms: The median time to predict one frame.
        scores: Pooled scores for "all" test frames and, if mined, the "difficult" ones.
        standard_deviations: Of `scores` over seeds; None for one seed.
        published_scores: The paper's `scores`, if the dataset is MJU-Glass.
        per_image: Means over frames.
        scores_by_camera: Pooled scores for each camera's frames.
        scores_by_tag: Pooled scores for the frames with each tag.
    """

    model: str
    run_names: tuple[str, ...]
    parameter_count: int
    latency_ms: float
    scores: Mapping[str, Scores]
    standard_deviations: Mapping[str, Scores]
    published_scores: Mapping[str, Scores]
    per_image: PerImageScores
    scores_by_camera: Mapping[str, Scores]
    scores_by_tag: Mapping[str, Scores]

    @property
    def iou(self) -> float:
        """The IoU on all test frames, or 0 if it is undefined, for ranking."""
        return self.scores["all"].iou or 0.0

    def to_json(self) -> dict[str, Any]:
        """Return an element of "rows" in the benchmark's JSON."""
        return {
            "model": self.model,
            "runs": list(self.run_names),
            "parameters": self.parameter_count,
            "latency_ms": self.latency_ms,
            "difficult": None,
            **_serialize_by_name(self.scores),
            "spread": _serialize_by_name(self.standard_deviations),
            "per_image": serialize_per_image_scores(self.per_image),
            "published": _serialize_by_name(self.published_scores),
            "by_camera": _serialize_by_name(self.scores_by_camera),
            "by_tag": _serialize_by_name(self.scores_by_tag),
        }


@dataclass(frozen=True)
class Comparison:
    """The scores of `model` minus those of `baseline`, by score name."""

    model: str
    baseline: str
    differences: Mapping[str, ScoreDifference]

    def to_json(self) -> dict[str, Any]:
        """Return an element of "comparisons" in the benchmark's JSON."""
        differences = {
            name: {
                "mean": difference.mean,
                "low": difference.low,
                "high": difference.high,
                "verdict": difference.verdict,
            }
            for name, difference in self.differences.items()
        }
        return {"model": self.model, "against": self.baseline, **differences}


@dataclass(frozen=True, repr=False)
class BenchmarkResult:
    """Everything that a benchmark measured. `table` has the main scores.

    Attributes:
        recipe_title: The recipe's name and overrides.
        seeds: The seeds of each model's runs.
        dataset_fingerprint: The fingerprint of the whole dataset.
        size: The size at which frames are scored.
        split_kind: How the splits were made.
        frame_count: The frames of the whole dataset.
        simulated_count: Those that are simulated.
        test_count: The scored frames.
        composition: The origins of their masks, and the test frames that were left out.
        training_no_depth_count: The frames of train and val that were left out for lack of depth.
        test_group_count: The groups of test frames, which confidence intervals resample.
        difficult_count: The frames of the difficult split.
        difficult_without_glass_count: Those that contain no glass.
        is_difficult_stale: Whether the test split has changed since they were mined.
        mining_run_names: The runs that mined them.
        backend: What the latency was measured on.
        camera_counts: Test frames by camera.
        tag_counts: Test frames by tag.
        models: Each model's scores.
        comparisons: Paired differences between models.
        report_paths: The HTML, Markdown, LaTeX, CSV and JSON files.
    """

    recipe_title: str
    seeds: tuple[int, ...]
    dataset_fingerprint: str
    size: Size
    split_kind: str | None
    frame_count: int
    simulated_count: int
    test_count: int
    composition: SplitComposition
    training_no_depth_count: int
    test_group_count: int
    difficult_count: int
    difficult_without_glass_count: int
    is_difficult_stale: bool
    mining_run_names: tuple[str, ...]
    backend: str
    camera_counts: Mapping[str, int]
    tag_counts: Mapping[str, int]
    models: tuple[ModelResult, ...]
    comparisons: tuple[Comparison, ...]
    report_paths: tuple[Path, ...] = field(default=())

    @property
    def table(self) -> "pd.DataFrame":
        """One row per model: scores in percent, their standard deviations, size and latency."""
        import pandas as pd

        undefined = Scores(None, None, None)
        rows = []
        for result in self.models:
            groups = {
                "{}": result.scores["all"],
                "difficult_{}": result.scores.get("difficult", undefined),
                "{}_std": result.standard_deviations["all"],
            }
            row: dict[str, Any] = {"model": result.model}
            for template, scores in groups.items():
                for name, score in zip(SCORE_TITLES, scores, strict=True):
                    row[template.format(name)] = float("nan") if score is None else score
            rows.append(
                row | {"parameter_count": result.parameter_count, "latency_ms": result.latency_ms}
            )
        return pd.DataFrame(rows)

    def to_json(self) -> dict[str, Any]:
        """Return the content of the benchmark's JSON file."""
        return {
            "format_version": _FORMAT_VERSION,
            "recipe": self.recipe_title,
            "seeds": list(self.seeds),
            "dataset": self.dataset_fingerprint,
            "size": str(self.size),
            "split_kind": self.split_kind,
            "frames": self.frame_count,
            "simulated_frames": self.simulated_count,
            "test_frames": self.test_count,
            **self.composition.to_json(),
            "left_out_of_training": self.training_no_depth_count,
            "test_groups": self.test_group_count,
            "difficult_frames": self.difficult_count,
            "difficult_frames_without_glass": self.difficult_without_glass_count,
            "difficult_is_stale": self.is_difficult_stale,
            "mined_by": list(self.mining_run_names),
            "backend": self.backend,
            "conventions": PER_IMAGE_CONVENTIONS,
            "frames_by_camera": dict(self.camera_counts),
            "frames_by_tag": dict(self.tag_counts),
            "rows": [result.to_json() for result in self.models],
            "comparisons": [comparison.to_json() for comparison in self.comparisons],
        }

    def __repr__(self) -> str:
        from mjuglass.benchmark.report.text import render_markdown

        return render_markdown(self)


def _serialize_by_name(scores_by_name: Mapping[str, Scores]) -> dict[str, Any]:
    return {name: serialize_scores(scores) for name, scores in scores_by_name.items()}
