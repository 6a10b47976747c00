"""What keeps the manual whole: its links, its translation, and its generated reference."""

import re
import runpy
from pathlib import Path

import lance.debug
import pytest

import lance_go

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """The anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link within the repository."""
    text = re.sub("`[^`]*`", "", prose(page))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in [*ROOT.glob("*.md"), *DOCS.glob("*.md")]
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(DOCS.glob("*.md")) <= {target for target, _ in links(ROOT / "README.md")}


@pytest.mark.parametrize("translation", sorted(DOCS.glob("*.zh.md")), ids=lambda page: page.name)
def test_a_translation_has_the_examples_names_and_figures_of_its_original(translation):
    def facts(page):
        text = prose(page)
        return {
            "examples": FENCED.findall(page.read_text(encoding="utf-8")),
            "names": sorted(re.findall("`[^`]*`", text)),
            "figures": sorted(re.findall(r"\d(?:[\d.,]*\d)?(?: [KMG]iB)?", text)),
            "headings, rows and items": re.findall(r"^(?:#+|\||-)", text, re.MULTILINE),
        }

    assert facts(translation) == facts(DOCS / translation.name.replace(".zh", ""))


def test_the_api_reference_is_current():
    generator = runpy.run_path(ROOT / "tools" / "reference" / "generate.py")
    is_current = generator["render"]() == generator["PAGE"].read_text(encoding="utf-8")
    assert is_current, "run `make reference`"


def test_the_changelog_and_the_engine_have_the_version_of_the_package(tmp_path):
    assert re.search(r"^## (.*)", prose(ROOT / "CHANGELOG.md"), re.M)[1] == lance_go.__version__
    lance_go.write_dataset({"id": [1]}, tmp_path)
    manifest = lance.debug.format_manifest(lance.dataset(tmp_path))
    assert re.search(rf'"lance_go",\s+version: "{lance_go.__version__}"', manifest)
