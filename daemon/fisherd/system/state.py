"""The state folder, and the lock that makes one process its owner."""

import fcntl
import grp
import os
import pwd
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from fisherd.errors import FisherdError


def prepare(state: Path) -> None:
    """Create the state folder, and keep it and all that this process writes from other users."""
    os.umask(0o007)
    try:
        state.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FisherdError(f"the state folder {state} cannot be made: {error.strerror}") from None
    with suppress(PermissionError):
        state.chmod(stat.S_IMODE(state.stat().st_mode) & ~0o007)


def act_as_owner(state: Path, *, for_good: bool = True) -> None:
    """Under sudo, become the service's user, so that what is written stays the service's."""
    if os.geteuid() == 0 and state.exists() and (status := state.stat()).st_uid:
        # The unit adds `video` itself, so the user's own groups lack it.
        names = {user.pw_name for user in pwd.getpwall() if user.pw_uid == status.st_uid}
        groups = [g for g in grp.getgrall() if g.gr_name == "video" or names & set(g.gr_mem)]
        os.setgroups([group.gr_gid for group in groups])
        os.setgid(status.st_gid)
        os.setresuid(status.st_uid, status.st_uid, status.st_uid if for_good else 0)
        os.chdir("/")
        os.environ["XDG_DATA_HOME"] = str(state)  # root's own is out of reach now


@contextmanager
def as_owner(state: Path) -> Iterator[None]:
    """Like `act_as_owner`, but root comes back afterwards, to finish a file of its own."""
    was_root = os.geteuid() == 0
    act_as_owner(state, for_good=False)
    try:
        yield
    finally:
        if was_root:
            os.setresuid(0, 0, 0)


def try_lock(state: Path) -> BinaryIO | None:
    """Lock the state folder, or return None. The lock ends with the file or the process."""
    prepare(state)
    file = (state / "lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file
