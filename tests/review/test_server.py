from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection

import pytest

FRAME_COUNT = 40


def request_status(server, method, path, headers=None):
    with closing(HTTPConnection("127.0.0.1", server.server_port)) as connection:
        connection.request(method, path, headers=headers or {})
        with connection.getresponse() as response:
            return response.status


@pytest.fixture
def exclude_route(served_workspace):
    return f"edit?action=exclude&id={served_workspace.load_dataset()[0]['id']}"


def test_server_listens_on_loopback(server):
    assert server.server_address[0] == "127.0.0.1"


@pytest.mark.parametrize(
    ("prefix", "headers"),
    [
        pytest.param("/", {}, id="missing token"),
        pytest.param("/incorrect/", {}, id="incorrect token"),
        pytest.param("/{token}/", {"Host": "rebound.example"}, id="foreign host"),
        pytest.param("/{token}/", {"Origin": "http://127.0.0.1:1"}, id="foreign origin"),
    ],
)
def test_server_rejects_unauthorized_request(
    server, served_workspace, exclude_route, prefix, headers
):
    for method, route in (("GET", ""), ("GET", "frames"), ("POST", exclude_route)):
        path = prefix.format(token=server.token) + route
        assert request_status(server, method, path, headers) == HTTPStatus.FORBIDDEN
    assert len(served_workspace.load_dataset()) == FRAME_COUNT


def test_edit_route_rejects_get(server, served_workspace, exclude_route):
    assert request_status(server, "GET", f"/{server.token}/{exclude_route}") == HTTPStatus.NOT_FOUND
    assert len(served_workspace.load_dataset()) == FRAME_COUNT


def test_edit_route_excludes_frame(server, served_workspace, exclude_route):
    assert request_status(server, "POST", f"/{server.token}/{exclude_route}") == HTTPStatus.OK
    assert len(served_workspace.load_dataset()) == FRAME_COUNT - 1


@pytest.mark.parametrize(
    ("route", "expected_status"),
    [
        ("../server.py", HTTPStatus.NOT_FOUND),
        ("frame", HTTPStatus.BAD_REQUEST),
        ("frame?id=unknown", HTTPStatus.CONFLICT),
    ],
)
def test_server_rejects_invalid_request(server, route, expected_status):
    assert request_status(server, "GET", f"/{server.token}/{route}") == expected_status
