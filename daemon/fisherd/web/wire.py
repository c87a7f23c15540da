"""Typed routes. A handler's signature says what it takes and gives, and nothing else does.

    @routes.add("PATCH", "/people/<name>")
    def rename(name: str, body: NewName) -> Renamed:
        '''The summary in the OpenAPI description. Further paragraphs are its details.'''

| parameter | is read from |
|---|---|
| `body` | the JSON body |
| `query` | the query string and a multipart form's text, as a struct |
| `form` | a multipart form, as a struct whose files are `Upload`s |
| `picture` | the whole body, or a form's one file, as an `Upload` |
| any other | the path |

The reply is JSON, unless its type is `Jpeg`, `Download` or None (204). To refuse, raise a
`FisherdError` (400) or a `Refusal`.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, TypeVar, get_origin, get_type_hints

import flask
import msgspec
from flask import request
from werkzeug.datastructures import FileStorage

from fisherd.errors import FisherdError

PREFIX = "/api/v1"
MAX_BODY_BYTES, MAX_JSON_BYTES = 64_000_000, 10_000
_FORM = "multipart/form-data"

# Who may call a route: any token; a full token; or only someone who is logged in to the page.
Access = Literal["identify", "full", "owner"]
Handler = TypeVar("Handler", bound=Callable[..., object])


class Failure(msgspec.Struct):
    """Every error. `error` is for people to read, and `code` for programs to compare."""

    error: str
    code: str


class Refusal(FisherdError):
    """An error with its own status. Its `code` is the status's usual one, unless it is given."""

    def __init__(
        self, status: int, message: str, code: str | None = None, *, retry_after: int = 1
    ) -> None:
        super().__init__(message)
        self.status, self.code = status, code
        self.retry_after = retry_after  # in seconds, for 429 and 503


class Upload:
    """A file that was sent."""

    def __init__(self, name: str | None, data: bytes) -> None:
        self.name, self.data = name, data


@dataclass(frozen=True)
class Jpeg:
    data: bytes
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Download:
    """A file for the browser to save."""

    file_name: str
    media_type: str
    content: bytes


def _json(kind: Any) -> object:
    if (request.content_length or 0) > MAX_JSON_BYTES:  # waitress gives a chunked body's too
        raise Refusal(413, f"The request is over the limit of {MAX_JSON_BYTES // 1000} kB.")
    return msgspec.json.decode(request.get_data(), type=kind)


def _upload(file: FileStorage) -> Upload:
    with file.stream:  # so that it is not held twice
        return Upload(file.filename or None, file.read())


@cache
def _lists_in(kind: Any) -> set[str]:
    fields = msgspec.structs.fields(kind)
    return {each.encode_name for each in fields if get_origin(each.type) is list}


def _fields(kind: Any, given: Mapping[str, list[Any]]) -> object:
    """Make a struct from named values, which come as text and may be repeated."""
    lists = _lists_in(kind)
    values = {name: found if name in lists else found[-1] for name, found in given.items()}
    return msgspec.convert(values, kind, strict=False)


def _query(kind: Any) -> object:
    given = request.values if request.mimetype == _FORM else request.args
    return _fields(kind, given.to_dict(flat=False))


def _form(kind: Any) -> object:
    files = {name: list(map(_upload, found)) for name, found in request.files.lists()}
    return _fields(kind, request.form.to_dict(flat=False) | files)


def _picture(_kind: Any) -> Upload:
    if request.mimetype != _FORM:
        return Upload(None, request.get_data(cache=False))
    files = [file for _, file in request.files.items(multi=True)]
    if len(files) != 1:
        raise Refusal(400, f"bad request: the form must hold one file, and holds {len(files)}")
    return _upload(files[0])


_READERS: dict[str, Callable[[Any], object]] = {
    "query": _query,
    "body": _json,
    "form": _form,
    "picture": _picture,
}


def as_json(value: object, status: int = 200) -> flask.Response:
    return flask.Response(msgspec.json.encode(value), status, content_type="application/json")


def _response(reply: object) -> flask.Response:
    match reply:
        case None:
            return flask.Response(status=204)
        case Jpeg():
            return flask.Response(reply.data, headers=dict(reply.headers), mimetype="image/jpeg")
        case Download():
            response = flask.Response(reply.content, mimetype=reply.media_type)
            response.headers.set("Content-Disposition", "attachment", filename=reply.file_name)
            return response
    return as_json(reply)


@dataclass(frozen=True)
class Route:
    method: str
    rule: str  # as Flask writes it, after the prefix
    access: Access
    handler: Callable[..., object]
    takes: dict[str, Any]  # each parameter's type
    gives: Any

    @property
    def name(self) -> str:
        return self.handler.__name__

    def answer(self, **in_path: object) -> flask.Response:
        try:
            given = {
                name: msgspec.convert(in_path[name], kind)
                if name in in_path
                else _READERS[name](kind)
                for name, kind in self.takes.items()
            }
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise Refusal(400, f"bad request: {error}") from None
        return _response(self.handler(**given))


class Routes(dict[str, Route]):
    """By their handlers' names, which are the operations' ids."""

    def add(self, method: str, rule: str, access: Access = "full") -> Callable[[Handler], Handler]:
        def register(handler: Handler) -> Handler:
            if handler.__name__ in self or not inspect.getdoc(handler):
                raise TypeError(f"{method} {rule} needs a name of its own, and a docstring")
            takes = get_type_hints(handler, include_extras=True)
            gives = takes.pop("return")
            self[handler.__name__] = Route(method, rule, access, handler, takes, gives)
            return handler

        return register
