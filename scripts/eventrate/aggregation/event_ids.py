"""Merge the rows of a log that share an id into one event, and detect ids that are not unique."""

from eventrate.aggregation.codes import AggregationCode
from eventrate.calendar import Calendar
from eventrate.config import AggregationSettings
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting, ValidationIssue
from eventrate.ingest.parsed_rows import ParsedRows

MAX_EVENT_SPAN_DAYS = 60  # rows with one id that are further apart may be different events
# Up to this many such rows, or this fraction of all rows, get a notice instead of an error.
REUSED_ROW_ALLOWANCE = 2
MAX_REUSED_FRACTION = 0.002
MAX_REUSED_FRACTION_WITH_RESTART = 0.02  # once the user has set `ids_restart`

# A placeholder id has at least this many rows, and over this multiple of a typical id's.
MIN_PLACEHOLDER_ROWS = 5
MIN_PLACEHOLDER_RATIO = 5
TYPICAL_ID_RANK_DIVISOR = 20  # "typical" is the 95th percentile of rows per id
MAX_LARGE_EVENT_SPAN_DAYS = 1  # the rows of one large event may lie on both sides of midnight
MIN_EVENTS_PER_REPEATED_ID = 1000  # ids count as unique if they repeat no more often than this

# `packed_key` is a day and a (group, stratum) index in one integer, which is fast to compare.
LABEL_BITS = 32
LABEL_RANGE = 2**LABEL_BITS
PACKED_DAY_SQL = f"(packed_key >> {LABEL_BITS})"
# Rows are ordered by one integer. `minute` can be negative or past 1440 after a timezone shift.
MINUTE_RANGE = 8192
TIE_BREAK_BITS = 24  # of the 64 in a hash

MERGE_SUGGESTION = SuggestedSetting("ids_restart", "never", "such rows are one event")


def merge_repeated_ids(rows: ParsedRows, settings: AggregationSettings, calendar: Calendar) -> None:
    """Keep the earliest row of each id in `rows`. Each row with no id is an event of its own."""
    row_count = rows.count_rows()
    _create_event_tables(rows, _build_id_sql(settings, calendar))
    rows.sql = "(FROM event_totals)"
    rows.has_merged_ids = True
    rows.excluded_rows[ExclusionReason.DUPLICATE_ID] += row_count - rows.count_rows()
    if settings.ids_restart != "never":
        _validate_reused_ids(rows, settings, row_count)
        _validate_placeholder_ids(rows, settings)
    if event_count := _sum_over_merged_events(rows, "1", "has_several_groups"):
        message = (
            f"Events with rows in more than one group: {event_count:,}. Each counts once, in the "
            "group of its earliest row, or by lot among rows of the same time."
        )
        rows.notices.append(ValidationIssue(AggregationCode.EVENTS_IN_SEVERAL_GROUPS, message))


def _build_id_sql(settings: AggregationSettings, calendar: Calendar) -> str:
    """Return the SQL for an id that is unique across the periods in which numbering restarts."""
    date_sql = "(DATE '1970-01-01' + day::INT)"
    match settings.ids_restart:
        case "year":
            period_sql = f"year({date_sql} - INTERVAL {calendar.year_start - 1} MONTH)"
        case "month":
            period_sql = f"last_day({date_sql})"
        case "day":
            period_sql = "day"
        case _:
            return "id_hash"
    return f"if(id_hash IS NULL, NULL, hash_text(concat(id_hash, ' ', {period_sql})))"


def _create_event_tables(rows: ParsedRows, id_sql: str) -> None:
    """Create `merged_events` (repeated ids), `events` (all) and `event_totals` (by key)."""
    rows.db.execute(
        f"""CREATE OR REPLACE TABLE labels AS
            SELECT *, row_number() OVER (ORDER BY group_name, stratum) AS label_index,
                hash_text(lower(group_name || ' ' || stratum)) AS label_hash,
                hash_text(lower(group_name)) AS group_hash
            FROM (SELECT DISTINCT group_name, stratum FROM {rows.sql})"""
    )
    # A hash breaks ties within a minute, since any fixed order of groups would favour the first.
    tie_break = f"hash_text(xor(id_hash, label_hash)::VARCHAR) >> {64 - TIE_BREAK_BITS}"
    timestamp = f"day * {MINUTE_RANGE} + {MINUTE_RANGE // 2} + ifnull(minute, 0)"
    sort_key = f"(({timestamp}) * {2**TIE_BREAK_BITS} + ({tie_break})::INT)::HUGEINT"
    earliest_label = f"(min({sort_key} * {LABEL_RANGE} + label_index) & {LABEL_RANGE - 1})::BIGINT"
    rows.db.execute(
        f"""CREATE OR REPLACE VIEW keyed_rows AS
            SELECT {id_sql} AS id_hash, day * {LABEL_RANGE} + label_index AS packed_key,
                day, minute, reported, labels.*
            FROM {rows.sql} JOIN labels USING (group_name, stratum);
        CREATE OR REPLACE TABLE repeated_ids AS
            SELECT {id_sql} AS id_hash FROM {rows.sql} source WHERE source.id_hash IS NOT NULL
            GROUP BY 1 HAVING count(*) > 1;
        CREATE OR REPLACE TABLE merged_events AS
            SELECT id_hash, min(day) * {LABEL_RANGE} + {earliest_label} AS packed_key,
                min(reported) AS reported, count(*) AS row_count, max(day) - min(day) AS span_days,
                min(group_hash) != max(group_hash) AS has_several_groups
            FROM keyed_rows SEMI JOIN repeated_ids USING (id_hash) GROUP BY id_hash;
        CREATE OR REPLACE VIEW events AS
            SELECT id_hash, packed_key, reported FROM merged_events
            UNION ALL
            SELECT id_hash, packed_key, reported FROM keyed_rows
            ANTI JOIN repeated_ids USING (id_hash);
        CREATE OR REPLACE TABLE event_totals AS
            SELECT packed_key, {PACKED_DAY_SQL} AS day, group_name, stratum, reported, row_count,
                NULL::DOUBLE AS count, NULL::DOUBLE AS exposure
            FROM (SELECT packed_key, reported, count(*) AS row_count FROM events GROUP BY ALL)
            JOIN labels ON label_index = packed_key & {LABEL_RANGE - 1}"""
    )


def _sum_over_merged_events(rows: ParsedRows, term: str, condition: str = "true") -> int:
    query = f"SELECT ifnull(sum({term}), 0) FROM merged_events WHERE {condition}"
    return int(rows.db.execute(query).fetchall()[0][0])


def _validate_reused_ids(rows: ParsedRows, settings: AggregationSettings, row_count: int) -> None:
    condition = f"span_days > {MAX_EVENT_SPAN_DAYS}"
    reused_count = _sum_over_merged_events(rows, "row_count - 1", condition)
    if not reused_count:
        return
    code = AggregationCode.REUSED_IDS
    column = settings.columns.id
    statement = (
        f"In {rows.display_name}, {reused_count:,} of the rows share their {column!r} with rows "
        "that are months away."
    )
    max_fraction = MAX_REUSED_FRACTION_WITH_RESTART if settings.ids_restart else MAX_REUSED_FRACTION
    if reused_count <= max(REUSED_ROW_ALLOWANCE, max_fraction * row_count):
        message = f"{statement} Rows with one id count as one event."
        rows.notices.append(ValidationIssue(code, message, column=column))
        return
    message = f"{statement} If an id stands for 'not known', blank it."
    if settings.ids_restart:
        message += (
            " If the numbers start again in a month other than the year's first, set `year_start`."
        )
    restart_period = "month" if settings.ids_restart else "year"
    restart = SuggestedSetting("ids_restart", restart_period, "the numbers start again that often")
    raise AmbiguousInputError(message, [restart, MERGE_SUGGESTION], code=code, column=column)


def _validate_placeholder_ids(rows: ParsedRows, settings: AggregationSettings) -> None:
    """Detect an id such as 0 or 99999, which has far more rows than a typical one.

    If its rows lie within two days it may be one large event, unless other ids seldom repeat.
    """
    event_count = rows.count_rows()
    typical_rank = 1 + event_count // TYPICAL_ID_RANK_DIVISOR
    typical_id = rows.db.execute(
        f"SELECT row_count FROM merged_events ORDER BY 1 DESC LIMIT 1 OFFSET {typical_rank}"
    ).fetchall()
    typical_row_count = typical_id[0][0] if typical_id else 1
    min_row_count = max(MIN_PLACEHOLDER_ROWS, MIN_PLACEHOLDER_RATIO * typical_row_count + 1)
    condition = f"row_count >= {min_row_count}"
    if _sum_over_merged_events(rows, "1") > 1 + event_count // MIN_EVENTS_PER_REPEATED_ID:
        condition += f" AND span_days > {MAX_LARGE_EVENT_SPAN_DAYS}"
    placeholder_count = _sum_over_merged_events(rows, "row_count", condition)
    if not placeholder_count:
        return
    code = AggregationCode.PLACEHOLDER_IDS
    column = settings.columns.id
    statement = (
        f"In {rows.display_name}, {placeholder_count:,} rows have a value of {column!r} that is "
        "far commoner than the rest."
    )
    if not settings.ids_restart:
        message = f"{statement} If it stands for 'not known', blank it."
        raise AmbiguousInputError(message, [MERGE_SUGGESTION], code=code, column=column)
    message = f"{statement} Rows with one id count as one event."
    rows.notices.append(ValidationIssue(code, message, column=column))
