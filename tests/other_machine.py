"""Writes a table on one machine, and checks it on another. `.ci/arm64` runs it.

python tests/other_machine.py (write|check) FOLDER ...
"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa

import lance_go
import sample_table

ROWS, WIDTH = 4000, 72
INDICES = {
    "IVF_FLAT": {"metric": "cosine"},
    "IVF_PQ": {"num_sub_vectors": 9},
    "IVF_SQ": {"metric": "dot"},
    "IVF_RQ": {"num_bits": 4},
    "IVF_HNSW_SQ": {},
}


def rows():
    """Enough rows for the encodings to pack and compress them, and the same on every machine."""
    random = np.random.default_rng(0)
    values = random.integers(-999, 1000, ROWS * WIDTH).astype(np.float32) / 256
    vectors = pa.FixedSizeListArray.from_arrays(pa.array(values), WIDTH)
    words = [*sample_table.WORDS, "索引", "缓存", "文件系统"]
    return pa.table(
        {
            "id": range(ROWS),
            "small": pa.array(random.integers(0, 90, ROWS), mask=random.random(ROWS) < 0.1),
            "runs": np.arange(ROWS, dtype=np.int32) // 300,
            "price": random.integers(0, 10**6, ROWS) / 100,
            "text": [" ".join(random.choice(words, 3 + row % 20)) for row in range(ROWS)],
            **dict.fromkeys(INDICES, vectors),
        }
    )


def searches(dataset):
    """The ids and the distances or scores of some searches, none of them refined."""
    found = {"text": dataset.to_table(["id", "_score"], full_text_query="heron 索引", limit=10)}
    for column in INDICES:
        for row in 7, 2000:
            vector = dataset.take([row], [column])[0][0].as_py()
            query = {"column": column, "q": vector, "k": 10, "nprobes": 4}
            found[f"{column} {row}"] = dataset.to_table(["id", "_distance"], nearest=query)
    return {name: list(table.to_pydict().values()) for name, table in found.items()}


def write(folder):
    sample_table.build(lance_go, folder / "sample")
    dataset = lance_go.write_dataset(rows(), folder / "wide")
    dataset.create_scalar_index("text", "INVERTED")
    for kind, options in INDICES.items():
        dataset.create_index(kind, kind, num_partitions=4, **options)
    (folder / "searches.json").write_text(json.dumps(searches(dataset)))


def check(folder):
    sample_table.check(lance_go.dataset(folder / "sample"))
    dataset = lance_go.dataset(folder / "wide")
    dataset.validate(deep=True)
    assert dataset.to_table() == rows()
    expected = json.loads((folder / "searches.json").read_text())
    for name, (ids, measures) in searches(dataset).items():
        assert sorted(ids) == sorted(expected[name][0]), name
        np.testing.assert_allclose(measures, expected[name][1], rtol=1e-4, atol=1e-2, err_msg=name)


if __name__ == "__main__":
    for action, folder in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        {"write": write, "check": check}[action](Path(folder))
        print(action, "passed on", lance_go.simd_info())
