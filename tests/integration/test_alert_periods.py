"""Which periods a run tests for anomalies, given the runs before it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from archived_runs import ARCHIVE, compare_with_last_run, publish_run
from group_tables import analyse_group_matrix
from support import make_series, make_yearly_table

from eventrate import analyse
from eventrate.analysis.alerts import (
    find_changed_periods,
    find_earlier_anomalies,
    hash_group_counts,
)
from eventrate.archive.alert_periods import find_anomalies_since_last_run
from eventrate.archive.index_pages import write_index
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.dynamic.baseline import compute_baselines
from eventrate.report.summary import build_summary

YEARLY = {"columns": {"date": "year", "count": "n"}}
BY_SITE = {"columns": {"date": "year", "count": "n", "group": "site"}}


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def format_counts(years, overrides):
    """A table with a count of 50 in each of `years` that `overrides` does not have."""
    return "year,n\n" + "".join(f"{year},{overrides.get(year, 50)}\n" for year in years)


def write_counts(stop_year, overrides):
    Path("table.csv").write_text(format_counts(range(2010, stop_year), overrides))


def write_site_counts(overrides):
    keys = [(year, site) for year in range(2010, 2020) for site in "ABCDEF"]
    rows = (f"{year},{site},{overrides.get((year, site), 50)}\n" for year, site in keys)
    Path("table.csv").write_text("year,site,n\n" + "".join(rows))


def find_anomalies(source="table.csv", **config):
    comparison = compare_with_last_run(source, **config)
    return find_anomalies_since_last_run(
        ARCHIVE, comparison.compute_changes(), comparison.results, comparison.settings
    )


def find_unusual_totals(source="table.csv", **config):
    anomalies = find_anomalies(source, **YEARLY | config)
    return [(anomaly.period, anomaly.total.direction) for anomaly in anomalies]


def summarise_with_periods(analysis, periods):
    anomalies = find_earlier_anomalies(analysis.context.results, analysis.settings, periods)
    return build_summary(replace(analysis.context, earlier_anomalies=anomalies), analysis.snapshots)


@pytest.mark.parametrize(("per_year", "indexes"), [(1, [3, 6, 9]), (12, [3, 10, 23, 44, 58])])
def test_earlier_baselines_equal_those_of_a_truncated_series(per_year, indexes):
    counts = np.random.default_rng(0).poisson(50, 60)
    counts[[4, 21, 22]] = 200
    series = make_series(counts, per_year=per_year, used=np.arange(60) != 8)
    baselines = compute_baselines(series, indexes, JEFFREYS_PRIOR)
    for index in indexes:
        expected = compute_baselines(series[: index + 1], [index], JEFFREYS_PRIOR)[index]
        actual = baselines[index]
        assert actual.omitted == expected.omitted
        assert (actual.count.mean, actual.count.sd) == pytest.approx(
            (expected.count.mean, expected.count.sd)
        )


def test_changed_periods_are_new_revised_or_newly_used():
    def analyse_counts(counts, distances, **config):
        columns = {"count": "n", "exposure": "km"}
        return analyse(make_yearly_table(counts, km=distances), columns=columns, **config)

    previous = analyse_counts([50] * 5, [10] * 5, exclude=["2013"]).tables["counts"]
    current = analyse_counts([50, 51, 50, 50, 50, 50], [10, 10, 11, 10, 10, 10])
    assert find_changed_periods(current.counts, previous) == {"2011", "2012", "2013", "2015"}
    rescaled = analyse_counts([50] * 5, [10] * 5, exclude=["2013"], exposure={"per": 1000})
    assert find_changed_periods(rescaled.counts, previous) == set()


def test_middle_month_of_three_new_ones_raises_an_alert():
    months = pd.period_range("2018", periods=27, freq="M").astype(str)
    counts = [50] * 10 + [250] + [50] * 14 + [250, 50]
    analysis = analyse(
        pd.DataFrame({"date": months, "n": counts}), columns={"count": "n"}, period="month"
    )
    assert analysis.summary["alerts"] == []
    summary = summarise_with_periods(analysis, set(months[-3:]))
    assert [(a["period"], a["direction"]) for a in summary["alerts"]] == [("2020-02", "high")]
    assert "250 is unusually high" in summary["answer"]


def test_revision_between_groups_raises_alerts_without_a_small_count():
    counts = np.full((6, 14), 40)
    before = hash_group_counts(analyse_group_matrix(counts, "month").counts)
    counts[[1, 2], 11] = 77, 3
    analysis = analyse_group_matrix(counts, "month")
    after = hash_group_counts(analysis.counts)
    assert [period for period in after if after[period] != before[period]] == ["2010-12"]
    alerts = summarise_with_periods(analysis, set(after))["alerts"]
    assert sorted((a["period"], a["message"][:4], a["direction"]) for a in alerts) == [
        ("2010-12", "g001", "high"),
        ("2010-12", "g002", "low"),
    ]
    suppressed = summarise_with_periods(
        analyse_group_matrix(counts, "month", suppress_below=10), {"2010-12"}
    )
    assert suppressed["alerts"][-1]["key"] == "2010-12-group-others"
    assert "g002" not in str(suppressed["alerts"])


@pytest.mark.parametrize(
    ("old_count", "new_count", "expected"),
    [(250, 249, []), (50, 250, [("2016", "high")]), (250, 5, [("2016", "low")])],
)
def test_revision_alerts_only_in_a_new_direction(old_count, new_count, expected):
    write_counts(2020, {2016: old_count})
    publish_run("table.csv", **YEARLY)
    write_counts(2021, {2016: new_count})
    assert find_unusual_totals() == expected


@pytest.mark.parametrize("has_private_file", [True, False])
def test_revision_alerts_only_for_a_newly_unusual_group(has_private_file):
    write_site_counts({(2016, "A"): 250})
    run = publish_run("table.csv", **BY_SITE)
    if not has_private_file:
        ARCHIVE.get_group_vintage_path(run.name).unlink()
    write_site_counts({(2016, "A"): 249})
    assert find_anomalies(**BY_SITE) == []
    write_site_counts({(2016, "A"): 250, (2016, "B"): 150})
    (anomaly,) = find_anomalies(**BY_SITE)
    assert (anomaly.period, anomaly.total) == ("2016", None)
    assert anomaly.groups.unusual == ["B"] if has_private_file else "B" in anomaly.groups.unusual


@pytest.mark.parametrize("one_off", [{"as_of": "2015-06-01"}, {"window": {"end": "2014"}}])
def test_one_off_run_does_not_make_history_new(one_off):
    write_counts(2020, {2016: 250})
    publish_run("table.csv", **YEARLY)
    publish_run("table.csv", **YEARLY, **one_off)
    write_counts(2023, {2016: 249, 2021: 5})
    assert find_unusual_totals() == [("2021", "low")]


def test_periods_after_the_last_used_are_tested_after_an_edit():
    write_counts(2020, {2016: 250})
    publish_run("table.csv", **YEARLY)
    Path("added.csv").write_text(format_counts(range(2020, 2023), {2021: 5}))
    assert find_unusual_totals(["table.csv", "added.csv"]) == [("2021", "low")]


def test_period_that_another_config_used_with_the_same_count_is_not_new():
    write_counts(2020, {2016: 250})
    publish_run("table.csv", **YEARLY)
    Path("short.csv").write_text(format_counts(range(2010, 2015), {}))
    publish_run("short.csv", **YEARLY)
    assert find_unusual_totals() == []


def test_changed_api_key_keeps_revisions_and_the_index_plot(feed):
    feed.body = format_counts(range(2010, 2020), {}).encode()
    publish_run(f"{feed.url}?api_key=first", **YEARLY)
    feed.body = format_counts(range(2010, 2020), {2016: 250}).encode()
    assert find_unusual_totals(f"{feed.url}?api_key=second") == [("2016", "high")]
    publish_run(f"{feed.url}?api_key=second", **YEARLY)
    write_index(ARCHIVE)
    assert (ARCHIVE.directory / "index.html").read_text().count("<circle") == 2


def test_index_plot_includes_a_run_whose_manifest_masks_less(feed):
    url = feed.url.replace("events.csv", f"{'0a' * 20}/events.csv")
    feed.body = format_counts(range(2010, 2020), {}).encode()
    config = publish_run(url, **YEARLY).manifest["config"]
    assert config["source"] != [url]
    publish_run(url, {"config": config | {"source": [url]}}, **YEARLY)
    write_index(ARCHIVE)
    assert (ARCHIVE.directory / "index.html").read_text().count("<circle") == 2
