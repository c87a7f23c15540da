import subprocess

from tests.harness import eventually
from tests.harness.archive import running


def test_a_filter_on_names_does_not_hide_a_source_that_is_down(daemon, tmp_path):
    def listening(errors):
        arguments = "listen", daemon.endpoint, "--name", "Ann"
        return running(*arguments, stderr=errors, stdout=subprocess.DEVNULL)

    before, after = tmp_path / "before", tmp_path / "after"
    with before.open("w") as errors, listening(errors):
        eventually(lambda: "connected" in before.read_text())
        daemon.inbox.rmdir()
        daemon.inbox.write_text("no folder")
        eventually(lambda: "inbox  is down: " in before.read_text())
    with after.open("w") as errors, listening(errors):
        eventually(lambda: "enrolled; inbox is down" in after.read_text())
