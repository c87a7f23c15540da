"""The new video of a live HLS playlist (RFC 8216), as one run of bytes.

FFmpeg's own reader starts three segments back, and opens whatever the playlist names.
"""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

from fisherd.sources.camera import causes
from fisherd.sources.camera.address import Address
from fisherd.sources.camera.causes import CameraError
from fisherd.sources.camera.client import Client, Reply

MAX_PLAYLIST_BYTES, MAX_SEGMENT_BYTES = 4_000_000, 64_000_000
LONGEST_SEGMENT = 60.0
MOST_BEHIND_SECONDS = 4.0  # older video is skipped, but never the newest segment
RELOAD_SECONDS = 0.5


@dataclass(frozen=True)
class Playlist:
    address: Address
    text: str

    def tag(self, name: str) -> str | None:
        """The value of the last such tag."""
        values = re.findall(rf"^#EXT-X-{name}(?::(.*?))?\s*$", self.text, re.MULTILINE)
        return str(values[-1]) if values else None

    def number(self, name: str) -> int:
        digits = re.match(r"\d{1,20}", self.tag(name) or "")
        return int(digits[0]) if digits else 0

    @property
    def entries(self) -> list[str]:
        lines = (line.strip() for line in self.text.splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    @property
    def lengths(self) -> list[float]:
        """The seconds of each segment."""
        found = re.findall(r"^#EXTINF:\s*([0-9]+\.?[0-9]*)", self.text, re.MULTILINE)
        return [min(float(seconds), LONGEST_SEGMENT) for seconds in found]

    @property
    def end(self) -> int:
        """The sequence number of the next segment."""
        return self.number("MEDIA-SEQUENCE") + len(self.entries)

    @property
    def segment_seconds(self) -> float:
        return min(max(self.number("TARGETDURATION"), 1), LONGEST_SEGMENT)

    @property
    def longest_pause(self) -> float:
        """A server must add a segment within one and a half times their length."""
        return max(1.5 * self.segment_seconds, 6.0)

    @property
    def header(self) -> str | None:
        """Where the start of the file is, if the segments are fragments of MP4."""
        found = re.search(r'URI="(.*?)"', self.tag("MAP") or "")
        return found[1] if found else None


def _read(reply: Reply, start: bytes = b"") -> Playlist:
    text = reply.body(MAX_PLAYLIST_BYTES, start).decode("utf-8-sig", "replace")
    return Playlist(reply.address, text)


def live_playlist(client: Client, reply: Reply, start: bytes) -> Playlist:
    """The playlist in `reply`, or its first variant."""
    playlist = _read(reply, start)
    if playlist.tag("STREAM-INF") is not None and playlist.entries:
        playlist = _read(client.ask(playlist.address.follow(playlist.entries[0])))
    for entry in playlist.entries[-3:]:
        playlist.address.follow(entry)  # a forbidden one is reported now, not after a wait
    if playlist.tag("TARGETDURATION") is None:
        raise CameraError(causes.NOT_VIDEO)
    if "METHOD=NONE" not in (playlist.tag("KEY") or "METHOD=NONE") or playlist.tag("BYTERANGE"):
        raise CameraError(causes.PLAYLIST_UNSUPPORTED)
    return playlist


class NewVideo:
    """Each segment that is added from now on. Those already listed may be of any age."""

    def __init__(self, client: Client, playlist: Playlist) -> None:
        self._client, self._first = client, playlist
        # The age of the latest segment's start when it was handed over. It is the least that is
        # certain: all that a playlist lists has been filmed by then, and the server's clock and
        # its own delay are unknown.
        self.delay = 0.0

    def __iter__(self) -> Iterator[bytes]:
        playlist = self._first
        done, header, grew_at = playlist.end, None, time.monotonic()
        while playlist.tag("ENDLIST") is None:
            playlist = _read(self._client.ask(playlist.address))
            if playlist.end < done - 1:  # the server began again; one less is only a stale cache
                raise CameraError(causes.ENDED)
            if playlist.end > done:
                most = max(1, int(MOST_BEHIND_SECONDS / playlist.segment_seconds))
                count, done, grew_at = (
                    min(playlist.end - done, most),
                    playlist.end,
                    time.monotonic(),
                )
                if playlist.header and playlist.header != header:
                    if header:
                        raise CameraError(causes.ENDED)
                    yield self._fetch(playlist, header := playlist.header)
                yield from self._last_segments(playlist, count, grew_at)
            elif time.monotonic() - grew_at > playlist.longest_pause:
                raise CameraError(causes.PLAYLIST_STALLED)
            elif self._client.link.stop.wait(RELOAD_SECONDS):
                return
        raise CameraError(causes.PLAYLIST_ENDED)

    def _last_segments(self, playlist: Playlist, count: int, listed_at: float) -> Iterator[bytes]:
        entries, lengths = playlist.entries[-count:], playlist.lengths
        for number, entry in enumerate(entries):
            segment = self._fetch(playlist, entry)
            self.delay = time.monotonic() - listed_at + sum(lengths[number - len(entries) :])
            yield segment

    def _fetch(self, playlist: Playlist, entry: str) -> bytes:
        return self._client.ask(playlist.address.follow(entry)).body(MAX_SEGMENT_BYTES)
