"""Drives one job of the engine: starts it, steps it, answers it, and cancels it if need be."""

from __future__ import annotations

import json
import signal
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from threading import get_ident
from typing import Any, TypeAlias

import pyarrow as pa

from . import events, feeding, hooks, loader, locks, wire
from .errors import Overrides, exception_for
from .loader import ARRAY_SIZE, ASKING, DONE, FAILED, FORKED, HEADER, RUNNING, Frame, Library

Source: TypeAlias = "pa.Table | pa.RecordBatch | pa.RecordBatchReader"
Server: TypeAlias = "Callable[[Any, pa.RecordBatch | None], Any]"

# How long Ctrl-C waits for cancelled work to tidy up, before leaving that to the background.
_PATIENCE = 0.5

_idle_frames: list[Frame] = []
_decode = json.JSONDecoder().raw_decode  # json.loads would first guess the encoding
_import_batch, _table_of = pa.RecordBatch._import_from_c, pa.Table.from_batches


def _interrupt_flag(library: Library) -> int:
    """How the engine must run, for this thread's signal handlers to get their turn."""
    if get_ident() != loader.main_thread:
        return 0
    # On some releases of Python, getsignal takes a quarter as long as reading a row.
    known, library.sigint_flag = library.sigint_flag, None  # None, should Ctrl-C strike below
    library.sigint_flag = flag = (
        _flag_for_handler() if library.sigint_changed() or known is None else known
    )
    return flag


def _flag_for_handler() -> int:
    handler = signal.getsignal(signal.SIGINT)
    if handler is signal.default_int_handler:
        return loader.WATCH_SIGINT
    # Another handler might not raise, so the signal alone must cancel nothing.
    return loader.STEPPED if callable(handler) else 0


def _idle_frame() -> Frame:
    try:
        return _idle_frames.pop()
    except IndexError:
        return Frame()


def collect(
    library: Library,
    name: str,
    target: int,
    options: object,
    binary: bytes | None,
    errors: Overrides | None,
    on_end: Callable[[Any], None] | None,
) -> pa.Table:
    """Run a job to its end, and return its batches. A small, quiet one needs no `Job`."""
    flags = loader.COLLECT | _interrupt_flag(library)
    if events.anyone_listens():
        flags |= loader.LISTENING
    text, size, frame = wire.encode(options), len(binary) if binary else 0, _idle_frame()
    try:
        status = library.start(frame.address, flags, name.encode(), target, text, binary, size)
        _, schema_number, count, reply, _ = HEADER.unpack_from(frame.memory)
        table = None
        if status == DONE and count <= 1 and schema_number and not reply:
            schema = wire.schema_of(schema_number)
            table = _table_of((_import_batch(frame.batches, schema),) if count else (), schema)
            frame.memory[1] = frame.memory[2] = 0
        else:
            job = Job(library, loader.COLLECT, frame)
            job.errors, job.on_end = errors, on_end
    except BaseException:
        with Job(library, loader.COLLECT, frame) as job:  # It cancels what has begun.
            job.on_end = on_end
            raise
    if table is not None:
        _idle_frames.append(frame)
        return table
    with job:
        job._take(status)
        return job.collect()


class Job:
    """A job and its frame. Use it in `with`, and step it while it is `running`."""

    schema: pa.Schema
    value: Any = None
    running = False
    errors: Overrides | None = None
    serve: Mapping[str, Server] = {}
    on_end: Callable[[Any], None] | None = None  # hears the value, however the job ends
    on_progress: Callable[[str, int, int], None] | None = None

    _ended = False
    _answer: bytes | None = None
    _commit_lock: AbstractContextManager[Any] | None = None  # while it is held
    _input_flag = 0
    _input: Iterator[pa.RecordBatch]
    _input_schema: pa.Schema
    _input_left: int | None  # batches, if they are all in memory

    def __init__(self, library: Library, flags: int = 0, frame: Frame | None = None) -> None:
        self.library = library
        self.batches: list[pa.RecordBatch] = []
        self._flags = flags | loader.LISTENING if events.anyone_listens() else flags
        self._frame = frame or _idle_frame()

    def __enter__(self) -> Job:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if self._ended or self._cancel(
                hurried=kind is not None and not issubclass(kind, Exception)
            ):
                _idle_frames.append(self._frame)
        finally:
            if self._commit_lock is not None:
                self._leave_lock(written=False)
        if self.on_end and self.value is not None:
            self.on_end(self.value)

    def start(self, name: str, target: int, options: object, binary: bytes | None) -> None:
        flags = self._flags | self._input_flag | _interrupt_flag(self.library)
        text, size = wire.encode(options), len(binary) if binary else 0
        address = self._frame.address
        self._take(self.library.start(address, flags, name.encode(), target, text, binary, size))

    def step(self) -> None:
        flags = self._flags | self._input_flag | _interrupt_flag(self.library)
        self._take(self.library.step(self._frame.address, flags, self._answer))

    def collect(self) -> pa.Table:
        while self.running:
            self.step()
        return _table_of(self.batches, self.schema)

    def into_reader(self) -> pa.RecordBatchReader:
        """Give an unread job away, as a bare Arrow C stream."""
        stream = loader.Block(loader.STREAM_SIZE)
        if (
            self.library.stream(self._frame.address, _interrupt_flag(self.library), stream.address)
            != DONE
        ):
            raise MemoryError
        self._ended = True
        return pa.RecordBatchReader._import_from_c(stream.address)

    def feed(self, source: Source) -> None:
        """Make `source` the job's input. Data that is in memory starts to cross with the call."""
        self._input_schema = source.schema
        source.schema._export_to_c(self._frame.schema)
        if isinstance(source, pa.RecordBatchReader):
            self._input, self._input_left = feeding.copies(source), None
            return
        batches = source.to_batches() if isinstance(source, pa.Table) else [source]
        self._input, self._input_left = iter(batches), len(batches)
        self._put_input()

    def _put_input(self) -> None:
        if self._input_left is None:
            batches, last = feeding.next_step(self._input)
        else:
            count = min(self._input_left, loader.FRAME_BATCHES)
            self._input_left -= count
            batches, last = [next(self._input) for _ in range(count)], self._input_left == 0
        promised = self._input_schema
        for batch in batches:
            # The engine reads the buffers by the schema, so a wrong one would be read past its end.
            if not batch.schema.equals(promised) and batch.schema.types != promised.types:
                raise ValueError(
                    f"a batch has the schema\n{batch.schema}\nbut its source promised\n{promised}"
                )
        self._put([batch for batch in batches if batch.num_rows])
        self._input_flag = loader.LAST_INPUT if last else 0

    def _put(self, batches: list[pa.RecordBatch]) -> None:
        for index, batch in enumerate(batches):
            batch._export_to_c(self._frame.batches + index * ARRAY_SIZE)
        self._frame.set_batch_count(len(batches))

    def _read_text(self, address: int, size: int) -> Any:
        text = loader.read_bytes(address, size)
        self.library.free(self._frame.address)
        reply = _decode(text.decode())[0]
        if "events" in reply:
            events.deliver(reply["events"])
        return reply

    def _take(self, status: int) -> None:
        if status == FORKED:
            raise wire.forked_error()
        frame = self._frame
        _, schema_number, count, text, size = HEADER.unpack_from(frame.memory)
        batches: list[pa.RecordBatch] = []
        if schema_number:
            schema, frame.memory[1] = wire.schema_of(schema_number), 0
            if status != ASKING:
                self.schema = schema
        elif count:
            schema = self.schema
        if count:
            end = frame.batches + count * ARRAY_SIZE
            batches = [_import_batch(at, schema) for at in range(frame.batches, end, ARRAY_SIZE)]
            frame.set_batch_count(0)
        if text:
            reply = self._read_text(text, size)
            if "value" in reply:
                self.value = reply["value"]
            if self.on_progress and "progress" in reply:
                self.on_progress(*reply["progress"].values())
            if status == FAILED:
                raise exception_for(reply["error"], self.errors)
            if status == ASKING:
                self._answer_question(reply["question"], batches.pop() if batches else None)
        self.batches += batches
        self.running, self._ended = status != DONE, status == DONE

    def _answer_question(self, question: dict[str, Any], batch: pa.RecordBatch | None) -> None:
        self._answer = None
        if not question["name"]:
            self._put_input()
            return
        if question["name"] == "commit_lock.enter":
            self._commit_lock = locks.enter(*question["value"])
            self._answer = wire.encode(self._commit_lock is not None)
            return
        if question["name"] == "commit_lock.leave":
            self._leave_lock(written=question["value"])
            return
        serve = hooks.serve if question["name"] == "hook" else self.serve[question["name"]]
        answer = serve(question["value"], batch)
        if isinstance(answer, pa.RecordBatch):
            answer.schema._export_to_c(self._frame.schema)
            self._put([feeding.copier(answer.schema)(answer)])
        else:
            self._answer = wire.encode(answer)

    def _leave_lock(self, written: bool) -> None:
        lock, self._commit_lock = self._commit_lock, None
        if lock is not None:
            locks.leave(lock, written)

    def _cancel(self, hurried: bool) -> bool:
        """End the job from any state, and say whether its frame is fit for another."""
        deadline, status = time.monotonic() + _PATIENCE, RUNNING
        try:
            while True:
                *_, text, size = HEADER.unpack_from(self._frame.memory)
                if text and self.library is loader.current:
                    self.value = self._read_text(text, size).get("value", self.value)
                if status != RUNNING:
                    self._frame.memory[1] = 0
                    return status == DONE
                forget = hurried and time.monotonic() > deadline
                status = self.library.cancel(self._frame.address, forget)
        except BaseException:  # A second Ctrl-C.
            self.library.free(self._frame.address)
            self.library.cancel(self._frame.address, True)
            raise
