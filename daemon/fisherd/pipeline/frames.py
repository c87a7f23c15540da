"""Making a frame ready for the networks."""

from dataclasses import replace

import cv2

from fisherd.domain import (
    Frame,
)
from fisherd.vision.turning import turned

_STRETCH = 255 / 219  # from video's greys, 16 to 235, to the full range


def rotated(frame: Frame, degrees: int) -> Frame:
    """Turned clockwise by a multiple of 90 degrees, before it is `prepared`."""
    if not degrees:
        return frame
    size = frame.stretch_to
    if size and degrees != 180:
        size = size[1], size[0]
    image, upright = turned(frame.image, -degrees // 90), frame.in_colour
    in_colour = (lambda: upright().rotate(-degrees, expand=True)) if upright else None
    return replace(frame, image=image, stretch_to=size, in_colour=in_colour)


def prepared(frame: Frame) -> Frame:
    """With the full range of greys and square pixels, as the networks need it."""
    if frame.limited_range:
        image = cv2.addWeighted(frame.image, _STRETCH, frame.image, 0, -16 * _STRETCH)
        frame = replace(frame, image=image, limited_range=False)
    if not frame.stretch_to:
        return frame
    image = cv2.resize(frame.image, frame.stretch_to, interpolation=cv2.INTER_CUBIC)
    return replace(frame, image=image, stretch_to=None, stretched_from=frame.framing.size)
