"""The backup file: a gzipped tar with a manifest first, then `people/` and `state/`."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal, InvalidOperation
from typing import IO, Annotated, BinaryIO, NamedTuple, cast

import msgspec

from fisherd.domain import NOBODY
from fisherd.errors import FisherdError
from fisherd.service.restoring import STATE_FILES, STATE_FOLDERS
from fisherd.system import formats
from fisherd.system.file_names import is_clutter, printable

FORMAT = 1
MANIFEST, JOURNAL = "fisherd-backup.json", "state/journal.db"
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


class _GzipMembers:
    """Writes each piece as a gzip member of its own, so that the `level` can change on the way."""

    def __init__(self, file: BinaryIO) -> None:
        self.level, self._file, self._position = 0, file, 0

    def write(self, data: bytes) -> None:
        self._file.write(gzip.compress(data, self.level, mtime=0))
        self._position += len(data)

    def tell(self) -> int:
        return self._position


def _header_for(entry: Entry) -> tarfile.TarInfo:
    info = tarfile.TarInfo(entry.name)
    info.type, info.mode = (tarfile.REGTYPE, 0o600) if entry.content else (tarfile.DIRTYPE, 0o700)
    info.size = entry.size
    # To the nanosecond, or the model would no longer match its photos.
    info.pax_headers = {"mtime": f"{Decimal(entry.modified_ns) / 10**9:f}"}
    return info


def write(file: BinaryIO, manifest: Manifest, entries: Iterator[Entry]) -> None:
    text, packed = msgspec.json.encode(manifest), _GzipMembers(file)
    first = Entry(MANIFEST, len(text), int(manifest.made_at) * 10**9, io.BytesIO(text))
    with tarfile.TarFile(None, "w", cast(BinaryIO, packed), copybufsize=LARGEST_READ) as tar:
        tar.addfile(_header_for(first), first.content)
        for entry in entries:
            if not _belongs(entry.name, manifest, is_folder=not entry.content):
                raise FisherdError(f"a restore would refuse {printable(entry.name)}; move it away")
            # Photos and weights hardly shrink, and trying would take most of the time.
            packed.level = 1 if entry.name == JOURNAL else 0
            tar.addfile(_header_for(entry), entry.content)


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
