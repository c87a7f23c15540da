"""What every benchmark needs: its inputs, a scratch folder, the peers, and a way to print."""

import argparse
import json
import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.households import photos_by_person
from benchmarks.measure import missed
from tests.harness import ROOT, SHARED, faces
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

    def photos(self):
        """640x480, with one face each."""
        return [f for own in photos_by_person(self.args.data / "people/gt").values() for f in own]

    def clips(self):
        """640x480 at 30 frames a second, with one face in view."""
        return sorted(map(str, (self.args.data / "videos/signing").iterdir()))

    def model(self, kind, people=None):
        """Of a people folder, or by default of five people who are in no benchmark's input."""
        if not (path := self.scratch / f"{kind}-{people and people.name}.npz").exists():
            fisherd("train", people or faces.enrol(self.folder()), "-o", path, "--features", kind)
        return path


def run(description, *functions):
    """Runs the parts that are asked for. The exit status says whether a target was missed."""
    parts = {function.__name__: function for function in functions}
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
    parser.add_argument("--more-data", type=Path, help="holds `turned` and `families`")
    parser.add_argument("--pictures", type=Path, help="the training sets, for the figures by group")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"there is no part called {min(unknown)}")
    if not args.data.is_dir():
        parser.error(f"{args.data} is missing; docs/figures.md says what --data must hold")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_DATA_HOME"] = scratch
        fisherd("models", "install", *(["--from", args.sface] if args.sface else []))
        for name in args.parts or parts:
            parts[name](Bench(args, Path(scratch)))
    if missed:
        raise SystemExit(f"\nTargets missed: {len(missed)}")


def table(header, rows):
    """Markdown, a row at a time."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
