"""Building vector indices."""

from __future__ import annotations

import io
import json
import operator
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from .._core.index_types import IndexDescription
from .._core.progress import IndexProgress, reporting
from .._core.schema import LanceSchema
from .._core.snapshot import Snapshot
from .training import pack_matrix, unpack

_COUNTS = ("num_bits", "max_iters", "sample_rate", "max_level", "m", "ef_construction")
_NOT_FOR_VECTORS = (
    "BTREE",
    "BITMAP",
    "LABEL_LIST",
    "NGRAM",
    "ZONEMAP",
    "BLOOMFILTER",
    "INVERTED",
    "FTS",
)
_HINTS = ("prefetch_distance",)


def parameters(
    index_type: str | None,
    metric: str,
    skip_transpose: bool,
    further: dict[str, Any],
    **counts: int | None,
) -> dict[str, Any]:
    """Check what `create_index` was told of the index's shape. `further` are its other keywords."""
    if (index_type or "").upper() in _NOT_FOR_VECTORS:
        raise TypeError(f"create_index is for vectors: call create_scalar_index for {index_type}")
    if not isinstance(metric, str):
        raise ValueError(f"Metric {metric} not supported.")
    return {
        "index_type": (index_type or "").upper(),
        **_rotation(further.pop("rabitq_model", None)),
        "metric": metric,
        "skip_transpose": bool(skip_transpose),
        **_counts(**counts, **_further(further)),
    }


def create(
    snapshot: Snapshot,
    index: dict[str, Any],
    params: dict[str, Any],
    progress_callback: Callable[[IndexProgress], None] | None,
) -> Snapshot:
    """Build the `index` that `indices.identity` gave."""
    with reporting(progress_callback) as progress:
        landed = snapshot.call("vector.create", {"index": index, **params}, progress=progress)
    return snapshot if landed is None else snapshot.other(landed)


def _rotation(model: str | None) -> dict[str, bytes]:
    """Take the rotation from the JSON that pylance's `build_rq_model` gives."""
    if model is None:
        return {}
    try:
        return {"rotation": bytes(list(json.loads(model)["fast_rotation_signs"]))}
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError("rabitq_model must be JSON with a list of fast_rotation_signs") from error


def name_for(described: list[IndexDescription], schema: LanceSchema, column: str | None) -> str:
    """Return the name of a column's first vector index."""
    if column is None:
        raise ValueError("Must provide 'index_name' or 'column'.")
    field = schema.field_case_insensitive(column)
    for index in described:
        if field is not None and field.id() in index.fields and index.index_type.startswith("IVF"):
            return index.name
    raise KeyError(f"No IVF index for column {column!r}")


def centroids(snapshot: Snapshot, name: str) -> tuple[pa.Array, str] | None:
    """Return the centroids and the metric of an index's first trained segment, if it has one."""
    model = snapshot.call("vector.centroids", {"name": name})
    if model is None:
        return None
    values = unpack(model["values"], pa.float32()).cast(model["element"])
    return pa.FixedSizeListArray.from_arrays(values, model["dim"]), model["metric"]


def _further(kwargs: dict[str, Any]) -> dict[str, Any]:
    version = kwargs.pop("index_file_version", None) or "V3"
    if version.upper() != "V3":
        raise NotImplementedError(f"lance_go does not implement index_file_version={version!r}")
    for name in kwargs:
        if name not in _COUNTS + _HINTS:
            raise TypeError(f"create_index() got an unexpected keyword argument {name!r}")
    return {name: kwargs.get(name) for name in _COUNTS}


def _counts(**given: Any) -> dict[str, int]:
    """Check the counts that were given. To the engine, 0 would mean the default."""
    counts = {}
    for name, value in given.items():
        if value is None:
            continue
        if not hasattr(value, "__index__"):
            raise TypeError(f"{name} must be int, got {type(value)}")
        counts[name] = operator.index(value)
        if counts[name] <= 0:
            raise ValueError(f"{name} must be greater than 0, got {value}")
    return counts


def _load_matrix(uri: str) -> Any:
    import numpy as np
    from pyarrow.fs import FileSystem, LocalFileSystem

    is_uri = "://" in str(uri) or str(uri).startswith("file:/")
    system, path = FileSystem.from_uri(uri) if is_uri else (LocalFileSystem(), str(uri))
    with system.open_input_stream(path) as file:
        return np.load(io.BytesIO(file.read()))


def add_model(
    params: dict[str, Any], centroids: Any, centroids_file: str | None, codebook: Any
) -> None:
    """Put the parts of a model that were trained elsewhere among the parameters."""
    if centroids_file is not None:
        if centroids is not None:
            raise ValueError("give only one of ivf_centroids and ivf_centroids_file")
        centroids = _load_matrix(centroids_file)
    if centroids is not None:
        params["ivf_centroids"], params["dim"] = pack_matrix("ivf_centroids", centroids)
    if codebook is None:
        return
    if not isinstance(codebook, (pa.Array, pa.ChunkedArray)):
        shape, codewords = tuple(getattr(codebook, "shape", ())), 2 ** params.get("num_bits", 8)
        if len(shape) != 3 or shape[:2] != (params.get("num_sub_vectors", shape[0]), codewords):
            raise ValueError(
                f"PQ codebook must be 3D array: (sub_vectors, {codewords}, dim), got {shape}"
            )
        params["num_sub_vectors"], codebook = shape[0], codebook.reshape(-1, shape[2])
    elif "num_sub_vectors" not in params:
        raise ValueError("num_sub_vectors must be given with pq_codebook")
    params["pq_codebook"], _ = pack_matrix("pq_codebook", codebook)
