"""The train, evaluate and benchmark commands."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from mjuglass import benchmark, core, evaluation, metrics
from mjuglass.cli import options
from mjuglass.cli.output import print_result
from mjuglass.cli.process import is_primary_process
from mjuglass.workspace import Workspace

_MAX_SEED_COUNT = 100


@click.command("train")
@click.argument("model")
@options.recipe_option
@options.seed_option
@click.option("--init", type=options.PATH, metavar="RUN", help="Start from this run's weights.")
@options.json_option
@click.pass_obj
def train_model(workspace: Workspace, as_json: bool, **arguments: Any) -> None:
    """Train one model, and print its run's directory.

    MODEL is deeplabv3plus, pspnet, unet or segvit, followed by -rgb, -concat, -add or -wff; or
    holes, lite, lite-rgb, large, large-rgb, or package.module:function. An interrupted run resumes.

    \b
    Example:
      mjuglass train pspnet-wff --recipe quick
    """
    core.retain_freed_memory()
    run = workspace.train_model(**arguments)
    if is_primary_process():
        print_result(as_json, {"run": str(run.directory)}, [str(run.directory)])


@click.command("evaluate")
@click.argument("run", type=options.PATH, required=False)
@click.option(
    "--predictions", type=options.PATH, metavar="DIR", help="Score one <id>.png per frame."
)
@click.option("--split", default="test", show_default=True, help="train, val, test or difficult.")
@options.json_option
@click.pass_obj
def evaluate_model(
    workspace: Workspace, run: Path | None, predictions: Path | None, split: str, as_json: bool
) -> None:
    """Score a run, or the masks of any other model.

    \b
    Example:
      mjuglass evaluate runs/pspnet-wff-quick-0 --split difficult
    """
    if run and not predictions:
        core.retain_freed_memory()
        result = workspace.evaluate_run(run, split=split)
    elif predictions and not run:
        result = workspace.evaluate_predictions(predictions, split=split)
    else:
        raise click.UsageError("Give either a RUN or --predictions DIR.")
    if is_primary_process():
        print_result(as_json, _serialize_evaluation(result), _format_evaluation(result))


def _serialize_evaluation(result: evaluation.EvaluationResult) -> dict[str, Any]:
    return {
        "iou": result.iou,
        "miou": result.miou,
        "biou": result.biou,
        "per_image": metrics.serialize_per_image_scores(result.per_image),
        "conventions": metrics.PER_IMAGE_CONVENTIONS,
        "split": result.split,
        "split_kind": result.split_kind,
        "frames": result.frame_count,
        "frames_without_depth": result.no_depth_count,
        "simulated_frames": result.simulated_count,
        **result.composition.to_json(),
    }


def _format_evaluation(result: evaluation.EvaluationResult) -> list[str]:
    counts = [core.format_count(result.frame_count, "frame")]
    if result.simulated_count:
        counts.append(f"{result.simulated_count} SIMULATED")
    if result.no_depth_count:
        counts.append(f"{result.no_depth_count} without depth")
    pooled_scores = [
        f"{title} {metrics.format_score(getattr(result, name))}"
        for name, title in metrics.SCORE_TITLES.items()
    ]
    lines = [
        f"{result.split}: {', '.join(counts)}. Split: {result.split_kind}.",
        result.composition.format_text(),
        f"Pooled: {', '.join(pooled_scores)}",
    ]
    for name, title in metrics.PER_IMAGE_TITLES.items():
        score = metrics.format_score(getattr(result.per_image, name), name)
        lines.append(f"Per image: {title} {score} ({metrics.PER_IMAGE_CONVENTIONS[name]})")
    return lines


@click.command("benchmark")
@click.option(
    "--models",
    default="",
    metavar="A,B",
    help="Models, a network for its four fusions, or all. Default: the paper's eight.",
)
@click.option(
    "--seeds",
    type=click.IntRange(1, _MAX_SEED_COUNT),
    default=1,
    metavar="N",
    help="Runs of each model [1].",
)
@options.recipe_option
@options.seed_option
@options.json_option
@click.pass_obj
def run_benchmark(workspace: Workspace, models: str, as_json: bool, **arguments: Any) -> None:
    """Train or reuse the models, and write the tables and report.

    \b
    Example:
      mjuglass benchmark --recipe quick --models deeplabv3plus --seeds 3
    """
    core.retain_freed_memory()
    result = workspace.run_benchmark(models.replace(",", " ").split(), **arguments)
    if not is_primary_process():
        return
    print_result(as_json, result.to_json(), [benchmark.render_markdown(result)])
    core.logger.info("Saved %s", ", ".join(map(str, result.report_paths)))
    if not result.difficult_count or result.is_difficult_stale:
        reason = "The table has no current difficult split."
        core.logger.info(core.Message(reason, next_step=core.NextStep.MINE_DIFFICULT))
