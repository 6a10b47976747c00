"""Time lance_go beside pylance on the same files, and check that both give the same answer.

    python benchmarks/compare.py                      everything
    python benchmarks/compare.py scan take/one_row    the workloads whose names start so
    python benchmarks/compare.py scan --geomean 2 --each 1.2    exit 1 below these speed-ups
    python benchmarks/compare.py --suite real         everyday jobs on public data (see real_tables.py)

Each engine runs in a process of its own, with one compute thread a core (or --threads), and
they take turns run by run. A speed-up is pylance's best time over ours: on a shared machine
the best of several runs is the steadiest figure. `--module lance` shows the noise that is left.
Memory is the first run's peak RSS above the level after set-up. Writes go to tmpfs (or
--scratch), because only lance_go syncs them to disk.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.metadata
import json
import os
import statistics
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

import numpy as np
import pyarrow.dataset  # noqa: F401  (loaded before the memory baseline is taken)

from workloads import Bench, Job

PEER = "lance"
FEWEST_RUNS, MOST_RUNS = 2, 10
MEMORY_SLACK_MIB = 16
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "lance_go-bench"


def status_mib(key: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(key)) / 1024


def serve(suite: str, module: str, name: str, data: str, scratch: str) -> None:
    """The worker: answers "run" and "check", one JSON line each."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        bench = Bench(importlib.import_module(module), Path(data), Path(folder))
        bench.open(min(Path(data).glob("*/_versions")).parent.name)  # loads the engine's library
        job = importlib.import_module(suite).WORKLOADS[name](bench)
        print("null", flush=True)
        for command in sys.stdin:
            reply = job.check() if command.strip() == "check" else timed(job)
            print(json.dumps(reply), flush=True)


def timed(job: Job) -> dict[str, float]:
    job.reset()
    Path("/proc/self/clear_refs").write_text("5")  # restarts the RSS high-water mark
    baseline, start = status_mib("VmRSS"), time.perf_counter()
    job.run()
    return {"seconds": time.perf_counter() - start, "mib": status_mib("VmHWM") - baseline}


@contextlib.contextmanager
def worker(module: str, name: str, args: argparse.Namespace) -> Iterator[Callable[[str], Any]]:
    env = {key: value for key, value in os.environ.items() if not key.startswith("LANCE_")}
    env |= {"LANCE_CPU_THREADS": str(args.threads), "LANCE_LOG": "error"}
    env |= {"OPENBLAS_NUM_THREADS": "1"}  # or numpy's idle threads spin beside the engine
    request = json.dumps([args.suite, module, name, str(inputs(args)), args.scratch])
    command = [sys.executable, __file__, "--worker", request]
    with (
        tempfile.TemporaryFile("w+") as errors,
        Popen(command, env=env, stdin=PIPE, stdout=PIPE, stderr=errors, text=True) as child,
    ):

        def receive() -> Any:
            assert child.stdout
            if line := child.stdout.readline():
                return json.loads(line)
            status = child.wait()
            errors.seek(0)
            raise RuntimeError(f"{module}: {[f'exit {status}', *errors][-1].strip()}")

        def ask(what: str) -> Any:
            print(what, file=child.stdin, flush=True)
            return receive()

        receive()
        yield ask


def inputs(args: argparse.Namespace) -> Path:
    source = Path(importlib.import_module(args.suite).tables.__file__).read_bytes()
    stamp = f"{importlib.metadata.version('pylance')}-{zlib.crc32(source):x}"
    return args.cache / f"{stamp}-seed{args.seed}-scale{args.scale}"


def require_same(ours: dict[str, Any], peers: dict[str, Any]) -> None:
    for key, expected in peers.items():
        if key == "recall":
            same = ours[key] >= expected - 0.02
        elif key == "size":
            same = ours[key] <= expected * 1.1
        elif key == "scores":
            same = len(ours[key]) == len(expected) and np.allclose(ours[key], expected, rtol=1e-3)
        else:
            same = ours[key] == expected
        if not same:
            raise RuntimeError(f"{key} is {ours[key]!s:.70}, pylance's is {expected!s:.70}")


def compare(name: str, args: argparse.Namespace) -> float:
    ours: list[dict[str, float]] = []
    peers: list[dict[str, float]] = []
    with worker(args.module, name, args) as ask_ours, worker(PEER, name, args) as ask_peer:
        turns = [(ask_peer, peers), (ask_ours, ours)]
        deadline = time.monotonic() + args.seconds
        while len(ours) < FEWEST_RUNS or (len(ours) < MOST_RUNS and time.monotonic() < deadline):
            for ask, runs in turns:
                runs.append(ask("run"))
            turns.reverse()
        answers = ask_ours("check"), ask_peer("check")
    our_s, peer_s = (min(run["seconds"] for run in runs) for runs in (ours, peers))
    our_mib, peer_mib = ours[0]["mib"], peers[0]["mib"]
    print(
        f"{name:26} {peer_s * 1e3:10.1f} {our_s * 1e3:10.1f} {peer_s / our_s:8.2f}x"
        f" {peer_mib:11.0f} {our_mib:8.0f}",
        flush=True,
    )
    require_same(*answers)
    if args.memory and our_mib > args.memory * peer_mib + MEMORY_SLACK_MIB:
        raise RuntimeError(f"needs over {args.memory} times pylance's memory")
    return peer_s / our_s


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("prefixes", nargs="*", default=[""])
    parser.add_argument("--suite", default="workloads", help="the module that lists the jobs")
    parser.add_argument("--module", default=os.environ.get("LANCE_MODULE", "lance_go"))
    parser.add_argument("--cache", type=Path, default=CACHE, help="where the inputs are kept")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every row count")
    parser.add_argument("--seconds", type=float, default=8, help="time spent on each workload")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--scratch", default="/dev/shm", help="where the engines write")
    parser.add_argument("--memory", type=float, default=0, help="most memory, pylance's being 1")
    parser.add_argument("--geomean", type=float, default=0, help="least speed-up of each group")
    parser.add_argument("--each", type=float, default=0, help="least speed-up of each workload")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    return parser.parse_args()


def main() -> int:
    args = arguments()
    if args.worker:
        serve(*json.loads(args.worker))
        return 0

    suite = importlib.import_module(args.suite)
    names = [name for name in suite.WORKLOADS if name.startswith(tuple(args.prefixes))]
    if not names:
        sys.exit(f"no such workload; choose from {', '.join(suite.WORKLOADS)}")
    data = inputs(args)
    if not data.exists():
        print(f"writing the inputs to {data}", file=sys.stderr)
        suite.prepare(data, args.seed, args.scale)

    print(f"{'workload':26} pylance ms    ours ms  speed-up pylance MiB ours MiB")
    groups: dict[str, list[float]] = defaultdict(list)
    failed = 0
    for name in names:
        try:
            speed_up = compare(name, args)
        except RuntimeError as error:
            failed += 1
            print(f"{name:26} FAILED {error}", flush=True)
        else:
            groups[name.split("/")[0]].append(speed_up)

    means = {group: statistics.geometric_mean(ratios) for group, ratios in groups.items()}
    least = min((ratio for ratios in groups.values() for ratio in ratios), default=0)
    summary = [f"{group} {mean:.2f}x" for group, mean in means.items()]
    print(", ".join([*summary, f"least {least:.2f}x", f"{failed} failed"]))
    return int(failed > 0 or least < args.each or min(means.values()) < args.geomean)


if __name__ == "__main__":
    sys.exit(main())
