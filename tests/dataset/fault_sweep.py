"""Inject a fault into each file system call of a command in turn, and check the dataset.

Usage: python -m tests.dataset.fault_sweep MODE INITIAL_WORKSPACE ARGUMENT...

$LD_PRELOAD must be the library built from fault_injector.c. The command runs in copies of
INITIAL_WORKSPACE at $FAULT_DIRECTORY. The output is the number of injected faults.
"""

import ctypes
import os
import shutil
import signal
import sys
from enum import IntEnum
from pathlib import Path

from click.testing import CliRunner

from mjuglass import GlassDataset, NotFoundError, Workspace
from mjuglass.cli import main as mjuglass_command
from mjuglass.dataset.storage import shards
from tests.dataset.helpers import list_shard_files
from tests.helpers import CommandRunner

MAX_CALL_COUNT = 10_000


class FaultMode(IntEnum):
    """The values of `enum fault_mode` in fault_injector.c."""

    KILL = 0
    FAIL_ONCE = 1
    DISK_FULL = 2


class ExitCode(IntEnum):
    NO_FAULT = 0
    FAULT_TOLERATED = 1
    ERROR_REPORTED = 2
    UNHANDLED_EXCEPTION = 3
    KILLED = -signal.SIGKILL


def reset_workspace(workspace, initial_directory):
    shutil.rmtree(workspace.directory, ignore_errors=True)
    shutil.copytree(initial_directory, workspace.directory)


def read_verified_frames(workspace):
    """Return the record and the pixels of each frame, or an empty list without a dataset."""
    try:
        data = GlassDataset(workspace.directory)
    except NotFoundError as error:
        assert error.reason == "holds no dataset."
        return []
    assert workspace.verify_dataset() == ()
    pixels = [[sample[key].tobytes() for key in ("rgb", "depth", "mask")] for sample in data]
    return list(zip(data.records, pixels, strict=True))


def run_with_fault(workspace, arguments, mode, call_index):
    """Run the command in a child process, and return its `ExitCode`."""
    if child_pid := os.fork():
        _, wait_status = os.waitpid(child_pid, 0)
        return ExitCode(os.waitstatus_to_exitcode(wait_status))
    exit_code = ExitCode.UNHANDLED_EXCEPTION
    try:
        injector = ctypes.CDLL(os.environ["LD_PRELOAD"])
        injector.schedule_fault(int(mode), call_index)
        command_line = ["-C", str(workspace.directory), *arguments]
        result = CliRunner().invoke(mjuglass_command, command_line, catch_exceptions=False)
        if not ctypes.c_bool.in_dll(injector, "was_fault_injected").value:
            exit_code = ExitCode.NO_FAULT
        elif result.exit_code == 0:
            exit_code = ExitCode.FAULT_TOLERATED
        else:
            exit_code = ExitCode.ERROR_REPORTED
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(exit_code)


def sweep_faults(workspace, initial_directory, arguments, mode):
    """Assert that each fault is atomic and recoverable, and return the number of faults."""
    cli = CommandRunner(workspace.directory)
    reset_workspace(workspace, initial_directory)
    old_frames = read_verified_frames(workspace)
    cli(*arguments)
    new_frames = read_verified_frames(workspace)
    shard_count = len(list_shard_files(workspace))
    assert new_frames != old_frames

    for call_index in range(MAX_CALL_COUNT):
        context = f"call_index={call_index}"
        reset_workspace(workspace, initial_directory)
        exit_code = run_with_fault(workspace, arguments, mode, call_index)
        assert exit_code is not ExitCode.UNHANDLED_EXCEPTION, context
        if exit_code in (ExitCode.ERROR_REPORTED, ExitCode.KILLED):
            assert read_verified_frames(workspace) in (old_frames, new_frames), context
        else:
            assert read_verified_frames(workspace) == new_frames, context
        cli(*arguments)
        assert read_verified_frames(workspace) == new_frames, context
        assert len(list_shard_files(workspace)) == shard_count, context
        if exit_code is ExitCode.NO_FAULT:
            return call_index
    raise AssertionError(f"The command makes more than {MAX_CALL_COUNT} calls.")


def main():
    mode_name, initial_directory, *arguments = sys.argv[1:]
    shards.MAX_SHARD_FRAMES = 2  # A few frames then span several shards.
    workspace = Workspace(Path(os.environ["FAULT_DIRECTORY"]))
    print(sweep_faults(workspace, initial_directory, arguments, FaultMode[mode_name]))


if __name__ == "__main__":
    main()
