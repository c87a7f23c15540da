"""Why a camera gives no picture, in plain words: what happened, then what to try.

No cause quotes the address, the camera's reply or a library's message. Any may hold a password.
"""

import errno
import http.client
import re
import socket
import ssl

import av

from fisherd.config.settings import SourceSettings
from fisherd.errors import MediaError, TooLargeError

_CHECK_THE_PATH = "Look up the path of its stream or still picture in the camera's manual."
_USE_H264 = "Set the camera to H.264, H.265 or MJPEG."

FROZEN = "the picture is frozen"
NO_FRAMES = (
    "timed out: it sends no frames. It may still be starting; if this lasts, restart the camera."
)
ENDED = "the stream ended. If this repeats, check the camera's power and its number of viewers."
UNREACHABLE = "the camera cannot be reached. Check that it is on, its address, and the network."
UNKNOWN_HOST = "the host name is unknown. Check its spelling, or use the camera's IP address."
REFUSED = (
    "Connection refused by the camera. Check the port, and that streaming is turned on in the "
    "camera's settings."
)
HUNG_UP = (
    "the camera closed the connection. It may be restarting or have too many viewers; if this "
    "lasts, check that the scheme (rtsp, rtsps, http, https) suits the port."
)
WRONG_PROTOCOL = (
    "the port answers in another protocol. Check the port, and the scheme: rtsp, rtsps, http or "
    "https."
)
NO_TLS = (
    "no encrypted connection could be agreed. Check that this port is the one for rtsps or https, "
    "and that the camera has TLS 1.2 or later."
)
WRONG_LOGIN = (
    "the camera refused the user name or password (401). Check both; some cameras have a separate "
    "account for streams."
)
NO_LOGIN = "the camera wants a login (401). Give a user name and a password."
LOGIN_WITHHELD = (
    "the address leads to another server, which wants a login (401). A password is never passed "
    "on, so give that server's address."
)
LEADS_ELSEWHERE = (
    "a redirect or playlist leads to a file, or to another or unencrypted protocol, which is not "
    "allowed. Give the stream's own address."
)
ENDLESS_REDIRECTS = "the address redirects without end. Give the stream's own address."
WEB_PAGE = f"the address gives a web page, not video. {_CHECK_THE_PATH}"
NOT_VIDEO = f"the address gives neither video nor a picture in a known format. {_CHECK_THE_PATH}"
BROKEN_PICTURE = "its pictures are cut short or damaged. Check its signal, or restart it."
NO_VIDEO = f"the stream has no video in it. {_CHECK_THE_PATH}"
UNSUPPORTED_CODEC = f"the video codec is not supported. {_USE_H264}"
UNDECODABLE = f"the video cannot be decoded. {_USE_H264} Turn off its own stream encryption."
NO_TRANSPORT = "the camera sends video over neither TCP nor UDP. Turn off multicast in it."
TOO_LARGE = "its pictures or segments are too large. Use the camera's substream."
PLAYLIST_ENDED = "the playlist is a finished recording, not live video. Check what feeds it."
PLAYLIST_STALLED = "the playlist gets no new video. Check the camera that feeds it."
PLAYLIST_UNSUPPORTED = "HLS with keys or byte ranges is not supported. Use the RTSP address."


class CameraError(MediaError):
    """Its text is a whole cause."""


def of_status(status: int) -> str:
    """For a reply in HTTP or RTSP."""
    if status == 403:
        return (
            "the camera forbids access (403). Let this user view live video; after wrong "
            "passwords, a camera may lock the account for a while."
        )
    if status in (429, 453) or status >= 500:
        return (
            f"the camera cannot serve video now ({status}). Close its other viewers, or restart it."
        )
    return f"the camera has no stream at this path ({status}). {_CHECK_THE_PATH}"


_DEVICE_FORBIDDEN = (
    "permission to use the camera is denied. Put fisherd's user in the `video` group, then restart."
)
_DEVICE_ABSENT = "there is no such camera. Plug it in, and look for it in /dev/v4l/by-id."
_NOT_A_CAMERA = "this device gives no video. A camera often has two; try the one ending in index0."
_OF_A_DEVICE = {
    errno.EBUSY: "the camera is busy. Close the other program that uses it.",
    errno.ENOSPC: "the USB bus has no room for this camera. Plug it into another port.",
    **dict.fromkeys((errno.EACCES, errno.EPERM), _DEVICE_FORBIDDEN),
    **dict.fromkeys((errno.ENOENT, errno.ENODEV, errno.ENXIO), _DEVICE_ABSENT),
    **dict.fromkeys((errno.ENOTTY, errno.EINVAL), _NOT_A_CAMERA),
}
_OF_A_STREAM: tuple[tuple[type[Exception] | tuple[type[Exception], ...], str], ...] = (
    (TooLargeError, TOO_LARGE),
    ((av.ExitError, TimeoutError), NO_FRAMES),
    (socket.gaierror, UNKNOWN_HOST),
    (ConnectionRefusedError, REFUSED),
    ((ConnectionError, EOFError, ssl.SSLEOFError, http.client.IncompleteRead), HUNG_UP),
    (ssl.SSLError, NO_TLS),
    (http.client.HTTPException, WRONG_PROTOCOL),
    (av.HTTPUnauthorizedError, WRONG_LOGIN),
    (av.HTTPForbiddenError, of_status(403)),
    (av.HTTPNotFoundError, of_status(404)),
    (av.HTTPServerError, of_status(503)),
    (av.DecoderNotFoundError, UNSUPPORTED_CODEC),
    (av.InvalidDataError, UNDECODABLE),
)


def of_certificate(fingerprint: str, *, is_pinned: bool) -> str:
    problem = (
        "the camera's certificate is not the one that you trusted. If you renewed it"
        if is_pinned
        else "the camera's certificate is not trusted: it is self-signed, out of date or for "
        "another name. If it is your camera's own"
    )
    return f'{problem}, trust it with certificate_sha256 = "{fingerprint}"'


def fingerprint_in(cause: str | None) -> str | None:
    """The fingerprint to offer for `certificate_sha256`, if a certificate is the cause."""
    found = re.search(r'certificate_sha256 = "([0-9A-F:]+)"', cause or "")
    return found[1] if found else None


def cause_of(error: Exception, source: SourceSettings) -> str:
    if isinstance(error, CameraError):
        return str(error)
    number, kind = getattr(error, "errno", None) or 0, source.kind
    if kind == "camera" and number in _OF_A_DEVICE:
        return _OF_A_DEVICE[number]
    if kind == "stream":
        if number in (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EHOSTDOWN):
            return UNREACHABLE
        for error_types, cause in _OF_A_STREAM:
            if isinstance(error, error_types):
                return cause
    if isinstance(error, MediaError):
        return str(error)
    words = getattr(error, "strerror", None) or type(error).__name__
    if kind == "video":
        return f"the video cannot be read ({words}). Check the file."
    return f"the video cannot be read ({words}). Check the address, and restart the camera."
