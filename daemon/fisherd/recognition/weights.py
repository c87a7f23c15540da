"""The shape of the measured weights that give each person's two lines."""

from typing import NamedTuple

from fisherd.domain import Floats


class Terms(NamedTuple):
    """What is known of a person and their household, or the weight of each in a line."""

    constant: Floats | float = 0.0
    mean: Floats | float = 0.0  # of simulated strangers' scores
    deviation: Floats | float = 0.0  # of the same
    tail: Floats | float = 0.0  # how far above their mean a normal curve leaves `stranger_rate`
    crowd: Floats | float = 0.0  # the log of the number of people
    alone: Floats | float = 0.0  # a household of one tells nothing about its camera or its kin
    shading: Floats | float = 0.0  # for a household of one: the score of its light alone
    kinship: Floats | float = 0.0
    sameness: Floats | float = 0.0  # of the person's photos: 1 for one photo, less for varied ones
    likeness: Floats | float = 0.0  # of people of this kind of face, where it is more than usual
    murk: Floats | float = 0.0  # how much less clear than usual the person's photos are


class Slopes(NamedTuple):
    """How far each line moves for a view that is less clear than usual, per unit of clarity."""

    threshold: float = 0.0
    stranger_line: float = 0.0


class LineWeights(NamedTuple):
    """For one kind of features. `training/thresholds.py` fits them."""

    threshold: Terms
    stranger_line: Terms
    slopes: Slopes
