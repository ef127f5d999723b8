"""Running a job in a child process, which may crash or hang without affecting its parent.

A job is a picklable function of a `ParentConnection`. Messages are pickled over the child's
standard streams.
"""

import ctypes
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import partial
from typing import IO, Any, NamedTuple, TypeVar

from mjuglass.core import CameraError, MjuglassError

T = TypeVar("T")

# The working directory is removed from the path, so that a module there cannot shadow a package.
_BOOTSTRAP_CODE = f"import sys; del sys.path[0]; from {__name__} import main; main()"
_PERFORMANCE_ENVIRONMENT = {
    # glibc would otherwise return each frame's buffers to the kernel, and fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    "OPENBLAS_NUM_THREADS": "1",
}
_PR_SET_PDEATHSIG = 1
_STDOUT_DESCRIPTOR = 1
_STDERR_DESCRIPTOR = 2
_PIPE_BYTES = 1 << 20
_MAX_STDERR_LINE_CHARACTERS = 300
_STDERR_TIMEOUT_SECONDS = 1
_DRAIN_TIMEOUT_SECONDS = 5
_ISOLATED_EXIT_TIMEOUT_SECONDS = 2
_POLL_INTERVAL_SECONDS = 0.1


class JobFailed(NamedTuple):
    """The job raised an exception. Any but a `MjuglassError` is converted to a `CameraError`."""

    error: MjuglassError


class ProcessExited(NamedTuple):
    """The last message of every child. `reason` has its exit status and last line of stderr."""

    reason: str


class ParentConnection:
    """The child's end of the connection.

    Args:
        output: The pipe to the parent. Messages from the parent arrive on stdin.

    Attributes:
        closed_event: Set once the parent has closed the connection, which asks the job to return.
    """

    def __init__(self, output: IO[bytes]) -> None:
        self.closed_event = threading.Event()
        self._output = output
        self._messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(target=self._read_messages, daemon=True).start()

    def receive_message(self) -> Any:
        """Wait for the parent's next message. Return None if it has closed the connection."""
        return self._messages.get()

    def send_message(self, message: object) -> None:
        """Send a picklable message to the parent."""
        pickle.dump(message, self._output, pickle.HIGHEST_PROTOCOL)
        self._output.flush()

    def _read_messages(self) -> None:
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._messages.put(pickle.load(sys.stdin.buffer))
        self.closed_event.set()
        self._messages.put(None)


class ChildProcess:
    """The parent's end of the connection. Creating it starts the process.

    On Linux, the process is killed when the thread that created it ends.

    Args:
        job: The function to run in the child.
        environment: Variables to add to the child's environment.
        on_message: Called from a background thread with each message of the child.
    """

    def __init__(
        self,
        job: Callable[[ParentConnection], None],
        environment: Mapping[str, str],
        on_message: Callable[[Any], None],
    ) -> None:
        python_path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOTSTRAP_CODE, str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={
                **os.environ,
                "PYTHONPATH": python_path,
                **_PERFORMANCE_ENVIRONMENT,
                **environment,
            },
            start_new_session=True,  # Only the parent gets Ctrl-C, and it shuts down in order.
        )
        self._stderr_tail: deque[bytes] = deque(maxlen=1)
        self._stderr_thread = threading.Thread(target=self._read_stderr, daemon=True)
        self._message_thread = threading.Thread(
            target=self._read_messages, args=[on_message], daemon=True
        )
        self._stderr_thread.start()
        self._message_thread.start()
        self.send_message(job)

    def send_message(self, message: object) -> None:
        """Send a picklable message. If the child has exited, `ProcessExited` reports that."""
        assert self._process.stdin
        with suppress(OSError, ValueError):
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def close_connection(self) -> None:
        """Ask the job to return, without waiting. The child can still send messages."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def kill(self) -> None:
        """Kill the process, without waiting."""
        self._process.kill()
        self.close_connection()

    def shut_down(self, timeout_seconds: float) -> None:
        """Ask the job to return, kill it after `timeout_seconds`, and deliver its last messages."""
        self.close_connection()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_seconds)
        self.kill()
        self._message_thread.join(timeout_seconds + _DRAIN_TIMEOUT_SECONDS)

    def _read_stderr(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stderr:
            self._stderr_tail.extend(line for line in stderr if line.strip())

    def _read_messages(self, on_message: Callable[[Any], None]) -> None:
        assert self._process.stdout
        with self._process.stdout as stdout, suppress(EOFError, pickle.UnpicklingError):
            while True:
                on_message(pickle.load(stdout))
        return_code = self._process.wait()
        self._stderr_thread.join(_STDERR_TIMEOUT_SECONDS)
        on_message(ProcessExited(self._format_exit_reason(return_code)))

    def _format_exit_reason(self, return_code: int) -> str:
        """Return the text that a recording stores as the cause of a disconnection."""
        cause = signal.strsignal(-return_code) if return_code < 0 else f"exit status {return_code}"
        if self._stderr_tail:
            last_line = self._stderr_tail[-1].decode(errors="replace").strip()
            cause = f"{cause}: {last_line[:_MAX_STDERR_LINE_CHARACTERS]}"
        return f"its process ended ({cause})."


def call_in_child_process(
    function: Callable[[], T],
    environment: Mapping[str, str],
    timeout_seconds: float,
    stop_event: threading.Event | None = None,
) -> T:
    """Call a function that uses a camera driver in a child process, and return its result.

    A `MjuglassError` from `function` is raised again in the parent.

    Args:
        function: It and its result must be picklable.
        environment: Variables to add to the child's environment.
        timeout_seconds: The time limit, including the start of the process.
        stop_event: Cancels the call when it is set.

    Raises:
        CameraError: If the child crashes, times out or raises another exception.
        CancelledError: If `stop_event` is set before the result arrives.
    """
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()
    child = ChildProcess(partial(_send_result, function), environment, messages.put)
    try:
        result = _wait_for_message(messages, timeout_seconds, stop_event)
    finally:
        child.shut_down(_ISOLATED_EXIT_TIMEOUT_SECONDS)
    if isinstance(result, ProcessExited):
        raise CameraError(f"The camera driver crashed: {result.reason}")
    if isinstance(result, JobFailed):
        raise result.error
    return result


def _send_result(function: Callable[[], object], connection: ParentConnection) -> None:
    connection.send_message(function())


def _wait_for_message(
    messages: queue.SimpleQueue[Any], timeout_seconds: float, stop_event: threading.Event | None
) -> Any:
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        if stop_event is not None and stop_event.is_set():
            raise CancelledError
        with suppress(queue.Empty):
            return messages.get(timeout=_POLL_INTERVAL_SECONDS)
    raise CameraError(f"The camera driver did not respond within {timeout_seconds:.0f} s.")


def main() -> None:
    """Run the job that arrives on stdin. This is the entry point of the child process."""
    # Drivers print to stdout, so messages use a copy of that descriptor, and stdout goes to stderr.
    output = os.fdopen(os.dup(_STDOUT_DESCRIPTOR), "wb")
    os.dup2(_STDERR_DESCRIPTOR, _STDOUT_DESCRIPTOR)
    if sys.platform == "linux":
        import fcntl

        # The kernel kills this process with its parent, even while a driver holds the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != int(sys.argv[1]):  # The parent exited before that call.
            return
        with suppress(OSError):
            fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    job = pickle.load(sys.stdin.buffer)
    connection = ParentConnection(output)
    try:
        job(connection)
    except MjuglassError as error:
        connection.send_message(JobFailed(error))
    except Exception as error:
        connection.send_message(JobFailed(CameraError(f"{type(error).__name__}: {error}")))
    finally:
        os._exit(0)  # Drivers can hang or crash during interpreter shutdown.
