"""Who may ask: a program with a token, or a browser that has logged in to the page."""

import hashlib
import hmac
import ipaddress
import socket
import time
from collections import deque
from urllib.parse import urlsplit

import flask
from flask import request
from werkzeug.http import parse_cookie

from fisherd.config.settings import Settings
from fisherd.config.tokens import Tokens
from fisherd.errors import FisherdError
from fisherd.system.ports import split_address
from fisherd.web.link import web_secret
from fisherd.web.wire import PREFIX, Access, Refusal, Routes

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


def _check_comes_from_the_page(settings: Settings) -> None:
    """A browser sends its cookie unasked, whichever site makes the request. Not so a token."""
    if not _is_ours(request.host, settings):
        raise Refusal(403, "This host name is not allowed. Add it to `web.hosts`.", "wrong_host")
    origin = request.headers.get("Origin", "").partition("://")[2]
    if request.method not in ("GET", "HEAD") and origin != request.headers.get("Host"):
        raise Refusal(403, "The request came from another site.", "wrong_origin")


def cookie_name(settings: Settings) -> str:
    return f"fisherd_{split_address(settings.http)[1]}"  # browsers share cookies between ports


class Guard:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._tokens = settings, Tokens(settings.state)
        self._secret = web_secret(settings.state).encode() if settings.web.enabled else b""
        self._cookie = hmac.new(self._secret, b"session", hashlib.sha256).hexdigest()
        self._failures: deque[tuple[float, str | None]] = deque(maxlen=1000)

    def access_of(self, authorization: str, cookies: str) -> Access:
        """What a request with these two headers may do. It raises a `Refusal` if nothing."""
        scheme, _, token = authorization.partition(" ")
        has_token = scheme.lower() == "bearer"
        try:
            if has_token and (scope := self._tokens.scope_of(token.strip())):
                return scope
        except (FisherdError, OSError):
            raise Refusal(
                503, "The tokens cannot be read. `fisherd tokens list` says why."
            ) from None
        # Other programs on this host have cookies too, and Werkzeug fails on any that is not UTF-8.
        cookies = cookies.encode("ascii", "replace").decode()
        cookie = parse_cookie(cookies).get(cookie_name(self._settings), "")
        # A wrong token is no bar, since a proxy may add an `Authorization` to the page's requests.
        if self._secret and hmac.compare_digest(cookie.encode(), self._cookie.encode()):
            return "owner"
        if has_token:
            raise Refusal(401, "That token is wrong, or was removed.")
        raise Refusal(401, "Log in first, or send `Authorization: Bearer TOKEN`.")

    def _check(self, needed: Access) -> None:
        headers = request.headers
        access = self.access_of(headers.get("Authorization", ""), headers.get("Cookie", ""))
        if access == "owner":
            _check_comes_from_the_page(self._settings)
        elif needed == "owner":
            raise Refusal(403, "No token may do this. Use the web page.", "owner_only")
        elif needed == "full" and access != "full":
            raise Refusal(403, "This token may only identify.", "identify_only")

    def _log_in(self) -> flask.Response:
        now, who = time.monotonic(), request.remote_addr
        if sum(now - at < 60 and by == who for at, by in list(self._failures)) >= ATTEMPTS_A_MINUTE:
            raise Refusal(429, "Too many tries. Wait a minute.", retry_after=60)
        if not hmac.compare_digest(request.form.get("secret", "").encode(), self._secret):
            self._failures.append((now, who))
            raise Refusal(401, "That is not the secret.")
        response, name = flask.make_response({}), cookie_name(self._settings)
        response.set_cookie(
            name, self._cookie, max_age=90 * 86400, httponly=True, samesite="Strict"
        )
        return response

    def _log_out(self) -> flask.Response:
        response = flask.make_response({})
        response.delete_cookie(cookie_name(self._settings))
        return response

    def protect(self, app: flask.Flask, routes: Routes) -> None:
        """Guard every route of the app. One that does not say who may use it is the owner's."""

        @app.before_request
        def check() -> None:
            endpoint = request.endpoint
            if endpoint in ("page", "static", "login"):
                _check_comes_from_the_page(self._settings)
            elif endpoint is None:  # it is about to get 404 or 405
                if request.path.startswith(PREFIX):
                    self._check("identify")
            elif endpoint not in ("metrics", "health"):
                self._check(routes[endpoint].access if endpoint in routes else "owner")

        @app.after_request
        def add_headers(response: flask.Response) -> flask.Response:
            response.headers.update(_HEADERS)
            return response

        if self._secret:
            app.add_url_rule("/login", "login", self._log_in, methods=["POST"])
            app.add_url_rule("/logout", "logout", self._log_out, methods=["POST"])
