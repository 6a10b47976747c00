"""Compaction in three steps, whose values pickle: plan here, execute anywhere, commit here."""

from __future__ import annotations

import json as _json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, TypeVar, cast

from ._core.base import DatasetBase
from ._core.checks import given
from ._core.cleanup import AUTO_CLEANUP, AutoCleanupConfig, auto_cleanup_keys
from ._core.metadata import FragmentMetadata, fragments_from_engine
from ._ffi.errors import refuse
from ._ops import indices, versions
from ._unbuilt import unbuilt

__all__ = [
    "Compaction",
    "CompactionMetrics",
    "CompactionOptions",
    "CompactionPlan",
    "CompactionTask",
    "DatasetOptimizer",
    "RewriteResult",
]

_Self = TypeVar("_Self", bound="_Portable")


class CompactionOptions(TypedDict, total=False):
    """Options of a compaction. One left out comes from the config key `lance.compaction.NAME`."""

    target_rows_per_fragment: int | None
    """A fragment with fewer rows is merged with small neighbours. By default 2**20."""
    max_bytes_per_file: int | None
    """The size at which a new file is closed. By default 90 GiB."""
    min_bytes_per_file: int | None
    """A fragment this large is not small, however few its rows. By default 95% of the maximum."""
    materialize_deletions: bool | None
    """Whether a fragment with many deleted rows is rewritten on its own. By default it is."""
    materialize_deletions_threshold: float | None
    """The share of deleted rows above which there are many. By default 0.1."""
    max_data_files_per_fragment: int | None
    """A fragment with more files gets its smaller ones merged. By default there is no limit."""
    cluster_by: list[str] | None
    """Sort each new fragment by these columns, and rewrite every fragment that is not sorted so."""
    scope: Literal["all", "rewrite_fragments", "repack_columns"] | None
    """Whether to rewrite fragments, merge the files inside them, or both."""
    excluded_fragment_ids: list[int] | None
    """Fragments that stay as they are, ids included."""
    max_source_fragments: int | None
    """Plan tasks only up to so many fragments."""
    max_source_rows: int | None
    """Plan tasks only up to so many live rows."""
    max_source_bytes: int | None
    """Plan tasks only up to so many bytes of data files."""
    source_budget_mode: Literal["hard", "soft"] | None
    """Under "soft", the first task is planned even if it exceeds those limits."""
    compaction_mode: Literal["reencode", "try_binary_copy", "force_binary_copy"] | None
    """Whether pages are copied without decoding. By default large ones are."""
    binary_copy_read_batch_bytes: int | None
    """How many bytes of pages are copied at a time."""
    data_storage_version: str | None
    """The format of the new files. By default the table's."""
    num_threads: int | None
    """The most tasks that run at once. Each uses every free core."""
    batch_size: int | None
    """The most rows that are decoded at a time."""
    io_buffer_size: int | None
    """The most bytes that a task reads ahead."""
    data_cache_bytes: int | None
    """The most bytes that a task gathers before it writes pages."""
    max_rows_per_group: int | None
    """Without effect: only the legacy format has row groups."""
    defer_index_remap: bool | None
    """Leave the indices as they are, for a later `optimize_indices` to rewrite. They stay usable."""


@dataclass(frozen=True)
class CompactionMetrics:
    """What a compaction changed. Deletion files count as files."""

    fragments_removed: int
    fragments_added: int
    files_removed: int
    files_added: int


@dataclass(repr=False)
class _Portable:
    """A value that the engine described, and can take back."""

    _described: dict[str, Any]

    @property
    def read_version(self) -> int:
        """The version that the compaction was planned on."""
        return int(self._described["read_version"])

    def json(self) -> str:
        """Return the JSON text that `from_json` reads. Its form may change between releases."""
        return _json.dumps(self._described)

    @classmethod
    def from_json(cls: type[_Self], json: str) -> _Self:
        """Read the text that `json` gave."""
        return cls(_json.loads(json))

    def _as_option(self) -> dict[str, Any]:
        return self._described


class RewriteResult(_Portable):
    """The files that a task wrote, which `Compaction.commit` puts into the table."""

    @property
    def original_fragments(self) -> list[FragmentMetadata]:
        """The fragments that the task read."""
        return fragments_from_engine(self._described["old"])

    @property
    def new_fragments(self) -> list[FragmentMetadata]:
        """The fragments that replace them."""
        return fragments_from_engine(self._described["new"])

    @property
    def metrics(self) -> CompactionMetrics:
        """What committing the result changes."""
        return CompactionMetrics(**self._described["metrics"])

    def __repr__(self) -> str:
        return f"RewriteResult(read_version={self.read_version}, metrics={self.metrics})"


class CompactionTask(_Portable):
    """A piece of a compaction that needs no other."""

    @property
    def kind(self) -> str:
        """Either "rewrite_fragments" or "repack_columns"."""
        return str(self._described["kind"])

    @property
    def fragments(self) -> list[FragmentMetadata]:
        """The fragments that the task reads."""
        return fragments_from_engine(self._described["fragments"])

    def execute(self, dataset: DatasetBase) -> RewriteResult:
        """Write the new files. The dataset may be on any version, and nothing is committed."""
        return RewriteResult(dataset._snapshot.call("compaction.execute", self))

    def __repr__(self) -> str:
        ids = [fragment["id"] for fragment in self._described["fragments"]]
        return (
            f"CompactionTask(read_version={self.read_version}, kind={self.kind}, fragments={ids})"
        )


class CompactionPlan(_Portable):
    """The tasks of one compaction."""

    @property
    def tasks(self) -> list[CompactionTask]:
        """The tasks, which may run in any order."""
        return list(map(CompactionTask, self._described["tasks"]))

    def num_tasks(self) -> int:
        """The number of tasks."""
        return len(self._described["tasks"])

    def __repr__(self) -> str:
        return f"CompactionPlan(read_version={self.read_version}, tasks=<{self.num_tasks()} tasks>)"


class Compaction:
    """Compaction at once, or step by step."""

    @staticmethod
    def execute(dataset: DatasetBase, options: CompactionOptions) -> CompactionMetrics:
        """Plan, execute and commit in this process, and move the dataset to the new version."""
        return _landed(dataset, dataset._snapshot.call("compaction.run", _checked(options)))

    @staticmethod
    def plan(dataset: DatasetBase, options: CompactionOptions) -> CompactionPlan:
        """Choose the tasks. This reads no data."""
        snapshot = dataset._snapshot
        tasks = snapshot.call("compaction.plan", _checked(options))
        return CompactionPlan({"read_version": snapshot.version, "tasks": tasks})

    @staticmethod
    def commit(
        dataset: DatasetBase,
        rewrites: Iterable[RewriteResult],
        options: CompactionOptions | None = None,
    ) -> CompactionMetrics:
        """Commit some or all results of a plan, and move the dataset to the new version.

        Rows that were deleted or updated since the plan stay so. Of the options, only
        `defer_index_remap` still matters.
        """
        results, defers = list(rewrites), _checked(options).get("defer_index_remap")
        if not all(isinstance(result, RewriteResult) for result in results):
            raise TypeError("rewrites must be what CompactionTask.execute returned")
        chosen = {} if defers is None else {"defer_index_remap": bool(defers)}
        described = [result._described | chosen for result in results]
        return _landed(dataset, dataset._snapshot.call("compaction.commit", described))


def _checked(options: Mapping[str, Any] | None) -> dict[str, Any]:
    for name in options or {}:
        if name not in CompactionOptions.__annotations__:
            raise ValueError(f"{name!r} is not an option of a compaction")
    checked = {name: value for name, value in (options or {}).items() if value is not None}
    if isinstance(checked.get("cluster_by"), str):
        checked["cluster_by"] = [checked["cluster_by"]]
    return checked


def _landed(dataset: DatasetBase, result: Mapping[str, Any]) -> CompactionMetrics:
    dataset._advance(dataset._snapshot.other(result["dataset"]))
    return CompactionMetrics(**result["metrics"])


class DatasetOptimizer:
    """Upkeep that makes a table faster to read, and changes no row."""

    def __init__(self, dataset: DatasetBase) -> None:
        self._dataset = dataset

    def compact_files(
        self,
        *,
        target_rows_per_fragment: int | None = None,
        max_rows_per_group: int | None = None,
        max_bytes_per_file: int | None = None,
        min_bytes_per_file: int | None = None,
        materialize_deletions: bool | None = None,
        materialize_deletions_threshold: float | None = None,
        defer_index_remap: bool | None = None,
        num_threads: int | None = None,
        batch_size: int | None = None,
        compaction_mode: Literal["reencode", "try_binary_copy", "force_binary_copy"] | None = None,
        binary_copy_read_batch_bytes: int | None = None,
        max_source_fragments: int | None = None,
        max_source_rows: int | None = None,
        max_source_bytes: int | None = None,
        source_budget_mode: Literal["hard", "soft"] | None = None,
        excluded_fragment_ids: list[int] | None = None,
        data_storage_version: str | None = None,
        max_data_files_per_fragment: int | None = None,
        scope: Literal["all", "rewrite_fragments", "repack_columns"] | None = None,
        data_cache_bytes: int | None = None,
        cluster_by: list[str] | None = None,
    ) -> CompactionMetrics:
        """Merge neighbouring small fragments, and drop deleted rows.

        Rows keep their order unless there is `cluster_by`. The options are those of
        `lance_go.optimize.CompactionOptions`.
        """
        return Compaction.execute(self._dataset, cast(CompactionOptions, given(locals())))

    def optimize_indices(
        self,
        *,
        num_indices_to_merge: int | None = None,
        index_names: list[str] | None = None,
        retrain: bool | None = None,
        max_rows_per_task: int | None = None,
        max_rows_per_segment: int | None = None,
        max_rows_to_consolidate: int | None = None,
    ) -> None:
        """Add the rows that the indices lack, to all of them or to those in `index_names`.

        The new rows are merged with the newest segments of a like size, or with the newest
        `num_indices_to_merge`. `retrain` rebuilds vector indices. It makes no version if there is
        nothing to do.
        """
        self._dataset._advance(indices.optimize_indices(self._dataset._snapshot, **given(locals())))

    def enable_auto_cleanup(self, auto_cleanup_config: AutoCleanupConfig, **kwargs: Any) -> None:
        """Make every writer of the table clean up after some of its commits."""
        refuse(**kwargs)
        self._configure(auto_cleanup_keys(auto_cleanup_config))

    def disable_auto_cleanup(self, **kwargs: Any) -> None:
        """Stop automatic cleanups."""
        refuse(**kwargs)
        schedule = "interval", "older_than", "policy_interval", "policy"
        config = versions.read_map(self._dataset._snapshot, "config")
        thinning = [k for k in config if k.startswith(f"{AUTO_CLEANUP}keep_one.")]
        self._configure(dict.fromkeys([AUTO_CLEANUP + key for key in schedule] + thinning))

    def _configure(self, values: Mapping[str, str | None]) -> None:
        self._dataset._advance(
            versions.update_map(self._dataset._snapshot, "config", values, False)
        )


unbuilt(
    __name__,
    """
    IndexSegmentResult OptimizeIndexMerge OptimizeIndexTask OptimizeIndices
    OptimizeIndicesPlan
    """,
)
