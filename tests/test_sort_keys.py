"""Sorts by the types of key that each have their own way, beside Python's stable sort."""

import random
from decimal import Decimal

import pyarrow as pa
import pytest

import lance_go as lance
from lance_go.dataset import ColumnOrdering
from lance_go.file import LanceFileReader

ROWS = 6000


def digits(rng, most):
    """Many are equal, or differ only in their last digit."""
    head = rng.choice(
        [0, 1, 2**62, 2**63, 2**64, 10 ** (most - 1), rng.randrange(10 ** (most - 1))]
    )
    return Decimal(rng.choice([-1, 1]) * (head + rng.randrange(-2, 3)))


KEYS = {
    "decimal128": (pa.decimal128(38, 0), lambda rng: digits(rng, 38)),
    "decimal256": (pa.decimal256(76, 0), lambda rng: digits(rng, 76)),
    "small_decimal256": (pa.decimal256(76, 0), lambda rng: Decimal(rng.randrange(-900, 900))),
    "fixed_binary": (pa.binary(12), lambda rng: bytes(rng.choices(b"\0\xff", k=12))),
    "dictionary": (
        pa.dictionary(pa.int16(), pa.string()),
        lambda rng: "ab"[: rng.randrange(3)] * rng.randrange(9),
    ),
    "url": (
        pa.string(),
        lambda rng: "https://example.com/" * rng.choice([1, 20]) + str(rng.randrange(999)),
    ),
    "bool": (pa.bool_(), lambda rng: rng.random() < 0.5),
}


@pytest.mark.parametrize("name", KEYS)
def test_sorts_and_their_first_rows(tmp_path, name):
    kind, draw = KEYS[name]
    rng = random.Random(1)
    values = [None if rng.random() < 0.01 else draw(rng) for _ in range(ROWS)]
    table = pa.table({"key": pa.array(values, kind), "id": range(ROWS)})
    ds = lance.write_dataset(table, tmp_path, max_rows_per_file=1500)
    nulls = [row for row in range(ROWS) if values[row] is None]
    for ascending in (True, False):
        rows = sorted(set(range(ROWS)) - set(nulls))
        rows.sort(key=values.__getitem__, reverse=not ascending)
        for nulls_first, limit in [(True, None), (True, 200), (False, 200)]:
            order = ColumnOrdering("key", ascending, nulls_first)
            found = ds.to_table(order_by=[order], limit=limit)
            wanted = (nulls + rows if nulls_first else rows + nulls)[:limit]
            assert found["id"].to_pylist() == wanted
            assert found["key"].to_pylist() == [values[row] for row in wanted]


@pytest.mark.parametrize("name", ["decimal128", "fixed_binary", "url"])
def test_a_btree_holds_the_keys_in_order(tmp_path, name):
    kind, draw = KEYS[name]
    rng = random.Random(2)
    values = [draw(rng) for _ in range(ROWS)]
    ds = lance.write_dataset(pa.table({"key": pa.array(values, kind)}), tmp_path)
    ds.create_scalar_index("key", "BTREE")
    (path,) = tmp_path.glob("_indices/*/page_data.lance")
    stored = LanceFileReader(str(path)).read_all().to_table()
    assert stored["values"].to_pylist() == sorted(values)
    assert stored["ids"].to_pylist() == sorted(range(ROWS), key=values.__getitem__)
