"""The methods of LanceDataset for building, listing and dropping indices."""

from __future__ import annotations

import uuid
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .._core.checks import given
from .._core.index_types import IndexConfig, IndexDescription
from .._core.metadata import (
    deprecated,
)
from .._core.operations import Index
from .._core.progress import IndexProgress
from .._ffi.errors import refuse
from .._ops import (
    indices,
    vector_indices,
)
from .._ops import segments as _segments
from ..indices.ivf import IvfModel
from ..query import DocumentGranularity
from .metadata import MetadataMethods

if TYPE_CHECKING:
    from typing_extensions import Self


class IndexMethods(MetadataMethods):
    """Building, listing and dropping indices."""

    def create_scalar_index(
        self,
        column: str,
        index_type: str | IndexConfig,
        name: str | None = None,
        *,
        replace: bool = True,
        train: bool = True,
        fragment_ids: list[int] | None = None,
        index_uuid: str | None = None,
        progress_callback: Callable[[IndexProgress], None] | None = None,
        format_version: int | str | None = None,
        document_granularity: DocumentGranularity = DocumentGranularity.ROW,
        **kwargs: Any,
    ) -> None:
        """Build an index on a column, as a new version.

        `index_type` is BTREE, BITMAP, LABEL_LIST, NGRAM, ZONEMAP, BLOOMFILTER or INVERTED, or an
        `IndexConfig`. The name defaults to `<column>_idx`. With `train=False` the index covers nothing
        until it is optimised, and with `fragment_ids` only those. With `index_uuid` as well, nothing
        is committed: see `merge_index_metadata`. Further keywords are the options of an INVERTED index.
        """
        if not isinstance(document_granularity, DocumentGranularity):
            raise TypeError("document_granularity must be a lance_go.query.DocumentGranularity")
        if format_version is not None:
            kwargs["format_version"] = format_version
        if document_granularity is not DocumentGranularity.ROW:
            kwargs["document_granularity"] = document_granularity.value
        index = indices.identity(column, name, replace, train, index_uuid)
        index = _segments.share(index, fragment_ids)
        self._advance(
            indices.create_scalar(self._snapshot, index, index_type, kwargs, progress_callback)
        )

    def drop_index(self, name: str) -> None:
        """Remove an index, as a new version. Its files go when the older versions are cleaned up."""
        self._advance(self._snapshot.other(self._snapshot.call("index.drop", name)))

    def describe_indices(self) -> list[IndexDescription]:
        """List the indices by name, those that lance_go cannot use included."""
        return indices.describe(self._snapshot)

    def list_indices(self) -> list[dict[str, Any]]:
        """List the segments of all indices. Deprecated: use `describe_indices`."""
        deprecated("list_indices", "describe_indices")
        return indices.list_segments(self._snapshot)

    @property
    def has_index(self) -> bool:
        """Whether the table has any index."""
        return bool(self.describe_indices())

    def index_statistics(self, index_name: str) -> dict[str, Any]:
        """Give figures about an index. Deprecated: use `stats.index_stats`."""
        deprecated("index_statistics", "stats.index_stats")
        return indices.index_stats(self._snapshot, index_name)

    def prewarm_index(
        self,
        name: str,
        *,
        with_position: bool = False,
        index_segments: Iterable[str | uuid.UUID] | None = None,
    ) -> None:
        """Load an index, or some segments of it, into the index cache as far as that has room."""
        indices.prewarm(self._snapshot, name, with_position, index_segments)

    def create_index(
        self,
        column: str | list[str],
        index_type: str | None = None,
        name: str | None = None,
        metric: str = "L2",
        replace: bool = False,
        num_partitions: int | None = None,
        ivf_centroids: Any | None = None,
        pq_codebook: Any | None = None,
        num_sub_vectors: int | None = None,
        accelerator: Any | None = None,
        index_cache_size: int | None = None,
        shuffle_partition_batches: int | None = None,
        shuffle_partition_concurrency: int | None = None,
        ivf_centroids_file: str | None = None,
        precomputed_partition_dataset: str | None = None,
        storage_options: dict[str, str] | None = None,
        filter_nan: bool = True,
        train: bool = True,
        fragment_ids: list[int] | None = None,
        index_uuid: str | None = None,
        *,
        target_partition_size: int | None = None,
        streaming_sample_rate: int | None = None,
        streaming_coreset_rate: int | None = None,
        streaming_refine_passes: int | None = None,
        skip_transpose: bool = False,
        progress_callback: Callable[[IndexProgress], None] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Build an index for `nearest` on a column of vectors, and return this dataset.

        `index_type` is IVF_RQ, IVF_PQ, IVF_SQ, IVF_FLAT, or one of them with a graph, as in
        IVF_HNSW_SQ. Left out, it is the one that suits the column best.
        `metric` is L2, cosine, dot, or hamming for uint8. `num_partitions` follows from the number
        of rows and `target_partition_size`, and `num_sub_vectors` from the length of the vectors.
        `ivf_centroids` (partitions, dim) and `pq_codebook` (sub-vectors, 2 ** num_bits, their length)
        take the place of training. With `train=False` the index covers nothing until it is optimised.

        Further keywords: `num_bits` (PQ: 8 or 4; RQ: 1 to 9, by default 5), `max_iters`,
        `sample_rate`, `rabitq_model`, and for graphs `m`,
        `ef_construction` and `max_level`. The `shuffle_` and `streaming_` arguments and `filter_nan`
        are hints that change nothing here: memory is always bounded, and NaN always left out.
        """
        refuse(accelerator=accelerator, precomputed_partition_dataset=precomputed_partition_dataset)
        if index_cache_size is not None:
            message = "index_cache_size does nothing in create_index: give it to dataset()"
            warnings.warn(message, DeprecationWarning, stacklevel=2)
        if isinstance(num_partitions, float):
            warnings.warn("num_partitions is float, converting to int", stacklevel=2)
            num_partitions = int(num_partitions)
        params = vector_indices.parameters(
            index_type,
            metric,
            skip_transpose,
            kwargs,
            num_partitions=num_partitions,
            target_partition_size=target_partition_size,
            num_sub_vectors=num_sub_vectors,
        )
        vector_indices.add_model(params, ivf_centroids, ivf_centroids_file, pq_codebook)
        index = indices.identity(column, name, replace, train, index_uuid)
        index = _segments.share(index, fragment_ids)
        self._advance(vector_indices.create(self._snapshot, index, params, progress_callback))
        return self

    def create_index_uncommitted(
        self,
        column: str | list[str],
        index_type: str | IndexConfig,
        name: str | None = None,
        metric: str = "L2",
        replace: bool = False,
        num_partitions: int | None = None,
        ivf_centroids: Any | None = None,
        pq_codebook: Any | None = None,
        num_sub_vectors: int | None = None,
        accelerator: Any | None = None,
        index_cache_size: int | None = None,
        shuffle_partition_batches: int | None = None,
        shuffle_partition_concurrency: int | None = None,
        ivf_centroids_file: str | None = None,
        precomputed_partition_dataset: str | None = None,
        storage_options: dict[str, str] | None = None,
        filter_nan: bool = True,
        train: bool = True,
        fragment_ids: list[int] | None = None,
        index_uuid: str | None = None,
        *,
        target_partition_size: int | None = None,
        streaming_sample_rate: int | None = None,
        streaming_coreset_rate: int | None = None,
        streaming_refine_passes: int | None = None,
        skip_transpose: bool = False,
        rabitq_model: str | None = None,
        **kwargs: Any,
    ) -> Index:
        """Write a segment of any kind of index for some fragments, and make no version.

        The arguments are those of `create_index` and `create_scalar_index`. The result can be
        pickled, and goes to `commit_existing_index_segments`.
        """
        options = given(locals())
        for key in ("column", "index_type", "name", "replace", "train", "index_uuid", "kwargs"):
            options.pop(key, None)
        index = indices.identity(column, name, replace, train, index_uuid)
        if options.pop("fragment_ids", None) is None:
            raise ValueError("create_index_uncommitted needs fragment_ids")
        index = _segments.share(index, fragment_ids)
        return _segments.build(self._snapshot, "segment", index, index_type, options | kwargs)

    def merge_existing_index_segments(self, segments: list[Index]) -> Index:
        """Write one segment with the rows of several that are not committed, and make no version."""
        return _segments.merge(self._snapshot, segments)

    def commit_existing_index_segments(
        self, index_name: str, column: str, segments: list[Index]
    ) -> Self:
        """Add segments to an index, as a new version, and return this dataset.

        They replace the index's segments whose fragments they cover. They are refused if a
        compaction has moved their rows since they were built.
        """
        self._advance(_segments.commit(self._snapshot, index_name, column, segments))
        return self

    def merge_index_metadata(
        self,
        index_uuid: str,
        index_type: str,
        batch_readhead: int | None = None,
        progress_callback: Callable[[IndexProgress], None] | None = None,
    ) -> None:
        """Join what builds with this `index_uuid` wrote for their `fragment_ids` into one segment.

        A `LanceOperation.CreateIndex` then commits it. The parts themselves tell their type.
        """
        _segments.merge_parts(self._snapshot, index_uuid, progress_callback)

    def get_ivf_model(self, index_name: str) -> IvfModel | None:
        """The partitions of a vector index's first segment, or None if it is untrained."""
        found = vector_indices.centroids(self._snapshot, index_name)
        return None if found is None else IvfModel(*found)

    def centroids(
        self, *, index_name: str | None = None, column: str | None = None
    ) -> pa.Array | None:
        """The centroids of a vector index, given its name or its column."""
        if index_name is None:
            index_name = vector_indices.name_for(self.describe_indices(), self.lance_schema, column)
        model = self.get_ivf_model(index_name)
        return None if model is None else model.centroids
