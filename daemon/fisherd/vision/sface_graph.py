"""Edits to SFace's ONNX file that make it load and run quickly, and change no result.

Its hash is checked as it is installed, so this need not be the `onnx` package's general parser.
The field numbers are those of `onnx.proto`.
"""

from collections.abc import Callable, Iterator

GRAPH = 7  # of a model
NODE, GRAPH_INPUT = 1, 11  # of a graph
INPUT, OUTPUT, OPERATOR = 1, 2, 4  # of a node
NAME = 1  # of a graph's input
_HAS_LENGTH = 2

Pieces = Iterator[bytes | memoryview]  # of a new file; they share the old one's memory


def _read_varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        value, shift, at = value | (data[at] & 0x7F) << shift, shift + 7, at + 1
        if data[at - 1] < 0x80:
            return value, at


def _fields(message: memoryview) -> Iterator[tuple[int, memoryview, memoryview]]:
    """Each protobuf field's number, content and whole encoding."""
    at = 0
    while (start := at) < len(message):
        key, at = _read_varint(message, at)
        length, at = _read_varint(message, at)
        content = message[at : at + length * (key & 7 == _HAS_LENGTH)]
        at += len(content)
        yield key >> 3, content, message[start:at]


def _texts(message: memoryview, number: int) -> list[str]:
    return [str(content, "utf-8") for found, content, _ in _fields(message) if found == number]


def _heading(number: int, length: int) -> bytes:
    varint = ((length >> shift) & 0x7F | (shift < 28) << 7 for shift in range(0, 35, 7))
    return bytes([number << 3 | _HAS_LENGTH, *varint])


def _node(output: str, operator: str, *inputs: str) -> bytes:
    fields = [*((INPUT, name) for name in inputs), (OUTPUT, output), (OPERATOR, operator)]
    body = b"".join(_heading(number, len(text)) + text.encode() for number, text in fields)
    return _heading(NODE, len(body)) + body


def _quick_prelu(x: str, slopes: str, y: str) -> list[bytes]:
    """y = x + (1 - slope) * relu(-x), with batch normalisation for each channel's product.

    ONNX Runtime's own PRelu takes twice as long as all of SFace's convolutions. These nodes become
    two small convolutions, and the constants are worked out once, as it loads.
    """
    slope, zero, one, minus_one, rest, flipped, below, lift = (f"{y}/{n}" for n in range(8))
    return [
        _node(slope, "Squeeze", slopes),
        _node(zero, "Sub", slope, slope),
        _node(one, "Exp", zero),
        _node(minus_one, "Neg", one),
        _node(rest, "Sub", one, slope),
        _node(flipped, "BatchNormalization", x, minus_one, zero, zero, one),
        _node(below, "Relu", flipped),
        _node(lift, "BatchNormalization", below, rest, zero, zero, one),
        _node(y, "Add", lift, x),
    ]


def _edited(model: bytes, field: int, edit: Callable[[memoryview], list[bytes] | None]) -> Pieces:
    """`edit` gives what takes the place of each such field of the graph, or None to keep it."""
    for number, graph, whole in _fields(memoryview(model)):
        if number != GRAPH:
            yield whole
            continue
        pieces: list[bytes | memoryview] = []
        for inner, content, encoded in _fields(graph):
            new = edit(content) if inner == field else None
            pieces += [encoded] if new is None else new
        yield _heading(GRAPH, sum(map(len, pieces)))
        yield from pieces


def with_only_the_picture_as_input(model: bytes) -> Pieces:
    """The weights are listed as inputs too, so ONNX Runtime could not fold or load them."""
    return _edited(model, GRAPH_INPUT, lambda each: None if _texts(each, NAME) == ["data"] else [])


def with_quick_prelu(model: bytes) -> Pieces:
    def edit(node: memoryview) -> list[bytes] | None:
        if _texts(node, OPERATOR) != ["PRelu"]:
            return None
        return _quick_prelu(*_texts(node, INPUT), *_texts(node, OUTPUT))

    return _edited(model, NODE, edit)
