"""pylance opens what each failed commit of engine/faults_test.go leaves, at the old version or the new."""

import os
import subprocess
from pathlib import Path

import lance as pylance

import lance_go


def seen_by(library, folder):
    if not any(folder.glob("_versions/*.manifest")):
        return None
    dataset = library.dataset(str(folder))
    return (
        dataset.schema,
        dataset.config(),
        sorted(dataset.tags.list()),
        sorted((index.name, index.num_rows_indexed) for index in dataset.describe_indices()),
        [dataset.to_table(filter=sql, with_row_id=True).to_pylist() for sql in (None, "id > 2")],
    )


def test_both_libraries_see_the_old_version_or_the_new(tmp_path):
    command = "go test -tags=disable_grpc_modules -count=1 -run=EveryCommitFailsInTurn ./engine"
    subprocess.run(
        command.split(),
        cwd=Path(__file__).parent.parent,
        env={**os.environ, "LANCE_GO_CRASH_STATES": str(tmp_path)},
        check=True,
    )
    outcomes = [sorted(outcome.iterdir()) for outcome in tmp_path.glob("*/*")]
    assert sum(map(len, outcomes)) > 2 * len(outcomes) > 0
    for healthy, *crashed in outcomes:
        expected = seen_by(lance_go, healthy)
        for folder in healthy, *crashed:
            assert seen_by(pylance, folder) == seen_by(lance_go, folder) == expected, folder
