"""Opening a camera, a stream or a video file, without ever showing its password."""

import os
from urllib.parse import quote, unquote

import av
import av.container

from fisherd.config.secrets import password_of
from fisherd.config.settings import SourceSettings
from fisherd.errors import ConfigError, MediaError
from fisherd.media.videos import FILE_OPTIONS, open_input

OPEN_SECONDS, READ_SECONDS = 6.0, 5.0
NO_FRAMES = "timed out: it sends no frames"
SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp")


def address_of(source: SourceSettings) -> str:
    """The address for FFmpeg. It may hold a password, so it must go nowhere else."""
    if source.kind == "camera" and source.input.isdecimal():
        return f"/dev/video{source.input}"
    if source.kind != "stream":
        return os.path.abspath(source.input)
    scheme, _, rest = source.input.partition("://")
    if scheme.lower() not in SCHEMES:
        raise ConfigError(f"{scheme}:// is not supported; use one of {', '.join(SCHEMES)}")
    authority, slash, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    user, _, password = login.partition(":")
    password = password_of(source) or unquote(password)
    if password and not user:
        raise ConfigError(f"a password needs a user name in the URL: {scheme}://USER@HOST/...")
    login = f"{user}:{quote(password, safe='')}@" if user else ""
    return f"{scheme.lower()}://{login}{host}{slash}{path}"


def open_source(source: SourceSettings, address: str) -> av.container.InputContainer:
    if source.kind == "video":
        if not os.path.isfile(address):
            raise MediaError("no such video file")
        try:
            return open_input(address, FILE_OPTIONS)
        except ValueError:
            raise MediaError("not a video; for photos, give their folder") from None
    if source.kind == "camera":
        # The driver gives the nearest size that it has.
        return open_input(address, {"video_size": "640x480"}, format="v4l2")
    options = {"analyzeduration": "500000", "fpsprobesize": "0", "probesize": "1000000"}
    if address.startswith("rtsp"):
        options |= {"rtsp_transport": source.transport, "allowed_media_types": "video"}
    else:  # MJPEG has no timestamps of its own
        options |= {"use_wallclock_as_timestamps": "1"}
    timeout = (OPEN_SECONDS, READ_SECONDS)
    return open_input(address, options, timeout=timeout)


def cause_of(error: Exception) -> str:
    """Describe the error without its own text, which holds the URL."""
    if isinstance(error, av.ExitError | TimeoutError):
        return NO_FRAMES
    if isinstance(error, MediaError):
        return str(error)
    return getattr(error, "strerror", None) or type(error).__name__
