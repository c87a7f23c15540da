"""Who may see the page: the right Host, the right Origin, and the secret."""

import hashlib
import hmac
import ipaddress
import socket
import time
from collections import deque
from urllib.parse import urlsplit

import flask
from flask import request

from fisherd.config.settings import Settings
from fisherd.system.ports import split_address
from fisherd.web.link import web_secret

ATTEMPTS_A_MINUTE = 5
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'; base-uri 'none'; "
        "form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _is_ours(host: str, settings: Settings) -> bool:
    """Whether `Host` names this machine, and not a site that points its own name here."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        own = socket.gethostname().lower()
        allowed = {"localhost", own, f"{own}.local", split_address(settings.http)[0].lower()}
        return name in allowed | set(map(str.lower, settings.web.hosts)) or bool(
            ipaddress.ip_address(name)
        )
    except ValueError:
        return False


def guard(app: flask.Flask, settings: Settings) -> None:
    secret = web_secret(settings.state).encode()
    pass_ = hmac.new(secret, b"session", hashlib.sha256).hexdigest()
    cookie = f"fisherd_{split_address(settings.http)[1]}"  # browsers share cookies between ports
    failures: deque[tuple[float, str | None]] = deque(maxlen=1000)

    @app.before_request
    def check() -> tuple[dict[str, str], int] | None:
        if request.endpoint in ("metrics", "health"):
            return None
        if not _is_ours(request.host, settings):
            return {"error": "This host name is not allowed. Add it to `web.hosts`."}, 403
        origin = request.headers.get("Origin", "").partition("://")[2]
        if request.method not in ("GET", "HEAD") and origin != request.headers.get("Host"):
            return {"error": "The request came from another site."}, 403
        is_open = request.endpoint in ("page", "static", "login")
        if not (
            is_open or hmac.compare_digest(request.cookies.get(cookie, "").encode(), pass_.encode())
        ):
            return {"error": "Log in first."}, 401
        return None

    @app.after_request
    def protect(response: flask.Response) -> flask.Response:
        response.headers.update(_HEADERS)
        return response

    @app.post("/login")
    def login() -> flask.Response:
        now, who = time.monotonic(), request.remote_addr
        if sum(now - at < 60 and by == who for at, by in list(failures)) >= ATTEMPTS_A_MINUTE:
            return flask.make_response({"error": "Too many tries. Wait a minute."}, 429)
        if not hmac.compare_digest(request.form.get("secret", "").encode(), secret):
            failures.append((now, who))
            return flask.make_response({"error": "That is not the secret."}, 401)
        response = flask.make_response({})
        response.set_cookie(cookie, pass_, max_age=90 * 86400, httponly=True, samesite="Strict")
        return response
