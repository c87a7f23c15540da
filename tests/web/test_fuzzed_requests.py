"""No request, however wrong, gets a 500 or hangs. `make fuzz` tries far more."""

import copy
import http.client
import json
import re
import socket
from contextlib import suppress
from unittest.mock import MagicMock
from urllib.parse import quote

import cv2
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fisherd.web.api import all_routes
from tests.harness import faces
from tests.harness.api import IDENTIFY, form, refusal
from tests.harness.daemon import Daemon
from tests.harness.fuzzing import WORDS, change_something, share_of_cases, spoilt, values
from tests.harness.servers import Mjpeg

ROUTES = all_routes(MagicMock())
PICTURE = cv2.imencode(".jpg", faces.face("Ann", 7))[1].tobytes()
CONNECTION = {"address": "", "make": None, "user": "me", "password": "pw", "certificate": None}
FILTERS = {"from": "2020-01-01", "to": "today", "name": "Ann", "source": "bell", "verdict": "known"}
# A well-formed example of what each route takes. The tests spoil these.
QUERIES = {
    "identify": {"source": "bell"},
    "get_photo": {"path": "Ann/1.pgm"},
    "remove_photo": {"path": "Spare/1.pgm"},
    "list_visits": FILTERS | {"limit": "5", "cursor": "99999999999.5_7"},
    "list_days": FILTERS | {"visitor": "3fa91c07"},
    "export_visits": FILTERS | {"format": "json"},
    "undo_correction": {"all_visits": "true"},
    "list_questions": {"limit": "5"},
}
BODIES = {
    "enrol_from_camera": {"name": "Spare", "source": "absent", "force": False},  # or it takes 6 s
    "rename": {"name": "Other", "merge": False},
    "restore_photo": {"path": "Spare/1.pgm"},
    "undo_enrolment": {"paths": ["Spare/2.pgm"]},
    "correct": {"name": "Spare", "force": False, "all_visits": True, "denies": None},
    "answer_question": {"name": "Ann", "answer": "skip"},
    "set_keeping": {"hours": 1},
    "test_camera": {"connection": CONNECTION, "rotate": 90, "camera": "door"},
    "add_camera": {"name": "gate", "connection": CONNECTION, "rotate": 0},
    "edit_camera": {"name": "door", "connection": CONNECTION, "rotate": 180, "paused": False},
    "ignore_regions": [[0.5, 0, 0.5, 1]],
}

NUMBERS = ["0", "-1", "1e999", "nan", "inf_1", "nan_1", f"1_{2**64}", str(2**63), "9" * 5000]
DATES = ["0001-01-01", "9999-12-31", "9999-12-31T23:59:59-23:59", "0001-01-01T00:00+23:59"]
PATHS = ["../state/web.secret", "/etc/passwd", "Ann/../Ann/1.pgm", "Ann/", ".nobody", "x" * 300]
texts = st.one_of(
    st.sampled_from([*WORDS, *NUMBERS, *DATES, *PATHS]).map(str.encode),
    st.text(max_size=12).map(str.encode),
    st.binary(max_size=12),
)
HEADERS = {
    "Authorization": [b"Bearer", b"Bearer \xff", b"Basic ="],
    "Cookie": [b'="', b"a=\\777; ;"],
    "Host": [b"[", b"[::1", b"a:b", b"localhost:99999", b"xn--"],
    "Origin": [b"null", b"http://"],
    "Content-Type": [
        b"multipart/form-data",
        b'multipart/form-data; boundary="\xe9"',
        b"application/x-www-form-urlencoded; charset=x",
        b"text/plain; a*=x''%ff; b*0=1",
    ],
    "Range": [b"bytes=5-1", b"bytes=-0", b"bytes=99999999-"],
    "If-Modified-Since": [b"Fri, 31 Dec 9999 23:59:59 -2359"],
    "If-None-Match": [b"*", b'W/"'],
    "Expect": [b"100-continue"],
}
headers = st.sampled_from(sorted(HEADERS)).flatmap(
    lambda name: st.tuples(st.just(name), st.sampled_from(HEADERS[name]) | texts)
)


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    room = faces.scene(size=(160, 120))
    with Daemon(tmp_path_factory.mktemp("fuzzed")) as daemon, Mjpeg(lambda _: room, 5) as camera:
        faces.enrol(daemon.people, {"Ann": 5, "Bea": 6}, range(1, 4))
        daemon.token, daemon.camera = daemon.bearer(), camera
        daemon.owner = daemon.start().login()
        daemon.api("pictures", {"hours": 1}, "PUT")
        daemon.get(f"{IDENTIFY}?source=bell", PICTURE, **daemon.token)
        daemon.seq = daemon.wait("identity")["seq"]
        yield daemon
        assert daemon.name_of(faces.photo("Bea", 7)) == "Bea"
        assert "Traceback" not in daemon.log.read_text(errors="replace")


def restock(daemon, route):
    """Bring back what earlier requests removed, so that the next one gets past its look-up."""
    if route.rule.startswith("/camera"):
        added = {source["name"] for source in daemon.api("sources") if source["added"]}
        for name in added - {"door"}:
            daemon.api(f"cameras/{name}", method="DELETE")
        if "door" not in added:
            daemon.api("cameras", {"name": "door", "connection": {"address": daemon.camera.url}})
    elif not (daemon.people / "Spare/1.pgm").exists():
        faces.enrol(daemon.people, {"Spare": 10}, [1, 2])


def exchange(daemon, request):
    """The reply's status, body and headers. None if the request was never complete."""
    host, port = daemon.http.split(":")
    with socket.create_connection((host, port), timeout=60) as connection:
        connection.sendall(request)
        connection.shutdown(socket.SHUT_WR)
        with (
            suppress(http.client.RemoteDisconnected),
            http.client.HTTPResponse(connection) as reply,
        ):
            reply.begin()
            return reply.status, reply.read(), reply.headers
    return None


def request_of(method, path, fields, body=b""):
    lines = [method.encode() + b" " + path + b" HTTP/1.1"]
    for name, value in fields.items():
        value = value if isinstance(value, bytes) else value.encode()
        lines.append(name.encode() + b": " + re.sub(rb"[\r\n]", b"", value))
    return b"\r\n".join([*lines, b"", body])


def with_length(daemon, body):
    return {"Host": daemon.http, "Content-Length": str(len(body))}


def draw_path(draw, daemon, route, spoil):
    def part(found):
        good = daemon.seq if "seq" in found[0] else "door" if "camera" in route.rule else "Spare"
        return quote(draw(texts), safe="") if spoil == "path" else str(good)

    query = dict(QUERIES[route.name]) if "query" in route.takes else {}
    if spoil == "query":
        query[draw(st.sampled_from(sorted(query) * 3 + ["other"]))] = draw(texts)
    pairs = "&".join(f"{key}={quote(value)}" for key, value in query.items())
    return f"/api/v1{re.sub('<.*?>', part, route.rule)}?{pairs}".encode()


def draw_json(draw, daemon, route, spoil):
    body = copy.deepcopy(BODIES[route.name])
    has_address = "connection" in body
    if spoil == "body" and not has_address and not draw(st.integers(0, 3)):
        return draw(spoilt(json.dumps(body).encode()))
    if spoil == "body":
        body = change_something(draw, body, texts.map(lambda raw: raw.decode("latin-1")) | values)
    # Whatever was drawn, the daemon may only connect to the test's own camera.
    match body:
        case {"connection": {"address": str(address)} as connection}:
            connection["address"] = f"{daemon.camera.url}?{address}"
    return json.dumps(body).encode()


def draw_body(draw, daemon, route, spoil):
    """A body, and its headers."""
    if "body" in route.takes:
        return draw_json(draw, daemon, route, spoil), {}
    if "form" in route.takes:
        body, kind = form([("photos", PICTURE)], name="Ann", force="false")
    elif "picture" in route.takes:
        body, kind = draw(st.sampled_from([(PICTURE, {}), form([("a", PICTURE)], source="bell")]))
    else:
        body, kind = b"", {}
    return draw(spoilt(body)) if spoil == "body" else body, kind


@pytest.mark.parametrize("name", ROUTES)
@share_of_cases(0.15)
@given(st.data())
def test_a_route_answers_or_refuses_in_its_one_shape(target, name, data):
    route, draw = ROUTES[name], data.draw
    restock(target, route)
    places = ["body"] * 4 * bool(route.takes.keys() & {"body", "form", "picture"})
    places += ["query"] * 4 * ("query" in route.takes) + ["path"] * 2 * ("<" in route.rule)
    spoil = draw(st.sampled_from([*places, "header"]))
    body, fields = draw_body(draw, target, route, spoil)
    fields = with_length(target, body) | target.owner | fields
    if spoil == "header":
        fields |= [draw(headers)]
    path = draw_path(draw, target, route, spoil)
    reply = exchange(target, request_of(route.method, path, fields, body))
    assert reply[0] < 500, reply
    if reply[0] >= 300:
        refusal(reply)


def test_another_programs_cookie_does_not_lock_the_owner_out(target):
    cookies = f"town=Malm\xf6; {target.owner['Cookie']}"
    assert target.get("/api/v1/status", Cookie=cookies)[0] == 200


def test_a_path_with_an_empty_name_leads_to_no_other_route(target):
    reply = target.get("/api/v1/cameras//placement", method="DELETE", **target.owner)
    assert refusal(reply) == (404, "not_found")


@pytest.mark.parametrize(
    ("header", "status"), [({"Long": "x" * 70_000}, 431), ({"Transfer-Encoding": "gzip"}, 501)]
)
def test_the_servers_own_refusals_have_the_same_shape(target, header, status):
    request = request_of("POST", IDENTIFY.encode(), {"Host": target.http} | header)
    assert refusal(exchange(target, request)) == (status, "bad_request")


@given(st.data())
def test_the_page_and_its_login_answer_or_refuse(target, data):
    draw, body = data.draw, b""
    method = draw(st.sampled_from(["GET", "GET", "POST", "OPTIONS", "PUT"]))
    start = draw(
        st.sampled_from(["/", "/static/", "/static/main.js", "/login", "/logout", "/api/"])
    )
    path = start + draw(st.just("") | texts.map(quote))
    if method == "POST":
        body = b"secret=" + draw(texts)
    fields = with_length(target, body) | target.owner
    fields |= {"Content-Type": "application/x-www-form-urlencoded"}
    fields |= draw(st.lists(headers, max_size=2))
    assert exchange(target, request_of(method, path.encode(), fields, body))[0] < 500


@given(st.data())
def test_broken_http_is_refused_or_hung_up_on(target, data):
    chunks = b"%x;a=b\r\n%s\r\n0\r\nLast: 1\r\n\r\n" % (len(PICTURE), PICTURE)
    whole = with_length(target, PICTURE), PICTURE
    fields, body = data.draw(st.sampled_from([whole, ({"Transfer-Encoding": "chunked"}, chunks)]))
    # An odd length first, since a few spoilt bytes would seldom make one.
    if data.draw(st.booleans()):
        fields = fields | {data.draw(st.sampled_from(sorted(fields))): data.draw(texts)}
    request = request_of("POST", IDENTIFY.encode(), fields | target.token, body)
    if reply := exchange(target, data.draw(st.just(request) | spoilt(request))):
        assert reply[0] < 500 or reply[0] == 501, reply  # HTTP's own, for an unknown encoding
