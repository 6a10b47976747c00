"""bfloat16 and image arrays, Pydantic models, and schemas as JSON."""

import datetime as dt
import enum
import io
import pickle
from typing import Optional

import lance as pylance
import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pydantic
import pytest
from lance.pydantic import pydantic_to_schema as pylance_schema
from PIL import Image

import lance_go as lance
from lance_go import arrow
from lance_go.hf import HuggingFaceConverter
from lance_go.pydantic import MultiVector, Vector, pydantic_to_schema
from support import run_python


def test_bfloat16_rounds_as_ml_dtypes_does():
    bits = np.random.default_rng(0).integers(0, 2**32, 20_000, np.uint32)
    floats = np.concatenate([bits, bits & 0xFFFF8000]).view(np.float32)
    with np.errstate(invalid="ignore"):
        expected = floats.astype(ml_dtypes.bfloat16)
    rounded = arrow.cast(pa.array(floats), "bfloat16")
    np.testing.assert_array_equal(rounded[5:].to_numpy().astype("f4"), expected[5:].astype("f4"))
    widened = arrow.cast(arrow.BFloat16Array.from_numpy(expected), pa.float32())
    np.testing.assert_array_equal(widened.to_numpy(), expected.astype("f4"))


def test_bfloat16_columns(tmp_path):
    vectors = pa.array([[0, 0], [1, 2], None, [3, 4]], pa.list_(pa.float32(), 2))[1:]
    table = pa.table(
        {
            "x": arrow.bfloat16_array([1.1, None, 3]),
            "v": arrow.cast(vectors, pa.list_(arrow.BFloat16Type(), 2)),
        }
    )
    ds = lance.write_dataset(table, tmp_path)
    assert ds.to_table()["x"].to_pylist() == [1.1015625, None, 3]
    assert arrow.cast(ds.to_table()["v"], vectors.type).to_pylist() == vectors.to_pylist()
    frame = ds.to_table(["x"]).to_pandas()
    assert frame["x"].isna().tolist() == [False, True, False]
    ds.insert(pd.concat([frame[2:], pd.DataFrame({"x": pd.array([5], dtype="lance.bfloat16")})]))
    assert ds.to_table()["x"].to_pylist()[3:] == [3, 5]


def test_images_go_from_files_to_pixels_and_back_and_pylance_reads_them(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (2, 3, 4, 3), np.uint8)
    paths = [tmp_path / "图 1.png", tmp_path / "2.png"]
    for image, path in zip(pixels, paths, strict=True):
        Image.fromarray(image).save(path)
    uris = arrow.ImageArray.from_array([paths[0], paths[1].as_uri()])
    table = pa.table(
        {"uri": uris, "file": uris.read_uris(), "pixels": uris.read_uris().to_tensor()}
    )
    read = pickle.loads(pickle.dumps(lance.write_dataset(table, tmp_path / "t").to_table()))
    assert read == table
    again = read["pixels"].chunk(0)[1:].to_encoded().to_tensor().to_numpy()
    np.testing.assert_array_equal(again, pixels[1:])
    script = """
import sys, lance.arrow
print(lance.dataset(sys.argv[1]).to_table()["pixels"].chunk(0).to_numpy().sum())
"""
    assert int(run_python(script, tmp_path / "t")) == pixels.sum()
    with pytest.raises(FileNotFoundError):
        arrow.ImageURIArray.from_uris([tmp_path / "none.png"]).read_uris()

    converter = HuggingFaceConverter({"info": {"features": {"i": {"_type": "Image"}}}})
    column = pa.array([{"bytes": paths[0].read_bytes()}, {"path": str(paths[1])}])
    np.testing.assert_array_equal(np.stack(converter.to_pytorch("i", column)), pixels)
    first, missing = lance.BlobColumn(pa.array([b"ab", None]))
    assert (type(first), first.read(), missing) == (io.BytesIO, b"ab", None)


class Colour(enum.Enum):
    RED = "red"


class Box(pydantic.BaseModel):
    side: float | None
    colour: Colour


class Plain(pydantic.BaseModel):
    id: int
    note: Optional[str] = None  # noqa: UP045
    boxes: list[Box] = []
    at: dt.datetime | None = pydantic.Field(None, json_schema_extra={"tz": "UTC"})


class ImageNote(Plain):
    vector: Vector(2)
    vectors: MultiVector(2, pa.float16())


def test_models(tmp_path, monkeypatch):
    assert pydantic_to_schema(Plain) == pylance_schema(Plain)
    with pytest.raises(pydantic.ValidationError):
        ImageNote(id=1, vector=[1], vectors=[])
    monkeypatch.chdir(tmp_path)
    note = ImageNote(
        id=1, boxes=[Box(side=None, colour="red")], vector=np.ones(2), vectors=[[1, 2]]
    )
    ds = lance.LanceDataset.from_pydantic_model(ImageNote, [note])
    ds.insert([note])
    assert ds.uri == "image_note" and ds.schema.field("vector").type == pa.list_(pa.float32(), 2)
    assert [ImageNote(**row) for row in ds.to_table().to_pylist()] == [note, note]
    assert lance.write_dataset([note], "other").schema == ds.schema
    with pytest.raises(TypeError, match="ImageNote"):
        lance.write_dataset([Plain(id=1), note], "mixed")


def test_schemas_as_json():
    kinds = [
        *map(
            pa.type_for_alias,
            [
                "null",
                "bool",
                "uint8",
                "float16",
                "float64",
                "large_string",
                "binary",
                "date32",
                "date64",
            ],
        ),
        *(pa.time32("s"), pa.duration("ms"), pa.timestamp("ns"), pa.timestamp("us", "+08:00")),
        *(pa.decimal128(5, 2), pa.binary(3), pa.dictionary(pa.int8(), pa.string())),
        *(pa.list_(pa.string()), pa.large_list(pa.int8()), pa.list_(pa.float32(), 3)),
        pa.struct([pa.field("x", pa.bool_(), False, {"k": "v"})]),
    ]
    schema = pa.schema({f"列{n}": kind for n, kind in enumerate(kinds)}, {"a": "b"})
    assert lance.schema_to_json(schema) == pylance.schema_to_json(schema)
    more = [
        pa.map_(pa.string(), pa.int8()),
        pa.fixed_shape_tensor(pa.int8(), [2, 3]),
        arrow.BFloat16Type(),
    ]
    schema = pa.schema([*schema, *(pa.field(str(kind), kind) for kind in more)], schema.metadata)
    assert lance.json_to_schema(lance.schema_to_json(schema)).equals(schema)
    with pytest.raises(ValueError, match="type"):
        lance.json_to_schema({"fields": [{"name": "a"}]})


@pytest.mark.parametrize("order", ["lance_go.arrow, lance.arrow", "lance.arrow, lance_go.arrow"])
def test_both_libraries_types_can_be_imported(tmp_path, order):
    script = f"""
        import sys, {order}
        table = {{"x": lance_go.arrow.bfloat16_array([1.5])}}
        print(lance_go.write_dataset(table, sys.argv[1]).to_table()["x"].to_pylist()[0])
    """
    assert float(run_python(script, tmp_path)) == 1.5
