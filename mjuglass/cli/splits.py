"""The build-split command."""

from pathlib import Path

import click

from mjuglass import core
from mjuglass.cli import options
from mjuglass.cli.output import print_json, print_rows, print_text
from mjuglass.cli.process import is_primary_process
from mjuglass.workspace import Workspace


@click.command("build-split")
@click.option(
    "--difficult",
    "difficult_count",
    type=click.IntRange(min=1),
    is_flag=False,
    flag_value=400,
    metavar="[N]",
    help="Also mine the N (400) test frames on which the two RGB models score lowest.",
)
@options.recipe_option
@options.seed_option
@click.option("--random", is_flag=True, help="Split frame by frame, as the paper probably did.")
@click.option("--train", type=options.PATH, metavar="FILE", help="Your training ids, one per line.")
@click.option("--val", type=options.PATH, metavar="FILE", help="Your validation ids.")
@click.option("--test", type=options.PATH, metavar="FILE", help="Your test ids.")
@click.option("--reset", is_flag=True, help="Discard the existing splits, even imported ones.")
@options.json_option
@click.pass_obj
def build_splits(
    workspace: Workspace,
    difficult_count: int | None,
    recipe: str,
    seed: int,
    random: bool,
    reset: bool,
    as_json: bool,
    **id_files: Path | None,
) -> None:
    """Make the train, val, test and difficult splits.

    \b
    Example:
      mjuglass build-split --difficult 400 --recipe quick
    """
    id_lists = {split: path for split, path in id_files.items() if path}
    if random and id_lists:
        raise click.UsageError("Give --random or lists of ids, not both.")
    if difficult_count:
        core.retain_freed_memory()
    elif seed or recipe != "paper":
        core.logger.warning("--recipe and --seed have no effect without --difficult.")
    result = workspace.build_splits(
        difficult_count=difficult_count,
        recipe=recipe,
        seed=seed,
        random=random,
        id_lists=id_lists,
        reset=reset,
    )
    if not is_primary_process():
        return
    summary = result.summary
    if as_json:
        card = summary.to_json()
        duplicates = [
            {
                "id": duplicate.id,
                "split": duplicate.split,
                "similarity": duplicate.similarity,
                "original": duplicate.original_id,
                "original_split": duplicate.original_split,
            }
            for duplicate in result.withheld_duplicates
        ]
        document = {key: card[key] for key in ("frames", "simulated", "splits", "split_kind")}
        document["difficult_without_glass"] = result.difficult_without_glass_count
        print_json(document | {"near_copies": duplicates})
        return
    rows = summary.format_rows()
    print_rows((heading, rows[heading]) for heading in ("Frames", "Splits"))
    if mined_count := summary.split_counts.get("difficult"):
        print_text(
            f"{result.difficult_without_glass_count} of {mined_count} difficult frames lack glass."
        )
