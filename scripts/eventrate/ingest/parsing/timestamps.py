"""Build the SQL that splits a date column into its date text and its time of day."""

import re
from dataclasses import dataclass

from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.dates import TIME_PATTERN
from eventrate.ingest.sql import NULL_INTEGER, NULL_TEXT, quote_literal
from eventrate.ingest.word_lists import get_calendar_part

UNIX_TIME = r"(\d{9,10}|\d{12,13}|\d{15,16}|\d{18,19})(\.\d+)?"  # in s, ms, µs or ns
PACKED_TIME = r"(19|20)\d\d(0[1-9]|1[0-2])([0-2]\d|3[01])([01]\d|2[0-3])([0-5]\d){0,2}"
SERIAL_TIME = r"[1-7]\d{4}[.,]\d+"  # a spreadsheet's days since its epoch
UTC_TIME = r"(\d\d):(\d\d)(?::(\d\d)[.\d]*)? ?(?:Z|UTC|\+00(?::?00)?)$"
PERIOD_PREFIXES = {"quarter": "Q", "week": "W"}

FORMAT_SAMPLE_SIZE = 200  # the values from which a column's kind of timestamp is inferred
MIN_MATCHING_FRACTION = 0.8  # allows for notes and typing errors in a column
ROUNDING_TOLERANCE_MINUTES = 0.01  # a serial time may lie just below the minute that it means

MINUTES_PER_DAY = 1440
SECONDS_PER_HOUR = 3600
SECONDS_PER_DAY = 86400
MAX_UTC_OFFSETS = 2  # of one time zone: standard time and daylight saving time
UTC_OFFSET_STEP_SECONDS = 900  # every time zone's offset is a multiple of this
# Local midnight is at 13:00 UTC or later for offsets up to +11. New Zealand's is at 11:00 or 12:00.
MIN_EASTERN_MIDNIGHT_SECONDS = 13 * SECONDS_PER_HOUR
NEW_ZEALAND_MIDNIGHT_SECONDS = {11 * SECONDS_PER_HOUR, 12 * SECONDS_PER_HOUR}


@dataclass(frozen=True)
class DateSql:
    """SQL expressions over a TextTable's `relation`.

    Args:
        date_text: The date without its time of day, so that few values are distinct.
        time_text: The time of day as written.
        minute: Minutes from the date's midnight, which order the rows of one day.
        utc_minute: Minutes from the date's midnight in UTC, if the field states an offset.
        timezone: The IANA zone whose days are counted, or None to keep the dates as written.
        is_unix_time: Whether the column holds Unix times.
    """

    date_text: str = NULL_TEXT
    time_text: str = NULL_TEXT
    minute: str = NULL_INTEGER
    utc_minute: str = NULL_INTEGER
    timezone: str | None = None
    is_unix_time: bool = False


def mostly_matches(pattern: str, values: list[str]) -> bool:
    """Return whether more than MIN_MATCHING_FRACTION of the values match.

    Args:
        pattern: A regular expression for an entire value.
        values: A sample of one column.
    """
    match_count = sum(bool(re.fullmatch(pattern, value)) for value in values)
    return match_count > MIN_MATCHING_FRACTION * len(values)


def build_date_sql(table: TextTable, names: list[str], timezone: str | None) -> DateSql:
    """Return the SQL for each row's date and time.

    Args:
        table: The table whose `relation` the SQL refers to.
        names: One date column, several that hold parts such as year and month, or none.
        timezone: The IANA zone whose days are counted. None uses the file's own, if it has one.
    """
    if not names:
        return DateSql()
    if len(names) > 1:
        return DateSql(_join_date_parts(table, names))
    index = table.get_column_index(names[0])
    column = table.get_column_sql(names[0])
    sample = table.get_sample_values(index)[:FORMAT_SAMPLE_SIZE]
    if mostly_matches(PACKED_TIME, sample):
        minute = f"""60 * try_cast({column}[9:10] AS INT)
            + ifnull(try_cast({column}[11:12] AS INT), 0)"""
        return DateSql(f"{column}[:8]", f"{column}[9:]", minute)
    if mostly_matches(SERIAL_TIME, sample):
        fraction = f"try_cast(replace({column}, ',', '.') AS DOUBLE) % 1"
        minute = f"floor({MINUTES_PER_DAY} * ({fraction}) + {ROUNDING_TOLERANCE_MINUTES})"
        return DateSql(column, minute=f"try_cast({minute} AS INT)")
    is_unix_time = mostly_matches(UNIX_TIME, sample)
    if is_unix_time:
        column = _format_unix_time(column)
    timezone = timezone or table.timezones.get(index)
    if not timezone:
        _validate_timezone_not_needed(table, index, sample, is_unix_time)

    date_text = f"""CASE WHEN NOT contains({column}, ':') THEN {column}
        WHEN {column} LIKE '____-__-__%' THEN {column}[:10]
        ELSE regexp_replace({column}, {quote_literal(TIME_PATTERN)}, ' ') END"""
    time_text = NULL_TEXT
    minute = NULL_INTEGER
    if is_unix_time or any(":" in text for text in sample):
        time_text = f"regexp_extract({column}, {quote_literal(TIME_PATTERN)})"
        # Slicing an ISO timestamp is faster than matching TIME_PATTERN.
        iso_minute = f"60 * try_cast({column}[12:13] AS INT) + try_cast({column}[15:16] AS INT)"
        any_minute = _build_minute_sql(column, requires_offset=False)
        minute = f"if({column} LIKE '____-__-_____:__:__', {iso_minute}, {any_minute})"
    utc_minute = _build_minute_sql(column, requires_offset=True) if timezone else NULL_INTEGER
    return DateSql(date_text, time_text, minute, utc_minute, timezone, is_unix_time)


def _join_date_parts(table: TextTable, names: list[str]) -> str:
    """Return SQL that joins columns such as year and week into a label such as 2020-W5."""
    parts = []
    for name in names:
        part = table.get_column_sql(name)
        if prefix := PERIOD_PREFIXES.get(get_calendar_part(name) or ""):
            part = rf"regexp_replace({part}, '^\D*(\d\d?)(\.0+)?\D*$', '{prefix}\1')"
        parts.append(f"normalize_text({part})")
    return f"concat_ws('-', {', '.join(parts)})"


def _format_unix_time(column: str) -> str:
    """Return SQL for a Unix time as ISO text. Its number of digits gives its unit."""
    digit_count = f"length(split_part(trim({column}), '.', 1))"
    seconds = f"try_cast({column} AS DOUBLE) / 1000 ** (({digit_count} - 9) // 3)"
    return f"""if(regexp_full_match(trim({column}), {quote_literal(UNIX_TIME)}),
        strftime(make_timestamp(({seconds} * 1e6)::BIGINT), '%Y-%m-%d %H:%M:%SZ'), {column})"""


def _build_minute_sql(column: str, requires_offset: bool) -> str:
    """Return SQL for the minutes from midnight, in UTC if the field states an offset."""
    groups = "['hour', 'minute', 'meridiem', 'zone', 'sign', 'offset_hours', 'offset_minutes']"
    has_offset = "t.sign != '' OR upper(t.zone) IN ('Z', 'UTC', 'GMT')"
    condition = has_offset if requires_offset else "t.hour != ''"
    # The list comprehension binds the match to `t`, so that it is computed once.
    return f"""[CASE WHEN {condition} THEN
            60 * CASE WHEN t.meridiem = '' THEN t.hour::INT
                ELSE t.hour::INT % 12 + 12 * (t.meridiem ILIKE 'p%')::INT END + t.minute::INT
            - if(t.sign = '-', -1, 1)
                * (60 * ('0' || t.offset_hours)::INT + ('0' || t.offset_minutes)::INT)
        END FOR t IN [regexp_extract({column}, {quote_literal(TIME_PATTERN)}, {groups})]][1]"""


def _collect_utc_times(sample: list[str], is_unix_time: bool) -> set[int]:
    """Return the distinct seconds from UTC midnight. A text that is not in UTC gives 0."""
    times = set()
    for text in sample:
        if not is_unix_time:
            match = re.search(UTC_TIME, text)
            hour, minute, second = map(int, match.groups("0")) if match else (0, 0, 0)
            times.add(SECONDS_PER_HOUR * hour + 60 * minute + second)
        elif re.fullmatch(UNIX_TIME, text):
            digits = text.partition(".")[0]
            ticks_per_second = 1000 ** ((len(digits) - 9) // 3)
            times.add(int(digits) // ticks_per_second % SECONDS_PER_DAY)
    return times


def _validate_timezone_not_needed(
    table: TextTable, index: int, sample: list[str], is_unix_time: bool
) -> None:
    """Ask for `timezone` if UTC dates may differ from local ones.

    Local midnight east of Greenwich falls on the previous day in UTC.
    """
    times = _collect_utc_times(sample, is_unix_time)
    are_local_midnights = (
        0 < len(times) <= MAX_UTC_OFFSETS
        and len(set(sample)) > MAX_UTC_OFFSETS
        and all(time % UTC_OFFSET_STEP_SECONDS == 0 for time in times)
        and (max(times) >= MIN_EASTERN_MIDNIGHT_SECONDS or times == NEW_ZEALAND_MIDNIGHT_SECONDS)
    )
    if are_local_midnights or (index in table.timezones and times - {0}):
        raise AmbiguousInputError(
            f"{table.display_name}: the times in {table.header[index]!r} are stored in UTC, so "
            "the day of each depends on a time zone that the file does not give.",
            [
                SuggestedSetting("timezone", "Europe/Berlin", "or wherever they happened"),
                SuggestedSetting("timezone", "UTC", "to take the days as stored"),
            ],
            code=ParseCode.TIMEZONE_UNSPECIFIED,
            column=table.header[index],
        )
