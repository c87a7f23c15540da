"""Sending readiness, status and watchdog messages to systemd."""

import os
import socket
from contextlib import suppress


def notify_systemd(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
            sender.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
