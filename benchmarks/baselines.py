"""Time scans beside a plain read of the same files, and beside pyarrow's Parquet on the same rows.

    python benchmarks/baselines.py [--seed 1] [--scale 1.0]

The plain read splits each file among the cores, and reads it into one reused buffer of 1 MiB a core.
Of the two Lance copies, only the one that lance_go wrote has checksums to check. Parquet has
pyarrow's defaults. Each time is the best of several runs, from the page cache.
"""

from __future__ import annotations

import os
import tempfile
import timeit
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pyarrow.dataset
import pyarrow.parquet

import compare
import lance_go
from workloads import Bench, prepare

BATCH_SIZES = {"embeddings": 1024, "orders": 8192, "documents": 8192, "nested": 8192, "images": 64}
BLOCK = 1 << 20


def read_plainly(folder: Path, pool: ThreadPoolExecutor, threads: int) -> None:
    def read_share(share: int) -> None:
        buffer = bytearray(BLOCK)
        for path in folder.rglob("*.lance"):
            with path.open("rb", buffering=0) as file:
                for offset in range(share * BLOCK, path.stat().st_size, threads * BLOCK):
                    os.preadv(file.fileno(), [buffer], offset)

    list(pool.map(read_share, range(threads)))


def scan_lance(folder: Path, batch_size: int) -> int:
    return sum(map(len, lance_go.dataset(folder).to_batches(batch_size=batch_size)))


def scan_parquet(path: Path, batch_size: int) -> int:
    return sum(map(len, pyarrow.dataset.dataset(path).to_batches(batch_size=batch_size)))


def main() -> None:
    args = compare.arguments()
    if not (data := compare.inputs(args)).exists():
        prepare(data, args.seed, args.scale)
    print("| table | plain read, ms | pylance's files, ms | own files, ms | Parquet, ms |")
    print("|---|--:|--:|--:|--:|")
    with ThreadPoolExecutor(args.threads) as pool, tempfile.TemporaryDirectory() as scratch:
        parquet = Path(scratch) / "table.parquet"
        for name, batch_size in BATCH_SIZES.items():
            rows, own = Bench(lance_go, data, Path(scratch)).source(name), Path(scratch) / name
            pyarrow.parquet.write_table(rows, parquet)
            lance_go.write_dataset(rows, own)
            runs = (
                (partial(read_plainly, data / name, pool, args.threads), 10),
                (partial(scan_lance, data / name, batch_size), 10),
                (partial(scan_lance, own, batch_size), 10),
                (partial(scan_parquet, parquet, batch_size), 3),
            )
            times = [min(timeit.repeat(run, number=1, repeat=count)) for run, count in runs]
            print(f"| {name} |", " | ".join(f"{1000 * t:.1f}" for t in times), "|", flush=True)


if __name__ == "__main__":
    main()
