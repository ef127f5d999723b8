"""An HTTP server on loopback that answers only requests with its token, from its own page."""

import hmac
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from mjuglass.core import MjuglassError, NextStep, NotFoundError, ResourceError, WorkspacePaths
from mjuglass.review.routes import Response, Routes

_TOKEN_BYTES = 18
_SCRIPT_NAMES = ("main.js", "grid.js", "frame.js", "live.js", "client.js")
_STATIC_FILES = {
    "": ("index.html", "text/html"),
    "style.css": ("style.css", "text/css"),
    **{name: (name, "text/javascript") for name in _SCRIPT_NAMES},
}
_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ReviewServer(ThreadingHTTPServer):
    """Serves the review page of a workspace on `port`, or on any free port for 0.

    Attributes:
        url: The page's URL, which contains the secret token.

    Raises:
        NotFoundError: If the workspace does not exist.
        ResourceError: If the port cannot be bound.
    """

    request_queue_size = 64

    def __init__(self, paths: WorkspacePaths, port: int = 0) -> None:
        if not paths.root.is_dir():
            raise NotFoundError("no such workspace.", paths.root)
        self.routes = Routes(paths)
        self.token = secrets.token_urlsafe(_TOKEN_BYTES)
        try:
            super().__init__(("127.0.0.1", port), _RequestHandler)
        except OSError as error:
            raise ResourceError(
                f"{error.strerror}.", f"Port {port}", NextStep.USE_FREE_PORT
            ) from error
        self.url = f"http://127.0.0.1:{self.server_port}/{self.token}/"

    @cached_property
    def _private_directory(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="mjuglass-")

    def write_redirect_file(self) -> Path:
        """Return a private HTML file that redirects to `url`.

        A browser opens the file instead of the URL, because other users can read its command line.
        """
        path = Path(self._private_directory.name) / "open.html"
        path.write_text(f'<meta http-equiv="refresh" content="0;url={self.url}">')
        return path


class _RequestHandler(BaseHTTPRequestHandler):
    server: ReviewServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(ConnectionError):  # The browser has canceled the request.
            super().handle()

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        token, _, name = url.path[1:].partition("/")
        if not self._is_authorized(token):
            self._send_error(HTTPStatus.FORBIDDEN, "Open the URL that the server printed.")
        elif name in _STATIC_FILES and self.command == "GET":
            file_name, media_type = _STATIC_FILES[name]
            content = (files(__package__) / "static" / file_name).read_bytes()
            self._send_response(Response(content, f"{media_type}; charset=utf-8"))
        elif (self.command, name) in self.server.routes.handlers:
            self._dispatch_request(name, dict(parse_qsl(url.query)))
        else:
            self._send_error(HTTPStatus.NOT_FOUND, "There is no such page.")

    do_POST = do_GET

    def _is_authorized(self, token: str) -> bool:
        # Any port is accepted so that an SSH tunnel works. The host check stops DNS rebinding.
        host = self.headers.get("Host", "")
        return (
            host.partition(":")[0] in ("127.0.0.1", "localhost")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
            and hmac.compare_digest(token.encode(), self.server.token.encode())
        )

    def _dispatch_request(self, name: str, query: dict[str, str]) -> None:
        try:
            response = self.server.routes.handlers[self.command, name](query)
        except (MjuglassError, OSError) as error:
            self._send_error(HTTPStatus.CONFLICT, str(error))
        except (KeyError, ValueError) as error:
            self._send_error(HTTPStatus.BAD_REQUEST, f"The request is invalid: {error}")
        else:
            self._send_response(response)

    def _send_error(self, status: HTTPStatus, text: str) -> None:
        self._send_response(
            Response(text.encode(errors="replace"), "text/plain; charset=utf-8"), status
        )

    def _send_response(self, response: Response, status: HTTPStatus = HTTPStatus.OK) -> None:
        self.send_response(status)
        for name, value in _SECURITY_HEADERS.items():
            self.send_header(name, value)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        if self.command == "POST" or "Content-Length" in self.headers:
            self.send_header("Connection", "close")  # The request's body is never read.
        self.end_headers()
        self.wfile.write(response.body)

    def log_message(self, format: str, *args: Any) -> None:
        pass  # Each line would contain the token.
