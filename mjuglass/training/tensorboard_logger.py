"""Training curves for TensorBoard."""

from pathlib import Path

from mjuglass.runs import distributed
from mjuglass.training.checkpoint import LogEntry

_FLUSH_INTERVAL_SECONDS = 10


class TensorBoardLogger:
    """Writes log entries as TensorBoard scalars on rank zero, and does nothing on other ranks.

    Args:
        directory: The run's directory.
        start_step: The step from which training resumes. Scalars that an interrupted run wrote
            after it are discarded.
    """

    def __init__(self, directory: Path, start_step: int) -> None:
        # The import is slow, and a reused run does not need it.
        from torch.utils.tensorboard import SummaryWriter

        self._writer = None
        if distributed.is_rank_zero():
            self._writer = SummaryWriter(
                str(directory), purge_step=start_step + 1, flush_secs=_FLUSH_INTERVAL_SECONDS
            )

    def write_entry(self, entry: LogEntry) -> None:
        """Write the loss, and each validation score that is defined."""
        if self._writer is None:
            return
        for name, score in entry.get("val", {}).items():
            if score is not None:
                self._writer.add_scalar(f"val/{name}", score, entry["step"])
        self._writer.add_scalar("train/loss", entry["loss"], entry["step"])

    def close(self) -> None:
        """Flush and close the event file."""
        if self._writer is not None:
            self._writer.close()
