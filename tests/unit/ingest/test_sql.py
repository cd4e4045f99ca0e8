"""Pooled connections are empty, and their macros are stable."""

import hashlib

import pandas as pd

from eventrate.ingest.sql import connect


def test_id_hash_matches_stored_event_indexes(tmp_path):
    with connect(tmp_path) as db:
        (id_hash,) = db.execute("SELECT hash_text('r12')").fetchone()
    assert id_hash == int.from_bytes(hashlib.md5(b"r12").digest()[8:], "little")


def test_reused_connection_has_no_tables(tmp_path):
    for _ in range(2):
        with connect(tmp_path) as db:
            assert not db.execute("SHOW TABLES").fetchall()
            db.execute("CREATE TABLE t AS SELECT 1").register("v", pd.DataFrame({"a": [1]}))
