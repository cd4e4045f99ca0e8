"""Write and compare event indexes: a run's counted events by day and id hash, in Parquet."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import pandas as pd

from eventrate.aggregation.event_ids import PACKED_DAY_SQL
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.sql import connect, quote_literal, quote_path


def write_event_index(rows: ParsedRows, path: Path) -> None:
    """Write the columns `day`, `id` and `events` for the counted `rows` to `path`."""
    if rows.has_merged_ids:
        query = f"""SELECT {PACKED_DAY_SQL}::INT AS day, id_hash AS id, 1::BIGINT AS events
            FROM events SEMI JOIN {rows.sql} USING (packed_key)"""
    else:
        day_sql = "day" if rows.is_dated else "NULL"
        query = f"""SELECT {day_sql}::INT AS day, id_hash AS id,
            sum({rows.event_count_sql})::BIGINT AS events
            FROM {rows.sql} GROUP BY ALL"""
    rows.db.execute(f"COPY ({query}) TO {quote_literal(path)} (FORMAT parquet)")


def read_daily_counts(path: Path) -> pd.Series:
    """Return the number of events by day number.

    Args:
        path: An event index. If it is missing or corrupt, the result is empty.
    """
    query = f"""SELECT day, sum(events)::DOUBLE AS events FROM read_parquet({quote_path(path)})
        WHERE day IS NOT NULL GROUP BY 1 ORDER BY 1"""
    with (
        TemporaryDirectory() as temporary_directory,
        connect(Path(temporary_directory)) as db,
        suppress(duckdb.Error),
    ):
        return db.sql(query).df().set_index("day").events
    return pd.Series(dtype=float)


def compare_event_indexes(
    old_path: Path, new_path: Path, last_day: int, temporary_directory: Path
) -> pd.DataFrame:
    """Return the `net` change and the number of changed `events`, by `kind` and `day`.

    `kind` is new, late, removed or redated. A redated event appears on both of its days. An event
    that only gained or lost its id is unchanged if its day is the same.

    Args:
        old_path: The earlier run's event index.
        new_path: The later run's event index.
        last_day: The last day number that the earlier data covered. An event added on or before
            it is late.
        temporary_directory: Where DuckDB may spill to disk.
    """
    with connect(temporary_directory) as db:
        return db.sql(
            f"""WITH old AS (FROM read_parquet({quote_path(old_path)})),
            new AS (FROM read_parquet({quote_path(new_path)})),
            changed_ids AS (
                SELECT old_ids.day AS old_day, new_ids.day AS new_day
                FROM (FROM old WHERE id IS NOT NULL) old_ids
                FULL JOIN (FROM new WHERE id IS NOT NULL) new_ids USING (id)
                WHERE old_ids.day IS DISTINCT FROM new_ids.day),
            unmatched AS (
                SELECT day, sum(removed) AS removed, sum(added) AS added,
                    sum(net_without_id) AS net_without_id
                FROM (
                    SELECT coalesce(old_day, new_day) AS day, (new_day IS NULL)::INT AS removed,
                        (old_day IS NULL)::INT AS added, 0 AS net_without_id
                    FROM changed_ids WHERE old_day IS NULL OR new_day IS NULL
                    UNION ALL SELECT day, 0, 0, -events FROM old WHERE id IS NULL
                    UNION ALL SELECT day, 0, 0, events FROM new WHERE id IS NULL)
                GROUP BY day),
            matched_by_day AS (
                SELECT *,
                    least(abs(net_without_id), if(net_without_id < 0, added, removed)) AS matched
                FROM unmatched),
            changes AS (
                SELECT unnest([old_day, new_day]) AS day, unnest([-1, 1]) AS delta,
                    true AS is_redated
                FROM changed_ids WHERE old_day != new_day
                UNION ALL
                SELECT day,
                    unnest([
                        matched - removed - greatest(-net_without_id, 0),
                        added + greatest(net_without_id, 0) - matched]),
                    false
                FROM matched_by_day)
            SELECT
                CASE WHEN is_redated THEN 'redated' WHEN delta < 0 THEN 'removed'
                    WHEN day <= {last_day} THEN 'late' ELSE 'new' END AS kind,
                coalesce(day, 0) AS day, sum(delta)::BIGINT AS net,
                sum(abs(delta))::BIGINT AS events
            FROM changes WHERE delta != 0 GROUP BY 1, 2 ORDER BY 1, 2"""
        ).df()
