"""Awkward cameras on loopback, and a sink that records what a reader makes of them."""

import base64
import hashlib
import http.server
import re
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from urllib.request import parse_http_list, parse_keqv_list

import cv2

from fisherd.config.settings import SourceSettings
from fisherd.sources.camera.reader import CameraReader
from tests.harness import eventually, program


def jpeg(picture):
    return cv2.imencode(".jpg", picture)[1].tobytes()


def certificate(folder, name, host="127.0.0.1"):
    """A self-signed one, with its fingerprint as openssl prints it."""
    path, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = [program("openssl"), "req", "-x509", "-nodes", "-subj", "/CN=camera", "-newkey", "ec"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName=IP:{host}"]
    subprocess.run([*command, "-out", path, "-keyout", key], check=True, capture_output=True)
    command = ["openssl", "x509", "-in", path, "-noout", "-fingerprint", "-sha256"]
    fingerprint = subprocess.check_output(command, text=True).partition("=")[2].strip()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path, key)
    return SimpleNamespace(path=path, key=key, fingerprint=fingerprint, context=context)


class Threaded(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self, handler):
        super().__init__(("127.0.0.1", 0), handler)
        self.port, self.closed = self.server_address[1], threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def handle_error(self, *_):
        pass  # readers hang up when they please

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()


class Web(Threaded):
    """Serves `answer(path)`: bytes, chunks of bytes without end, or (status, headers, either).

    `login` is "Basic" or a digest's algorithm. The user is `admin`.
    """

    def __init__(self, answer, login=None, password="", tls=None):
        self.answer, self.login, self.password, self.tls = answer, login, password, tls
        self.requests, self.connections = [], 0
        super().__init__(_WebHandler)

    def get_request(self):
        connection, peer = super().get_request()
        self.connections += 1
        if self.tls:
            connection = self.tls.context.wrap_socket(connection, True, False)
        return connection, peer

    def url(self, path="picture", login=""):
        return f"http{'s' * bool(self.tls)}://{login}127.0.0.1:{self.port}/{path}"

    def admits(self, path, header):
        if self.login == "Basic":
            return header == "Basic " + base64.b64encode(f"admin:{self.password}".encode()).decode()
        if not header.startswith("Digest "):
            return False
        given = parse_keqv_list(parse_http_list(header[7:]))

        def digest(text):
            return hashlib.new(self.login.replace("-", ""), text.encode()).hexdigest()

        secret, request = digest(f"admin:door, front:{self.password}"), digest(f"GET:{path}")
        counted = f"n0nce:{given['nc']}:{given['cnonce']}:auth"
        return given["response"] == digest(f"{secret}:{counted}:{request}")


class _WebHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        web, header = self.server, self.headers.get("Authorization", "")
        web.requests.append(SimpleNamespace(path=self.path, login=header, at=time.monotonic()))
        if web.login and not web.admits(self.path, header):
            digest = f'Digest realm="door, front", nonce="n0nce", qop="auth", algorithm={web.login}'
            challenge = 'Basic realm="door"' if web.login == "Basic" else digest
            answer = 401, {"WWW-Authenticate": challenge}, b"<html>Log in</html>"
        else:
            answer = web.answer(self.path)
        status, headers, body = answer if isinstance(answer, tuple) else (200, {}, answer)
        is_whole = isinstance(body, bytes)
        ending = {"Content-Length": len(body)} if is_whole else {"Connection": "close"}
        self.send_response(status)
        for name, value in (ending | headers).items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in [body] if is_whole else body:
            if web.closed.is_set():
                raise ConnectionAbortedError
            self.wfile.write(chunk)

    def log_message(self, *_):
        pass


class Raw(Threaded):
    """Answers each request, up to its empty line, with `answer(request)`. None says nothing."""

    def __init__(self, answer):
        self.requests, self.open_connections = [], set()
        raw = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                raw.open_connections.add(self)
                try:
                    while request := self.request.recv(65_536).decode("latin-1"):
                        raw.requests.append(request)
                        self.request.sendall(answer(request) or b"")
                finally:
                    raw.open_connections.remove(self)

        super().__init__(Handler)


def rtsp_reply(request, status=200, body="", **headers):
    headers |= {"CSeq": re.search(r"CSeq: (\d+)", request)[1], "Content-Length": len(body)}
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"RTSP/1.0 {status} Reply\r\n{lines}\r\n{body}".encode()


class RtspRelay(Threaded):
    """Stands before an RTSP server. It answers after `delay`, and edits each RTP packet.

    `edit(packet)` gives the packet to send, or None to lose it.
    """

    def __init__(self, port, delay=0, edit=lambda packet: packet):
        self.edit = edit
        relay = self

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                relay.closed.wait(delay)
                with socket.create_connection(("127.0.0.1", port)) as server:
                    threading.Thread(target=self.send_up, args=[server], daemon=True).start()
                    self.send_down(server.makefile("rb"))

            def send_up(self, server):
                with suppress(OSError):
                    while data := self.request.recv(65_536):
                        server.sendall(data)
                    server.shutdown(socket.SHUT_RDWR)

            def send_down(self, server):
                while data := server.read(4):
                    if data.startswith(b"$"):
                        packet = server.read(int.from_bytes(data[2:]))
                        packet = packet if data[1] else relay.edit(packet)  # channel 1 is RTCP
                        data = data + packet if packet else b""
                    else:
                        while not data.endswith(b"\r\n\r\n") and (line := server.readline()):
                            data += line
                        length = re.search(rb"Content-Length: (\d+)", data)
                        data += server.read(int(length[1]) if length else 0)
                    self.request.sendall(data)

        super().__init__(Handler)

    def url(self, path="live", login=""):
        return f"rtsp://{login}127.0.0.1:{self.port}/{path}"


class Recorder:
    def __init__(self):
        self.frames, self.causes = [], []

    def went_up(self):
        pass

    def went_down(self, cause):
        self.causes.append(cause)

    def frame_read(self, *, dropped):
        pass

    def offer(self, frame, *, patient):
        self.frames.append(frame)


@contextmanager
def reading(url, **settings):
    sink, stop = Recorder(), threading.Event()
    reader = CameraReader(SourceSettings(url, **settings), sink, stop)
    reader.start()
    try:
        yield sink
    finally:
        stop.set()
        reader.join(10)
        assert not reader.is_alive()


def outcome(url, **settings):
    """The first cause, or "up" if a frame comes first."""
    with reading(url, **settings) as sink:
        eventually(lambda: sink.frames or sink.causes)
        return "up" if sink.frames else sink.causes[0]
