"""Parameter types and options that several commands share."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from mjuglass import core

_MAX_SEED = 2**31


class _PositiveNumber(click.FloatRange):
    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


POSITIVE = _PositiveNumber(min=0, min_open=True)
PATH = click.Path(path_type=Path)


class OrderedGroup(click.Group):
    """Lists its commands in the order of the workflow, which is the order they were added in."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        """Return the names of the commands."""
        return list(self.commands)


def _parse_size(_context: object, _parameter: object, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d{1,9})[xX×](\d{1,9})", text.strip())
    if not match or not all(0 < int(edge) <= core.MAX_EDGE_PIXELS for edge in match.groups()):
        raise click.BadParameter(
            f"give WIDTHxHEIGHT, such as 640x480, each up to {core.MAX_EDGE_PIXELS}."
        )
    return int(match[1]), int(match[2])


def make_size_option(help_text: str) -> Callable[[Any], Any]:
    """Return the decorator of --size."""
    return click.option("--size", callback=_parse_size, metavar="WxH", help=help_text)


def make_output_option(parameter_name: str, metavar: str) -> Callable[[Any], Any]:
    """Return the decorator of a required -o."""
    return click.option(
        "-o",
        "--output",
        parameter_name,
        required=True,
        type=PATH,
        metavar=metavar,
        help="Where to write.",
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace files that differ.")
output_directory_option = make_output_option("output_directory", "DIR")
depth_unit_option = click.option(
    "--depth-unit-mm", type=POSITIVE, help="Millimeters per depth value."
)
glass_value_option = click.option(
    "--glass-value",
    "glass_values",
    multiple=True,
    metavar="V",
    help="A mask value that means glass: a gray level, palette index or #rrggbb. Repeatable.",
)
recipe_option = click.option(
    "--recipe",
    default="paper",
    show_default=True,
    metavar="NAME|FILE",
    help="paper (needs a GPU), quick (minutes on a CPU), smoke (seconds), or a YAML file.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, _MAX_SEED), default=0, metavar="N", help="Training seed [0]."
)
rig_option = click.option(
    "--rig", type=PATH, metavar="FILE", help="Names cameras by serial [rig.yaml]."
)
