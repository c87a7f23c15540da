"""The command that `listen --exec` runs for each sighting."""

import os
import shlex
import shutil
import subprocess
import time
from collections import OrderedDict

from fisherd import protocol
from fisherd.cli.output import say
from fisherd.errors import ConfigError
from fisherd.protocol import Identity

MOST_COMMANDS = 16


class Cooldown:
    """Holds back one person at one source. Someone with no name and no `visitor` may be anyone."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ends: OrderedDict[tuple[str | None, ...], float] = OrderedDict()  # soonest first

    @staticmethod
    def _key(event: Identity) -> tuple[str | None, ...]:
        # With the verdict, so that a poor view of a visitor does not silence the alarm about them.
        return event.node, event.source, event.verdict, event.name or event.visitor

    def holds(self, event: Identity, now: float) -> bool:
        while self._ends and next(iter(self._ends.values())) <= now:
            self._ends.popitem(last=False)
        return self._key(event) in self._ends

    def begin(self, event: Identity, now: float) -> None:
        if event.name or event.visitor:
            self._ends[self._key(event)] = now + self._seconds


class EventCommand:
    """Runs a command for each live sighting. Fields go in variables, so a name is never code."""

    def __init__(self, command: str, cooldown: float) -> None:
        try:
            self._command = shlex.split(command)
        except ValueError as error:
            raise ConfigError(f"--exec: {error}") from None
        if not self._command or not shutil.which(self._command[0]):
            raise ConfigError(f"--exec: {command!r} does not begin with a program that can be run")
        self._cooldown = Cooldown(cooldown)
        self._running: list[subprocess.Popen[bytes]] = []

    def __call__(self, event: Identity) -> None:
        if event.stale or self._cooldown.holds(event, time.monotonic()):
            return
        if len(self._running) >= MOST_COMMANDS:
            say(f"--exec: {MOST_COMMANDS} commands are still running; skipped one", err=True)
            return
        fields = {field: getattr(event, field) for field in event.__struct_fields__}
        fields |= {"type": "identity", "box": " ".join(map(str, event.box)), "stale": "false"}
        fields["event"] = protocol.encode(event).decode()
        variables = {f"FISHERD_{k.upper()}": "" if v is None else str(v) for k, v in fields.items()}
        try:
            self._running.append(
                subprocess.Popen(
                    self._command, env=os.environ | variables, stdin=subprocess.DEVNULL
                )
            )
        except OSError as error:
            say(f"--exec: {error}", err=True)
        else:
            self._cooldown.begin(event, time.monotonic())

    def reap(self) -> None:
        """Let go of the commands that have ended, and report those that failed."""
        for process in [p for p in self._running if p.poll() is not None]:
            self._running.remove(process)
            if process.returncode:
                say(f"--exec: the command ended with status {process.returncode}", err=True)
