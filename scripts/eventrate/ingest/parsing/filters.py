"""Translate the config's filter to SQL, and record which of its values occur in a file."""

import difflib
import re
from dataclasses import dataclass

from eventrate.config.data_settings import FilterBounds, FilterRule
from eventrate.errors import MAX_QUOTED_VALUES
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.parsing.row_selection import RowSelection
from eventrate.ingest.sql import quote_literal
from eventrate.ingest.word_lists import MISSING_VALUE_PATTERN, split_words

BOOLEAN_SPELLINGS = {True: "true yes on y t 1", False: "false no off n f 0"}
MIN_SIMILARITY = 0.75  # difflib's ratio, from which a value is taken for a misspelling
MAX_COMPARED_VALUES = 50_000  # bounds the search for a misspelling
MAX_SPANS = 2000  # bounds the search for a renamed value
SPAN_TRIM_FRACTION = 0.02  # of a value's rows at each end, so that outliers do not extend its span
# A message lists a value only if it is too frequent, in too coarse a column, to identify a person.
MIN_QUOTABLE_ROW_COUNT = 5
MAX_QUOTABLE_DISTINCT_VALUES = 999


@dataclass(frozen=True)
class FilterMatches:
    """How the values that the filter names for one column compare with those in a file.

    Args:
        matched: The named values that occur.
        unmatched: The others, each with a similar value that occurs, if there is one.
        frequent_values: The most frequent values that the filter does not name, if safe to quote.
        value_spans: The first day number, last day number and row count of each frequent value.
    """

    matched: list[str]
    unmatched: dict[str, str | None]
    frequent_values: list[str]
    value_spans: dict[str, tuple[int, int, int]]


def list_spellings(values: list[bool | str]) -> list[str]:
    """Return the texts that a filter's values match.

    Args:
        values: A boolean expands to its spellings, since YAML parses `yes` and `no` as booleans.
    """
    texts = []
    for value in values:
        texts += BOOLEAN_SPELLINGS[value].split() if isinstance(value, bool) else [value]
    return texts


def _build_membership_sql(column: str, values: list[bool | str]) -> str:
    def normalize(sql: str) -> str:
        return f"coalesce(lower(normalize_text({sql})), '')"

    options = ", ".join(normalize(quote_literal(text)) for text in list_spellings(values))
    return f"{normalize(column)} IN ({options})"


def _build_number_sql(column: str) -> str:
    """The result is NULL for 1,234, whose comma is ambiguous."""
    with_point = rf"regexp_replace(normalize_text({column}), '^(-?\d+),(\d\d?)$', '\1.\2')"
    return f"try_cast({with_point} AS DOUBLE)"


def build_filter_sql(column: str, rule: FilterRule) -> str:
    """Return the SQL condition under which the SQL expression `column` matches `rule`."""
    if not isinstance(rule, FilterBounds):
        return _build_membership_sql(column, rule)
    conditions = [f"NOT {_build_membership_sql(column, rule.excluded)}"] if rule.excluded else []
    number = _build_number_sql(column)
    for operator, bound in ((">=", rule.min), ("<=", rule.max)):
        if bound is not None:
            conditions.append(f"coalesce({number} {operator} {bound} AND {number} < 'inf', false)")
    return f"({' AND '.join(conditions)})"


def _find_similar_value(value: str, candidates: list[str]) -> str | None:
    """Only values with the same numbers are compared, since codes differ by a digit."""

    def normalize(text: str) -> str:
        return re.sub(r"(?<!\d)0+(?=\d)| ", "", split_words(text))

    numbers = re.findall(r"\d+", normalize(value))
    candidates_by_key = {
        normalize(text): text
        for text in candidates
        if re.findall(r"\d+", normalize(text)) == numbers
    }
    keys = difflib.get_close_matches(
        normalize(value), candidates_by_key, n=1, cutoff=MIN_SIMILARITY
    )
    return candidates_by_key[keys[0]] if keys else None


def _compute_value_spans(
    selection: RowSelection, column: str, date_format: str
) -> dict[str, tuple[int, int, int]]:
    spans = selection.fetch_all(
        f"""WITH daily AS (
            SELECT coalesce(normalize_text(text), '') AS text, day, sum(row_count) AS row_count
            FROM (
                SELECT {column} AS text, days."{date_format}" AS day, sum(row_count) AS row_count
                FROM {selection.sql} JOIN days ON date_text = days.text GROUP BY 1, 2)
            GROUP BY 1, 2),
        accumulated AS (
            SELECT *, sum(row_count) OVER (PARTITION BY text ORDER BY day) AS cumulative,
                sum(row_count) OVER (PARTITION BY text) AS total FROM daily)
        SELECT text, min(day), max(day), max(total)::BIGINT FROM accumulated
        WHERE cumulative > {SPAN_TRIM_FRACTION} * total
            AND cumulative - row_count < (1 - {SPAN_TRIM_FRACTION}) * total
        GROUP BY 1 ORDER BY 4 DESC, 1 LIMIT {MAX_SPANS}"""
    )
    return {text: (first, last, row_count) for text, first, last, row_count in spans}


def exclude_non_numeric_values(
    selection: RowSelection, column: str, name: str, rule: FilterRule
) -> None:
    """Exclude or report the values that a rule's `min` or `max` cannot be compared with."""
    if not isinstance(rule, FilterBounds) or (rule.min is None and rule.max is None):
        return
    text = f"coalesce(normalize_text({column}), '')"
    is_missing = f"regexp_full_match({text}, {quote_literal(MISSING_VALUE_PATTERN)})"
    is_listed = _build_membership_sql(column, rule.excluded) if rule.excluded else "false"
    selection.exclude_invalid_rows(
        ExclusionReason.FILTER_VALUE_NOT_NUMERIC,
        f"{_build_number_sql(column)} IS NULL AND NOT {is_missing} AND NOT {is_listed}",
        {column: name},
        "is not a number, so the filter's min or max cannot judge it. List it under `not`",
    )


def match_filter_values(
    selection: RowSelection, column: str, rule: FilterRule, date_format: str | None
) -> FilterMatches:
    """Compare the values that a rule names with those in the file.

    Args:
        selection: The rows to search.
        column: The filtered column's alias in `raw`.
        rule: That column's rule.
        date_format: The column of the table `days` to use, or None if the file is undated.
    """
    named_values = rule.excluded if isinstance(rule, FilterBounds) else rule
    selection.db.execute(
        f"""CREATE OR REPLACE TABLE value_counts AS
        SELECT coalesce(normalize_text(text), '') AS text, sum(row_count) AS row_count
        FROM (SELECT {column} AS text, sum(row_count) AS row_count
            FROM {selection.sql} GROUP BY 1)
        GROUP BY 1"""
    )

    def occurs(value: bool | str) -> bool:
        condition = _build_membership_sql("text", [value])
        return bool(selection.fetch_all(f"FROM value_counts WHERE {condition} LIMIT 1"))

    matched = list(filter(occurs, named_values))
    is_matched = _build_membership_sql("text", matched) if matched else "false"
    other_counts = selection.fetch_all(
        f"""FROM value_counts WHERE NOT {is_matched}
        ORDER BY row_count DESC, text LIMIT {MAX_COMPARED_VALUES}"""
    )
    other_values = [text for text, _ in other_counts]
    quotable_values = []
    if len(other_values) <= MAX_QUOTABLE_DISTINCT_VALUES:
        quotable_values = [text for text, count in other_counts if count >= MIN_QUOTABLE_ROW_COUNT]
    spans = {}
    if date_format and isinstance(rule, list):
        spans = _compute_value_spans(selection, column, date_format)
    return FilterMatches(
        matched=list(map(str, matched)),
        unmatched={
            str(value): _find_similar_value(str(value), other_values)
            for value in named_values
            if value not in matched
        },
        frequent_values=quotable_values[:MAX_QUOTED_VALUES],
        value_spans=spans,
    )
