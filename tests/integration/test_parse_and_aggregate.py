"""Parsing and aggregation together count each event once, in the right period."""

from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest
from counting import count_files, make_csv
from hypothesis import given
from hypothesis import strategies as st
from sample_log import (
    DAYS,
    MONTHLY_COUNTS,
    TABLE_COLUMNS,
    count_by_month,
    get_parse_error,
    list_suggestions,
)
from support import list_days, make_event_log

from eventrate import Problem, analyse
from eventrate.aggregation.codes import AggregationCode
from eventrate.ingest.parsing.codes import ParseCode

ID_AND_GROUP = {"id": "id", "group": "place"}


@given(
    st.lists(st.dates(date(1999, 1, 1), date(2021, 12, 31)), min_size=1, max_size=30),
    st.sampled_from(["year", "quarter", "month", "week", "day"]),
)
def test_period_labels_agree_with_strftime(days, period):
    formats = {"year": "%Y", "month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}
    labels = [day.strftime(formats.get(period, f"%Y-Q{(day.month - 1) // 3 + 1}")) for day in days]
    result = count_files(make_event_log(days), period=period, window={"start": 1999, "end": 2021})
    assert {label: count for label, count in result.counts.items() if count} == Counter(labels)
    assert sum(result.exposure.values()) == pytest.approx(23, abs=1e-9)


def test_subtotal_rows_are_not_counted_twice():
    text = "year,area,n\n2001,a,1\n2001,b,2\n2001,Total,3\n2002,a,4\n2002,Total,4\n"
    expected = {"2001": 3, "2002": 4}
    assert count_files(text, columns=TABLE_COLUMNS).counts == expected
    assert count_files(text, columns=TABLE_COLUMNS, filter={"area": "total"}).counts == expected


def test_table_of_only_totals_is_counted():
    text = "year,sex,n\n2001,Total,3\n2002,Total,4\n"
    assert count_files(text, columns=TABLE_COLUMNS).counts == {"2001": 3, "2002": 4}


@pytest.mark.parametrize("label", ["Total", "", "All pumps"])
def test_totals_row_of_undated_table_is_excluded(label):
    text = f"pump,n,hours\na,1,2\nb,2,3\nc,4,1\n{label},7,6\n"
    result = count_files(text, columns={"count": "n", "exposure": "hours"})
    assert sum(result.counts.values()) == 7


def test_ids_are_deduplicated_across_files():
    first = "id,date\n1,2019-12-31\n1,2019-12-31\n,2019-05-05\n,2019-05-05\n"
    second = "id,date\n 1.0,2020-01-01\n2,2020-06-01\n"
    assert count_files(first, second).counts == {"2019": 4, "2020": 2}
    assert count_files(first, second, columns={"id": "id"}).counts == {"2019": 3, "2020": 1}


@pytest.mark.parametrize("seed", range(3))
def test_each_id_counts_once_in_its_earliest_row(seed):
    rng = np.random.default_rng(seed)
    row_count = 600
    ids = rng.integers(0, 400, row_count)
    minutes = rng.choice(2800, row_count, replace=False)
    days = np.datetime64("2019-11-01") + (ids // 3).astype("m8[D]")
    rows = pd.DataFrame(
        {
            "id": np.where(rng.random(row_count) < 0.1, None, [f"r{i}" for i in ids]),
            "date": days + minutes.astype("m8[m]"),
            "place": rng.choice(["a", "b", "c"], row_count),
            "kind": rng.choice(["x", "y"], row_count),
        }
    )
    filtered = rows[rows.kind == "x"].sort_values("date")
    events = filtered[filtered.id.isna() | ~filtered.duplicated("id")]
    result = count_files(
        rows.to_csv(index=False), columns=ID_AND_GROUP, filter={"kind": "x"}, period="month"
    )
    assert result.counts == events.date.dt.strftime("%Y-%m").value_counts().to_dict()
    assert result.groups == events.place.value_counts().to_dict()


def test_ties_between_groups_are_broken_evenly_in_any_row_order():
    rows = [(i, DAYS[i % len(DAYS)], group) for i in range(900) for group in "abc"]
    result = count_files(make_csv("id,date,place", rows), columns=ID_AND_GROUP)
    assert list(result.groups.values()) == pytest.approx([300] * 3, abs=45)  # three sd
    index = result.notice_codes.index(AggregationCode.EVENTS_IN_SEVERAL_GROUPS)
    assert "group: 900" in result.result.notices[index].message
    reversed_result = count_files(make_csv("id,date,place", rows[::-1]), columns=ID_AND_GROUP)
    assert reversed_result.groups == result.groups


def test_earliest_row_is_found_across_utc_midnight():
    rows = [
        (1, "2020-01-01T23:50Z", "b"),
        (1, "2020-01-02T00:10Z", "a"),
        (2, "2020-03-01T09:00Z", "b"),
    ]
    text = make_csv("id,date,place", rows)
    assert count_files(text, columns=ID_AND_GROUP, timezone="Asia/Tokyo").groups == {"b": 2}


def test_earliest_row_is_found_by_serial_time():
    rows = [
        (i, 44000 + i + day_fraction, group)
        for i in range(40)
        for day_fraction, group in ((0.6, "a"), (0.1, "b"))
    ]
    assert count_files(make_csv("id,date,place", rows), columns=ID_AND_GROUP).groups == {"b": 40}


def test_event_with_rows_over_weeks_counts_once():
    days = list_days("2019-01-01", "2019-12-26")
    rows = [(f"e{i // 20 % 18}", day) for i, day in enumerate(days)]
    assert count_files(make_csv("id,date", rows), columns={"id": "id"}).counts == {"2019": 18}


def test_ids_reused_each_year_need_ids_restart():
    text = make_csv("id,date", [(i % 183, day) for i, day in enumerate(DAYS)] * 2)
    assert ("ids_restart", "year") in list_suggestions(get_parse_error(text, columns={"id": "id"}))
    assert count_by_month(text, columns={"id": "id"}, ids_restart="year") == MONTHLY_COUNTS


@pytest.mark.parametrize(
    ("periods", "config", "first_label"),
    [
        (pd.period_range("2020Q1", periods=3, freq="Q-MAR"), {"period": "quarter"}, "2019-Q2"),
        (pd.period_range("2020", periods=3, freq="Y-JUN"), {"year_start": 7}, "2019/20"),
    ],
)
def test_dataframe_with_fiscal_periods_and_surrogates_is_counted(periods, config, first_label):
    notes = pd.Series(["\ud800"] * 3, dtype=object)
    frame = pd.DataFrame({"date": periods, "n": [7, 9, 8], "note": notes})
    table = analyse(frame, columns={"count": "n"}, **config).tables["counts"]
    assert table.set_index("period")["count"][first_label] == 7


def test_dataframe_with_many_missing_dates_is_rejected():
    with pytest.raises(Problem) as caught:
        analyse(pd.DataFrame({"date": pd.to_datetime([*DAYS, *[None] * 300])}))
    assert caught.value.code is ParseCode.BLANK_DATES
