"""Our files record the range of each run of rows. Scans skip by it, and no result changes."""

import datetime
import decimal
import re
from pathlib import Path

import lance as pylance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lance_go

ZONE = 8192
ROWS = 5 * ZONE + 100
NUMBERS = np.arange(ROWS)


def skipped(dataset, condition):
    plan = dataset.scanner(["id"], filter=condition).analyze_plan()
    counts = dict(re.findall(r"rows_(scanned|skipped)=(\d+)", plan))
    assert sum(map(int, counts.values())) == dataset.count_rows()
    return int(counts.get("skipped", 0))


def ids(dataset, condition):
    found = dataset.to_table(["id"], filter=condition)["id"].to_pylist()
    assert dataset.count_rows(condition) == len(found)
    return found


def rising(kind):
    """Values that rise with the row, by steps if the type has few."""
    centred = NUMBERS - ROWS // 2
    if pa.types.is_dictionary(kind):
        return pa.array([f"类{n // 500:03}" for n in NUMBERS]).dictionary_encode()
    if pa.types.is_decimal(kind):
        factor = 10 ** (kind.precision - 10)
        return pa.array([decimal.Decimal(int(n) * factor) / 100 for n in centred], kind)
    if pa.types.is_fixed_size_binary(kind):
        return pa.array([int(n).to_bytes(kind.byte_width, "big") for n in NUMBERS], kind)
    if kind in (pa.string(), pa.large_string(), pa.binary()):
        return pa.array([f"https://例子.example/文件/{n:06}" for n in NUMBERS]).cast(kind)
    if kind == pa.bool_():
        return pa.array(centred > 0)
    if pa.types.is_temporal(kind):
        return pa.array(centred.astype(f"int{kind.bit_width}")).cast(kind)
    if pa.types.is_unsigned_integer(kind):
        return pa.array([int(n) * 2**kind.bit_width // ROWS for n in NUMBERS], kind)
    return pa.array((centred // 200).astype(kind.to_pandas_dtype()))


TYPES = [
    *(pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint32(), pa.uint64()),
    *(pa.float32(), pa.float64(), pa.bool_(), pa.date32(), pa.timestamp("ms", "UTC")),
    *(pa.decimal128(12, 2), pa.decimal128(36, 2), pa.decimal256(50, 2), pa.duration("s")),
    *(pa.string(), pa.large_string(), pa.binary(), pa.binary(3), pa.binary(16)),
    pa.dictionary(pa.int32(), pa.string()),
]


@pytest.mark.parametrize("version", ["2.0", "2.2"])
def test_every_type_skips_and_finds_what_pyarrow_does(tmp_path, version):
    present = np.random.default_rng(0).random(ROWS) > 0.1
    present[ZONE : 2 * ZONE], present[3 * ZONE :] = False, True
    picks = pa.array(NUMBERS, mask=~present)
    columns = {f"c{i}": rising(kind).take(picks) for i, kind in enumerate(TYPES)}
    table = pa.table({"id": NUMBERS, **columns})
    reader = table.to_reader(3000)
    dataset = lance_go.write_dataset(reader, tmp_path, data_storage_version=version)
    assert pylance.dataset(tmp_path).to_table().to_pydict() == table.to_pydict()
    for name, values in columns.items():
        coded = pa.types.is_dictionary(values.type)
        plain = values.dictionary_decode() if coded else values
        oracle, field = pa.table({"id": NUMBERS, name: plain}), pc.field(name)
        conditions = [field.is_null(), field.is_valid()]
        for row in 3 * ZONE, 4 * ZONE - 1, ROWS - 1, int(present.argmax()):
            value = plain[row]
            conditions += [field == value, field < value, field > value, field != value]
        for condition in conditions:
            expected = oracle.filter(condition)["id"].to_pylist()
            assert ids(dataset, condition) == expected, (values.type, condition)
        assert skipped(dataset, field.is_null()) == ROWS - 3 * ZONE, values.type
        assert skipped(dataset, field.is_valid()) == ZONE, values.type
        assert skipped(dataset, field == plain[ROWS - 1]) >= 2 * ZONE, values.type


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64])
def test_nans_zeros_and_infinities_are_found(tmp_path, kind):
    values = np.repeat(np.array([1, -0.0, 0, 2, -3, 4], kind), ZONE)[:ROWS]
    values[[5, 3 * ZONE + 5, 3 * ZONE + 6]] = np.nan, np.copysign(np.nan, -1), -7
    values[[4 * ZONE, ROWS - 1]] = -np.inf, np.inf
    table = pa.table({"id": NUMBERS, "x": values})
    ours = lance_go.write_dataset(table, tmp_path / "ours")
    pylance.write_dataset(table, tmp_path / "theirs")
    plain = lance_go.dataset(tmp_path / "theirs")
    for test in "= 0", ">= 0", "<= -0.0", "< 0", "> 100", "< -100", "= -7", "!= 1", "IN (2, -3)":
        assert ids(ours, f"x {test}") == ids(plain, f"x {test}")
        assert skipped(plain, f"x {test}") == 0
    assert ids(ours, "x > 100") == [5, 3 * ZONE + 5, ROWS - 1]


@pytest.mark.parametrize("count", [40, 3000, 30_000])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_binary()])
def test_dictionaries_of_any_size_skip(tmp_path, count, kind):
    rng = np.random.default_rng(0)
    names = [f"顾客/{'ab'[2 * n // count] * 12}/{n:05}{'x' * (n % 3)}" for n in range(count)]
    order = rng.permutation(count)
    keys = pa.array(np.argsort(order)[NUMBERS * count // ROWS], mask=rng.random(ROWS) < 0.1)
    coded = pa.DictionaryArray.from_arrays(keys, pa.array(names).cast(kind).take(order))
    dataset = lance_go.write_dataset(pa.table({"id": NUMBERS, "c": coded}), tmp_path)
    plain, field = pa.table({"id": NUMBERS, "c": coded.dictionary_decode()}), pc.field("c")
    for start in range(0, ROWS, ZONE):
        for value in pc.min_max(plain["c"][start : start + ZONE]).values():
            for condition in field == value, field > value, field < value:
                assert ids(dataset, condition) == plain.filter(condition)["id"].to_pylist()
            assert skipped(dataset, field == value) >= 2 * ZONE


def test_awkward_text_is_found(tmp_path):
    long = "长".encode() * 40
    groups = [
        [b"", b"\0", b"\0" * 9, b"\0" * 9 + b"a"],
        [long + b"a", long + b"b", long, long[:64], long[:65]],
        [b"\xff" * 7, b"\xff" * 8, b"\xff" * 100],
        [b"abcd", b"abcd\0", b"abcd\0\0\0\0\0\1", b"abcdefgh\xff"],
        [b"abcdefg\xff", b"abcdefg\xff\xff\xff\xff\xff\xff\xff\xffz"],
    ]
    values = pa.array([group[row % len(group)] for group in groups for row in range(ZONE)])
    # A null may have bytes of its own.
    valid = pa.array(np.arange(len(values)) % 7 > 0).buffers()[1]
    hollow = pa.Array.from_buffers(pa.binary(), len(values), [valid, *values.buffers()[1:]])
    table = pa.table({"id": NUMBERS[: len(values)], "a": values, "b": hollow})
    dataset = lance_go.write_dataset(table, tmp_path)
    for field in pc.field("a"), pc.field("b"):
        for value in (value for group in groups for value in group):
            for condition in field == value, field > value, field < value:
                assert ids(dataset, condition) == table.filter(condition)["id"].to_pylist()
            assert skipped(dataset, field == value) >= 3 * ZONE


@pytest.fixture
def dataset(tmp_path):
    absent = NUMBERS < ZONE
    point = pa.StructArray.from_arrays(
        [pa.array(-NUMBERS, mask=absent)], ["x"], mask=pa.array(absent)
    )
    vectors = pa.FixedSizeListArray.from_arrays(np.zeros(2 * ROWS), 2, mask=pa.array(NUMBERS == 9))
    table = pa.table({"id": NUMBERS, "wave": NUMBERS // ZONE % 2, "point": point, "vec": vectors})
    return lance_go.write_dataset(table, tmp_path, max_rows_per_file=4 * ZONE)


CONDITIONS = {
    "id = 9000": ROWS - ZONE,
    "id < 0": ROWS,
    "id >= 0": 0,
    "id IN (1, 20000)": ROWS - 2 * ZONE,
    "wave = 1": 3 * ZONE,
    "wave = 0 AND id > 9000 AND id % 2 = 0": ROWS - 2 * ZONE,
    "wave = 1 OR id < 5": 2 * ZONE,
    "id < 5 OR id % 1000 = 0": 0,
    "NOT (id > 5 AND wave = 0)": 2 * ZONE,
    "point.x > -9000": ROWS - ZONE,
    "point.x IS NULL": 0,
    "vec IS NULL": ROWS - ZONE,
}


def agrees_with_pylance(dataset):
    theirs = pylance.dataset(dataset.uri)
    for condition in CONDITIONS:
        assert dataset.to_table(filter=condition) == theirs.to_table(filter=condition), condition
        options = {"filter": condition, "offset": 3, "limit": 9000, "batch_size": 700}
        assert dataset.to_table(**options) == theirs.to_table(**options), condition


def test_conditions_combine(dataset):
    assert {condition: skipped(dataset, condition) for condition in CONDITIONS} == CONDITIONS
    agrees_with_pylance(dataset)


@pytest.mark.parametrize("gone", ["id % 5 = 0", "id % 5 > 0", "id BETWEEN 8000 AND 17000"])
def test_deleted_rows_stay_out(dataset, gone):
    dataset.delete(gone)
    agrees_with_pylance(dataset)
    assert skipped(dataset, "id < 0") == dataset.count_rows()


def test_changed_columns_go_by_their_new_values(dataset):
    dataset.alter_columns({"path": "wave", "data_type": pa.uint8()})
    assert skipped(dataset, "wave > 0.5") == 3 * ZONE
    source = pa.table({"id": [3], "wave": pa.array([7], pa.uint8())})
    dataset.merge_insert("id").when_matched_update_all().execute(source)
    dataset.add_columns(pa.field("day", pa.date32()))
    dataset.update({"day": "date '2020-01-01'"}, "id = 4")
    assert ids(dataset, "wave = 7") == [3]
    assert ids(dataset, pc.field("day") == datetime.date(2020, 1, 1)) == [4]
    assert dataset.count_rows("day IS NULL") == ROWS - 1
    agrees_with_pylance(dataset)


@pytest.mark.parametrize("library", [lance_go, pylance])
def test_copied_pages_keep_their_zones_or_have_none(tmp_path, library):
    for i, writer in enumerate([lance_go, pylance, lance_go]):
        writer.write_dataset(pa.table({"id": NUMBERS + i * ROWS}), tmp_path, mode="append")
    library.dataset(tmp_path).optimize.compact_files(compaction_mode="try_binary_copy")
    dataset = lance_go.dataset(tmp_path)
    assert len(dataset.get_fragments()) == 1
    for row in 0, ROWS, 2 * ROWS - 1, 3 * ROWS - 1:
        assert ids(dataset, f"id = {row}") == [row]
    assert skipped(dataset, "id < 0") == (2 * ROWS if library is lance_go else 0)


def test_damaged_zones_never_change_a_result(tmp_path):
    lance_go.write_dataset(pa.table({"id": NUMBERS}), tmp_path)
    (file,) = Path(tmp_path, "data").iterdir()
    sound = file.read_bytes()
    first_zone = sound.rindex(ZONE.to_bytes(8, "little") + b"\x08\x80" + bytes(7))
    annex = sound.rindex(b"lance_go") - 8
    for at in [*range(first_zone - 6, first_zone + 60), *range(annex, annex + 44)]:
        file.write_bytes(sound[:at] + bytes([sound[at] ^ 0x10]) + sound[at + 1 :])
        try:
            found = ids(lance_go.dataset(tmp_path), "id IN (0, 8191, 8192)")
        except pa.ArrowInvalid as error:
            found = str(error)
        assert found == [0, 8191, 8192] or file.name in found
