"""Runs the `python` blocks of the README and of each page, in order, in an empty folder."""

import re
from pathlib import Path

import pytest

from support import OFFLINE, only_loopback, run_python

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
HEAVY_IMPORT = re.compile(r"\b(import|from) (ray|torch|datasets)\b")
PAGES = [
    page
    for page in [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(page.read_text())
]


def as_case(page):
    is_heavy = HEAVY_IMPORT.search("".join(BLOCK.findall(page.read_text())))
    return pytest.param(page, id=page.name, marks=[pytest.mark.heavy] if is_heavy else [])


@pytest.mark.parametrize("page", [as_case(page) for page in PAGES])
def test_examples_run(page, tmp_path, monkeypatch):
    text, code = page.read_text(), ""
    for block in BLOCK.finditer(text):  # Blank lines keep the page's line numbers for tracebacks.
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    monkeypatch.chdir(tmp_path)
    script = "import sys; exec(compile(sys.argv[1], sys.argv[2], 'exec')); print('the end')"
    wrapper = only_loopback() if "import ray" in code else ()
    assert run_python(script, code, page, env=OFFLINE, wrapper=wrapper, timeout=300).endswith(
        "the end"
    )
