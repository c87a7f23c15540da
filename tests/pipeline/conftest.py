import os
from pathlib import Path

import pytest

from fisherd.config.settings import ModelOptions
from fisherd.models import download, training
from tests.harness import faces, need


@pytest.fixture(scope="session")
def weights(tmp_path_factory):
    """The folders that hold SFace, if a copy is at hand."""
    if not (copy := os.environ.get("FISHERD_TEST_SFACE")):
        return []
    folder = tmp_path_factory.mktemp("weights")
    return [download.install(download.take_from(Path(copy)), folder).parent]


@pytest.fixture(scope="session")
def stored_with_sface(weights, tmp_path_factory):
    need(weights, "FISHERD_TEST_SFACE, a copy of SFace")
    people = faces.enrol(tmp_path_factory.mktemp("people"))
    return training.train(people, ModelOptions("sface"), weights)


@pytest.fixture(scope="session", params=["builtin", "sface"])
def each_recogniser(request, stored, weights):
    if request.param == "builtin":
        return stored.recogniser(())
    return request.getfixturevalue("stored_with_sface").recogniser(weights)
