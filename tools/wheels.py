"""Builds the sdist, and from it a manylinux wheel for each architecture that is named, into dist/.

`make wheels` runs this, with the packages that it needs.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import ziglang

ROOT = Path(__file__).resolve().parents[1]
DIST = ROOT / "dist"
GLIBC = 2, 28  # as in .ci/cross
BUILD = [sys.executable, "-m", "build", "--no-isolation"]
LEGAL_FILE = re.compile(r"((zstd_)?licen[cs]e|copying|notice|patents)([-._](?!go$).*)?", re.I)
PREFACE = """liblance_go.so links these works, unchanged. NOTICE has the tables that it embeds.
`go mod download NAME@VERSION` fetches the source of a module."""


def run(*command: object, folder: Path = ROOT) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def linked_packages(cross: list[object], source: Path) -> Iterator[tuple[str, Path, Path]]:
    """Yield the module's name, the module's folder and the folder of each package that is not ours."""
    go_root, go_version = run("go", "env", "GOROOT", "GOVERSION", folder=source).splitlines()
    form = "{{.Dir}}{{with .Module}}\t{{.Dir}}\t{{.Path}} {{.Version}}{{end}}"
    tags = "-tags=disable_grpc_modules"
    listing = run(*cross, "go", "list", tags, "-deps", "-f", form, "./capi", folder=source)
    for line in listing.splitlines():
        package, *module = line.split("\t")
        top, name = module or (go_root, f"The Go runtime and standard library, {go_version}")
        if Path(top) != source:
            yield name, Path(top), Path(package)


def notices(cross: list[object], source: Path) -> str:
    """The licences of all that the library links: each text once, under the names of its users."""
    users = defaultdict(set)
    for name, top, package in linked_packages(cross, source):
        # A package may have a licence of its own, beside its module's.
        folders = [folder for folder in (package, *package.parents) if folder.is_relative_to(top)]
        files = [file for folder in folders for file in sorted(folder.iterdir())]
        legal = [file for file in files if LEGAL_FILE.fullmatch(file.name) and file.is_file()]
        if not legal:
            sys.exit(f"{name} has no licence in {top}")
        for file in legal:
            users[file.read_text("utf-8").strip()].add(f"{name}: {file.relative_to(top)}")
    zig_licence = Path(ziglang.__path__[0], "LICENSE").read_text("utf-8").strip()
    users[zig_licence].add("Zig's compiler runtime: LICENSE")
    parts = sorted("\n".join([*sorted(names), "=" * 79, "", text]) for text, names in users.items())
    return "\n\n\n".join([PREFACE, *parts]) + "\n"


def build_wheel(sdist: Path, architecture: str, work: Path) -> None:
    shutil.unpack_archive(sdist, work)
    [source] = work.iterdir()
    cross: list[object] = [ROOT / ".ci" / "cross", architecture]
    # setuptools puts every NOTICE* among the wheel's licences.
    (source / "NOTICE.linked").write_text(notices(cross, source), "utf-8")
    platform = "manylinux_{}_{}_{}".format(*GLIBC, architecture)
    run(*cross, *BUILD, "--wheel", f"-C--build-option=--plat-name={platform}", "-o", DIST, source)
    [wheel] = DIST.glob(f"*-{platform}.whl")
    audit(wheel, architecture)


def audit(wheel: Path, architecture: str) -> None:
    """Refuse a wheel that needs more of a system than its tag promises."""
    report = json.loads(run(sys.executable, "-m", "auditwheel", "show", "--json", wheel))
    oldest = re.fullmatch(rf"manylinux_(\d+)_(\d+)_{architecture}", report["overall_tag"])
    if not oldest or tuple(map(int, oldest.groups())) > GLIBC:
        wheel.unlink()
        sys.exit(f"auditwheel refuses {wheel.name}: {json.dumps(report, indent=2)}")


def main(architectures: list[str]) -> None:
    shutil.rmtree(DIST, ignore_errors=True)
    run(*BUILD, "--sdist", "--outdir", DIST)
    shutil.rmtree(ROOT / "python" / "lance_go.egg-info")  # It would pass for an installed package.
    [sdist] = DIST.iterdir()
    for architecture in architectures:
        with tempfile.TemporaryDirectory() as work:
            build_wheel(sdist, architecture, Path(work).resolve())
    for file in sorted(DIST.iterdir()):
        print(f"{file.relative_to(ROOT)}  {file.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(sys.argv[1:])
