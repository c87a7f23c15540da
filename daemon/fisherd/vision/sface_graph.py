"""Edits to SFace's ONNX file that make it load and run quickly, and change no result.

Its hash was checked when it was installed, so this need not be the `onnx` package's general parser.
The field numbers are those of `onnx.proto`.
"""

from collections.abc import Iterator

GRAPH = 7  # of a model
NODE, GRAPH_INPUT = 1, 11  # of a graph
INPUT, OUTPUT, OPERATOR = 1, 2, 4  # of a node
NAME = 1  # of a graph's input
_HAS_LENGTH = 2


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


def _edited_graph(graph: memoryview) -> Iterator[bytes | memoryview]:
    for number, content, whole in _fields(graph):
        if number == NODE and _texts(content, OPERATOR) == ["PRelu"]:
            yield from _quick_prelu(*_texts(content, INPUT), *_texts(content, OUTPUT))
        # The weights are listed as inputs too, so ONNX Runtime could not fold or load them.
        elif number != GRAPH_INPUT or _texts(content, NAME) == ["data"]:
            yield whole


def edited(model: bytes) -> Iterator[bytes | memoryview]:
    """The new file, in pieces that share the old one's memory."""
    for number, content, whole in _fields(memoryview(model)):
        if number == GRAPH:
            pieces = list(_edited_graph(content))
            yield _heading(GRAPH, sum(map(len, pieces)))
            yield from pieces
        else:
            yield whole
