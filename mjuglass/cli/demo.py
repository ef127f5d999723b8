"""The demo command."""

from pathlib import Path

import click

from mjuglass import benchmark, core
from mjuglass.cli.options import PATH
from mjuglass.cli.output import print_text
from mjuglass.workspace import Workspace


@click.command("demo")
@click.argument("directory", metavar="[DIR]", type=PATH, default="demo")
@click.pass_obj
def run_demo(workspace: Workspace, directory: Path) -> None:
    """Run the whole workflow on simulated rooms, in DIR (demo).

    \b
    Example:
      mjuglass demo
    """
    from mjuglass.workspace import run_demo

    core.retain_freed_memory()
    result = run_demo(Workspace(workspace.directory / directory))
    print_text(benchmark.render_markdown(result.benchmark))
    print_text(f"Color, depth, target and prediction: {result.image_path}")
