"""The shrinkage and growth checks, between a stored run and changed inputs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from archived_runs import compare_with_last_run, publish_run

from eventrate.archive.source_checks import SourceChangeCode as Code
from eventrate.archive.source_checks import SourceChangeError

POPULATIONS = {"A": 51_300, "B": 43_700, "C": 36_100, "D": 27_900, "E": 11_200}
EVENT_COUNTS = {"A": 700, "B": 600, "C": 500, "D": 400, "E": 77}
BY_AREA = {"columns": {"group": "area"}}
WITH_POPULATION = {"exposure": {"source": "population.csv"}, "add_up": ["area"]}


def make_events(event_counts=EVENT_COUNTS, start="2018-01-01", end="2020-12-31"):
    days = pd.date_range(start, end).strftime("%Y-%m-%d")
    areas = np.repeat(list(event_counts), list(event_counts.values()))
    return pd.DataFrame({"date": np.random.default_rng(0).choice(days, len(areas)), "area": areas})


def write_events(events):
    for path in Path().glob("events-*.csv"):
        path.unlink()
    for area, rows in events.groupby("area"):
        rows.to_csv(f"events-{area}.csv", index=False)


def write_population(populations):
    table = pd.DataFrame({"area": list(populations), "population": list(populations.values())})
    table.to_csv("population.csv", index=False)


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_events().to_csv("log.csv", index=False)
    write_events(make_events())
    write_population(POPULATIONS)


def store_run(source="log.csv", stored_as_of="2021-06-01", **config):
    """Publish a run, and return a function that checks the current inputs against it."""
    publish_run(source, {"as_of": stored_as_of}, **config)

    def get_error(source=source, **overrides):
        comparison = compare_with_last_run(source, **config | overrides)
        try:
            comparison.validate_inputs()
        except SourceChangeError as error:
            return error
        return None

    return get_error


def get_code(error):
    return error.code if error else None


def test_one_small_file_of_several_is_checked():
    get_error = store_run("events-*.csv")
    events = make_events()
    others = events[events.area != "E"]
    small = events[events.area == "E"]
    for changed, expected in (
        (others, Code.FILE_SHRANK),
        (pd.concat([others, small[:30]]), Code.FILE_SHRANK),
        (pd.concat([events, small]), Code.FILE_GREW),
    ):
        write_events(changed)
        assert get_error().code == expected
    assert get_error(accept_growth=True) is None


def test_renamed_file_with_corrections_and_new_events_passes():
    get_error = store_run("events-*.csv")
    added = make_events({"D": 600}, "2021-01-01", "2021-12-31")
    write_events(pd.concat([make_events()[5:], added]))
    Path("events-E.csv").rename("events-renamed.csv")
    assert get_error() is None


def test_population_table_is_checked():
    get_error = store_run(**WITH_POPULATION)
    for areas in ("AB", "ABCD"):
        write_population({area: POPULATIONS[area] for area in areas})
        assert get_error().code == Code.EXPOSURE_SHRANK
    assert get_error(accept_shrinkage=True) is None
    write_population({area: 2 * size for area, size in POPULATIONS.items()})
    assert get_error().code == Code.EXPOSURE_GREW
    write_population({area: 0.95 * size for area, size in POPULATIONS.items()})
    assert get_error(exposure={"source": "population.csv", "per": 1000}) is None


@pytest.mark.parametrize("labels", [{"year": range(2015, 2020)}, {"area": list("ABCDE")}])
def test_exposure_column_is_checked(labels):
    table = pd.DataFrame({**labels, "n": [30, 41, 35, 38, 33], "hours": [90, 95, 99, 97, 92]})
    table.to_csv("table.csv", index=False)
    label_columns = {"date": "year"} if "year" in labels else {"date": None, "group": "area"}
    get_error = store_run("table.csv", columns={"count": "n", "exposure": "hours", **label_columns})
    for hours, expected in ((9, Code.EXPOSURE_SHRANK), (200, Code.EXPOSURE_GREW), (95, None)):
        table.loc[0, "hours"] = hours
        table.to_csv("table.csv", index=False)
        assert get_code(get_error()) == expected


def test_each_group_is_checked():
    get_error = store_run(**BY_AREA, **WITH_POPULATION)
    events = make_events()
    added = make_events(start="2021-01-01", end="2021-12-31")
    for changed, expected in (
        (pd.concat([events[events.area != "E"], added]), Code.GROUP_SHRANK),
        (pd.concat([events, events[events.area == "E"]]), Code.GROUP_GREW),
        (events.assign(area=""), Code.GROUP_COLUMN_EMPTIED),
        (pd.concat([events, added.assign(area="")]), Code.GROUP_COLUMN_EMPTIED),
        (pd.concat([events[:-3], added]), None),
    ):
        changed.to_csv("log.csv", index=False)
        assert get_code(get_error()) == expected
    write_population(POPULATIONS | {"E": 1_000})
    assert get_error().code == Code.EXPOSURE_SHRANK


def test_message_has_no_counts_with_suppress_below():
    get_error = store_run(**BY_AREA, suppress_below=10)
    make_events()[:-70].to_csv("log.csv", index=False)
    error = get_error()
    assert error.code == Code.GROUP_SHRANK
    assert not any(map(str.isdigit, str(error)))


def test_turning_on_suppress_below_is_not_shrinkage():
    get_error = store_run(**BY_AREA, filter={"area": ["A", "B"]})
    make_events()[1:].to_csv("log.csv", index=False)
    assert get_error(suppress_below=10) is None


def test_only_explicit_as_of_skips_checks():
    get_error = store_run(stored_as_of="2999-01-01")
    make_events()[:1000].to_csv("log.csv", index=False)
    assert get_error().code == Code.EVENTS_SHRANK
    assert get_error(as_of="2020-06-01") is None


@pytest.mark.parametrize(
    ("old_query", "new_query", "expected"),
    [
        ("api_key=first", "api_key=second", Code.EVENTS_SHRANK),
        ("area=all&$$app_token=first", "area=all&$$app_token=second", Code.EVENTS_SHRANK),
        ("area=all", "area=all&api_key=first", Code.EVENTS_SHRANK),
        ("area=all", "area=some", None),
        ("api_key=first", "api_key=first&area=some", None),
    ],
)
def test_changed_credential_does_not_skip_checks(feed, old_query, new_query, expected):
    feed.body = make_events().to_csv(index=False).encode()
    get_error = store_run(f"{feed.url}?{old_query}")
    feed.body = make_events()[:1000].to_csv(index=False).encode()
    assert get_code(get_error(f"{feed.url}?{new_query}")) == expected


def test_added_source_explains_growth_but_no_loss():
    get_error = store_run()
    make_events({"F": 3000}).to_csv("other.csv", index=False)
    assert get_error(["log.csv", "other.csv"]) is None
    make_events({"A": 800}, "2021-01-01", "2021-12-31").to_csv("other.csv", index=False)
    make_events()[:1000].to_csv("log.csv", index=False)
    assert get_error(["log.csv", "other.csv"]).code == Code.EVENTS_SHRANK
    assert get_error("other.csv") is None


@pytest.mark.parametrize("edit", [{"suppress_below": 10}, {"week_start": "sunday"}])
def test_edit_that_selects_no_rows_does_not_skip_checks(edit):
    get_error = store_run(**BY_AREA)
    make_events()[:1000].to_csv("log.csv", index=False)
    assert get_error(**edit).code == Code.EVENTS_SHRANK


def write_yearly_sizes(last_sizes=None):
    """Write 2015 to 2019 for three areas, and 2020 with `last_sizes` if they are given."""
    sizes = {"A": 5_000_000, "B": 60_000, "C": 20}
    sizes_by_year = dict.fromkeys(range(2015, 2020), sizes)
    if last_sizes is not None:
        sizes_by_year[2020] = sizes | last_sizes
    rows = [
        (year, area, 1 + size // 10_000 + year % 3, year_sizes[area] + year % 7)
        for year, year_sizes in sizes_by_year.items()
        for area, size in sizes.items()
    ]
    pd.DataFrame(rows, columns=["year", "area", "n", "size"]).to_csv("table.csv", index=False)


@pytest.mark.parametrize(
    ("kind", "cases"),
    [
        (
            "population",
            [
                ({"A": 5_100_000, "C": 60}, None),
                ({"A": 5_000}, Code.NEW_EXPOSURE_SHRANK),
                ({"B": 600_000}, Code.NEW_EXPOSURE_GREW),
                ({"B": 6_000}, Code.NEW_EXPOSURE_SHRANK),
            ],
        ),
        ("amount", [({"A": 500_000, "C": 9_000}, None), ({"A": 5_000}, Code.NEW_EXPOSURE_SHRANK)]),
    ],
)
def test_exposure_of_new_period_is_checked(kind, cases):
    write_yearly_sizes()
    columns = {"date": "year", "count": "n", "exposure": "size", "group": "area"}
    get_error = store_run("table.csv", columns=columns, exposure={"kind": kind, "per": 1000})
    for last_sizes, expected in cases:
        write_yearly_sizes(last_sizes)
        assert get_code(get_error()) == expected
    assert get_error(accept_shrinkage=True) is None


def test_truncated_population_stops_when_only_time_makes_its_period_used():
    table = pd.DataFrame({"year": [2018, 2019, 2020], "population": [5_000_000, 5_001_000, 5_002]})
    table.to_csv("population.csv", index=False)
    get_error = store_run(exposure={"source": "population.csv"}, as_of="2021-01-02")
    assert get_error(as_of="2021-06-01").code == Code.NEW_EXPOSURE_SHRANK


def test_used_periods_that_vanish_are_shrinkage():
    get_error = store_run(period="month", stored_as_of="2021-01-01")
    events = make_events()
    assert get_error(exclude=["2020-11"]) is None
    for is_kept in (events.date < "2020-11", ~events.date.str.startswith("2019-05")):
        events[is_kept].to_csv("log.csv", index=False)
        assert get_error().code == Code.PERIODS_EMPTIED
    assert get_error(accept_shrinkage=True) is None
    assert get_error(exclude=["2019-05"]) is None
    oldest_month = events.date.min()[:7]
    events[~events.date.str.startswith(oldest_month)].to_csv("log.csv", index=False)
    assert get_error() is None  # as in a feed that keeps only recent events
    events[1:].to_csv("log.csv", index=False)
    for edit in ({"settle_days": 9999}, {"window": {"end": "2020-09"}}, {"as_of": "2020-10-01"}):
        assert get_error(**edit) is None


@pytest.mark.parametrize("config", [BY_AREA, BY_AREA | {"suppress_below": 10}])
def test_small_group_may_move_only_to_existing_groups(config):
    pending = make_events({"Pending": 25}, "2020-10-01")
    pd.concat([make_events(), pending]).to_csv("log.csv", index=False)
    get_error = store_run(**config)
    late = make_events({"A": 30}, "2019-01-01", "2019-12-31")
    for replacement, expected in (
        (pending.assign(area=np.resize(list("ABCD"), 25)), None),
        (pending[:0], Code.GROUP_SHRANK),
        (pending.assign(area="Awaiting"), Code.GROUP_SHRANK),
        (pending.assign(area=""), Code.GROUP_SHRANK),
    ):
        pd.concat([make_events(), replacement, late]).to_csv("log.csv", index=False)
        assert get_code(get_error()) == expected


def test_large_group_may_not_move_to_an_existing_group():
    get_error = store_run(**BY_AREA)
    make_events().replace({"area": {"B": "A"}}).to_csv("log.csv", index=False)
    assert get_error().code == Code.GROUP_SHRANK
