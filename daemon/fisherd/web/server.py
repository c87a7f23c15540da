"""The HTTP server: the API, the page, and `/metrics` and `/healthz`, which need no login."""

import io
import os
import threading
from typing import IO, Any

import flask
import prometheus_client

from fisherd.service.daemon import Daemon
from fisherd.service.sources import MOST_WORKERS
from fisherd.system.ports import listen_on
from fisherd.web import api
from fisherd.web.connections import Lane, Server
from fisherd.web.login import Guard
from fisherd.web.wire import PREFIX


class _RequestInMemory(flask.Request):
    def _get_file_stream(self, *_: Any, **__: Any) -> IO[bytes]:
        """Werkzeug would put a large upload, faces and all, in a temporary file."""
        return io.BytesIO()


def application(daemon: Daemon, guard: Guard) -> flask.Flask:
    has_page = daemon.settings.web.enabled
    app = flask.Flask(__name__, static_folder="static" if has_page else None)
    app.request_class = _RequestInMemory
    app.config.update(MAX_FORM_PARTS=220)
    app.url_map.merge_slashes = False  # or a path with an empty name would lead to another route

    @app.get("/metrics")
    def metrics() -> flask.Response:
        text = prometheus_client.generate_latest(daemon.metrics.registry)
        return flask.Response(text, content_type="text/plain; version=0.0.4; charset=utf-8")

    @app.get("/healthz")
    def health() -> flask.Response:
        problem = daemon.problem()
        status = 503 if problem else 200
        return flask.Response(f"{problem or 'ok'}\n", status, mimetype="text/plain")

    if has_page:
        app.add_url_rule("/", "page", lambda: app.send_static_file("index.html"))
    routes = api.all_routes(daemon)
    api.attach(app, routes, daemon.metrics.errors.inc)
    guard.protect(app, routes)
    return app


def serve(daemon: Daemon) -> None:
    guard, urgent = Guard(daemon.settings), Lane(threads=2)
    # Like files, pictures that are sent have a lower priority than the cameras.
    workers = min(len(os.sched_getaffinity(0)), MOST_WORKERS)
    pictures = Lane(workers, most_waiting=32, status=429, niceness=5)
    server = Server(
        application(daemon, guard),
        listen_on(daemon.settings.http, "http"),
        guard.access_of,
        usual=Lane(threads=6, most_waiting=64),
        urgent=urgent,
        lanes={"/metrics": urgent, "/healthz": urgent, f"{PREFIX}/identify": pictures},
    )
    threading.Thread(target=server.run, name="http", daemon=True).start()
