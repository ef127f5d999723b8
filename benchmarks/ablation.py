"""The ablation.

`mjuglass benchmark --recipe quick --seeds 3` with DeepLabv3+, on `nyu-glass` and on the simulated
rooms, whose depth has holes. Scores are mean ± standard deviation, and differences have paired 95%
confidence intervals.
"""

from pathlib import Path

from benchmarks import common
from mjuglass import Workspace
from mjuglass.benchmark.report.tables import Table, build_tables

MODELS = [f"deeplabv3plus-{fusion}" for fusion in ("rgb", "add", "wff")]
RECIPE = "quick"
SEED_COUNT = 3
TABLE_NAMES = ("ablation", "leads")


def compute_tables(root: Path) -> dict[str, Table]:
    """Benchmark `MODELS` in the workspace `root`, and return the tables by name."""
    # The command trains, because it tunes its process for a CPU. `Workspace` then reuses the runs.
    options = "--recipe", RECIPE, "--seeds", SEED_COUNT, "--models", ",".join(MODELS)
    common.run_command("-C", root, "benchmark", *options)
    result = Workspace(root).run_benchmark(MODELS, seeds=SEED_COUNT, recipe=RECIPE)
    return {table.name: table for table in build_tables(result)}


def print_merged_table(tables_by_dataset: dict[str, Table]) -> None:
    first_table = next(iter(tables_by_dataset.values()))
    common.print_header("Data", *first_table.header)
    for dataset_name, table in tables_by_dataset.items():
        for cells in table.rows:
            common.print_row(dataset_name, *cells)
    print()


def main() -> None:
    options = common.create_parser(__doc__).parse_args()
    workspaces = {
        "`nyu-glass`": common.prepare_nyu_workspace(options),
        "Simulated rooms": common.prepare_simulated_workspace(options),
    }
    results = {dataset_name: compute_tables(root) for dataset_name, root in workspaces.items()}
    for table_name in TABLE_NAMES:
        print_merged_table({name: tables[table_name] for name, tables in results.items()})
    # The first note of every table describes the test split.
    print(" ".join(f"{name}: {tables['ablation'].notes[0]}" for name, tables in results.items()))


if __name__ == "__main__":
    main()
