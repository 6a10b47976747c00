"""What a cleanup takes and gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TypedDict

from .checks import nanoseconds

AUTO_CLEANUP = "lance.auto_cleanup."


class CleanupRule:
    """What happens to the versions that are older than some age."""

    def _as_option(self) -> dict[str, int]:
        raise TypeError("a rule of a cleanup is a KeepOne or a RemoveAll")


@dataclass(frozen=True)
class KeepOne(CleanupRule):
    """Keep the newest version of each interval, of those `older_than` the latest version."""

    per_interval: timedelta
    older_than: timedelta = timedelta(days=2)

    def _as_option(self) -> dict[str, int]:
        interval, age = nanoseconds(self.per_interval), nanoseconds(self.older_than)
        if interval <= 0 or self.older_than < timedelta(days=2):
            raise ValueError("KeepOne needs a positive interval, and an age of two days or more")
        return {"age": age, "keep_one_per": interval}


@dataclass(frozen=True)
class RemoveAll(CleanupRule):
    """Remove every version that is older than this."""

    older_than: timedelta

    def _as_option(self) -> dict[str, int]:
        return {"age": nanoseconds(self.older_than)}


@dataclass(frozen=True)
class CleanupPolicy:
    """Rules by ascending age. A version follows the last one that it is old enough for."""

    rules: Sequence[CleanupRule] = (RemoveAll(timedelta(days=14)),)


@dataclass(frozen=True)
class CleanupStats:
    """What a cleanup removed. A later one tries the `failed_deletes` again."""

    bytes_removed: int
    old_versions: int
    data_files_removed: int
    transaction_files_removed: int
    index_files_removed: int
    deletion_files_removed: int
    failed_deletes: int


@dataclass(frozen=True)
class CleanupCandidateFile:
    """A file that a cleanup would remove. It is `unverified` if no version names it."""

    path: str
    kind: str
    unverified: bool
    size_bytes: int


@dataclass(frozen=True)
class CleanupReferencedBranch:
    """A branch that descends from a version, and whether the policy would let that version go."""

    name: str
    referenced_version: int
    cleanup_candidate: bool


@dataclass(frozen=True)
class CleanupExplanation:
    """What a cleanup would do. `warnings` name the versions that shallow clones keep."""

    read_version: int
    stats: CleanupStats
    candidate_files: list[CleanupCandidateFile]
    candidate_files_truncated: bool
    candidate_file_limit: int
    referenced_branches: list[CleanupReferencedBranch]
    warnings: list[str]


@dataclass(frozen=True)
class ExpireVersionsStats:
    """What `expire_versions` removed. A later call tries the `failed_deletes` again."""

    versions_removed: int
    versions_retained: int
    bytes_removed: int
    failed_deletes: int


@dataclass(frozen=True)
class ExpireVersionsPlan:
    """What `expire_versions` would do."""

    versions: list[int]
    stats: ExpireVersionsStats
    tagged_but_kept: list[int]


def rules_of(
    older_than: timedelta | None, keep_one: KeepOne | None, policy: CleanupPolicy | None
) -> list[CleanupRule]:
    if policy is not None:
        if older_than is not None or keep_one is not None:
            raise ValueError("policy cannot be combined with older_than or keep_one")
        if not policy.rules:
            raise ValueError("a CleanupPolicy needs at least one rule")
        return list(policy.rules)
    expiry: list[CleanupRule] = [] if older_than is None else [RemoveAll(older_than)]
    if keep_one is None or (older_than is not None and older_than <= keep_one.older_than):
        return expiry
    return [keep_one, *expiry]


class AutoCleanupConfig(TypedDict):
    """After every `interval` commits, remove the versions that are over `older_than_seconds` old."""

    interval: int
    older_than_seconds: int


def auto_cleanup_keys(config: AutoCleanupConfig) -> dict[str, str]:
    """The keys of a table's config that ask for automatic cleanups."""
    interval, age = config["interval"], config["older_than_seconds"]
    if not all(isinstance(number, int) and number >= 0 for number in (interval, age)):
        raise ValueError("interval and older_than_seconds must be whole numbers, and not negative")
    return {f"{AUTO_CLEANUP}interval": f"{interval:d}", f"{AUTO_CLEANUP}older_than": f"{age:d}s"}
