"""lance_go.tokenize against lance.tokenize."""

import inspect
import itertools
import pydoc_data.topics
import random
import re
import sys
import unicodedata
from pathlib import Path

import lance
import pyarrow as pa
import pytest

import lance_go
from support import SOAK

ROOT = Path(__file__).parent.parent

SENTENCES = """
The owners' dogs weren't running; she'd said it's 3.5km to the universities, e.g. past St. John's.
Die Straßenbahnen fahren größtenteils pünktlich, ÜBRIGENS auch während der Ferien.
L'élève a déjà reçu ses œuvres complètes à Noël, n'est-ce pas ? Voilà un résumé naïf.
¿Cuántos años tenía el niño? Zażółć gęślą jaźń. Příliš žluťoučký kůň. Þetta er blåbærsyltetøy.
İstanbul'da ılık bir gün. DİYARBAKIR. Tiếng Việt có nhiều dấu thanh điệu.
ΟΔΟΣ Αθηνών: οι φοιτητές διαβάζουν στη βιβλιοθήκη. Поезд пришёл в Москву достопримечательностями.
Բարեւ աշխարհ. გამარჯობა მსოფლიო. שָׁלוֹם עולם, ספר חדש. ذَهَبَ الطالبُ إلى المكتبة ١٢٣.
विद्यार्थी पुस्तकालय में पढ़ रहे हैं। আমি বাংলায় লিখি। நான் தமிழ் படிக்கிறேன். ภาษาไทยไม่มีช่องว่าง
我们使用索引缓存来加速查询，效果很好。这一句话没有任何标点所以它远远超过了四十个字节
東京で新しいデータベースを試しました。ﾃﾞｰﾀ ＦＵＬＬ　ｗｉｄｔｈ 한국어 문장을 검색합니다.
cafe\u0301 ﬁnal ½ ① x² Ⅻ ™ 𝐁𝐨𝐥𝐝 👍🏽 snake_case camelCase tab\there no\u00a0break nul\x00byte
if (a->parseHTML2JSON >>= __x_ || y != _) return XMLHttp::get_userName; // 增长了3.5%到v1.2-rc
ພາສາລາວງ່າຍ ភាសាខ្មែរងាយស្រួល မြန်မာဘာသာစကား 𠮷野家で食べる 中华人民共和 他来到了网易杭研大厦
"""

OPTIONS = [
    {"base_tokenizer": "icu"},
    {"base_tokenizer": "icu/split", "language": "Russian"},
    {"analyzer": "code"},
    {"base_tokenizer": "code", "split_identifiers": True, "index_operators": True},
    {"analyzer": "code", "split_identifiers": True, "preserve_original": False},
    {},
    {"base_tokenizer": "whitespace"},
    {"base_tokenizer": "raw", "max_token_length": None},
    {"base_tokenizer": "ngram"},
    {"base_tokenizer": "ngram", "min_ngram_length": 1, "max_ngram_length": 5, "stem": True},
    {"base_tokenizer": "ngram", "max_ngram_length": 30, "prefix_only": True},
    {"lower_case": False},
    {"stem": False},
    {"remove_stop_words": False, "ascii_folding": False},
    {"custom_stop_words": ["dog", "owners", "die", "déjà"]},
    {"custom_stop_words": []},
    {"max_token_length": 6},
    {"max_token_length": None},
    {"language": "German", "stem": False, "remove_stop_words": False},
]


def assert_same_tokens(text, **options):
    if "analyzer" not in options:
        options.setdefault("base_tokenizer", "simple")
    ours = [(t.text, t.position) for t in lance_go.tokenize(text, **options)]
    theirs = [(t.text, t.position) for t in lance.tokenize(text, **options)]
    differing = [pair for pair in itertools.zip_longest(ours, theirs) if pair[0] != pair[1]]
    assert differing[:5] == []


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_sentences_in_many_scripts(options):
    for line in SENTENCES.split("\n"):
        assert_same_tokens(line, **options)


@pytest.mark.parametrize("tokenizer", ["icu", "icu/split", "jieba"])
def test_word_breaks_in_random_text(jieba_home, tokenizer):
    rng = random.Random(0)
    pieces = [*SENTENCES, *"\u200d\u00ad'.,:_\r\n " * 30]
    pieces += [SENTENCES[at : at + 5] for at in range(len(SENTENCES))]
    for _ in range(20 * SOAK):
        text = "".join(rng.choices(pieces, k=500))
        assert_same_tokens(text, base_tokenizer=tokenizer, custom_stop_words=[])


def test_the_default_cuts_text_with_spaces_as_pylances_does():
    text = "\n".join(SENTENCES.split("\n")[1:8])
    for language in ("English", "French"):
        ours, theirs = (each.tokenize(text, language=language) for each in (lance_go, lance))
        assert [(t.text, t.position) for t in ours] == [(t.text, t.position) for t in theirs]


def test_jieba_reads_dictionaries_as_people_save_them(jieba_home):
    def words():
        return [t.text for t in lance_go.tokenize("杭研大厦", base_tokenizer="jieba")]

    folder = jieba_home / "jieba/default"
    (folder / "config.json").write_text('{"users": ["mine.txt"]}')
    (folder / "mine.txt").write_bytes("\ufeff研大厦 9000\r\n\r\n".encode())
    assert words() == ["杭", "研大厦"]
    for content, message in [("研大厦".encode("gbk"), "not UTF-8"), (b"a 1\nb n", "line 2")]:
        (folder / "mine.txt").write_bytes(content)
        with pytest.raises(ValueError, match=f"mine.txt.*{message}"):
            words()


def test_jieba_falls_back_on_the_package(tmp_path, monkeypatch):
    (tmp_path / "jieba").mkdir()
    (tmp_path / "jieba/__init__.py").touch()
    (tmp_path / "jieba/dict.txt").write_text("天气很 5 n\n", "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LANCE_LANGUAGE_MODEL_HOME", str(tmp_path / "none"))
    assert [t.text for t in lance_go.tokenize("天气很", base_tokenizer="jieba")] == ["天气很"]


STOP_WORDS = ROOT / "engine/internal/index/text/analysis/stopwords.txt"


@pytest.mark.parametrize(
    "line", STOP_WORDS.read_text("utf-8").splitlines()[:-1], ids=lambda s: s.split()[0]
)
def test_stems_and_stop_words_of_each_language(line):
    """Short words joined at random end in most of a language's suffixes."""
    language, *words = line.split()
    rng = random.Random(0)
    words += ["".join(rng.choices(words, k=rng.randint(2, 4))) for _ in range(2000 * SOAK)]
    words += ["'".join(rng.choices([*words[:50], "", "ё"], k=3)) for _ in range(200)]
    words += ["'", "''a", "a'b'c", "ç'ler", "актёрский"]
    assert_same_tokens(" ".join(words), base_tokenizer="whitespace", language=language)


def english_words():
    """The words of Python's own reference, of its standard library, and of Unicode's names."""
    texts = list(pydoc_data.topics.topics.values())
    texts += [p.read_text("utf-8") for p in Path(inspect.__file__).parent.glob("*.py")]
    texts += [unicodedata.name(chr(code), "") for code in range(0x1F300, 0x1FA00)]
    return sorted(set(re.findall(r"[A-Za-z']+", " ".join(texts))))


def test_english_words():
    words = english_words()
    assert len(words) > 15_000
    assert_same_tokens(" ".join(words), base_tokenizer="whitespace")


def test_every_rule_of_the_stemmer():
    stems = """a y ab by ey add ebb off hop fil past gener inter commun univers organ later emerg
        arsen even inn out succ proc exc sky dy geol rat troubl siz controll adopt say Yay é bé aß"""
    endings = """s 's 's' ' sses ied ies us eed eedly ed edly ing ingly y e l tional enci anci abli
        entli izer ization ational ation ator alism aliti alli fulness ousli ousness iveness iviti
        biliti bli ogi ogist fulli lessli li alize icate iciti ical ful ness ative al ance ence er
        ic able ible ant ement ment ent ism ate iti ous ive ize ion"""
    parts = stems.split(), ["", "at", "iv"], endings.split(), ["", "s", "ly", "ing"]
    text = " ".join(map("".join, itertools.product(*parts)))
    assert_same_tokens(text, base_tokenizer="whitespace", lower_case=False)


def test_every_cased_or_accented_character_inside_a_word():
    letters = [
        chr(c)
        for c in range(0x20000)
        if unicodedata.category(chr(c)) not in ("Cs", "Cn", "Co", "Lo")
    ]
    assert_same_tokens(" ".join(f"b{letter}d" for letter in letters))


def test_the_committed_tables_are_what_pylance_gives():
    sys.path.insert(0, str(ROOT / "tools" / "unicode"))
    try:
        import generate
    finally:
        sys.path.pop(0)
    assert generate.source() == (ROOT / "engine/internal/index/text/analysis/tables.go").read_text()


def test_signatures_are_pylances():
    def shape(function):
        return [
            (p.name, p.kind, getattr(p.default, "name", p.default))
            for p in inspect.signature(function).parameters.values()
        ]

    assert shape(lance_go.tokenize) == shape(lance.tokenize)
    for name in ("Match", "Phrase", "Boost", "MultiMatch", "Boolean"):
        assert shape(getattr(lance_go.query, f"{name}Query")) == shape(
            getattr(lance.query, f"{name}Query")
        )


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"base_tokenizer": "lindera/ipadic"}, NotImplementedError, "lindera"),
        ({"base_tokenizer": "words"}, ValueError, "words"),
        ({"language": "Chinese"}, ValueError, "default tokenizer"),
        ({"analyzer": "code", "base_tokenizer": "icu"}, ValueError, "conflicts"),
        ({"split_identifiers": True}, ValueError, "split_identifiers"),
        ({"base_tokenizer": "ngram", "min_ngram_length": 0}, ValueError, "min_ngram_length"),
        ({"max_token_length": -1}, OverflowError, "max_token_length"),
        ({"stem": "yes"}, TypeError, "stem"),
        ({"custom_stop_words": "the"}, TypeError, "custom_stop_words"),
    ],
)
def test_bad_options_are_named(options, error, words):
    with pytest.raises(error, match=words):
        lance_go.tokenize("text", **options)


@pytest.mark.parametrize("words", ["किताब", "क", "dog", "run Dogs", "Dogs cats", "", "b"])
def test_contains_tokens_cuts_words_as_pylance_does(tmp_path, words):
    table = pa.table({"text": ["किताब x", "क त ब", "Dogs, run!", "dog", None, "", "ⓐb"]})
    condition = f"contains_tokens(text, '{words}')"
    expected = lance.write_dataset(table, tmp_path).to_table(filter=condition)
    assert lance_go.dataset(tmp_path).to_table(filter=condition) == expected
