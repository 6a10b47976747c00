"""K-means, a check of vector indices, and conversions of times."""

from __future__ import annotations

import math
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal

import pyarrow as pa

from ._ops import training
from ._unbuilt import unbuilt

if TYPE_CHECKING:
    from .dataset import LanceDataset

__all__ = ["KMeans", "MetricType", "sanitize_ts", "td_to_micros", "validate_vector_index"]

MetricType = Literal["l2", "euclidean", "dot", "cosine"]
"""The distances that `KMeans` takes."""


def sanitize_ts(ts: datetime | str) -> datetime:
    """Return the datetime that a datetime, a pandas Timestamp or a text stands for."""
    if isinstance(ts, str):
        return datetime.fromisoformat(ts.replace("Z", "+00:00"))
    if not isinstance(ts, datetime):
        raise TypeError(f"a time is a datetime or an ISO 8601 string, not {type(ts).__name__}")
    if ts != ts:
        raise ValueError("NaT is not a time")
    return ts.to_pydatetime() if hasattr(ts, "to_pydatetime") else ts


def td_to_micros(td: timedelta) -> int:
    """Return a duration in microseconds."""
    return td // timedelta(microseconds=1)


class KMeans:
    """Finds `k` centroids of some vectors, starting from `centroids` if they are given."""

    def __init__(
        self,
        k: int,
        metric_type: MetricType = "l2",
        max_iters: int = 50,
        centroids: pa.FixedSizeListArray | None = None,
    ) -> None:
        metric = metric_type.lower().replace("euclidean", "l2")
        if metric not in ("l2", "dot", "cosine"):
            raise ValueError(f"Invalid metric_type: {metric_type}")
        if k <= 0 or max_iters <= 0:
            raise ValueError(f"k and max_iters must be greater than 0, got {k} and {max_iters}")
        self.k = k
        self._metric, self._max_iters = metric, max_iters
        self._centroids = getattr(centroids, "storage", centroids)

    def __repr__(self) -> str:
        return f"lance_go.KMeans(k={self.k}, metric_type={self._metric})"

    @property
    def centroids(self) -> pa.FixedShapeTensorArray | None:
        """The centroids, or None before there are any."""
        if self._centroids is None:
            return None
        stored = self._centroids.type
        tensor = pa.fixed_shape_tensor(stored.value_type, [stored.list_size])
        return pa.ExtensionArray.from_storage(tensor, self._centroids)

    def fit(self, data: Any) -> None:
        """Train on a 2-D array or a column of vectors."""
        start = self._centroids
        self._centroids = training.train(
            data,
            "centroids",
            index_type="IVF_FLAT",
            metric=self._metric,
            num_partitions=self.k,
            max_iters=self._max_iters,
            start=None if start is None else training.pack_matrix("centroids", start)[0],
        )

    def predict(self, data: Any) -> pa.UInt32Array:
        """Return the number of each vector's nearest centroid, or null for a vector with NaN."""
        if self._centroids is None:
            raise ValueError("KMeans must fit (train) first")
        return training.assign(data, self._centroids, self._metric)


def validate_vector_index(
    dataset: LanceDataset,
    column: str,
    refine_factor: int = 5,
    sample_size: int | None = None,
    pass_threshold: float = 1.0,
) -> None:
    """Search for each vector in its nearest partition, and raise ValueError if too few are found.

    `pass_threshold` is the share that must come back at a distance of 0, so this suits L2 and cosine.
    """
    rows = (
        dataset.to_table([column]) if sample_size is None else dataset.sample(sample_size, [column])
    )
    passes = total = 0
    for stored in rows.column(0):
        vector = stored.as_py()
        if vector is None or any(value is None or math.isnan(value) for value in vector):
            continue
        nearest = {
            "column": column,
            "q": vector,
            "k": 1,
            "nprobes": 1,
            "refine_factor": refine_factor,
        }
        found = dataset.to_table(["_distance"], nearest=nearest).column(0).to_pylist()
        passes, total = passes + any(abs(distance) < 1e-6 for distance in found), total + 1
    if passes < pass_threshold * total:
        raise ValueError(f"Vector index failed sanity check, only {passes}/{total} passed")


unbuilt(__name__, "HNSW")
