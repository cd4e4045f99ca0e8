"""Detect a filtered value that the source renames, which would turn entire periods into zeros."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

from eventrate.calendar import Calendar, to_date
from eventrate.config import AggregationSettings
from eventrate.config.data_settings import serialize_filter
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.parsing.filters import list_spellings
from eventrate.ingest.parsing.personal_data import suggest_exemption
from eventrate.ingest.validation.codes import ValidationCode
from eventrate.ingest.word_lists import normalize_name, split_words

# A value's absence is implausible where this many of its rows are expected.
MIN_EXPECTED_LOG_ROWS = 10
MIN_EXPECTED_TABLE_ROWS = 1  # a table has a row at every date
MIN_OLD_VALUE_ROWS = 2  # one row gives no rate
MIN_NEW_VALUE_SHARE = 0.5  # of those expected rows, below which the new rate is unreliable
# The new value may start this far from the end of the old: one period, plus a share of their
# joint span, plus (in a log) the mean waiting time for a number of events.
TRANSITION_SPAN_SHARE = 0.1
TRANSITION_EVENT_COUNT = 5
# The two values must have similar texts, or rates within this factor.
MIN_TEXT_SIMILARITY = 0.6
MAX_RATE_RATIO = 2
MAX_CHECKED_VALUES = 200  # each is compared with every value of the column


@dataclass(frozen=True)
class CategorySpan:
    """The periods in which a value occurs, as inclusive indices at the file's frequency."""

    text: str
    first_period: int
    last_period: int
    row_count: int

    @property
    def rate(self) -> float:
        return self.row_count / (self.last_period - self.first_period + 1)

    def reverse_time(self) -> CategorySpan:
        return CategorySpan(self.text, -self.last_period, -self.first_period, self.row_count)


def _collect_spans(rows: ParsedRows, column: str, frequency: Calendar) -> dict[str, CategorySpan]:
    """Return the span of each value in `column` over all files, by its text in lower case."""
    spans: dict[str, CategorySpan] = {}
    for parsed_table in rows.parsed_tables:
        for text, (*days, row_count) in parsed_table.filters[column].value_spans.items():
            first_period, last_period = frequency.get_period_index(days).tolist()
            if existing := spans.get(text.lower()):
                first_period = min(first_period, existing.first_period)
                last_period = max(last_period, existing.last_period)
                row_count += existing.row_count
            spans[text.lower()] = CategorySpan(text, first_period, last_period, row_count)
    return spans


def _are_similar(first_text: str, second_text: str) -> bool:
    first_words = split_words(first_text)
    second_words = split_words(second_text)
    return (
        first_words in second_words
        or second_words in first_words
        or SequenceMatcher(None, first_words, second_words).ratio() >= MIN_TEXT_SIMILARITY
    )


def _starts_at_end_of(new: CategorySpan, old: CategorySpan, is_log: bool) -> bool:
    tolerance = 1 + TRANSITION_SPAN_SHARE * (new.last_period - old.first_period)
    if is_log:
        tolerance += TRANSITION_EVENT_COUNT / min(old.rate, new.rate)
    is_later = new.first_period > old.first_period and new.last_period > old.last_period
    return is_later and abs(new.first_period - old.last_period) <= tolerance


def _find_successor(
    old: CategorySpan, spans: list[CategorySpan], is_log: bool
) -> CategorySpan | None:
    """Return the value that starts where `old` ends, if the absence of each is implausible."""
    min_expected_rows = MIN_EXPECTED_LOG_ROWS if is_log else MIN_EXPECTED_TABLE_ROWS
    first_period = min(span.first_period for span in spans)
    last_period = max(span.last_period for span in spans)
    if (
        old.rate * (last_period - old.last_period) < min_expected_rows
        or old.row_count < MIN_OLD_VALUE_ROWS
    ):
        return None
    candidates = []
    for new in spans:
        has_reliable_rate = new.row_count >= MIN_NEW_VALUE_SHARE * min_expected_rows
        was_absent = new.rate * (new.first_period - first_period) >= min_expected_rows
        if has_reliable_rate and was_absent and _starts_at_end_of(new, old, is_log):
            is_similar = _are_similar(old.text, new.text)
            if is_similar or 1 / MAX_RATE_RATIO <= new.rate / old.rate <= MAX_RATE_RATIO:
                candidates.append((not is_similar, abs(new.rate - old.rate), new.text, new))
    return min(candidates)[-1] if candidates else None


def _find_rename(
    spans: dict[str, CategorySpan], listed_texts: list[str], is_log: bool
) -> tuple[CategorySpan, CategorySpan] | None:
    """Return an old and a new value, of which only one is in `listed_texts`."""
    forward_spans = list(spans.values())
    backward_spans = [span.reverse_time() for span in forward_spans]
    listed_spans = [spans[text] for text in listed_texts if text in spans]
    for span in listed_spans[:MAX_CHECKED_VALUES]:
        successor = _find_successor(span, forward_spans, is_log)
        if successor and successor.text.lower() not in listed_texts:
            return span, successor
        predecessor = _find_successor(span.reverse_time(), backward_spans, is_log)
        if predecessor and predecessor.text.lower() not in listed_texts:
            return predecessor.reverse_time(), span
    return None


def _suggest_merge(
    rows: ParsedRows, column: str, values: list[Any], settings: AggregationSettings
) -> SuggestedSetting:
    if not rows.personal.can_quote(column, map(str, values)):
        return suggest_exemption(column, settings.not_personal)
    rules = rows.personal.redact_filter(serialize_filter(settings.filter))
    return SuggestedSetting("filter", rules | {column: values}, "one thing")


def validate_filter_values(
    rows: ParsedRows, frequency: Calendar, settings: AggregationSettings
) -> None:
    """Raise an AmbiguousInputError if a value in `filter` seems to have been renamed.

    Args:
        rows: An event log or a count table.
        frequency: The period that one row covers.
        settings: Gives `filter`, and the columns that `not_renamed` exempts.
    """
    exempt_names = set(map(normalize_name, settings.not_renamed))
    for column, rule in settings.filter.items():
        if not isinstance(rule, list) or normalize_name(column) in exempt_names:
            continue
        listed_texts = [text.lower() for text in list_spellings(rule)]
        rename = _find_rename(_collect_spans(rows, column, frequency), listed_texts, rows.is_log)
        if not rename:
            continue
        old, new = rename
        unlisted = new if old.text.lower() in listed_texts else old
        rename_date = to_date(int(frequency.get_start_day(new.first_period)))
        texts = [old.text, new.text]
        raise AmbiguousInputError(
            f"filter: in the column {column!r} of {rows.display_name}, "
            f"{rows.personal.quote(column, old.text)} ends and "
            f"{rows.personal.quote(column, new.text)} begins at about {rename_date:%Y-%m}, "
            "as if it was renamed.",
            [
                _suggest_merge(rows, column, [*rule, unlisted.text], settings),
                SuggestedSetting("not_renamed", [*settings.not_renamed, column], "they differ"),
            ],
            code=ValidationCode.FILTER_VALUE_RENAMED,
            column=column,
            values=texts if rows.personal.can_quote(column, texts) else [],
        )
