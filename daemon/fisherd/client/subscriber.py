"""The sockets behind the client."""

import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
import zmq

from fisherd import protocol
from fisherd.client.follower import Follower, Message, Position
from fisherd.config.settings import DEFAULT_PUBLISH
from fisherd.errors import ConfigError
from fisherd.protocol import Event, Heartbeat, ReplayReply, ReplayRequest
from fisherd.system import formats
from fisherd.system.atomic import write_whole

REPLAY_SECONDS = 2.0
POSITION_FORMAT = 1

KeyFile = str | Path


class _Numbered(msgspec.Struct):
    seq: int


class _Saved(msgspec.Struct):
    positions: dict[str, Position]
    format: int = POSITION_FORMAT


def _now() -> float:
    """Monotonic seconds that include the time spent suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


def _decode(body: bytes | msgspec.Raw) -> Event | None:
    with suppress(msgspec.DecodeError):  # a type from a newer daemon
        return protocol.decode(body)
    return None


def _read_key(path: KeyFile) -> dict[str, bytes]:
    try:
        keys = dict(re.findall(r'(\w+)-key\s*=\s*"(.{40})"', Path(path).read_text("latin-1")))
        return {f"curve_{kind}key": keys[kind].encode() for kind in ("public", "secret", "server")}
    except (OSError, KeyError) as error:
        cause = error.strerror if isinstance(error, OSError) else "make one with `fisherd keys add`"
        raise ConfigError(f"{path} is not a usable key file: {cause}") from None


class _Connection:
    def __init__(self, endpoint: str, position: Position | None, key: dict[str, bytes]) -> None:
        self.follower = Follower(endpoint, position, _now())
        self._key, self._asked_at = key, 0.0
        self.live = self._connect(zmq.SUB, endpoint)
        self.replay: zmq.Socket[bytes] | None = None

    def _connect(self, kind: int, endpoint: str) -> "zmq.Socket[bytes]":
        socket: zmq.Socket[bytes] = zmq.Context.instance().socket(kind)
        socket.linger, socket.ipv6 = 0, "[" in endpoint
        for option, key in self._key.items():
            setattr(socket, option, key)
        if kind == zmq.SUB:
            socket.subscribe(b"")
        try:
            socket.connect(endpoint)
        except zmq.ZMQError:
            socket.close()
            raise ConfigError(
                f"{endpoint!r} is not an endpoint such as {DEFAULT_PUBLISH}"
            ) from None
        return socket

    def close(self) -> None:
        self.live.close()
        self._hang_up()

    def _hang_up(self) -> None:
        if self.replay:
            self.replay.close()
        self.replay = None

    def step(self) -> None:
        """Take in what has arrived, without waiting."""
        follower = self.follower
        while not follower.ready and self.live.poll(0):
            if event := _decode(self.live.recv_multipart()[-1]):
                follower.live(event, _now())
        if self.replay and self.replay.poll(0):
            reply = msgspec.json.decode(self.replay.recv(), type=ReplayReply)
            events = [
                (msgspec.json.decode(e, type=_Numbered).seq, _decode(e)) for e in reply.events
            ]
            follower.replayed(reply.epoch, reply.through, events)
            self._hang_up()
        if follower.ready:
            return
        if self.replay and _now() > self._asked_at + REPLAY_SECONDS:
            self._hang_up()
        if not self.replay and follower.heartbeat and follower.missing_since is not None:
            port, base = follower.heartbeat.replay, follower.endpoint
            endpoint = f"{base.rpartition(':')[0]}:{port}" if port else f"{base}.replay"
            self.replay, self._asked_at = self._connect(zmq.REQ, endpoint), _now()
            self.replay.send(protocol.encode(ReplayRequest(follower.missing_since)))
        if follower.fell_silent(_now()):  # after a power cut the old connection never says so
            self.live.close()
            self.live = self._connect(zmq.SUB, follower.endpoint)


class Client:
    """Iterate over it, with `for` or `async for`, or call `receive`. For one thread or task.

    since: a `seq`, a `Position`, or a position for each endpoint, to resume after.
    position_file: where to keep the position. It is saved when the next message is asked for,
        so an event that was being handled during a crash comes again.
    key: a file from `fisherd keys add`, or one for each endpoint.
    heartbeats: whether to pass those on too.
    """

    def __init__(
        self,
        *endpoints: str,
        since: int | Position | Mapping[str, Position] | None = None,
        position_file: str | Path | None = None,
        key: KeyFile | Mapping[str, KeyFile] | None = None,
        heartbeats: bool = False,
    ) -> None:
        self._endpoints = tuple(dict.fromkeys(endpoints)) or (DEFAULT_PUBLISH,)
        self._file = Path(position_file) if position_file else None
        self._heartbeats = heartbeats
        self._connections: list[_Connection] = []
        files = key if isinstance(key, Mapping) else dict.fromkeys(self._endpoints, key)
        self._keys = {endpoint: _read_key(file) for endpoint, file in files.items() if file}
        start = Position(None, since) if isinstance(since, int) else since
        self.positions: dict[str, Position] = (
            dict.fromkeys(self._endpoints, start)
            if isinstance(start, Position)
            else dict(start or {})
        )
        if self._file and self._file.exists():
            try:
                saved = formats.decode(self._file, self._file.read_bytes(), POSITION_FORMAT, _Saved)
            except msgspec.DecodeError as error:
                raise ConfigError(f"{self._file} is not a position file: {error}") from None
            self.positions |= saved.positions
        self._saved = dict(self.positions)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is None:
            self._save()
        self.close()

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def _save(self) -> None:
        if self._file and self.positions != self._saved:
            write_whole(self._file, protocol.encode(_Saved(self.positions)))
            self._saved = dict(self.positions)

    def _next(self) -> Message | None:
        # Connecting only now keeps messages from ageing unseen before the daemon's clock is known.
        self._connections = self._connections or [
            _Connection(at, self.positions.get(at), self._keys.get(at, {}))
            for at in self._endpoints
        ]
        self._save()
        # They take turns, so that a busy daemon does not starve the others.
        self._connections.append(self._connections.pop(0))
        for connection in self._connections:
            follower = connection.follower
            if not follower.ready:
                connection.step()
            while follower.ready:
                message, position = follower.ready.popleft()
                if position:
                    self.positions[follower.endpoint] = position
                if self._heartbeats or not isinstance(message, Heartbeat):
                    follower.judge_age(message, _now())
                    return message
                if not follower.ready:
                    connection.step()
        self._save()
        return None

    def _listen_with(self, poller: zmq.Poller) -> None:
        for connection in self._connections:
            for socket in filter(None, (connection.live, connection.replay)):
                poller.register(socket, zmq.POLLIN)

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message, or None after `timeout` seconds."""
        deadline = _now() + (float("inf") if timeout is None else timeout)
        while (message := self._next()) is None and (left := deadline - _now()) > 0:
            poller = zmq.Poller()
            self._listen_with(poller)
            poller.poll(int(min(left, 0.5) * 1000) + 1)
        return message

    def __iter__(self) -> Iterator[Message]:
        while True:
            if message := self.receive():
                yield message

    async def __aiter__(self) -> AsyncIterator[Message]:
        import asyncio  # slow to import, and blocking users do not need it

        import zmq.asyncio

        while True:
            if message := self._next():
                yield message
                await asyncio.sleep(0)
            else:
                poller = zmq.asyncio.Poller()
                self._listen_with(poller)
                await poller.poll(500)
