"""The camera rig: the name and the mounting of each camera.

The field names are keys of rig files and recordings, so they must not change.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field, field_validator

from mjuglass.core import (
    ConfigModel,
    InvalidInputError,
    StrPath,
    format_count,
    read_config,
    write_file,
)
from mjuglass.geometry.calibration import Calibration

MAX_CAMERA_COUNT = 8

# Names become ROS topics and parts of file names.
_CAMERA_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,31}")


class Mount(ConfigModel):
    """One camera of a rig.

    Attributes:
        serial: The device's serial number.
        height_mm: The height above the floor.
        pitch_degrees: The angle of the optical axis below the horizontal.
        calibration: Overrides the device's calibration. In a rig file it may be a file path.
    """

    serial: str = Field(min_length=1)
    height_mm: float | None = Field(default=None, ge=10, le=10_000)
    pitch_degrees: float | None = Field(default=None, ge=-90, le=90)
    calibration: Calibration | None = None


class Rig(ConfigModel):
    """The cameras of a robot.

    Attributes:
        cameras: Each camera's mount, by camera name.
    """

    cameras: dict[str, Mount] = Field(min_length=1, max_length=MAX_CAMERA_COUNT)

    @field_validator("cameras")
    @classmethod
    def _check_cameras(cls, cameras: dict[str, Mount]) -> dict[str, Mount]:
        for name in cameras:
            if not _CAMERA_NAME_PATTERN.fullmatch(name):
                raise ValueError(
                    f"'{name}' must be up to 32 letters, digits and _, starting with a letter."
                )
        if len({name.lower() for name in cameras}) < len(cameras):
            raise ValueError("two names differ only in letter case.")
        if len({mount.serial.lower() for mount in cameras.values()}) < len(cameras):
            raise ValueError("two cameras have the same serial.")
        return cameras

    @classmethod
    def load(cls, path: StrPath) -> "Rig":
        """Read a rig file, and the calibration files that it names relative to its directory.

        Raises:
            InvalidInputError: If a file is unreadable or invalid.
        """
        config = read_config(Path(path))
        cameras = config.get("cameras")
        if isinstance(cameras, dict):
            for mount in cameras.values():
                if isinstance(mount, dict) and isinstance(mount.get("calibration"), str):
                    relative_path = mount["calibration"].replace("\\", "/")
                    mount["calibration"] = Calibration.load(Path(path).parent / relative_path)
        return cls.parse(config, path)

    @classmethod
    def from_mounts(cls, mounts: Sequence[Mount]) -> "Rig":
        """Return a rig whose cameras are named cam1, cam2 and so on."""
        return cls(cameras={f"cam{number}": mount for number, mount in enumerate(mounts, 1)})

    def select_first(self, camera_count: int, location: object) -> "Rig":
        """Return a rig of the first `camera_count` cameras.

        Raises:
            InvalidInputError: If this rig, which was read from `location`, has fewer.
        """
        if camera_count > len(self.cameras):
            raise InvalidInputError(
                f"names {format_count(len(self.cameras), 'camera')}, not {camera_count}.", location
            )
        return Rig(cameras=dict(list(self.cameras.items())[:camera_count]))

    def write_template(self, path: Path) -> None:
        """Write a rig file with the names and serials, and empty keys for the mounting.

        Raises:
            ResourceError: If the file cannot be written.
        """
        lines = [
            "# Cameras in order of serial. Swap them if necessary, and fill in each mounting.",
            "cameras:",
        ]
        for name, mount in self.cameras.items():
            lines += [
                f"  {name}:",
                f"    serial: {json.dumps(mount.serial)}",
                "    height_mm:      # above the floor",
                "    pitch_degrees:  # below the horizontal",
            ]
        write_file(path, "\n".join(lines) + "\n")
