import shutil

import pytest

from tests.harness import shared


@pytest.fixture
def gt():
    """Georgia Tech's photos of a person, by their numbers."""
    folder = shared("people/gt")
    return lambda person, *numbers: [folder / f"s{person:02}/{n:02}.jpg" for n in numbers]


@pytest.fixture
def put(site):
    """Copies photos into a folder of the people folder, as a user might."""

    def put(folder, photos):
        (site.people / folder).mkdir(parents=True, exist_ok=True)
        for photo in photos:
            shutil.copy(photo, site.people / folder / f"{photo.parent.name}-{photo.name}")

    return put


@pytest.fixture
def home(site, gt, put):
    put("Ann Lee", gt(1, *range(1, 6)))
    put("Bob", gt(2, *range(1, 6)))
    return site.start()
