"""A small table with every kind of file and index, and a query through each of them.

The committed datasets hold what `build` made when they were written: `rows`, and the history that
`live_rows` describes, must never change.
"""

import json
import zlib

import numpy as np
import pyarrow as pa

WORDS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heron", "inlet", "jetty"]
WIDTH = 8
POINT = pa.struct([("x", pa.float64()), ("seen", pa.bool_())])
SCALAR_INDICES = {"id": "BTREE", "kind": "BITMAP", "tags": "LABEL_LIST"}
VECTOR_INDICES = {
    "by_pq": "IVF_PQ",
    "by_flat": "IVF_FLAT",
    "by_sq": "IVF_SQ",
    "by_hnsw": "IVF_HNSW_SQ",
}
INDEXED = [*SCALAR_INDICES, "text", *VECTOR_INDICES]
FILTERS = {
    "id >= 10 AND id < 30": lambda row: 10 <= row["id"] < 30,
    "kind = 'birch'": lambda row: row["kind"] == "birch",
    "kind IS NULL": lambda row: row["kind"] is None,
    "array_has_any(tags, ['cedar'])": lambda row: "cedar" in (row["tags"] or []),
}


def chance(*key):
    """A number that depends only on the key, in every version of Python and numpy."""
    return zlib.crc32(json.dumps(key).encode()) * 2654435761 % 2**32 >> 8


def vector(key):
    return [chance(key, i) % 1000 / 1000 for i in range(WIDTH)]


def rows(start, end):
    def words(key, count):
        return [WORDS[chance(key, "word", i) % len(WORDS)] for i in range(count)]

    keys = range(start, end)
    vectors = pa.array([vector(key) for key in keys], pa.list_(pa.float32(), WIDTH))
    return pa.table(
        {
            "id": pa.array(keys, pa.int64()),
            "kind": pa.array([WORDS[key % 3] if key % 11 else None for key in keys], pa.string()),
            "tags": pa.array(
                [words(key, key % 3) if key % 7 else None for key in keys], pa.list_(pa.string())
            ),
            "text": [" ".join(words(key, 2 + key % 5)) for key in keys],
            "point": pa.array([{"x": key / 4, "seen": key % 2 == 0} for key in keys], POINT),
            **dict.fromkeys(VECTOR_INDICES, vectors),
        }
    )


def live_rows():
    return [row for row in rows(0, 340).to_pylist() if row["id"] % 17 != 3]


def build(library, uri, **options):
    """Two indexed fragments, a third that no index covers, deletions and a tag."""
    dataset = library.write_dataset(rows(0, 320), uri, max_rows_per_file=160, **options)
    dataset.tags.create("first", 1)
    for column, kind in SCALAR_INDICES.items():
        dataset.create_scalar_index(column, kind)
    dataset.create_scalar_index("text", "INVERTED", with_position=True)
    for column, kind in VECTOR_INDICES.items():
        extra = {"num_sub_vectors": 2} if kind == "IVF_PQ" else {}
        dataset.create_index(column, kind, num_partitions=2, **extra)
    dataset.insert(rows(320, 340))
    dataset.delete("id % 17 = 3")
    return dataset


def nearest(dataset, column, key):
    query = {"column": column, "q": vector(key), "k": 3, "nprobes": 2, "refine_factor": 30}
    return dataset.to_table(["id", "_distance"], nearest=query)


def check(dataset):
    """Compares the rows, and a query through each index, with a model."""

    def ids(**query):
        return sorted(dataset.to_table(**query)["id"].to_pylist())

    expected = live_rows()
    assert dataset.to_table().to_pylist() == expected
    assert dataset.take([300, 7]).to_pylist() == [expected[300], expected[7]]
    assert dataset.checkout_version("first").to_table() == rows(0, 320)
    for sql, keep in FILTERS.items():
        assert ids(filter=sql) == [row["id"] for row in expected if keep(row)], sql
    assert ids(full_text_query="heron") == [row["id"] for row in expected if "heron" in row["text"]]
    for column in VECTOR_INDICES:
        for key in 3, 100, 330:  # deleted, indexed and not indexed
            gaps = np.array([row[column] for row in expected]) - vector(key)
            closest = [expected[i]["id"] for i in np.argsort((gaps**2).sum(axis=1))[:3]]
            assert nearest(dataset, column, key)["id"].to_pylist() == closest, (column, key)
