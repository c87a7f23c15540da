"""Waitress, changed so that no flood or stalled client can take all the threads or memory.

Waitress takes in a whole request before the application sees it. So what must be refused before
its body is read is refused here, on the one thread that serves all the sockets.
"""

import os
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import flask
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.server import TcpWSGIServer
from waitress.task import ErrorTask, ThreadedTaskDispatcher
from waitress.utilities import Error

from fisherd.web.api import error_response
from fisherd.web.wire import MAX_BODY_BYTES, Refusal

MOST_CONNECTIONS = 160  # well above all that the lanes hold, so that one can always be closed
# Bodies hold faces, so they stay in memory. Those that are not small share a limit.
SMALL_BODY_BYTES, ALL_BODIES_BYTES = 256_000, 100_000_000
STALLED_SECONDS = 3  # an upload that is silent for longer gives way, if its memory is wanted
LINGER_SECONDS = 10
_NEVER = 2**62


class Lane(ThreadedTaskDispatcher):
    """Threads, and the requests that wait for them. When it is full, one gets `status`."""

    def __init__(
        self, threads: int, most_waiting: int = _NEVER, status: int = 503, niceness: int = 0
    ) -> None:
        super().__init__()
        self.most_waiting, self.status, self._niceness = most_waiting, status, niceness
        self.set_thread_count(threads)

    def handler_thread(self, thread_no: int) -> None:
        os.nice(self._niceness)  # on Linux, of this thread alone
        super().handler_thread(thread_no)


class _Refused(Error):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(str(refusal))
        self.code, self._refusal = refusal.status, refusal

    def to_response(self, ident: str | None = None) -> Any:
        response = error_response(self._refusal)
        return response.status, response.headers.to_wsgi_list(), response.get_data()


class _JsonErrorTask(ErrorTask):
    request: Any

    def execute(self) -> None:
        if not isinstance(error := self.request.error, _Refused):  # one of waitress's own
            self.request.error = _Refused(Refusal(error.code, f"{error.reason}: {error.body}"))
        super().execute()


class _Request(HTTPRequestParser):
    claimed = 0  # of `ALL_BODIES_BYTES`

    def __init__(self, channel: "_Channel") -> None:
        super().__init__(channel.adj)
        self._channel = channel

    def received(self, data: bytes) -> int:
        consumed = super().received(data)
        size = max(self.content_length, self.body_bytes_received)  # a chunked one gives no length
        if size > max(self.claimed, SMALL_BODY_BYTES) and not self.error:
            try:
                self._channel.server.admit(self, size)
            except Refusal as refusal:
                self.error, self.completed, self.expect_continue = _Refused(refusal), True, False
        if self.error:
            self._channel.is_refused = True
            return len(data)
        return consumed


class _Channel(HTTPChannel):
    error_task_class = _JsonErrorTask
    server: "Server"
    request: Any  # the one that is arriving
    requests: Any  # those that have arrived, and are not answered yet
    is_refused = False
    _lingers_until = 0.0

    def parser_class(self, _adjustments: Adjustments) -> _Request:  # type: ignore[override]
        return _Request(self)

    def writable(self) -> bool:
        """Waitress would still poll an idle one that it has just closed.

        The error from that would then close a new connection that has got the same descriptor.
        """
        return self.socket is not None and super().writable()

    def recv(self, buffer_size: int) -> bytes:
        """Read a body in large pieces, but never many requests at once."""
        arriving = self.request
        awaited = arriving.content_length - arriving.body_bytes_received if arriving else 0
        size = SMALL_BODY_BYTES if self.is_refused else min(awaited, SMALL_BODY_BYTES)
        return super().recv(max(buffer_size, size))

    def received(self, data: bytes) -> bool:
        if not self.is_refused:
            return super().received(data)
        self.will_close |= 0 < self._lingers_until < time.monotonic()
        return False

    def handle_close(self) -> None:
        """After a refusal, first discard what the client is still sending.

        A close would reset the connection, and most clients would then never read the answer.
        """
        if self.is_refused and self.will_close and not self._lingers_until:
            self.will_close, self._lingers_until = False, time.monotonic() + LINGER_SECONDS
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_WR)  # type: ignore[union-attr]
                return
        if arriving := self.request:
            arriving.close()  # or half an upload would wait for the garbage collector
        super().handle_close()

    def claimed(self) -> int:
        return sum(request.claimed for request in (self.request, *self.requests) if request)


class Server(TcpWSGIServer):
    """Requests go to their path's lane, or else the `usual` one. Refusals go to the `urgent` one.

    `check_sender` gets a large request's `Authorization` and `Cookie`, and may raise a `Refusal`.
    """

    channel_class = _Channel
    active_channels: Any  # by descriptor; the published types have this, and `add_task`, wrong

    def __init__(
        self,
        app: flask.Flask,
        listener: socket.socket,
        check_sender: Callable[[str, str], object],
        *,
        usual: Lane,
        urgent: Lane,
        lanes: Mapping[str, Lane],
    ) -> None:
        options: dict[str, Any] = {
            "connection_limit": 2 * MOST_CONNECTIONS,  # at its own limit it would stop accepting
            "max_request_header_size": 65_536,
            "max_request_body_size": _NEVER,  # `admit` has the limit
            "inbuf_overflow": _NEVER,  # beyond these two it would write to a temporary file
            "outbuf_overflow": _NEVER,
            "channel_timeout": 30,
            "asyncore_loop_timeout": 10,
            "asyncore_use_poll": True,  # `select` fails on a descriptor above 1023
            "clear_untrusted_proxy_headers": False,  # nothing reads them
            "ident": "fisherd",
        }
        super().__init__(
            app,
            _sock=listener,
            dispatcher=usual,
            adj=Adjustments(**options),
            sockinfo=(listener.family, listener.type, listener.proto, listener.getsockname()),
            bind_socket=False,
        )
        self._check_sender = check_sender
        self._usual, self._urgent, self._lanes = usual, urgent, lanes

    def handle_accept(self) -> None:
        """Make room by closing the connection that has been silent for longest."""
        super().handle_accept()
        while len(self.active_channels) > MOST_CONNECTIONS:
            channels = self.active_channels.values()
            min(channels, key=lambda each: (bool(each.requests), each.last_activity)).handle_close()

    def admit(self, request: _Request, size: int) -> None:
        """Let its body grow to that size, or raise a `Refusal`."""
        if size > MAX_BODY_BYTES:
            raise Refusal(413, f"The request is over the limit of {MAX_BODY_BYTES // 10**6} MB.")
        if not request.claimed:
            headers: Any = request.headers
            self._check_sender(headers.get("AUTHORIZATION", ""), headers.get("COOKIE", ""))
        if not self._make_room(size - request.claimed):
            raise Refusal(503, "Too many large requests are in progress. Try again.")
        request.claimed = size

    def _make_room(self, size: int) -> bool:
        channels = list(self.active_channels.values())
        excess = size + sum(channel.claimed() for channel in channels) - ALL_BODIES_BYTES
        for channel in channels:
            is_silent = time.time() - channel.last_activity > STALLED_SECONDS
            if excess > 0 and is_silent and not channel.requests and channel.claimed():
                excess -= channel.claimed()
                channel.handle_close()
        return excess <= 0

    def add_task(self, channel: Any) -> None:
        request = channel.requests[0]
        lane = self._lanes.get(request.path, self._usual)
        if not request.error and len(lane.queue) >= lane.most_waiting:
            refusal = Refusal(lane.status, "Too many requests are waiting. Try again.")
            request.error = _Refused(refusal)
        (self._urgent if request.error else lane).add_task(channel)
