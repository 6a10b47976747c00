"""The samplers and the PyTorch datasets."""

import random

import numpy as np
import pyarrow as pa
import pytest
import torch
from torch.utils.data import DataLoader

import lance_go as lance
from lance_go._core.shards import cut
from lance_go.arrow import bfloat16_array
from lance_go.sampler import (
    FullScanSampler,
    ShardedBatchSampler,
    ShardedFragmentSampler,
    maybe_sample,
)
from lance_go.torch.data import LanceDataset, SafeLanceDataset, get_safe_loader
from support import SOAK

pytestmark = pytest.mark.heavy

LIVE = [i for i in range(1000) if i % 11]


@pytest.fixture(scope="module")
def ds(tmp_path_factory):
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(1000, dtype=np.float32).repeat(4), 4)
    table = pa.table({"id": range(1000), "text": [str(i) for i in range(1000)], "vector": vectors})
    ds = lance.write_dataset(table.slice(0, 10), tmp_path_factory.mktemp("torch"))
    ds.insert(table.slice(10, 90), max_rows_per_file=30)
    ds.insert(table.slice(100))
    ds.delete("id % 11 = 0")
    return ds


def ids(batches):
    return [int(i) for batch in batches for i in np.asarray(batch["id"])]


def test_a_cut_deals_every_row_once_and_evenly():
    rng = random.Random(0)
    for _ in range(200 * SOAK):
        rows = [rng.choice([0, 1, 7, 100]) for _ in range(rng.randrange(6))]
        shards = cut(rows, rows, rng.randrange(1, 9))
        dealt = [
            (p.position, p.offset + i) for shard in shards for p in shard for i in range(p.rows)
        ]
        assert dealt == [(position, i) for position, count in enumerate(rows) for i in range(count)]
        sizes = [sum(piece.rows for piece in shard) for shard in shards]
        assert max(sizes) - min(sizes) <= 1


@pytest.mark.parametrize("kind", [ShardedFragmentSampler, ShardedBatchSampler])
@pytest.mark.parametrize("condition", [None, "id < 500"])
def test_shards_are_equal_and_shuffles_are_seeded(ds, kind, condition):
    def epoch(number, seed=5):
        samplers = [kind(rank, 3, randomize=True, seed=seed) for rank in range(3)]
        for sampler in samplers:
            sampler.set_epoch(number)
        return [
            ids(sampler(ds, batch_size=32, columns=["id"], filter=condition))
            for sampler in samplers
        ]

    state, shards = random.getstate(), epoch(0)
    assert sorted(sum(shards, [])) == [i for i in LIVE if condition is None or i < 500]
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
    assert shards == epoch(0) and shards != epoch(1) and shards != epoch(0, seed=6)
    assert random.getstate() == state


def test_full_scans_and_samples(ds):
    assert ids(FullScanSampler()(ds)) == LIVE
    sampled = ids(maybe_sample(ds, 50, "id", batch_size=16, filt="id > 900"))
    assert len(set(sampled)) == 50 and set(sampled) <= set(LIVE[LIVE.index(901) :])
    assert len(ids(LanceDataset(ds, 8, samples=20))) == 20


def test_batches_hold_tensors_and_strings(ds):
    batches = list(LanceDataset(ds.uri, 100))
    assert [len(batch["id"]) for batch in batches] == [100] * 9 + [9]
    assert batches[0]["text"] == [str(i) for i in LIVE[:100]]
    assert torch.equal(
        batches[0]["vector"], torch.tensor(LIVE[:100]).float()[:, None].expand(100, 4)
    )
    assert next(iter(LanceDataset(ds, 2, columns=["id"], filter="id > 10"))).tolist() == [12, 13]
    assert next(iter(LanceDataset(ds, 2, to_tensor_fn=lambda batch, **_: batch.num_rows))) == 2


def test_nulls_and_blobs(tmp_path):
    vectors = pa.array([[1, 2], None], pa.list_(pa.float32(), 2))
    table = pa.table({"v": vectors}).append_column(
        lance.blob_field("b"), lance.blob_array([b"x", None])
    )
    (batch,) = LanceDataset(lance.write_dataset(table, tmp_path), 2)
    assert batch["v"].isnan().tolist() == [[False, False], [True, True]] and batch["b"] == [
        b"x",
        None,
    ]


def test_bfloat16_vectors(tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(bfloat16_array([1.0, 2.5, -3.0, 4.0]), 2)
    (batch,) = LanceDataset(lance.write_dataset(pa.table({"v": vectors}), tmp_path), 2)
    assert batch.dtype == torch.bfloat16 and batch.tolist() == [[1.0, 2.5], [-3.0, 4.0]]


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_share_their_ranks_rows(ds, method):
    data = LanceDataset(ds, 50, sampler=ShardedFragmentSampler(1, 2))
    loader = DataLoader(data, batch_size=None, num_workers=2, multiprocessing_context=method)
    assert sorted(ids(loader)) == LIVE[455:]


def test_workers_without_a_sampler_and_rows_by_position(ds):
    loader = DataLoader(
        LanceDataset(ds, 50), batch_size=None, num_workers=2, multiprocessing_context="fork"
    )
    assert sorted(ids(loader)) == LIVE
    rows = SafeLanceDataset(ds.uri)
    assert len(rows) == len(LIVE) and rows[-1]["text"] == "999"
    assert sorted(ids(get_safe_loader(rows, 200, num_workers=1, shuffle=True))) == LIVE
