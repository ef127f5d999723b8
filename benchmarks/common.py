"""Workspaces, timing and Markdown output that the benchmarks share."""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

NYU_DEPTH_UNIT_MM = 39.2

_RECIPES_DIRECTORY = Path(__file__).parent / "recipes"
_COMPARISON_TITLES = ("Task", "mjuglass", "Baseline", "Ratio")
_UNITS_PER_SECOND = {"s": 1, "ms": 1000}


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser with the options `--data` and `--work`."""
    data_directory = os.environ.get("MJUGLASS_TEST_DATA")
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--data",
        type=Path,
        default=data_directory,
        required=not data_directory,
        help="the directory of real data",
    )
    parser.add_argument(
        "--work",
        type=Path,
        default=Path("build/bench"),
        help="the directory that caches datasets and runs",
    )
    return parser


def prepare_nyu_workspace(options: argparse.Namespace) -> Path:
    """Return a workspace with `nyu-glass` and its splits, creating it on first use."""
    root = options.work / "nyu"
    if not root.exists():
        source = options.data / "nyu-glass"
        run_command("-C", root, "import", source, "--depth-unit-mm", NYU_DEPTH_UNIT_MM)
    run_command("-C", root, "build-split")
    return root


def prepare_simulated_workspace(options: argparse.Namespace) -> Path:
    """Return a workspace with simulated rooms and their splits, creating it on first use."""
    root = options.work / "rooms"
    if not root.exists():
        from mjuglass.workspace import Workspace, add_simulated_frames

        add_simulated_frames(Workspace(root), scene_count=60, views_per_scene=2, seed=1)
    run_command("-C", root, "build-split")
    return root


def build_command(*arguments: object) -> list[str]:
    """Return the command line that runs mjuglass with `arguments`."""
    return [sys.executable, "-m", "mjuglass", *map(str, arguments)]


def run_command(*arguments: object) -> str:
    """Run mjuglass in a new process, so that timings include startup, and return its stdout."""
    command = build_command(*arguments)
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def run_json_command(*arguments: object) -> Any:
    return json.loads(run_command(*arguments, "--json"))


def train_model(root: Path, model: str, recipe: str) -> Path:
    """Return the directory of a new or reused run. `recipe` is a name, or a file in recipes/."""
    recipe_argument = _RECIPES_DIRECTORY / recipe if recipe.endswith(".yaml") else recipe
    return Path(run_command("-C", root, "train", model, "--recipe", recipe_argument).strip())


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def measure_median_seconds(
    functions: Mapping[str, Callable[[], object]], round_count: int
) -> dict[str, float]:
    """Return the median duration of each function over `round_count` rounds, after one warm-up.

    The calls are interleaved, so that a change in machine load affects all functions equally.
    """
    durations: dict[str, list[float]] = {name: [] for name in functions}
    for _ in range(round_count + 1):
        for name, function in functions.items():
            start_time = time.perf_counter()
            function()
            durations[name].append(time.perf_counter() - start_time)
    return {name: statistics.median(seconds[1:]) for name, seconds in durations.items()}


def print_header(*titles: str) -> None:
    """Start a Markdown table, by default with the columns of `print_comparison`."""
    titles = titles or _COMPARISON_TITLES
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_comparison(
    title: str,
    mjuglass_seconds: float,
    baseline_seconds: float,
    baseline_name: str,
    unit: str = "ms",
) -> None:
    """Print a row with both durations in `unit` ("s" or "ms"), and the speedup."""
    scale = _UNITS_PER_SECOND[unit]
    speedup = baseline_seconds / mjuglass_seconds
    print_row(
        title,
        f"{mjuglass_seconds * scale:.2f} {unit}",
        f"{baseline_name}, {baseline_seconds * scale:.2f} {unit}",
        f"{speedup:.2f}×" if speedup < 2 else f"{speedup:.1f}×",
    )


def load_module(path: Path) -> Any:
    """Import the Python file `path`."""
    spec = importlib.util.spec_from_file_location(path.stem, path)
    if spec is None or spec.loader is None:
        raise SystemExit(f"{path} is not a Python module.")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
