"""The stored format of a vintage history."""

import json
from datetime import date
from types import SimpleNamespace

import pandas as pd

from eventrate.analysis.completeness.vintages import append_vintage
from eventrate.archive.vintage_history import hash_history, read_history, store_history
from eventrate.download.snapshot_store import SnapshotStore
from eventrate.files import hash_json

# Day number 18,262 is 2020-01-01, and 1,100 days are retained.
STORED_RECORD = {
    "grain": "day",
    "since": "2016-12-28",
    "copies": [
        {
            "taken": "2020-01-02",
            "data": "first",
            "last_row": "2020-01-01",
            "added": {"2020-01-01": 2.0},
        },
        {
            "taken": "2020-01-03",
            "data": "second",
            "last_row": "2020-01-02",
            "added": {"2020-01-01": 3.0, "2020-01-02": 1.0},
        },
    ],
}


def test_history_round_trips_through_stored_format(tmp_path):
    history = append_vintage(None, "day", date(2020, 1, 2), "first", pd.Series({18262: 2}))
    daily_counts = pd.Series({18262: 5, 18263: 1})
    history = append_vintage(history, "day", date(2020, 1, 3), "second", daily_counts)
    snapshot_store = SnapshotStore(tmp_path)
    store_history(history, snapshot_store)

    history_hash = hash_json(STORED_RECORD)
    assert hash_history(history) == history_hash
    assert json.loads(snapshot_store.read_history(history_hash)) == STORED_RECORD
    run = SimpleNamespace(snapshot_store=snapshot_store, history_hash=history_hash)
    assert read_history(run) == history
