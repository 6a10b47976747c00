"""Makes the batches of a stream ready to cross the boundary.

The engine holds a batch until its page is written, and by then the caller's code may have refilled
the NumPy array behind it. So what crosses while that code still runs is a copy.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator

import pyarrow as pa

from . import wire
from .loader import FRAME_BATCHES

# A step costs more than writing a small batch, so those that a stream has ready cross together.
_STEP_BYTES, _STEP_SECONDS = 1 << 20, 0.001
# A larger batch is copied a part at a time, as the engine takes them.
_COPY_BYTES = 16 << 20
_TEXTS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def copier(schema: pa.Schema) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
    """Return a function that copies a batch of this schema."""
    coded = [i for i, field in enumerate(schema) if _has_coded_numbers(field)]

    def copy_of(batch: pa.RecordBatch) -> pa.RecordBatch:
        # This copies only the batch's own rows, and shares dictionaries. `copy_to` copies those
        # too, but also all that a slice came from.
        copy = pa.concat_batches([batch])
        for i in coded:
            column = copy.column(i).copy_to(pa.default_cpu_memory_manager())
            copy = copy.set_column(i, copy.schema.field(i), column)
        return copy

    return copy_of


def _has_coded_numbers(field: pa.Field) -> bool:
    """Dictionaries of text are left out: they may be large, and pyarrow copies text from NumPy."""
    return any(
        pa.types.is_dictionary(kind) and kind.value_type not in _TEXTS
        for kind in wire.storage_types([field])
    )


def copies(batches: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
    copy_of, rows = copier(batches.schema), 0  # the rows that one copy may have
    for batch in batches:
        if len(batch) > rows:  # Measuring is slower than copying a small batch.
            rows = math.ceil(len(batch) / (_size_of(batch) // _COPY_BYTES + 1))
        if len(batch) <= rows:
            yield copy_of(batch)
        else:
            yield from (copy_of(batch.slice(start, rows)) for start in range(0, len(batch), rows))


def _size_of(batch: pa.RecordBatch) -> int:
    try:
        return int(batch.nbytes)
    except pa.ArrowException:  # Older pyarrow cannot measure a slice of views.
        return int(batch.get_total_buffer_size())


def next_step(batches: Iterator[pa.RecordBatch]) -> tuple[list[pa.RecordBatch], bool]:
    """Return the batches for one step, and whether they are the last."""
    step: list[pa.RecordBatch] = []
    size, deadline = 0, time.monotonic() + _STEP_SECONDS
    for batch in batches:
        step.append(batch)
        size += batch.get_total_buffer_size()
        if len(step) == FRAME_BATCHES or size >= _STEP_BYTES or time.monotonic() > deadline:
            return step, False
    return step, True
