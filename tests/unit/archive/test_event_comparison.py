"""The classification of single events between two runs' event indexes."""

import duckdb
import pandas as pd
import pytest

from eventrate.aggregation.event_index import compare_event_indexes


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([(5, None, 3)], [(5, 1, 1), (5, 2, 1), (5, None, 1)], {}),
        ([(5, 1, 1), (5, 2, 1)], [(5, None, 2)], {}),
        ([(5, None, 1)], [(5, 1, 1), (5, 2, 1)], {"late": 1}),
        ([(5, None, 1)], [(6, 1, 1)], {"late": 1, "removed": 1}),
        ([(5, 1, 1)], [(5, 2, 1)], {"late": 1, "removed": 1}),
        ([(5, 1, 1)], [(6, 1, 1), (11, None, 4)], {"redated": 2, "new": 4}),
    ],
)
def test_event_that_gains_or_loses_its_id_is_unchanged(tmp_path, old, new, expected):
    paths = tmp_path / "old", tmp_path / "new"
    for rows, path in zip((old, new), paths, strict=True):
        frame = pd.DataFrame(rows, columns=["day", "id", "events"], dtype="Int64")
        duckdb.from_df(frame).write_parquet(str(path))
    events = compare_event_indexes(*paths, 10, tmp_path)
    assert events.groupby("kind").events.sum().to_dict() == expected
