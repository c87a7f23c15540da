"""Ways to spoil good input, for the property tests."""

from hypothesis import settings
from hypothesis import strategies as st

WORDS = ["", " ", "/", "..", "\0", "a/b", "auto", "pixels", "²", "٣", "[", "x:²", "tcp://:1", "5%"]
plain = st.one_of(
    st.booleans(),
    st.integers(-3, 300),
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=12),
    st.sampled_from(WORDS),
)
values = st.recursive(
    plain | st.none(),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=6,
)


@st.composite
def spoilt(draw, data):
    """With a few bytes put in, taken out or changed, most often near the start."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.integers(0, min(len(data), 400)) | st.integers(0, len(data)))
        data = data[:at] + draw(st.binary(max_size=6)) + data[at + draw(st.integers(0, 9)) :]
    return data


def change_something(draw, value, others=values):
    """Replace or delete one part of it; what takes its place is one of `others`."""
    if isinstance(value, dict | list) and value and draw(st.integers(0, 5)):
        key = draw(st.sampled_from(sorted(value) if isinstance(value, dict) else range(len(value))))
        if draw(st.integers(0, 5)):
            value[key] = change_something(draw, value[key], others)
        else:
            del value[key]
        return value
    return draw(others)


def share_of_cases(share):
    """For a test whose cases are slow, or that is run for many subjects."""
    return settings(max_examples=round(share * settings.default.max_examples))
