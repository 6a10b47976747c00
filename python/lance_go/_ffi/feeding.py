"""Makes the batches of a stream ready to cross the boundary.

The engine holds a batch until its page is written, and by then the caller's code may have refilled
the NumPy array behind it. So what crosses while that code still runs is a copy.
"""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Iterator

import pyarrow as pa

from .loader import FRAME_BATCHES

# A step costs more than writing a small batch, so those that a stream has ready cross together.
_STEP_BYTES, _STEP_SECONDS = 1 << 20, 0.001
# A larger batch is copied a part at a time, as the engine takes them.
_COPY_BYTES = 16 << 20


def copy_of(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Copy only the batch's own rows, where `copy_to` would copy all that a slice came from."""
    return pa.concat_batches([batch])


def copies(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    rows = 0  # that one copy may have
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
