"""Writes a small table with text indices, in a folder named for the release of pylance that runs this."""

import sys
from pathlib import Path

import lance

sys.path.insert(0, str(Path(__file__).parents[1]))
from text_support import documents

ds = lance.write_dataset(documents(400), Path(__file__).parent / lance.__version__)
for column in ("body", "tags"):
    ds.create_scalar_index(column, "INVERTED", with_position=True)
