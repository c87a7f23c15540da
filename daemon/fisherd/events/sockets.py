"""The two ZeroMQ sockets: one publishes, one replays."""

import ipaddress
from contextlib import suppress

import zmq

from fisherd.config.settings import Settings
from fisherd.errors import ConfigError, FisherdError
from fisherd.events.connections import Connections
from fisherd.events.keys import Keys
from fisherd.system.ports import is_served, split_address


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in ("localhost", "lo")


class Sockets:
    def __init__(self, settings: Settings) -> None:
        endpoint = settings.publish.replace("//localhost:", "//127.0.0.1:")
        is_tcp, curve = endpoint.startswith("tcp://"), settings.events.curve
        keys = Keys(settings.state)
        if is_tcp and not curve and not _is_loopback(split_address(endpoint)[0]):
            raise ConfigError(
                f"publishing on {endpoint} would tell the whole network who is here. Run "
                "`fisherd keys add NAME` for each subscriber, and set curve = true under [events]."
            )
        self._connections = Connections(keys, endpoint) if curve else None
        if curve and not keys.read()[0]:
            faults = "".join(f" ({fault})" for fault in self.key_faults)
            raise ConfigError(
                f"`events.curve` is on, but no key is allowed{faults}: run `fisherd keys add NAME`"
            )
        own_keys = keys.server() if curve else None
        # ZeroMQ would take over a live ipc path without a word.
        if not is_tcp and is_served(endpoint.removeprefix("ipc://")):
            raise FisherdError(f"{endpoint} is in use; stop the other program, or change `publish`")
        self._context = zmq.Context()
        self._context.setsockopt(zmq.LINGER, 300)
        self._context.setsockopt(zmq.MAXMSGSIZE, 4096)
        self._context.setsockopt(zmq.IPV6, "[" in endpoint)
        self._authenticator = None
        if curve:
            from zmq.auth.thread import ThreadAuthenticator

            self._authenticator = ThreadAuthenticator(self._context)
            self._authenticator.start()
            self._authenticator.configure_curve_callback("*", keys)
        # XPUB is PUB that also says when someone subscribes.
        self.publish, self.replay = self._context.socket(zmq.XPUB), self._context.socket(zmq.ROUTER)
        self.publish.xpub_verbose, self.publish.sndhwm, self.replay.sndhwm = True, 10_000, 4
        port = settings.events.replay_port or "*"
        replay = f"{endpoint.rpartition(':')[0]}:{port}" if is_tcp else f"{endpoint}.replay"
        for key, bound, at in (
            ("publish", self.publish, endpoint),
            ("events.replay_port", self.replay, replay),
        ):
            if own_keys:
                bound.curve_publickey, bound.curve_secretkey = own_keys
                bound.curve_server = True
            try:
                bound.bind(at)
            except zmq.ZMQError as error:
                self.close()
                cause = zmq.strerror(error.errno or 0)
                raise FisherdError(
                    f"cannot publish on {at}: {cause}. Stop what uses it, or change `{key}`."
                ) from None
        bound_to = self.replay.getsockopt_string(zmq.LAST_ENDPOINT)
        self.replay_port = split_address(bound_to)[1] if is_tcp else None

    @property
    def key_faults(self) -> list[str]:
        return self._connections.faults if self._connections else []

    def send(self, topic: bytes, body: bytes) -> None:
        if self._connections:
            self._connections.end_those_removed()
        self.publish.send_multipart([topic, body])

    def take_subscription(self) -> bool:
        """Read one message from a subscriber. True if it subscribes."""
        frame = self.publish.recv(copy=False)
        subscribes = frame.bytes[:1] == b"\1"
        if subscribes and self._connections:
            with suppress(zmq.ZMQError):  # its connection has gone
                self._connections.note_subscription(frame)
        return subscribes

    def take_request(self) -> list[bytes] | None:
        """Read a replay request's frames. None if its key has been removed."""
        frames = self.replay.recv_multipart(copy=False)
        if self._connections and not self._connections.is_allowed(frames[-1]):
            return None
        return [frame.bytes for frame in frames]

    def close(self) -> None:
        self.publish.close()
        self.replay.close()
        if self._authenticator:
            self._authenticator.stop()
        self._context.term()
