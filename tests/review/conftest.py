import threading

import pytest

from mjuglass.review import ReviewServer

_SHUTDOWN_POLL_INTERVAL_SECONDS = 0.02


@pytest.fixture
def served_workspace(populated_workspace):
    """The workspace that `server` serves."""
    populated_workspace.build_splits()
    return populated_workspace


@pytest.fixture
def server(served_workspace):
    with ReviewServer(served_workspace.paths) as server:
        thread = threading.Thread(
            target=server.serve_forever, args=[_SHUTDOWN_POLL_INTERVAL_SECONDS]
        )
        thread.start()
        yield server
        server.shutdown()
        thread.join()
