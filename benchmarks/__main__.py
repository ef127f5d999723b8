"""Run the benchmarks, and write the section of each in docs/results.md."""

import argparse
import ast
import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks import common

BENCHMARKS_DIRECTORY = Path(__file__).parent
RESULTS_PAGE = BENCHMARKS_DIRECTORY.parent / "docs/results.md"


def describe_hardware() -> str:
    cpu_info = Path("/proc/cpuinfo").read_text()
    match = re.search(r"model name\s*: (.*)", cpu_info)
    cpu_name = match[1] if match else platform.machine()
    bfloat16_support = "with bfloat16" if "avx512_bf16" in cpu_info else "without bfloat16"
    return (
        f"{len(os.sched_getaffinity(0))} cores of {cpu_name} {bfloat16_support}, "
        f"Python {platform.python_version()}"
    )


def read_description(name: str) -> tuple[str, str]:
    """Return a benchmark's title and method, which are its docstring's first line and the rest."""
    module = ast.parse((BENCHMARKS_DIRECTORY / f"{name}.py").read_text())
    title, _, method = (ast.get_docstring(module) or "").partition("\n\n")
    return title.removesuffix("."), method


def run_benchmark(name: str, arguments: list[object]) -> str:
    """Run a benchmark in a new process, and return its section as Markdown."""
    command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
    tables = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    print(tables, flush=True)
    title, method = read_description(name)
    footer = f"`make bench ONLY={name}`, on {describe_hardware()}."
    return f"## {title}\n\n{method}\n\n{tables}\n{footer}\n"


def replace_section(name: str, section: str) -> None:
    """Replace the text between the page's markers for `name`."""
    head, start_marker, tail = RESULTS_PAGE.read_text().partition(f"<!-- {name} -->\n")
    end_offset = tail.index(f"<!-- /{name} -->")
    RESULTS_PAGE.write_text(head + start_marker + section + tail[end_offset:])


def get_baseline_arguments(name: str, options: argparse.Namespace) -> list[str] | None:
    """Return the arguments that locate a benchmark's baseline, or None if it is unavailable."""
    if name == "align":
        if not (options.oracle and options.tools):
            return None
        return ["--oracle", options.oracle, "--sdk", f"{options.tools}/orbbec-v2"]
    if name == "annotations":
        if not options.tools:
            return None
        return ["--labelme-python", f"{options.tools}/labelme-6/bin/python"]
    return []


def main() -> None:
    names = re.findall(r"<!-- (\w+) -->", RESULTS_PAGE.read_text())
    parser = common.create_parser(__doc__)
    parser.add_argument("only", nargs="*", metavar="|".join(names))
    parser.add_argument("--oracle", default=os.environ.get("MJUGLASS_SDK_ORACLE"))
    parser.add_argument("--tools", default=os.environ.get("MJUGLASS_TEST_TOOLS"))
    options = parser.parse_args()
    for name in options.only or names:
        if name not in names:
            parser.error(f"there is no section '{name}'")
        baseline_arguments = get_baseline_arguments(name, options)
        if baseline_arguments is None:
            print(f"{name}: skipped, because --oracle or --tools is not set.", file=sys.stderr)
        elif name == "gpu" and not shutil.which("nvidia-smi"):
            print("gpu: skipped, because nvidia-smi is not installed.", file=sys.stderr)
        else:
            arguments = ["--data", options.data, "--work", options.work, *baseline_arguments]
            replace_section(name, run_benchmark(name, arguments))


if __name__ == "__main__":
    main()
