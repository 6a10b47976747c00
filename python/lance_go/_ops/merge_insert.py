"""The builder of a merge."""

from __future__ import annotations

import operator
import os
import time
from collections.abc import Callable, Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, NoReturn

import pyarrow as pa

from .._core.base import DatasetBase
from .._core.filters import Filter, filter_option
from .._core.operations import Transaction
from .._core.sources import ReaderLike, as_rows_of


class InvalidChangeError(ValueError, OSError):
    """A change that does not fit the table. pylance raises one base or the other, by its stage."""


REFUSALS: dict[str, type[Exception]] = {"invalid": InvalidChangeError}

_WRITE_MODES = ("auto", "rewrite_rows", "rewrite_columns")


def retry_options(retries: int, timeout: timedelta) -> dict[str, Any]:
    if not isinstance(timeout, timedelta):
        raise TypeError(f"the retry timeout is a timedelta, not {type(timeout).__name__}")
    if operator.index(retries) < 0:
        raise OverflowError("the number of retries cannot be negative")
    if timeout < timedelta(0):
        raise ValueError("the retry timeout cannot be negative")
    return {"Retries": min(operator.index(retries), 2**31), "Timeout": timeout.total_seconds()}


def _sql(condition: str | None) -> str | None:
    if condition is not None and not isinstance(condition, str):
        raise TypeError(f"a condition is SQL text, not {type(condition).__name__}")
    return condition


def _new_file_sizes(transaction: Transaction) -> list[int]:
    """The sizes of the data files that a merge wrote."""
    update: Any = transaction.operation
    files = [file for each in getattr(update, "new_fragments", ()) for file in each.files]
    replaced = set(getattr(update, "fields_modified", ()))
    for fragment in update.updated_fragments if replaced else ():
        files += [file for file in fragment.files if replaced.intersection(file.fields)]
    return [file.file_size_bytes or 0 for file in files]


class MergeInsertBuilder:
    """Says what a merge does with each kind of row. Get one from `LanceDataset.merge_insert`.

    The table is the target, and the new data is the source. A key with a null matches nothing.
    Every setting returns the builder.
    """

    def __init__(self, dataset: DatasetBase, on: str | Iterable[str] | None = None) -> None:
        keys = [on] if isinstance(on, str) else [] if on is None else list(on)
        if not all(isinstance(key, str) for key in keys):
            raise TypeError(f"`on` is a column's name or several, not {on!r}")
        dataset._snapshot.call("rows.merge.check", keys)
        self._dataset = dataset
        self._options: dict[str, Any] = {"On": keys}
        self._retries, self._timeout = 10, timedelta(seconds=30)

    def _with(self, **options: object) -> MergeInsertBuilder:
        self._options.update(options)
        return self

    def when_matched_update_all(self, condition: str | None = None) -> MergeInsertBuilder:
        """Give matched rows the source's values. Columns that the source lacks keep theirs.

        With a `condition` such as ``source.seen > target.seen``, other matched rows stay as they
        are. It is an error if two source rows would update the same row.
        """
        return self._with(Matched="update", Condition=_sql(condition), Values=None)

    def when_matched_update(
        self, updates: Mapping[str, str], condition: str | None = None
    ) -> MergeInsertBuilder:
        """Set some columns of matched rows by SQL, such as ``{"n": "target.n + source.n"}``.

        The source may have columns that the table lacks. `condition` is as for
        `when_matched_update_all`.
        """
        if not isinstance(updates, Mapping) or not all(
            isinstance(v, str) for v in updates.values()
        ):
            raise TypeError("updates is a dict of SQL text by column")
        return self._with(Matched="update", Condition=_sql(condition), Values=dict(updates))

    def when_matched_delete(self) -> MergeInsertBuilder:
        """Delete matched rows."""
        return self._with(Matched="delete")

    def when_matched_fail(self) -> MergeInsertBuilder:
        """Raise, and change nothing, if any row matches."""
        return self._with(Matched="fail")

    def when_not_matched_insert_all(self) -> MergeInsertBuilder:
        """Insert the source rows that match none, with nulls for the columns that it lacks."""
        return self._with(Insert=True)

    def when_not_matched_by_source_delete(self, expr: Filter | None = None) -> MergeInsertBuilder:
        """Delete the table's rows that match no source row: all, or those where `expr` is true."""
        return self._with(DeleteUnmatched=filter_option("true" if expr is None else expr))

    def conflict_retries(self, max_retries: int) -> MergeInsertBuilder:
        """Run again up to so many times if another writer changed the same rows or keys first."""
        retry_options(max_retries, self._timeout)
        self._retries = max_retries
        return self

    def retry_timeout(self, timeout: timedelta) -> MergeInsertBuilder:
        """Start no further run once this much time has passed."""
        retry_options(self._retries, timeout)
        self._timeout = timeout
        return self

    def data_storage_version(self, version: str) -> MergeInsertBuilder:
        """Write the new files in this format, rather than the table's."""
        return self._with(FileVersion=version)

    def target_bases(self, bases: list[str]) -> MergeInsertBuilder:
        """Deal the new fragments among some bases, by name or path. The table's URI is one too."""
        if isinstance(bases, str):
            raise TypeError("target_bases must be a list of names or paths, not one str")
        return self._with(TargetBases=list(map(os.fsdecode, bases)))

    def target_all_bases(self, include_primary: bool = True) -> MergeInsertBuilder:
        """Deal the new fragments among all bases, by default after the table's own folder."""
        return self._with(TargetAllBases=bool(include_primary))

    def use_index(self, use_index: bool) -> MergeInsertBuilder:
        """Say whether a scalar index on a key may find the matches of a small source."""
        return self._with(NoIndex=not use_index)

    def write_mode(
        self, mode: Literal["auto", "rewrite_rows", "rewrite_columns"]
    ) -> MergeInsertBuilder:
        """Choose between moving whole rows, the default, and replacing columns where they are.

        ``rewrite_columns`` suits narrow changes to wide rows. It can only update, from a source
        that has some of the columns and no blob.
        """
        if mode not in _WRITE_MODES:
            raise ValueError(f"Invalid write_mode: {mode!r} is not one of {_WRITE_MODES}")
        return self._with(InPlace=mode == "rewrite_columns")

    def _run(self, name: str, data: ReaderLike, schema: pa.Schema | None, **more: object) -> Any:
        options = self._options | retry_options(self._retries, self._timeout) | more
        source = as_rows_of(self._dataset._snapshot.schema, data, schema)
        options["Resident"] = not isinstance(source, pa.RecordBatchReader)
        return self._dataset._snapshot.call(name, options, source=source, errors=REFUSALS)

    def execute(self, data_obj: ReaderLike, *, schema: pa.Schema | None = None) -> dict[str, int]:
        """Merge anything that `write_dataset` takes, and move the dataset to the new version.

        Returns ``num_inserted_rows``, ``num_updated_rows`` and ``num_deleted_rows``.
        """
        result = self._run("rows.merge", data_obj, schema)
        self._dataset._advance(self._dataset._snapshot.other(result["dataset"]))
        return dict(result["counts"])

    def execute_uncommitted(
        self, data_obj: ReaderLike, *, schema: pa.Schema | None = None
    ) -> tuple[Transaction, dict[str, Any]]:
        """Write the files, and return a transaction for `LanceDataset.commit` with the counts."""
        result = self._run("rows.merge.prepare", data_obj, schema)
        return Transaction._from_engine(result["transaction"]), result["counts"]

    def explain_plan(self, schema: pa.Schema | None = None, verbose: bool = False) -> str:
        """Describe how a source with `schema`, by default the table's, would be merged."""
        schema = self._dataset.schema if schema is None else schema
        plan: str = self._run(
            "rows.merge.explain", pa.RecordBatchReader.from_batches(schema, []), None
        )
        return f"{plan}  Source: {schema.to_string()}\n" if verbose else plan

    def analyze_plan(self, data_obj: ReaderLike, *, schema: pa.Schema | None = None) -> str:
        """Run the merge without committing it or keeping its files, and describe what it did."""
        source = as_rows_of(self._dataset._snapshot.schema, data_obj, schema)
        started = time.perf_counter()
        result = self._run("rows.merge.prepare", source, None, Trial=True)
        counts = result["counts"] | {"elapsed": f"{time.perf_counter() - started:.3f}s"}
        sizes = _new_file_sizes(Transaction._from_engine(result["transaction"]))
        counts |= {"bytes_written": sum(sizes), "num_files_written": len(sizes)}
        metrics = ", ".join(f"{name}={value}" for name, value in counts.items())
        return f"{self.explain_plan(source.schema)}  metrics=[{metrics}]\n"

    # pylance has these for each kind of source. One path serves them all here.

    def execute_batches(self, new_data: ReaderLike) -> dict[str, int]:
        """The same as `execute`."""
        return self.execute(new_data)

    def execute_dataset(self, source: DatasetBase) -> dict[str, int]:
        """The same as `execute`."""
        return self.execute(source)

    def execute_replayable(
        self, schema: pa.Schema, factory: Callable[[], ReaderLike]
    ) -> dict[str, int]:
        """Execute with what `factory` returns. It is called once, since a retry reads a kept copy."""
        return self.execute(factory(), schema=schema)

    def execute_uncommitted_batches(
        self, new_data: ReaderLike
    ) -> tuple[Transaction, dict[str, Any]]:
        """The same as `execute_uncommitted`."""
        return self.execute_uncommitted(new_data)

    def execute_uncommitted_dataset(
        self, source: DatasetBase
    ) -> tuple[Transaction, dict[str, Any]]:
        """The same as `execute_uncommitted`."""
        return self.execute_uncommitted(source)

    def analyze_plan_batches(self, new_data: ReaderLike) -> str:
        """The same as `analyze_plan`."""
        return self.analyze_plan(new_data)

    def analyze_plan_dataset(self, source: DatasetBase) -> str:
        """The same as `analyze_plan`."""
        return self.analyze_plan(source)

    def analyze_plan_replayable(self, schema: pa.Schema, factory: Callable[[], ReaderLike]) -> str:
        """Analyse with what `factory` returns."""
        return self.analyze_plan(factory(), schema=schema)

    def analyze_plan_report(
        self, data_obj: ReaderLike, *, schema: pa.Schema | None = None
    ) -> NoReturn:
        """Not built: use `analyze_plan`."""
        raise NotImplementedError("lance_go has no analyze_plan_report: use analyze_plan")

    def mark_sstables_as_compacted(self, sstables: list[Any], dir_id: str = "") -> NoReturn:
        """Not built: there is no MemWAL."""
        raise NotImplementedError("lance_go does not support mark_sstables_as_compacted")
