"""Finding, configuring and running labelme, which is never imported because it is GPL."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from mjuglass.annotate.assignments import FRAMES_DIRECTORY_NAME
from mjuglass.core import NotFoundError, ResourceError
from mjuglass.dataset import NO_GLASS_FLAG
from mjuglass.formats import LABEL_NAMES

CONFIG_FILE_NAME = "labelme.yaml"
# labelme first parses --config as YAML, which an absolute path with a colon would be.
LABELME_ARGUMENTS = (
    *("--labels", ",".join(LABEL_NAMES.values())),
    *("--flags", NO_GLASS_FLAG),
    *("--config", CONFIG_FILE_NAME),
)
# Without RESOURCE_NAME, labelme 6 can crash in Qt's X11 plugin when its first dialog opens.
LABELME_ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "RESOURCE_NAME": "labelme"}
# labelme 6.3 and 7.9 allow osam 0.12, and crash at startup with it.
OSAM_REQUIREMENT = '"osam<0.9"'


def read_kit_file(name: str) -> bytes:
    """Return a file that ships with the package for annotators."""
    return (files("mjuglass.annotate") / "kit" / name).read_bytes()


def find_labelme() -> str:
    """Return the absolute path of the labelme executable.

    Raises:
        NotFoundError: If it is not on the PATH, beside the interpreter or in MJUGLASS_LABELME.
    """
    search_path = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
    program = shutil.which(os.environ.get("MJUGLASS_LABELME", "labelme"), path=search_path)
    if program is None:
        python = f"python3.{sys.version_info.minor}"  # pipx's own may be too new for labelme.
        command = f"pipx install labelme --python {python} --preinstall {OSAM_REQUIREMENT}"
        raise NotFoundError(
            f"labelme was not found. Install it with '{command}', or put the program's path in "
            "MJUGLASS_LABELME."
        )
    return str(Path(program).absolute())


def run_labelme(program: str, directory: Path) -> None:
    """Open the frames of a labels directory, and wait until labelme exits or Ctrl-C is pressed.

    Raises:
        ResourceError: If labelme fails.
    """
    directory = directory.absolute()
    command = [program, str(directory / FRAMES_DIRECTORY_NAME), *LABELME_ARGUMENTS]
    # OpenCV's GUI wheel points Qt at its own plugins, which labelme cannot load.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (name.startswith("QT_") and "cv2" in value)
    }
    environment |= LABELME_ENVIRONMENT
    with (directory / "labelme.log").open("wb") as log_file, suppress(KeyboardInterrupt):
        process = subprocess.run(
            command, cwd=directory, env=environment, stdout=log_file, stderr=log_file
        )
        if process.returncode:
            raise ResourceError(
                f"labelme exited with status {process.returncode} (is there a display?). See "
                f"{log_file.name}."
            )
