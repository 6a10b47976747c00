"""The command line: `lance-go` or `python -m lance_go`."""

from __future__ import annotations

import argparse
import io
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa

import lance_go

from ._cli import commands
from ._cli.formats import FORMATS
from ._core.display import printable

_FAILURES = (
    OSError,
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    RuntimeError,
    ImportError,
    pa.ArrowException,
)
_LONGEST_MESSAGE = 1000


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("expected NAME=VALUE")
    return name, value


def _typed_setting(text: str) -> tuple[str, Any]:
    """In NAME=VALUE, 7 is a number, and both "7" and seven are text."""
    name, value = _setting(text)
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _vector(text: str) -> list[float]:
    return [float(number) for number in text.strip().strip("[]").split(",")]


def _settings(kind: Callable[[str], object] = _setting) -> dict[str, Any]:
    return {"type": kind, "action": "append", "default": [], "metavar": "NAME=VALUE"}


def _choosing_rows(add: Callable[..., object], counted: bool = True) -> None:
    add("-c", "--column", action="append", help="a column to give; repeat it for more")
    add("--filter", metavar="SQL", help="which rows")
    if counted:
        add("-n", "--rows", type=int, default=10, help="how many (10)")


def _writing_a_file(add: Callable[..., object]) -> None:
    add("--format", choices=FORMATS, help="by default, what the file's name says")
    add("--raw", action="store_true", help="in CSV, put no ' before text that looks like a formula")
    add("--overwrite", action="store_true", help="replace the file if it exists")


def _reading_a_file(add: Callable[..., object]) -> None:
    add("source", metavar="SOURCE", help="a file or a folder")
    add("--mode", choices=["create", "append", "overwrite"], default="create")
    add("--format", choices=[*FORMATS, "files"], help="by default, what the name says")
    add("--type", **_settings(), help="a column's DuckDB type, as in 'vector=FLOAT[384]'")
    add("--encoding", help="of a text file that is not UTF-8, such as gb18030")
    add(
        "--date-format",
        metavar="FORMAT",
        help="of dates that are not ISO's: %%d/%%m/%%Y, or serial",
    )
    add("--delimiter", help="in CSV, if it is not found by itself")
    add("--skip", type=int, default=0, metavar="LINES", help="in CSV, the lines above the header")
    add("--decimal", choices=[".", ","], help="in CSV, the decimal mark")
    add("--thousands", metavar="MARK", help="in CSV, the mark between thousands")
    add("--null", action="append", default=[], metavar="TEXT", help="in CSV, a mark of no value")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lance-go", description="Work with a Lance table.")
    parser.add_argument("--version", action="version", version=f"lance_go {lance_go.__version__}")
    parsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[..., None], writes: bool = False) -> Callable[..., object]:
        own = parsers.add_parser(run.__name__.strip("_"), help=run.__doc__, description=run.__doc__)
        own.set_defaults(run=run)
        own.add_argument("uri", metavar="URI", help="the table's path or URI")
        own.add_argument("--storage-option", **_settings())
        own.add_argument("--json", action="store_true", help="print JSON, one object a line")
        if not writes:
            own.add_argument("--at", metavar="VERSION", help="a version's number or tag")
        return own.add_argument

    for run in commands.info, commands.versions, commands.advise, commands.verify:
        command(run)
    _choosing_rows(command(commands.head))
    _reading_a_file(command(commands.import_, writes=True))

    add = command(commands.export)
    add("output", metavar="FILE")
    _choosing_rows(add, counted=False)
    _writing_a_file(add)

    add = command(commands.search)
    add("text", metavar="TEXT", nargs="?", help="words to look up in a text index")
    add("--text-column", action="append", metavar="COLUMN", help="by default, all that are indexed")
    add("--vector", type=_vector, help="numbers, as in '[0.1, 0.2]'")
    add("--vector-column", metavar="COLUMN", help="if the table has several")
    _choosing_rows(add)

    add = command(commands.sql)
    add("query", metavar="SELECT")
    add("-p", "--parameter", **_settings(_typed_setting), help="the value of $NAME")
    add("-o", "--output", metavar="FILE", help="export the result")
    _writing_a_file(add)

    add = command(commands.index, writes=True)
    add("on", metavar="COLUMN")
    add("--type", help="such as BTREE, BITMAP, INVERTED or IVF_PQ; by default by the column's type")
    add("--name", help="COLUMN_idx")
    add("--replace", action="store_true", help="replace an index of that name")
    add("--option", **_settings(_typed_setting), help="as in metric=cosine")

    add = command(commands.maintain, writes=True)
    add("--dry-run", action="store_true", help="only list what is due")
    add("--time-budget", type=float, metavar="SECONDS", help="start no step after this time")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return the exit status."""
    arguments = _parser().parse_args(argv)
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # A locale without Chinese must not fail a command.
        sys.stdout.reconfigure(
            encoding="utf-8" if arguments.json else None, errors="backslashreplace"
        )
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has all it wants. Python must not flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except _FAILURES as error:
        message = " ".join(line.strip() for line in str(error).split("\n") if line.strip())
        print("lance-go:", printable(message[:_LONGEST_MESSAGE]), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
