"""Figures about the engine in this process."""

from __future__ import annotations

import platform

from .._ffi import native


def iops_counter() -> int:
    """How many reads all tables have made."""
    return int(native.call("process.reads")[0])


def bytes_read_counter() -> int:
    """How many bytes all tables have read."""
    return int(native.call("process.reads")[1])


def simd_info() -> dict[str, str]:
    """The `tier` of instructions in use ("avx512", "avx2", "neon" or "none"), and the `target_arch`."""
    return {"tier": native.call("process.kernels"), "target_arch": platform.machine()}
