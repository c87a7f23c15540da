"""The HTTP API: all its routes put together, and the one shape of its errors."""

import logging
from collections.abc import Callable
from typing import Any

import flask
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from fisherd.errors import FisherdError, MediaError, NotFoundError, TooLargeError, UnfinishedError
from fisherd.service.daemon import Daemon
from fisherd.system.file_names import printable
from fisherd.web import cameras, identify, login, openapi, people, status, visits
from fisherd.web.wire import PREFIX, Failure, Refusal, Routes, as_json

log = logging.getLogger(__name__)

CODES = {
    400: "bad_request",
    401: "unauthorized",
    404: "not_found",
    405: "wrong_method",
    409: "conflict",
    413: "too_large",
    429: "too_many_requests",
    500: "internal_error",
    503: "unavailable",
}


def _refusal_for(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case HTTPException():
            return Refusal(error.code or 400, error.description or "")
        case NotFoundError():
            return Refusal(404, str(error))
        case TooLargeError():
            return Refusal(413, str(error))
        case MediaError():
            return Refusal(400, str(error), "bad_picture")
        case UnfinishedError():
            return Refusal(500, str(error), "unfinished")
        case OSError():
            return Refusal(500, str(error))
    return Refusal(400, str(error))


def error_response(error: Exception) -> flask.Response:
    refusal = _refusal_for(error)
    code = refusal.code or CODES.get(refusal.status, "bad_request")
    response = as_json(Failure(printable(str(refusal)), code), refusal.status)
    if refusal.status in (429, 503):
        response.headers["Retry-After"] = str(refusal.retry_after)
    elif refusal.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    elif isinstance(error, MethodNotAllowed):
        response.allow.update(error.valid_methods or ())
    return response


def all_routes(daemon: Daemon) -> Routes:
    routes = Routes()
    for subject in (identify, status, people, visits, cameras):
        subject.add_routes(routes, daemon)

    @routes.add("GET", "/openapi.json", "identify")
    def describe_api() -> dict[str, Any]:
        """This description."""
        return openapi.describe(routes, login.cookie_name(daemon.settings))

    return routes


def attach(app: flask.Flask, routes: Routes, count_bug: Callable[[], None]) -> None:
    for route in routes.values():
        app.add_url_rule(PREFIX + route.rule, route.name, route.answer, methods=[route.method])
    for kind in (FisherdError, OSError, HTTPException):
        app.register_error_handler(kind, error_response)

    @app.errorhandler(Exception)
    def report_bug(error: Exception) -> flask.Response:
        # Flask would log the path, which may hold a name that `forget` could not erase.
        log.error("The request %s failed", flask.request.endpoint, exc_info=error)
        count_bug()
        return error_response(Refusal(500, "Something went wrong in fisherd. Its log has more."))
