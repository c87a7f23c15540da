"""`fisherd models install`: the only code that downloads."""

import hashlib
import http.client
import os
import urllib.request
from pathlib import Path

from fisherd.errors import ModelError
from fisherd.people.examine import Progress
from fisherd.system.atomic import write_whole
from fisherd.vision.features import SFACE_FILE
from fisherd.vision.sface_graph import with_only_the_picture_as_input

HUB_PATH = "opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec.onnx"
HUB_BYTES = 38_696_353
KNOWN_FILES = {
    "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79": "full",
    "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee": "int8bq",
}
BY_HAND = (
    "Nothing was changed. Download face_recognition_sface_2021dec.onnx from "
    "https://huggingface.co/opencv/face_recognition_sface on any machine, "
    "then run `fisherd models install --from FOLDER`."
)


def _variant(data: bytes) -> str | None:
    return KNOWN_FILES.get(hashlib.sha256(data).hexdigest())


def download(progress: Progress) -> bytes:
    url = f"{os.environ.get('HF_ENDPOINT', 'https://huggingface.co').rstrip('/')}/{HUB_PATH}"
    data = bytearray()
    try:
        with urllib.request.urlopen(url, timeout=30) as response:
            while len(data) <= HUB_BYTES and (chunk := response.read(1 << 18)):
                data += chunk
                progress(len(data), HUB_BYTES)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ModelError(f"SFace could not be downloaded: {error}. {BY_HAND}") from None
    if not _variant(bytes(data)):
        raise ModelError(f"the download is cut short or altered: its SHA-256 is wrong. {BY_HAND}")
    return bytes(data)


def take_from(place: Path) -> bytes:
    for path in [place] if place.is_file() else sorted(place.glob("*.onnx")):
        if path.stat().st_size <= HUB_BYTES and _variant(data := path.read_bytes()):
            return data
    raise ModelError(f"{place} holds no file with SFace's SHA-256. {BY_HAND}")


def install(data: bytes, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    write_whole(folder / SFACE_FILE, b"".join(with_only_the_picture_as_input(data)))
    return folder / SFACE_FILE
