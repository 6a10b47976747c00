"""Make the text analyser's language tables, and the NOTICE that goes with them, from published packages.

The versions are those whose tokens pylance gives. It needs cargo, pylance and snowballstemmer::

    pip install pylance==15.0.0 snowballstemmer==3.2.1
    python tools/languages/generate.py
"""

from __future__ import annotations

import gzip
import importlib.metadata
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import icu
import lance
import snowball

ROOT = Path(__file__).parents[2]
ANALYSIS = ROOT / "engine/internal/index/text/analysis"
LANGUAGES = """Arabic Danish Dutch English Finnish French German Greek Hungarian Italian Norwegian
    Portuguese Romanian Russian Spanish Swedish Tamil Turkish""".split()  # noqa: SIM905
# English has english.go, which is several times faster. A Go module stems the others.
WITHOUT_TABLES = {"English", "Arabic", "Portuguese", "Russian", "Tamil", "Turkish"}


def crate(name: str, version: str) -> Path:
    """Return the folder into which cargo unpacks a package."""
    command = ["cargo", "info", "--quiet", f"{name}@{version}"]
    subprocess.run(command, check=True, cwd=tempfile.gettempdir(), stdout=subprocess.DEVNULL)
    home = Path(os.environ.get("CARGO_HOME", "~/.cargo")).expanduser()
    return next(home.glob(f"registry/src/*/{name}-{version}"))


def write_packed(path: Path, value: Any) -> None:
    """Write gzipped JSON that is the same from run to run."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def stop_word_lists(collection: Path, tokenizer: Path) -> dict[str, list[str]]:
    """Find which words of the public lists pylance drops, for each language and for ICU."""
    texts = [path.read_text("utf-8") for path in sorted(collection.glob("src/nltk/[a-z]*"))]
    iso = json.loads((collection / "src/iso/stopwords-iso.json").read_text("utf-8"))
    texts += [word for words in iso.values() for word in words]
    for path in sorted(tokenizer.glob("src/stop_word_filter/*.rs")):  # Snowball's, and a few more
        texts += re.findall('"([^"\n]+)"', path.read_text("utf-8"))
    candidates = " ".join(sorted(set(" ".join(texts).split())))

    def tokens(**options: Any) -> set[str]:
        unchanged: dict[str, Any] = dict.fromkeys(("lower_case", "stem", "ascii_folding"), False)
        found = lance.tokenize(candidates, max_token_length=None, **unchanged, **options)
        return {token.text for token in found}

    def dropped(**options: Any) -> list[str]:
        return sorted(tokens(remove_stop_words=False, **options) - tokens(**options))

    lists = {name: dropped(base_tokenizer="whitespace", language=name) for name in LANGUAGES}
    return {**lists, "icu": dropped(base_tokenizer="icu")}


def jieba_model(macros: Path) -> dict[str, Any]:
    """Read the log probabilities by which jieba guesses words that its dictionary lacks."""
    text = (macros / "src/hmm.model").read_text("utf-8")
    lines = [line for line in text.split("\n") if line and not line.startswith("#")]
    numbers = [[float(number) for number in line.split()] for line in lines[:5]]
    emissions = [dict(sorted(pair.split(":") for pair in line.split(","))) for line in lines[5:]]
    return {
        "start": numbers[0],
        "transitions": numbers[1:],
        "characters": ["".join(state) for state in emissions],
        "emissions": [[float(number) for number in state.values()] for state in emissions],
    }


def notice(segmenter: Path, collection: Path) -> str:
    """Gather the licences of the tables' sources."""
    stemmers = importlib.metadata.distribution("snowballstemmer")
    mit = (collection / "LICENSE.md").read_text("utf-8")
    jieba = "Copyright (c) 2013 Sun Junyi\nCopyright (c) 2018-2019 messense, Paul Meng"
    sections = {
        "Word break rules and dictionaries: ICU4X (icu_segmenter_data)": (
            segmenter / "LICENSE"
        ).read_text("utf-8"),
        "Stemming rules and stop words: Snowball (snowballstemmer, lance-tokenizer)": stemmers.read_text(
            "licenses/COPYING"
        ),
        "Stop words: NLTK and Stopwords ISO (stop-words, lance-tokenizer)": mit,
        "The model of unknown Chinese words: jieba (jieba-macros)": re.sub(
            "Copyright .*", jieba, mit, count=1
        ),
    }
    parts = [f"{title}\n{'=' * len(title)}\n\n{text}".strip() for title, text in sections.items()]
    return "\n\n\n".join(["lance_go holds tables made from these works.", *parts]) + "\n"


def main() -> None:
    """Write every table."""
    segmenter, collection = crate("icu_segmenter_data", "2.2.0"), crate("stop-words", "0.10.1")
    (ANALYSIS / "icu/data").mkdir(exist_ok=True)
    for name, table in icu.tables(segmenter / "data").items():
        (ANALYSIS / "icu/data" / name).write_bytes(table)
    for name in LANGUAGES:
        if name not in WITHOUT_TABLES:
            write_packed(ANALYSIS / f"snowball/data/{name}.json.gz", snowball.rules(name.lower()))
    write_packed(ANALYSIS / "jieba/model.json.gz", jieba_model(crate("jieba-macros", "0.10.3")))
    lists = stop_word_lists(collection, crate("lance-tokenizer", "14.0.2"))
    lines = [f"{name} {' '.join(words)}\n" for name, words in lists.items()]
    (ANALYSIS / "stopwords.txt").write_text("".join(lines), "utf-8")
    (ROOT / "NOTICE").write_text(notice(segmenter, collection), "utf-8")


if __name__ == "__main__":
    main()
