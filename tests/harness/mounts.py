"""Real mounts, and a small file system that can be filled."""

import errno
import subprocess
from contextlib import contextmanager

from tests.harness import need


@contextmanager
def mounted(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    done = subprocess.run(["mount", *arguments, folder], capture_output=True)
    need(done.returncode == 0, "the right to mount")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def small_disk(folder):
    return mounted(folder, "-t", "tmpfs", "-o", "size=8m,nr_inodes=200", "tmpfs")


def fill(folder):
    """Take every free byte, and then every free inode."""
    try:
        with (folder / "filler").open("ab", buffering=0) as filler:
            while True:
                filler.write(bytes(4096))
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
    for number in range(200):
        try:
            (folder / f"filler{number}").touch()
        except OSError:
            return


def free(folder):
    for filler in folder.glob("filler*"):
        filler.unlink()
