"""The methods of LanceDataset for compaction, cleanup, statistics and advice."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING

from .._core.base import DatasetBase
from .._core.checks import given
from .._core.cleanup import (
    CleanupExplanation,
    CleanupPolicy,
    CleanupStats,
    ExpireVersionsPlan,
    ExpireVersionsStats,
    KeepOne,
    rules_of,
)
from .._ops import (
    advice,
    chores,
    maintenance,
)
from .._ops.advice import Advice
from .._ops.chores import Maintenance
from .._ops.maintenance import LanceStats
from ..optimize import DatasetOptimizer

if TYPE_CHECKING:
    pass


class MaintenanceMethods(DatasetBase):
    """Compaction, cleanup, statistics and advice."""

    @property
    def optimize(self) -> DatasetOptimizer:
        """Compaction and the upkeep of indices."""
        return DatasetOptimizer(self)

    @property
    def stats(self) -> LanceStats:
        """Figures about the table and its indices."""
        return LanceStats(self)

    def cleanup_old_versions(
        self,
        older_than: timedelta | None = None,
        retain_versions: int | None = None,
        *,
        delete_unverified: bool = False,
        error_if_tagged_old_versions: bool = True,
        delete_rate_limit: int | None = None,
        versions: list[int] | None = None,
        delete_concurrency: int | None = None,
        keep_one: KeepOne | None = None,
        policy: CleanupPolicy | None = None,
    ) -> CleanupStats:
        """Remove old versions for good, and the files that only they need.

        A version goes if it meets every condition given: `older_than`, not among the last
        `retain_versions`, among `versions`. With none, it goes after two weeks. `keep_one` and
        `policy` thin old versions out. This handle's version, later ones and tagged ones stay.

        A file that no version names stays for seven days, because a writer may be about to commit
        it. `delete_unverified` removes it now: use that only when nobody is writing.
        `delete_rate_limit` is in files a second, and `delete_concurrency` in files at once.
        """
        return maintenance.clean_up(
            self._snapshot,
            rules=rules_of(older_than, keep_one, policy),
            retain_versions=retain_versions,
            versions=versions,
            delete_unverified=bool(delete_unverified),
            error_if_tagged_old_versions=bool(error_if_tagged_old_versions),
            delete_rate_limit=delete_rate_limit,
            delete_concurrency=delete_concurrency,
        )

    def explain_cleanup_old_versions(
        self,
        older_than: timedelta | None = None,
        retain_versions: int | None = None,
        *,
        delete_unverified: bool = False,
        error_if_tagged_old_versions: bool = True,
        delete_rate_limit: int | None = None,
        versions: list[int] | None = None,
        include_files: bool = False,
        max_files: int = 1000,
        keep_one: KeepOne | None = None,
        policy: CleanupPolicy | None = None,
    ) -> CleanupExplanation:
        """Say what `cleanup_old_versions` would remove. `include_files` lists up to `max_files`."""
        return maintenance.explain_cleanup(
            self._snapshot,
            include_files,
            max_files,
            rules=rules_of(older_than, keep_one, policy),
            retain_versions=retain_versions,
            versions=versions,
            delete_unverified=bool(delete_unverified),
            error_if_tagged_old_versions=bool(error_if_tagged_old_versions),
            delete_rate_limit=delete_rate_limit,
        )

    def expire_versions(
        self,
        before: timedelta | None = None,
        before_version: int | None = None,
        *,
        keep_one_per: timedelta | None = None,
        error_if_tagged_old_versions: bool = True,
        delete_rate_limit: int | None = None,
    ) -> ExpireVersionsStats:
        """Remove old versions without reading them, and leave their files to a later cleanup.

        A version goes if its manifest's file is older than `before`, and its number is below
        `before_version`; one of the two must be given. `keep_one_per` spares the newest of each
        period. The latest version, tagged ones and the starts of branches stay.
        """
        return maintenance.expire(self._snapshot, **given(locals())).stats

    def explain_expire_versions(
        self,
        before: timedelta | None = None,
        before_version: int | None = None,
        *,
        keep_one_per: timedelta | None = None,
        error_if_tagged_old_versions: bool = True,
        delete_rate_limit: int | None = None,
    ) -> ExpireVersionsPlan:
        """Say what `expire_versions` would remove."""
        return maintenance.expire(self._snapshot, **given(locals()), trial=True)

    def maintain(
        self, *, dry_run: bool = False, time_budget: timedelta | float | None = None
    ) -> Maintenance:
        """Do the upkeep that `advise` finds due on the latest version, and move to what that leaves.

        It indexes new rows, merges segments, retrains vector indices that no longer fit, compacts,
        and removes the versions that are past the table's retention (two weeks unless set).
        After `time_budget` (seconds, if a number) no further step starts. A dry run does nothing.
        """
        snapshot, report = chores.maintain(self._snapshot, dry_run, time_budget)
        self._advance(snapshot)
        return report

    def advise(self) -> Advice:
        """Apply the tuning rules to this table and this machine. Print the result to read it."""
        return advice.advise(self._snapshot)
