"""Runs the cases that need an interpreter without pylance, and a network without anything but loopback."""

from pathlib import Path

import pytest

from support import OFFLINE, only_loopback, run_python


@pytest.mark.heavy
@pytest.mark.parametrize("cases", ["alias_cases.py", "ray_cases.py"])
def test_isolated(cases):
    script = "import sys, pytest, lance_go; lance_go.install_alias(); sys.exit(pytest.main(sys.argv[1:]))"
    path = Path(__file__).parent / "isolated" / cases
    output = run_python(
        script,
        path,
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        env=OFFLINE,
        wrapper=only_loopback(),
        timeout=900,
    )
    assert " passed" in output
