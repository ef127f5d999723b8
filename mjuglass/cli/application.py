"""The top-level command group."""

from pathlib import Path
from typing import Any

import click

from mjuglass import __version__
from mjuglass.cli import (
    annotate,
    audit,
    capture,
    completion,
    dataset,
    demo,
    imports,
    inference,
    review,
    splits,
    training,
)
from mjuglass.cli.options import OrderedGroup
from mjuglass.cli.output import escape_unprintable, format_message
from mjuglass.cli.process import configure_messages
from mjuglass.core import MjuglassError
from mjuglass.workspace import Workspace

_TRAINING_MODULES = (
    "jinja2",
    "onnx",
    "safetensors",
    "segmentation_models_pytorch",
    "tensorboard",
    "timm",
    "torch",
    "torchvision",
)
_EXTRA_BY_MODULE = dict.fromkeys(_TRAINING_MODULES, "train") | {"onnxruntime": "onnx"}
_COMMANDS = (
    demo.run_demo,
    capture.check_cameras,
    capture.capture_recording,
    imports.align_depth,
    imports.download_dataset,
    imports.import_paths,
    annotate.annotate_frames,
    dataset.remove_frames,
    splits.build_splits,
    audit.audit_dataset,
    review.view_dataset,
    training.train_model,
    training.evaluate_model,
    training.run_benchmark,
    inference.predict_masks,
    dataset.print_status,
    dataset.verify_dataset,
    dataset.export_data,
    completion.print_completion,
)


class _ErrorReportingGroup(OrderedGroup):
    """Prints the errors that a user can fix without a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except MjuglassError as error:
            raise click.ClickException(escape_unprintable(format_message(error.message))) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            text = f"{error.filename}: {error.strerror}." if error.filename else str(error)
            raise click.ClickException(escape_unprintable(text)) from error
        except ModuleNotFoundError as error:
            if (extra := _EXTRA_BY_MODULE.get(error.name or "")) is None:
                raise
            command = _format_install_command(extra)
            raise click.ClickException(
                f"This command needs {error.name}. Install it with: {command}"
            ) from error


def _format_install_command(extra: str) -> str:
    """Name the extra's packages, so that the command works wherever mjuglass came from."""
    import shlex
    from importlib.metadata import requires

    requirements = (line.partition(";") for line in requires("mjuglass") or ())
    packages = [package.strip() for package, _, marker in requirements if f'"{extra}"' in marker]
    return f"{shlex.join(['pip', 'install', *packages])}  # the extra mjuglass[{extra}]"


@click.group(
    cls=_ErrorReportingGroup,
    commands=_COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option(
    "-C",
    "directory",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    metavar="DIR",
    help="The workspace. Default: the current directory.",
)
@click.version_option(__version__)
@click.pass_context
def main(context: click.Context, directory: Path) -> None:
    """Record, label and benchmark RGB-D glass segmentation.

    \b
    Example:
      mjuglass demo
    """
    context.obj = Workspace(directory)
    context.with_resource(configure_messages())
