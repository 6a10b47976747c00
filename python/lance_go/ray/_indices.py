"""Index builds: the driver trains once, each task writes a segment, and the driver commits once.

A task's segment counts only through the result that Ray keeps of it, and each attempt has a folder of
its own. Those of lost attempts belong to no version, and a cleanup removes them.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import ray

from ..dataset import Index, LanceDataset, LanceOperation
from ..fragment import LanceFragment
from ..indices import IndexConfig, segments
from ..types import Uri
from ._workers import map_tasks, pinned

# A search visits every segment, so by default none is made for fewer rows than this.
_LEAST_SEGMENT_ROWS = 1 << 18
_REUSE_INDEX = "__lance_frag_reuse"


def _shares(fragments: Sequence[LanceFragment], num_segments: int | None) -> list[list[int]]:
    """Cut fragments into runs of about equal rows. Neighbours stay together, so they can compact."""
    rows = [fragment.count_rows() for fragment in fragments]
    total = sum(rows)
    if num_segments is None:
        if not ray.is_initialized():
            ray.init()
        cpus = math.ceil(ray.cluster_resources().get("CPU", 1))
        num_segments = max(1, min(cpus, total // _LEAST_SEGMENT_ROWS))
    elif num_segments < 1:
        raise ValueError(f"num_segments must be greater than 0, not {num_segments}")
    shares: dict[int, list[int]] = {}
    before = 0
    for fragment, count in zip(fragments, rows, strict=True):
        middle = (2 * before + count) * num_segments // (2 * total + 1)
        shares.setdefault(middle, []).append(fragment.fragment_id)
        before += count
    return list(shares.values())


def _build_segment(model: Index, fragment_ids: list[int], dataset: LanceDataset) -> Index:
    return segments.build_segment(dataset, model, fragment_ids)


def _create(
    dataset: LanceDataset,
    column: str,
    index_type: str | IndexConfig,
    num_segments: int | None,
    remote_args: dict[str, Any] | None,
    **options: Any,
) -> LanceDataset:
    shares = _shares(dataset.get_fragments(), num_segments)
    model = segments.train_model(dataset, column, index_type, **options)
    if not shares:
        return dataset.commit_existing_index_segments(model.name, column, [model])
    try:
        built = map_tasks(partial(_build_segment, model), shares, dataset, remote_args)
    finally:
        segments.discard_segments(dataset, [model])
    return dataset.commit_existing_index_segments(model.name, column, built)


def create_index(
    uri: Uri | LanceDataset,
    column: str,
    index_type: str,
    name: str | None = None,
    *,
    replace: bool = False,
    num_segments: int | None = None,
    storage_options: dict[str, str] | None = None,
    ray_remote_args: dict[str, Any] | None = None,
    **options: Any,
) -> LanceDataset:
    """Build a vector index with the model that a local build would train, and return the new version.

    There are at most `num_segments` tasks: by default one a CPU of the cluster, of 262,144 rows or
    more each. Further keywords are those of `LanceDataset.create_index`.
    """
    dataset, options = pinned(uri, storage_options), {"name": name, "replace": replace, **options}
    return _create(dataset, column, index_type, num_segments, ray_remote_args, **options)


def create_scalar_index(
    uri: Uri | LanceDataset,
    column: str,
    index_type: str | IndexConfig,
    name: str | None = None,
    *,
    replace: bool = True,
    num_segments: int | None = None,
    storage_options: dict[str, str] | None = None,
    ray_remote_args: dict[str, Any] | None = None,
    **options: Any,
) -> LanceDataset:
    """Build a scalar or text index as `create_index` does a vector index.

    Further keywords are those of `LanceDataset.create_scalar_index`.
    """
    dataset, options = pinned(uri, storage_options), {"name": name, "replace": replace, **options}
    return _create(dataset, column, index_type, num_segments, ray_remote_args, **options)


def _optimize(task: dict[str, Any], dataset: LanceDataset) -> LanceOperation.CreateIndex:
    return segments.optimize_uncommitted(dataset, **task)


def _catch_up(_: None, dataset: LanceDataset) -> int:
    dataset.optimize.optimize_indices(num_indices_to_merge=0)
    return dataset.version


def optimize_indices(
    uri: Uri | LanceDataset,
    *,
    index_names: list[str] | None = None,
    num_indices_to_merge: int | None = None,
    retrain: bool = False,
    num_segments: int | None = None,
    storage_options: dict[str, str] | None = None,
    ray_remote_args: dict[str, Any] | None = None,
) -> LanceDataset:
    """Bring the indices up to date in one commit, and return the new version.

    The rows that an index lacks are shared out as in `create_index`. If they make only one share,
    or the index is to be merged or trained, one task does for it what a local call would.
    Without `index_names`, one more task and commit then catch up a deferred remap.
    """
    dataset = pinned(uri, storage_options)
    fragments = dataset.get_fragments()
    tasks: list[dict[str, Any]] = []
    for index in dataset.describe_indices():
        if index.name == _REUSE_INDEX or index_names is not None and index.name not in index_names:
            continue
        covered = set().union(*(segment.fragment_ids for segment in index.segments))
        shares = _shares([f for f in fragments if f.fragment_id not in covered], num_segments)
        if len(shares) > 1 and index.num_rows_indexed and not (retrain or num_indices_to_merge):
            tasks += [{"name": index.name, "fragment_ids": share} for share in shares]
        else:
            whole = {"num_indices_to_merge": num_indices_to_merge, "retrain": retrain}
            tasks.append({"name": index.name, **whole})
    changes = map_tasks(_optimize, tasks, dataset, ray_remote_args)
    added = [segment for change in changes for segment in change.new_indices]
    removed = {old.uuid: old for change in changes for old in change.removed_indices}
    if added:
        operation = LanceOperation.CreateIndex(added, list(removed.values()))
        dataset = LanceDataset.commit(dataset, operation, read_version=dataset.version)
    if index_names is None and any(x.name == _REUSE_INDEX for x in dataset.describe_indices()):
        (version,) = map_tasks(_catch_up, [None], dataset, ray_remote_args)
        dataset = dataset.checkout_version(version)
    return dataset
