"""What every benchmark needs: its inputs, a scratch folder, the peers, and a way to print."""

import argparse
import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.harness import ROOT, SHARED
from tests.harness.daemon import fisherd

KINDS = ("builtin", "sface")


@dataclass
class Bench:
    args: argparse.Namespace
    scratch: Path

    @property
    def weights(self):
        return [self.scratch / "fisherd/state/weights"]

    def peers(self, task, **job):
        job |= {"task": task, "models": self.args.models, "sface": self.weights[0] / "sface.onnx"}
        command = [self.args.peers, Path(__file__).with_name("peers.py")]
        text = json.dumps(job, default=str).encode()
        return json.loads(
            subprocess.run(command, input=text, stdout=subprocess.PIPE, check=True).stdout
        )

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))


@contextmanager
def bench(description, parts):
    """Yields a `Bench`, and the parts that were asked for."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; by default all")
    parser.add_argument("--data", type=Path, default=SHARED)
    parser.add_argument(
        "--models", type=Path, default=SHARED.parent / "models", help="the peers' networks"
    )
    parser.add_argument(
        "--peers", default=ROOT / ".venv-peers/bin/python", help="the peers' Python"
    )
    parser.add_argument("--sface", help="a folder that holds SFace; by default it is downloaded")
    parser.add_argument("--pictures", type=Path, help="the training sets, for the figures by group")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = scratch
        fisherd("models", "install", *(["--from", args.sface] if args.sface else []))
        yield Bench(args, Path(scratch)), [parts[name] for name in args.parts or parts]


def table(header, rows):
    """Markdown, a row at a time."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
