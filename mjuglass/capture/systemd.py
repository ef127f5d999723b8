"""systemd's readiness and watchdog protocol, as described in sd_notify(3)."""

import os
import socket
from contextlib import suppress


def send_notification(state: str) -> None:
    """Send a state such as "READY=1" to the service manager, if there is one. Never blocks."""
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    if address.startswith("@"):  # The abstract namespace.
        address = f"\0{address[1:]}"
    with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify_socket:
        notify_socket.setblocking(False)
        notify_socket.sendto(state.encode(), address)
