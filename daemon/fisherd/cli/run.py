"""`fisherd run` and `fisherd demo`."""

import logging
import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from fisherd.cli import options
from fisherd.cli.output import colour_of, describe, say
from fisherd.client import Message
from fisherd.service.restart import handed_over, restart


@click.command()
@options.daemon_folders
@click.option("--model", metavar="FILE", help="Serve this model file, and never train.")
@click.option(
    "--source",
    "sources",
    multiple=True,
    metavar="[NAME=]SRC",
    help="A camera (0, /dev/video0), URL, video file or folder. Repeat it for more.",
)
@click.option("--publish", metavar="ENDPOINT", help="For events. [tcp://127.0.0.1:5556]")
@click.option("--http", metavar="HOST:PORT", help="For metrics and the page. [127.0.0.1:9556]")
def run(config: Path | None, **flags: Any) -> None:
    """Run the daemon."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # there is nothing to save yet
    from fisherd.config.loading import configure
    from fisherd.media.memory import use_few_heaps

    use_few_heaps()
    configuration, lock = handed_over() or (configure(config, **flags), None)
    settings = configuration.settings

    from fisherd.service.daemon import Daemon
    from fisherd.service.logs import start_logging
    from fisherd.system import state
    from fisherd.web import server

    start_logging()
    state.act_as_owner(settings.state)
    daemon = Daemon(configuration, lock)
    server.serve(daemon)
    os.chdir("/")  # a training child would import from this folder, and fail once it is deleted
    log = logging.getLogger("fisherd")
    log.info("Events on %s; metrics at http://%s/metrics", settings.publish, settings.http)
    log.info(
        "Model file: %s" if settings.model else "People folder: %s",
        settings.model or settings.people,
    )
    if settings.web.enabled:
        log.info("`fisherd link` prints the address of the web page.")
    daemon.run_until_signalled()
    if daemon.must_restart:
        restart(daemon.lineup.configuration, daemon.lock)
    # A thread that is inside FFmpeg or a network cannot be interrupted, and must not be waited for.
    sys.stderr.flush()
    os._exit(0)


@click.command()
@click.option("--serve", is_flag=True, help="Stay up afterwards, to explore the web page.")
def demo(serve: bool) -> None:
    """See it work on real faces, with no camera and no set-up."""
    from fisherd.ops.demo import run_demo

    def show(line: str | Message) -> None:
        if isinstance(line, str):
            say(line)
        else:
            say("  " + describe(line), colour=colour_of(line))

    run_demo(show, serve=serve)


COMMANDS = (run, demo)
