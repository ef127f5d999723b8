"""Zip files of an image set, and a local HTTP mirror that serves them."""

import hashlib
import shutil
import threading
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from mjuglass.importers import download
from tests.helpers import write_mju_set

TRUNCATED_BYTES = 1000
MIRROR_FRAME_COUNT = 4
_POLL_INTERVAL_SECONDS = 0.01


def write_mju_archives(set_directory, output_directory):
    """Write images.zip, depth.zip and mask.zip, and return their paths in that order."""
    return [
        Path(shutil.make_archive(output_directory / name, "zip", set_directory, name))
        for name in ("images", "depth", "mask")
    ]


class MirrorServer(HTTPServer):
    """Serves files on a free loopback port.

    Attributes:
        files: The content of each file by name. None is a missing file.
        requested_offsets: The first byte that each request asked for.
        truncates_first_response: Whether the first response ends after `TRUNCATED_BYTES`.
        range_status: The status for a range request. With 200, the range is ignored.
    """

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _MirrorHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = files
        self.requested_offsets = []
        self.truncates_first_response = False
        self.range_status = HTTPStatus.PARTIAL_CONTENT


class _MirrorHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        offset = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").removesuffix("-"))
        server.requested_offsets.append(offset)
        content = server.files.get(self.path.removeprefix("/"))
        status = server.range_status if offset else HTTPStatus.OK
        if content is None:
            status = HTTPStatus.NOT_FOUND
        if status >= HTTPStatus.BAD_REQUEST:
            self.send_error(status)
            return
        body = content[offset:] if status == HTTPStatus.PARTIAL_CONTENT else content
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if server.truncates_first_response and len(server.requested_offsets) == 1:
            body = body[:TRUNCATED_BYTES]
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serve_mirror(directory, monkeypatch):
    """Yield a `MirrorServer` of a small image set, which replaces the published "mju-glass"."""
    archives = write_mju_archives(write_mju_set(directory / "mju", groups=1), directory)
    files = {path.name: path.read_bytes() for path in archives}
    published_files = tuple(
        download.PublishedFile(name, len(content), hashlib.sha256(content).hexdigest())
        for name, content in files.items()
    )
    with MirrorServer(files) as server:
        dataset = download.PublishedDataset(server.url, published_files)
        monkeypatch.setitem(download.PUBLISHED_DATASETS, "mju-glass", dataset)
        monkeypatch.setattr(download, "RETRY_DELAYS_SECONDS", (0,))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        thread = threading.Thread(target=server.serve_forever, args=[_POLL_INTERVAL_SECONDS])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
