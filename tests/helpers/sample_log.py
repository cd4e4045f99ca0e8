"""A small event log with known counts, and helpers for the tests that parse variants of it."""

from collections import Counter

import pytest
from counting import count_files
from support import list_days, make_event_log

from eventrate import Problem

DAYS = list_days("2019-01-01", "2020-12-31", 2)
EVENT_LOG = make_event_log(DAYS)
MONTHLY_COUNTS = Counter(f"{day:%Y-%m}" for day in DAYS)
TABLE_COLUMNS = {"date": "year", "count": "n"}


def insert_line(text, line_number, line):
    lines = text.splitlines(keepends=True)
    lines.insert(line_number - 1, line + "\n")
    return "".join(lines)


def count_by_month(*contents, **config):
    return count_files(*contents, period="month", **config).counts


def get_parse_error(content, **config):
    with pytest.raises(Problem) as caught:
        count_files(content, **config)
    return caught.value


def list_suggestions(error):
    return [(suggestion.key, suggestion.value) for suggestion in error.issue.suggestions]
