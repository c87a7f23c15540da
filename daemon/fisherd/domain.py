"""The values that pass along the chain. NumPy is not imported, so the client starts quickly."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = Any

CHIP_WIDTH, CHIP_HEIGHT = 46, 56
SURELY_A_FACE = 0.99  # of the detector's confidence; below it are half-hidden faces, and things
USUAL_CLARITY = 0.8
ENOUGH_FOR_A_CHIP = 80  # pixels; a larger face gives the chip nothing more
NOBODY = ".nobody"  # the folder of counter-examples, inside the people folder

Grey: TypeAlias = Array  # (height, width) uint8
Chip: TypeAlias = Array  # (56, 46) uint8
Points: TypeAlias = Array  # (n,) complex, x + iy
Floats: TypeAlias = Array
Labels: TypeAlias = Array  # (n,) integers from 0, one for each person

Verdict = Literal["known", "stranger", "uncertain"]
Reason = Literal[
    "small", "blurred", "turned", "covered", "dark", "bright", "borderline", "ambiguous"
]
Size = tuple[int, int]  # width and height
Region = tuple[float, float, float, float]  # x, y, width and height, as shares of the picture


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float

    @property
    def centre(self) -> complex:
        return complex(self.x + self.width / 2, self.y + self.height / 2)

    @property
    def size(self) -> float:
        return float((self.width * self.height) ** 0.5)

    def shared_area(self, other: "Box") -> float:
        width = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        height = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return max(width, 0) * max(height, 0)

    def overlap(self, other: "Box") -> float:
        """The share of the smaller box that lies in the larger."""
        return self.shared_area(other) / min(self.size, other.size) ** 2


class Framing(NamedTuple):
    """What is left of a frame without its pixels."""

    seconds: float
    size: Size  # of the picture in which faces were found
    source_size: Size  # of the same picture in the source's own pixels

    def source_box(self, box: Box) -> tuple[int, int, int, int]:
        """In the source's pixels, cut to the picture."""
        (width, height), (source_width, source_height) = self.size, self.source_size
        across = max(box.x, 0), min(box.x + box.width, width)
        down = max(box.y, 0), min(box.y + box.height, height)
        left, right = (round(edge * source_width / width) for edge in across)
        top, bottom = (round(edge * source_height / height) for edge in down)
        return left, top, right - left, bottom - top


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """An upright grey picture, `shrunk` times smaller than its source.

    A video's range and pixels are left as they come, since most frames are never looked at.
    `pipeline.frames.prepared` puts both right.
    """

    image: Grey
    shrunk: int = 1
    seconds: float = 0.0  # on the video's own clock
    limited_range: bool = False  # black is 16 and white 235, as in most video
    damaged: bool = False  # packets were lost, so parts of it may be smeared
    stretch_to: Size | None = None  # if its pixels are not square
    stretched_from: Size | None = None  # once they have been made so
    in_colour: Callable[[], Any] | None = None  # makes it as a Pillow image, with square pixels

    @property
    def framing(self) -> Framing:
        height, width = self.image.shape
        source_size = self.stretched_from or (width * self.shrunk, height * self.shrunk)
        return Framing(self.seconds, (width, height), source_size)


@dataclass(frozen=True, slots=True, eq=False)
class Face:
    """A detection, with the detector's opinion of the view."""

    box: Box
    landmarks: Points  # eyes, nose and mouth corners, from the picture's left
    confidence: float
    covered: float = 0.0  # a probability
    blur: float = 0.0  # as a Gaussian's sigma, in 34ths of the face's size
    noise: float = 0.0  # as a share of the face's contrast
    turns: int = 0  # the quarter turns anticlockwise that would set its picture upright


@dataclass(frozen=True, slots=True, eq=False)
class View:
    """A face, its chip, and the first limit that it breaks at each of three gates."""

    face: Face
    chip: Chip
    unusable: Reason | None = None  # too poor to name
    weak: Reason | None = None  # too poor to call a stranger
    unfit: Reason | None = None  # too poor to enrol


class Description(NamedTuple):
    """A chip as numbers, and how far they can be trusted."""

    features: Floats
    clarity: float = USUAL_CLARITY  # from 0 to 1, as the `builtin` network judges it


@dataclass(slots=True, eq=False)
class Sample:
    """A view as numbers. With `sface`, its full description waits until it is needed."""

    view: View
    glance: Description  # by the built-in network with `sface`, and otherwise the description
    description: Description | None

    @property
    def quality(self) -> float:
        return self.glance.clarity * min(self.view.face.box.size, ENOUGH_FOR_A_CHIP)


@dataclass(frozen=True, slots=True)
class Match:
    """The model's answer. `closest` is set whatever the verdict, and is never published."""

    verdict: Verdict
    reason: Reason | None
    closest: str | None
    score: float
    threshold: float
    photo: int | None = None  # the nearest enrolled photo's place in the model
    nearly: bool = False  # the score is at the threshold, or not far under it

    @property
    def name(self) -> str | None:
        return self.closest if self.verdict == "known" else None


class Faceprint(NamedTuple):
    """The mean features of the usable views behind a verdict."""

    space: str  # features from two spaces cannot be compared
    description: Description
    is_weak: bool = False  # no view was good enough to call a stranger


class BestView(NamedTuple):
    """A visit's best view so far, as two JPEGs in colour."""

    face: bytes
    scene: bytes
    place: Region  # of the face in the scene
    quality: float
    is_fit: bool  # to enrol
    made_at: float  # monotonic


class Pictures(NamedTuple):
    """What is kept of a frame for people to look at."""

    face: Grey  # upright, with room around it to be found again
    scene: bytes | None = None  # a grey JPEG of this very frame, to draw on
    best: BestView | None = None  # if the user has asked for pictures


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    """It holds no frame, since a file's sightings wait together until the file ends."""

    frame: Framing
    pictures: Pictures
    view: View
    match: Match
    model: str
    track: int | None = None
    faceprint: Faceprint | None = None
    sample: Sample | None = None  # a photo's, so that a burst need not describe it again


@dataclass(frozen=True, slots=True)
class Departure:
    track: int
    match: Match
    first_seconds: float
    last_seconds: float
    best: BestView | None = None
