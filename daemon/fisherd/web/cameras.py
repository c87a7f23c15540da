"""The routes for watching, adding, testing and changing cameras.

Whatever chooses where the daemon connects to, or what it overlooks, is for the owner alone.
"""

import json

from fisherd.domain import Region
from fisherd.service.daemon import Daemon
from fisherd.service.page_cameras import Choices, Edit, NewCamera, Trial, TrialResult, preview_of
from fisherd.web.wire import Jpeg, Refusal, Routes

MOST_FACES = 40


def _live_picture(daemon: Daemon, name: str) -> Jpeg:
    camera = daemon.sources.cameras.get(name)
    if camera is None or (picture := camera.picture()) is None:
        raise Refusal(404, "no camera of that name has a picture")
    jpeg, size = preview_of(picture, camera.source.rotate)
    faces = [
        {
            "box": [v / side for v, side in zip(p.face.box, size * 2, strict=True)],
            "verdict": p.match and p.match.verdict,
            "name": who,
        }
        for p, who in camera.in_view()[:MOST_FACES]
    ]
    return Jpeg(jpeg, {"X-Faces": json.dumps(faces)})


def add_routes(routes: Routes, daemon: Daemon) -> None:
    cameras = daemon.page_cameras

    @routes.add("GET", "/cameras/<name>/picture")
    def get_live_picture(name: str) -> Jpeg:
        """A camera's newest picture.

        The header `X-Faces` lists the faces in view, as JSON.
        """
        return _live_picture(daemon, name)

    @routes.add("GET", "/camera-choices", "owner")
    def list_camera_choices() -> Choices:
        """The usual addresses of common makes, and the USB cameras that are plugged in."""
        return cameras.choices()

    @routes.add("POST", "/camera-test", "owner")
    def test_camera(body: Trial) -> TrialResult:
        """Connect to a camera, and give its picture or the cause. Nothing is stored."""
        return cameras.test(body)

    @routes.add("POST", "/cameras", "owner")
    def add_camera(body: NewCamera) -> None:
        """Add a camera."""
        cameras.add(body)

    @routes.add("PATCH", "/cameras/<name>", "owner")
    def edit_camera(name: str, body: Edit) -> None:
        """Rename, turn, pause or reconnect an added camera."""
        cameras.edit(name, body)

    @routes.add("DELETE", "/cameras/<name>", "owner")
    def remove_camera(name: str) -> None:
        """Remove an added camera, and its password."""
        cameras.remove(name)

    @routes.add("DELETE", "/cameras/<name>/placement", "owner")
    def measure_afresh(name: str) -> None:
        """Judge a camera's place by its next visits alone."""
        cameras.measure_afresh(name)

    @routes.add("PUT", "/cameras/<name>/regions", "owner")
    def ignore_regions(name: str, body: tuple[Region, ...]) -> None:
        """Replace the ignored regions: x, y, width and height, as shares of the picture."""
        cameras.ignore(name, body)
