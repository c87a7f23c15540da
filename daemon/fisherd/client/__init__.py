"""Subscribe to one daemon or several: every event, in order, once, and honest about its age.

for event in Client("tcp://127.0.0.1:5556"):
    if isinstance(event, Identity) and event.name and not event.stale:
        print(event.name, "is at", event.source)
"""

from fisherd.client.follower import Gap, Message, Position, Silence
from fisherd.client.subscriber import Client
from fisherd.protocol import Corrected, Event, File, Heartbeat, Identity, Left, Model, Source

__all__ = [
    "Client",
    "Corrected",
    "Event",
    "File",
    "Gap",
    "Heartbeat",
    "Identity",
    "Left",
    "Message",
    "Model",
    "Position",
    "Silence",
    "Source",
]
