"""Daft, LanceDB and lance-ray where pylance is not installed: `make test-connectors`."""

from importlib.util import find_spec

import pytest

import test_isolated


@pytest.mark.parametrize(
    "cases",
    [
        "daft_cases.py",
        "frame_cases.py",
        "ray_cases.py::test_lance_ray_builds_indices",
        "ray_cases.py::test_lance_ray_through_a_directory_namespace",
    ],
)
def test_connectors_work_without_pylance(cases):
    assert not find_spec("lance")
    test_isolated.test_isolated(cases)
