"""The backup file: a gzipped tar with a manifest first, then `people/` and `state/`."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from typing import IO, Annotated, BinaryIO, NamedTuple

import msgspec

from fisherd.domain import NOBODY
from fisherd.errors import FisherdError
from fisherd.service.restoring import STATE_FILES, STATE_FOLDERS
from fisherd.system import formats
from fisherd.system.file_names import is_clutter, printable

FORMAT = 1
MANIFEST = "fisherd-backup.json"
MOST_ENTRIES = 1_000_000
DEEPEST = 100  # folders within folders
LATEST = 10**11  # seconds from 1970
LARGEST_READ = 1 << 20


class Manifest(formats.Versioned):
    made_at: Annotated[float, msgspec.Meta(ge=0, le=LATEST)]
    entries: Annotated[int, msgspec.Meta(ge=0, le=MOST_ENTRIES)]
    size: int  # of all entries, in bytes
    has_people: bool
    folders: dict[str, str]  # each watched folder's name, and the source of its marks


class Entry(NamedTuple):
    name: str
    size: int = 0
    modified_ns: int = 0
    content: IO[bytes] | None = None  # None for a folder


class _SmallReads(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        """`tarfile` reads an extended header whole, however large it claims to be."""
        if size is None or not 0 <= size <= LARGEST_READ:
            raise tarfile.ReadError("a header is too large")
        return super().read(size)


def write(file: BinaryIO, manifest: Manifest, entries: Iterator[Entry]) -> None:
    def add(entry: Entry) -> None:
        info = tarfile.TarInfo(entry.name)
        info.type, info.mode = (
            (tarfile.REGTYPE, 0o600) if entry.content else (tarfile.DIRTYPE, 0o700)
        )
        # To the nanosecond, or the model would no longer match its photos.
        info.size, info.pax_headers = (
            entry.size,
            {"mtime": f"{Decimal(entry.modified_ns) / 10**9:f}"},
        )
        tar.addfile(info, entry.content)

    text = msgspec.json.encode(manifest)
    with gzip.GzipFile("", "wb", 1, file) as packed, tarfile.open(fileobj=packed, mode="w") as tar:
        add(Entry(MANIFEST, len(text), int(manifest.made_at) * 10**9, io.BytesIO(text)))
        for entry in entries:
            if not _belongs(entry.name, manifest, is_folder=not entry.content):
                raise FisherdError(f"a restore would refuse {printable(entry.name)}; move it away")
            add(entry)


def _is_in_the_state(parts: Sequence[str], *, is_folder: bool) -> bool:
    return not is_folder and parts[0] in (STATE_FOLDERS if len(parts) > 1 else STATE_FILES)


def _belongs(name: str, manifest: Manifest, *, is_folder: bool) -> bool:
    """Whether a restore clears the place where it goes, and it is of the right kind for that."""
    top, *parts = name.split("/")
    if not 0 < len(parts) <= DEEPEST or "\0" in name or {"", ".", ".."}.intersection(parts):
        return False
    if top == "people":
        return manifest.has_people and (parts[0] == NOBODY or not is_clutter(parts[0]))
    return top == "state" and _is_in_the_state(parts, is_folder=is_folder)


def _modified_ns(info: tarfile.TarInfo) -> int:
    seconds = Decimal(info.pax_headers.get("mtime", info.mtime))
    if not -LATEST <= seconds <= LATEST:  # and `int` could take minutes
        raise tarfile.ReadError(f"{info.name[:80]!r} has an impossible time")
    return int(seconds * 10**9)


def _headers(tar: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    """In bounded memory. `tarfile` would keep each one, and pile up the global ones."""
    while info := tar.next():
        if tar.pax_headers:
            raise tarfile.ReadError("it has a global header")
        tar.members.clear()  # type: ignore[attr-defined]
        yield info


def _entries(tar: tarfile.TarFile, packed: _SmallReads, manifest: Manifest) -> Iterator[Entry]:
    count, size = manifest.entries, manifest.size
    for info in _headers(tar):
        count, size = count - 1, size - info.size
        is_plain = info.type in (tarfile.REGTYPE, tarfile.DIRTYPE) and not info.issparse()
        belongs = is_plain and _belongs(info.name, manifest, is_folder=info.isdir())
        if min(count, size, info.size) < 0 or not belongs:
            raise tarfile.ReadError(f"{info.name[:80]!r} does not belong in it")
        yield Entry(info.name, info.size, _modified_ns(info), tar.extractfile(info))
    # Only at its end does gzip compare its checksum.
    if len(packed.read(LARGEST_READ)) == LARGEST_READ or count or size:
        raise tarfile.ReadError("it does not hold what its manifest says")


def _manifest(tar: tarfile.TarFile, name: str) -> Manifest:
    info = tar.next()
    content = info and info.name == MANIFEST and info.isfile() and tar.extractfile(info)
    if not content:
        raise FisherdError(f"{name} is not a fisherd backup")
    return formats.decode(name, content.read(LARGEST_READ), FORMAT, Manifest)


@contextmanager
def reading(file: BinaryIO, name: str) -> Iterator[tuple[Manifest, Iterator[Entry]]]:
    """Give the manifest and the entries. The file is sound only once those have all been read."""
    file.seek(0)
    try:
        with _SmallReads("", "rb", fileobj=file) as packed, tarfile.TarFile(fileobj=packed) as tar:
            manifest = _manifest(tar, name)
            yield manifest, _entries(tar, packed, manifest)
    except (
        *(tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, msgspec.DecodeError),
        *(ValueError, InvalidOperation, OverflowError, RecursionError),
    ) as error:
        raise FisherdError(f"{name} is damaged, or is not a fisherd backup: {error}") from None
