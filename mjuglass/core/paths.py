"""The directory layout of a workspace."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class WorkspacePaths:
    """The files and directories below a workspace's `root`. None of them has to exist."""

    root: Path

    @property
    def recordings(self) -> Path:
        """The directory that holds one subdirectory per recording."""
        return self.root / "recordings"

    @property
    def dataset(self) -> Path:
        """The directory of the catalog and shards."""
        return self.root / "dataset"

    @property
    def labels(self) -> Path:
        """The directory of frames and files that are being labeled."""
        return self.root / "labels"

    @property
    def runs(self) -> Path:
        """The directory that holds one subdirectory per training run."""
        return self.root / "runs"

    @property
    def reports(self) -> Path:
        """The directory of benchmark, audit and camera reports."""
        return self.root / "reports"

    @property
    def audit_report(self) -> Path:
        """The JSON file of the latest audit."""
        return self.reports / "audit.json"

    @property
    def downloads(self) -> Path:
        """The directory of downloaded datasets."""
        return self.root / "downloads"

    @property
    def rig_file(self) -> Path:
        """The default rig."""
        return self.root / "rig.yaml"

    def find_run(self, run: Path) -> Path:
        """Resolve a run's path, its path relative to the workspace, or its name.

        Returns:
            The first of those that exists, or `run` unchanged.
        """
        return next(filter(Path.exists, (run, self.root / run, self.runs / run)), run)
