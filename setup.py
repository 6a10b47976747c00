"""Builds the engine into the package. The wheel suits every Python 3, since ctypes loads it."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

ROOT = Path(__file__).resolve().parent


def build_library(target: Path) -> None:
    if not shutil.which("go"):
        raise CompileError("lance_go needs Go to build, and `go` is not on PATH: see go.dev/dl")
    compiler = subprocess.check_output(["go", "env", "CC"], text=True, cwd=ROOT).strip()
    if not shutil.which(shlex.split(compiler)[0]):
        raise CompileError(f"lance_go needs a C compiler to build, and `{compiler}` is not on PATH")
    tags = f"disable_grpc_modules,{os.environ.get('LANCE_GO_TAGS', '')}"
    stripped = "-ldflags=-s -w -extldflags=-s"  # Go does not pass -s on to Zig by itself.
    options = ["-buildmode=c-shared", "-buildvcs=false", "-trimpath", f"-tags={tags}", stripped]
    command = ["go", "build", *options, "-o", str(target), "./capi"]
    # See capi/zstd.go. By default these are the Makefile's flags, so the two share what Go has compiled.
    define = " -DHUF_DISABLE_FAST_DECODE"
    flags = os.environ.get("CGO_CFLAGS", "-O2 -g").removesuffix(define) + define
    env = {**os.environ, "CGO_ENABLED": "1", "CGO_CFLAGS": flags}
    if subprocess.run(command, cwd=ROOT, env=env).returncode:
        raise CompileError("the engine did not build: see Go's messages above")
    target.with_suffix(".h").unlink(missing_ok=True)


class BuildWithEngine(build_py):
    def run(self) -> None:
        super().run()
        packages = ROOT / "python" if self.editable_mode else Path(self.build_lib).resolve()
        build_library(packages / "lance_go" / "liblance_go.so")


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForEveryPython(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    distclass=PlatformDistribution,
    cmdclass={"build_py": BuildWithEngine, "bdist_wheel": WheelForEveryPython},
)
