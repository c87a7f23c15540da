import http.client
import select
import socket
from contextlib import closing

import flask
from waitress import wasyncore

from fisherd.web.connections import Lane, Server
from tests.harness import eventually


def test_closing_an_idle_connection_spares_a_new_one_that_gets_its_descriptor():
    app, lane = flask.Flask(__name__), Lane(threads=1)
    app.add_url_rule("/", "page", lambda: "hello")
    listener = socket.create_server(("127.0.0.1", 0))
    server = Server(app, listener, print, usual=lane, urgent=lane, lanes={})
    address = listener.getsockname()

    def one_round():
        wasyncore.poll2(0.05, server._map)
        return list(server.active_channels.values())

    with (
        closing(server),
        socket.create_connection(address),
        closing(http.client.HTTPConnection(*address, timeout=30)) as new,
    ):
        (idle,) = eventually(one_round)
        new.request("GET", "/")
        idle.last_activity = server.next_channel_cleanup = 0
        (accepted,) = one_round()
        assert accepted is not idle
        eventually(lambda: one_round() and select.select([new.sock], [], [], 0)[0])
        assert new.getresponse().status == 200
        accepted.handle_close()
    lane.shutdown()
