"""Time lance_go alone as threads and data grow, on some of compare.py's workloads.

    python benchmarks/growth.py scan write build take --seconds 3

Four workers take turns: one with --threads, one with four times the --scale, and two with one thread.
Those two also run at once, which shows what the machine gives two jobs that share nothing.
"""

from __future__ import annotations

import argparse
import contextlib
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import compare
from workloads import WORKLOADS, prepare

GROWTH = 4


def varied(args: argparse.Namespace, **changes: float) -> argparse.Namespace:
    changed = argparse.Namespace(**{**vars(args), **changes})
    if not (data := compare.inputs(changed)).exists():
        prepare(data, changed.seed, changed.scale)
    return changed


def warm(args: argparse.Namespace) -> None:
    """Read the tables, since a few takes would leave most of a large one on disk."""
    buffer = bytearray(1 << 20)
    for path in compare.inputs(args).rglob("*.lance"):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def measure(name: str, args: argparse.Namespace) -> str:
    single = varied(args, threads=1)
    settings = [args, varied(args, scale=GROWTH * args.scale), single, single]
    runs: dict[str, list[dict[str, float]]] = defaultdict(list)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        usual, large, *singles = [
            stack.enter_context(compare.worker(args.module, name, each)) for each in settings
        ]
        for each in settings[:2]:
            warm(each)
        deadline = time.monotonic() + args.seconds
        while len(runs["usual"]) < 3 or time.monotonic() < deadline:
            for label, ask in ("usual", usual), ("large", large), ("single", singles[0]):
                runs[label].append(ask("run"))
            pair = pool.map(lambda ask: ask("run"), singles)
            runs["pair"].append(max(pair, key=lambda run: run["seconds"]))
    best = {label: min(run["seconds"] for run in each) for label, each in runs.items()}
    ratios = (
        best["single"] / best["usual"],
        2 * best["single"] / best["pair"],
        best["large"] / best["usual"] / (1 if name.startswith("take") else GROWTH),
    )
    cells = [f"`{name}`", *(f"{ratio:.2f}" for ratio in ratios)]
    cells.append(f"{runs['usual'][0]['mib']:.0f}, {runs['large'][0]['mib']:.0f}")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    args = compare.arguments()
    print(
        f"| Workload | Gain from {args.threads} threads | From two processes"
        f" | Time a row or call, at {GROWTH}x | MiB at 1x, {GROWTH}x |\n|---|--:|--:|--:|--:|"
    )
    for name in WORKLOADS:
        if name.startswith(tuple(args.prefixes)):
            print(measure(name, args), flush=True)


if __name__ == "__main__":
    main()
