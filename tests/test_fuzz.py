"""Bad input that is well formed enough to reach our own checks. `make fuzz` tries far more."""

import io
import json
import socket
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from fisherd import protocol
from fisherd.config import loading
from fisherd.config.mistakes import keys_of
from fisherd.config.settings import Settings
from fisherd.errors import ConfigError, ModelError
from fisherd.household.roster import roster
from fisherd.media.pictures import read
from fisherd.models import model_file
from tests.harness import ROOT, faces
from tests.harness.daemon import Daemon
from tests.harness.fuzzing import WORDS, change_something, spoilt, values


def change_an_array(draw, array):
    how = draw(st.sampled_from(["type", "value", "cut", "anything"]))
    if how == "type":
        return array.astype(
            draw(
                st.sampled_from(
                    ["?", "u1", "i1", ">i8", "u8", "f2", ">f8", "g", "c8", "U3", "m8[s]"]
                )
            )
        )
    if how == "value":
        array = array.copy()
        limit = float(np.finfo("f4").max) if array.dtype.kind == "f" else 200
        array.flat[draw(st.integers(0, array.size - 1))] = draw(
            st.sampled_from([0, 1, limit] + [-1] * (array.dtype.kind != "u"))
        )
        return array
    if how == "cut":
        return array[..., : draw(st.integers(0, 4))] if draw(st.booleans()) else array[1:]
    return draw(arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0)))


@pytest.mark.filterwarnings("error")
@given(st.data())
def test_a_model_is_refused_or_can_be_served(model_path, data):
    with np.load(model_path) as archive:
        parts = dict(archive)
    name = data.draw(st.sampled_from([*sorted(parts), *["header"] * 4]))
    if name == "header":
        header = change_something(data.draw, json.loads(parts[name].tobytes()))
        parts[name] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    else:
        parts[name] = change_an_array(data.draw, parts[name])
    np.savez(path := model_path.with_name("fuzzed.npz"), **parts)
    try:
        stored = model_file.load(path, with_chips=True)
        recogniser = stored.recogniser(())
    except ModelError:
        return
    roster(stored)
    (sighting,) = recogniser.photo(read(faces.photo("Ann", 7)))
    event = protocol.decode(protocol.encode(protocol.event_for(sighting, "door", 0)))
    assert protocol.topic(event).count("/") == 3 + (event.verdict == "known")


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{toml(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return "nan" if value is None else json.dumps(value, ensure_ascii=False)


EXAMPLE = (ROOT / "config/fisherd.toml").read_bytes()
KEYS = [key.replace("NAME", "door") for key, _ in keys_of(Settings)]


@st.composite
def configurations(draw):
    table = tomllib.loads(EXAMPLE.decode()) | {"mqtt": {"host": "broker"}}
    *sections, key = draw(st.sampled_from(KEYS)).split(".")
    place = table
    for section in sections:
        place = place.setdefault(section, {})
    place[key] = draw(values)
    return "".join(f"{key} = {toml(value)}\n" for key, value in table.items()).encode()


@given(configurations() | spoilt(EXAMPLE))
def test_a_configuration_is_taken_or_refused_by_name(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "fuzzed.toml").write_bytes(text)
    try:
        settings, refusal = loading.load(path), None
    except ConfigError as error:
        settings, refusal = None, str(error)
    if settings:
        assert all(source.kind for source in settings.sources.values())
    else:
        assert refusal.startswith(str(path))


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("fuzzed")) as daemon:
        faces.enrol(daemon.people)
        yield daemon.start()
        assert daemon.name_of(faces.photo("Bea", 7)) == "Bea"
        assert "Traceback" not in daemon.log.read_text(errors="replace")


requests = st.fixed_dictionaries({}, optional={"since": values, "limit": values}) | values


@given(requests.map(lambda value: json.dumps(value).encode()) | spoilt(b'{"since": 1, "limit": 2}'))
def test_a_replay_request_is_answered_or_refused(running, request_):
    reply = running.ask_replay(request_[:4000])
    if reply["error"]:
        assert (reply["error"][:11], reply["events"]) == ("bad request", [])
    else:
        since = json.loads(request_.decode(errors="replace"))["since"]
        assert all(event["seq"] > since for event in reply["events"])


def encoded(kind):
    Image.open(faces.photo("Ann", 8)).save(data := io.BytesIO(), kind)
    return data.getvalue()


def form(name, picture):
    head = b"--edge\r\nContent-Disposition: form-data; name="
    parts = [b'"name"\r\n\r\n' + name, b'"photos"; filename="a.jpg"\r\n\r\n' + picture]
    return b"".join(head + part + b"\r\n" for part in parts) + b"--edge--\r\n"


pictures = st.sampled_from(["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"]).map(encoded)
names = (st.text(max_size=8) | st.sampled_from(WORDS)).map(str.encode) | st.binary(max_size=300)


@given(st.builds(form, names, pictures.flatmap(spoilt)) | spoilt(form(b"Ann", encoded("JPEG"))))
def test_an_upload_is_reported_on_or_refused(running, body):
    kind = {"Content-Type": "multipart/form-data; boundary=edge"}
    status, reply, _ = running.get("/api/v1/people", body, **running.login(), **kind)
    if status == 200:
        assert (photos := json.loads(reply)["photos"])
        assert all(line["skipped"] or line["stored_as"] for line in photos)
    else:
        assert (status, bool(json.loads(reply)["error"])) == (400, True)
    assert all(path.parent.parent == running.people for path in running.root.glob("**/*.jpg"))


@pytest.mark.parametrize("request_", [b"\0", b"\xc1", b"\x93\x01\x02\x03", b"\x91" * 9000], ids=len)
def test_junk_on_the_control_socket_is_refused(running, request_):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(running.state / "control.sock"))
        connection.sendall(request_)
        connection.shutdown(socket.SHUT_WR)
        assert b"bad request" in connection.recv(1000)
