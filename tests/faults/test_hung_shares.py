"""A share whose server has gone, so that every call on it waits."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager

from fisherd.service.workers import Pool
from tests.harness import eventually, need
from tests.harness.faces import photo

HASTY = "import fisherd.system.hanging as h; h.HUNG_SECONDS = 3"


@contextmanager
def hanging(folder):
    """A FUSE mount that nobody serves."""
    need(os.access("/dev/fuse", os.R_OK | os.W_OK), "the right to mount FUSE")
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0"
        command = ["mount", "--internal-only", "-t", "fuse", "-o", options, "hung", folder]
        done = subprocess.run(command, pass_fds=[device.fileno()], timeout=30)
        need(done.returncode == 0, "the right to mount FUSE")
        try:
            yield
        finally:
            device.close()
            subprocess.run(["umount", "--lazy", "--no-canonicalize", folder], check=True)


def test_a_hung_share_is_reported_and_stops_no_other_source(make_daemon, model_path):
    command = sys.executable, "-c", f"{HASTY}; import fisherd.__main__"
    toml = '[sources.nas]\ninput = "nas"\n'
    daemon = make_daemon(toml, "--model", model_path, people={}, command=command)
    (share := daemon.root / "nas").mkdir()
    daemon.start().wait("heartbeat", where=lambda beat: beat["sources"]["nas"] == "up")
    with hanging(share):
        assert "does not answer" in daemon.wait("source", source="nas", state="down")["cause"]
        assert daemon.name_of(photo("Ann", 7)) == "Ann"
        assert (daemon.get("/healthz")[0], daemon.metric("source_up", source="nas")) == (200, 0)
    daemon.wait("source", source="nas", state="up")
    (share / "back.pgm").write_bytes(photo("Bea", 7).read_bytes())
    daemon.wait("identity", source="nas", name="Bea")


def test_a_share_that_hangs_from_the_start_keeps_nothing_from_starting(make_daemon, model_path):
    daemon = make_daemon('[sources.nas]\ninput = "nas"\n', "--model", model_path, people={})
    (share := daemon.root / "nas").mkdir()
    (share / "waiting.pgm").write_bytes(photo("Bea", 7).read_bytes())
    with hanging(share):
        assert daemon.start().name_of(photo("Ann", 7)) == "Ann"
        assert "nas is down: the folder does not answer" in daemon.log.read_text()
        assert "does not answer" in daemon.cli("doctor", status=1).stdout
    daemon.wait("identity", source="nas", name="Bea")


def test_a_move_to_that_hangs_is_reported_and_files_are_still_read(make_daemon, model_path):
    command = sys.executable, "-c", f"{HASTY}; import fisherd.__main__"
    toml = 'finished = "move"\nmove_to = "nas"\n'
    daemon = make_daemon(toml, "--model", model_path, people={}, command=command)
    (share := daemon.root / "nas").mkdir()
    daemon.start().wait("heartbeat", where=lambda beat: beat["sources"]["inbox"] == "up")
    words = "finished files cannot be moved, and stay: the `move_to` folder does not answer"
    with hanging(share):
        assert daemon.name_of(photo("Ann", 7)) == "Ann"
        eventually(lambda: daemon.api("status")["faults"] == [f"source inbox: {words}"])
        assert words in daemon.log.read_text()
        assert daemon.name_of(photo("Bea", 7)) == "Bea"
    eventually(lambda: len(list(share.iterdir())) == 2 and not daemon.api("status")["faults"])


def test_a_share_that_hung_during_one_reload_is_checked_at_the_next(make_daemon, model_path):
    toml = '[sources.nas]\ninput = "nas"\n'
    daemon = make_daemon(toml, "--model", model_path, people={})
    (daemon.root / "nas/inner").mkdir(parents=True)
    daemon.start().wait("heartbeat", where=lambda beat: beat["sources"]["nas"] == "up")
    with hanging(daemon.root / "nas"):
        assert "Reloaded" in daemon.reload(toml)
    inner = '[sources.inner]\ninput = "nas/inner"\nfinished = "delete"\n'
    assert "both would take the same files" in daemon.reload(toml + inner)


def test_a_worker_that_waits_for_it_is_replaced_and_restarts_nothing():
    pool, share_is_back, waiting, done = Pool(1, 0, 0.05, print), threading.Event(), [], []
    pool.start()
    pool.schedule(lambda: (waiting.append(threading.current_thread()), share_is_back.wait()))
    pool.schedule(lambda: done.append(True))
    eventually(lambda: waiting and pool.is_stuck())
    pool.replace(waiting[0])
    eventually(lambda: done and not pool.is_stuck())
    share_is_back.set()
    eventually(lambda: not waiting[0].is_alive())
