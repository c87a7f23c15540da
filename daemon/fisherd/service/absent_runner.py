"""A source whose path is not there yet. Only what appears can say which kind of source it is."""

import os
import threading
from collections.abc import Callable

from fisherd.config.overlaps import overlaps
from fisherd.config.settings import SourceSettings
from fisherd.service.runner import Runner, Shared
from fisherd.service.workers import Pool
from fisherd.system.hanging import MOVE_TO_HANGS, NO_ANSWER, hangs, look_again

LOOK_SECONDS, OVERLAP_SECONDS = 0.5, 5.0


class AbsentRunner(Runner):
    def __init__(
        self,
        name: str,
        source: SourceSettings,
        shared: Shared,
        pool: Pool,
        appeared: Callable[[Runner], None],
    ) -> None:
        super().__init__(name, source, shared, pool)
        self._appeared, self._supposed_kind = appeared, source.kind
        self.thread = threading.Thread(target=self._wait, name="absent", daemon=True)

    def model_changed(self) -> None:
        pass

    def _wait(self) -> None:
        size, pause = None, 0.0
        while not self.shared.stop.wait(pause):
            pause = LOOK_SECONDS
            look_again(self.source.paths)
            if hung := next(filter(hangs, self.source.paths), None):
                self.went_down(NO_ANSWER if hung == self.source.input else MOVE_TO_HANGS)
                continue
            try:
                last, size = size, os.stat(self.source.input).st_size
            except OSError as error:
                what = "video file" if self._supposed_kind == "video" else self._supposed_kind
                self.went_down(f"the {what} cannot be read: {error.strerror}")
                continue
            if self.source.kind == "video" and size != last:  # it may still be arriving
                continue
            problems = overlaps(self.shared.reloader.settings)
            if problem := next((p for p in problems if f"`sources.{self.name}." in p), None):
                if problem != self.cause:
                    self.state = "starting"  # so that the new cause is announced
                self.went_down(problem)
                pause = OVERLAP_SECONDS
                continue
            self._appeared(self)
            return
