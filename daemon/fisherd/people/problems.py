"""Why a photo is not enrolled, for programs to test. The words for people are in `screening`."""

from typing import Literal

Problem = Literal["unusable", "duplicate", "someone_else", "unlike", "mixed", "no_name"]

# The doubts about who is in a photo, which the user may overrule.
DOUBTS: tuple[Problem, ...] = ("someone_else", "unlike", "mixed")
