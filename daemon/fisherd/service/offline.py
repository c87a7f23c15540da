"""The `Household` of a command that holds the lock itself, with no daemon running."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from fisherd.errors import ConfigError
from fisherd.events.recorder import Recorder
from fisherd.gallery.keeper import Keeper
from fisherd.gallery.model_file import StoredModel
from fisherd.service.household import Household
from fisherd.service.recent import Recent
from fisherd.settings import MqttSettings, Settings
from fisherd.storage import printable


class _Quiet:
    def model_loaded(self, stored: StoredModel) -> None:
        pass

    def model_refused(self, cause: str) -> None:
        print(cause, file=sys.stderr)


def _withdraw_from_broker(settings: Settings, broker: MqttSettings, names: tuple[str, ...]) -> None:
    from fisherd.events.mqtt import Mqtt

    with closing(Mqtt(settings, broker)) as mqtt:
        mqtt.set_people(names)
        mqtt.start()
        time.sleep(1.5)  # MQTT has no way to say "those were all the retained messages"
        if not mqtt.connected:
            print(
                "The MQTT broker is away; the daemon will clear it when they meet.", file=sys.stderr
            )


@contextmanager
def offline_household(settings: Settings) -> Iterator[Household]:
    keeper = Keeper(settings, _Quiet(), threading.Event())
    keeper.check_file(hold_back=False)
    if keeper.stored and not (settings.named_people or settings.model):
        folder = keeper.stored.origin.folder
        if folder != printable(str(settings.people.resolve())):
            raise ConfigError(f"this state's model came from {folder}; give that with --people")
    with closing(Recorder(settings)) as recorder:
        recent, before = Recent(settings), keeper.stored.model.names if keeper.stored else ()
        yield Household(keeper, recent, lambda work: work(recorder), publish=lambda event: None)
        if (
            settings.mqtt
            and keeper.stored
            and (recorder.forgotten or set(before) - set(keeper.stored.model.names))
        ):
            _withdraw_from_broker(settings, settings.mqtt, keeper.stored.model.names)
