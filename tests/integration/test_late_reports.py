"""Late reports in an entire analysis: alerts, forecasts, the report and the archive."""

import numpy as np
import pandas as pd
import pytest
from delayed_events import (
    COLUMNS,
    analyse_as_of,
    get_date,
    get_statuses,
    get_timestamp,
    select_vintage,
    simulate_log,
)
from support import extract_text

import eventrate
from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.vintages import append_vintage
from eventrate.archive.archive import Archive
from eventrate.archive.vintage_history import hash_history, load_previous_history, store_history
from eventrate.config.loading import validate_settings
from eventrate.files import hash_json, to_json


def test_reporting_outage_does_not_lower_nowcast_or_alert():
    log = simulate_log([20] * 200)
    analysis = analyse_as_of(log[log.reported < get_timestamp(180)], 195, "week")
    medians = analysis.tables["nowcast"]["median"].to_numpy()
    assert medians[-2:] == pytest.approx(140, rel=0.2)
    assert not analysis.summary["alerts"]


def test_nowcast_table_agrees_with_api_and_report():
    analysis = analyse_as_of(simulate_log([30] * 100), 99)
    table = analysis.tables["nowcast"]
    counts = analysis.tables["counts"].set_index("period")
    assert list(table) == ["period", "reported", "median", "lower", "upper"]
    assert list(table.reported) == list(counts["count"][table.period])
    assert list(table["median"]) == list(analysis.nowcast.quantile(0.5))
    assert (table.lower >= table.reported).all()
    assert analysis.tables["forecast"].period[0] == str(get_date(100))
    summary = analysis.summary["nowcast"]
    assert summary["half_within"] == 2
    assert summary["record"]["dates"] == 12
    text = extract_text(analysis.to_html())
    assert "half of the reports arrive within 2 days" in text
    assert "Nowcasts made again for 12 earlier dates" in text


def test_outbreak_alerts_while_period_is_incomplete():
    baseline = simulate_log([10] * 217, mean_delay=5)
    assert not analyse_as_of(baseline, 216, "week").summary["alerts"]
    outbreak = simulate_log([10] * 210 + [30] * 7, mean_delay=5)
    analysis = analyse_as_of(outbreak, 216, "week")
    statuses = get_statuses(analysis)
    assert statuses.iloc[-1] != PeriodStatus.USED
    assert [alert["period"] for alert in analysis.summary["alerts"]] == [statuses.index[-1]]


def test_incomplete_year_alerts_if_count_is_already_high():
    analysis = analyse_as_of(simulate_log([1] * 2300 + [12] * 40), 2339, "year")
    (alert,) = analysis.summary["alerts"]
    assert alert["period"] == "2027"
    assert alert["direction"] == "high"
    assert analysis.summary["newest"]["unfinished"]
    assert analysis.tables["nowcast"].iloc[-1]["median"] == analysis.projection.median


@pytest.mark.parametrize(("day_count", "old_delay", "new_delay"), [(5, 4, 2), (14, 2, 10)])
def test_delay_change_does_not_change_forecast_or_alert(day_count, old_delay, new_delay):
    log = simulate_log([50] * 200)
    mean_delays = np.where(log.date >= get_timestamp(200 - day_count), new_delay, old_delay)
    delays = np.random.default_rng(1).poisson(mean_delays)
    log["reported"] = log.date + pd.to_timedelta(delays, "D")
    analysis = analyse_as_of(log, 199)
    assert not analysis.summary["alerts"]
    assert analysis.forecast.quantile(0.5)[0] == pytest.approx(50, rel=0.2)


def test_mpox_interval_covers_final_count(real_data):
    analysis = eventrate.analyse(
        real_data / "delays/mpox.csv",
        columns=COLUMNS | {"count": "count"},
        period="day",
        as_of="2022-08-01",
    )
    row = analysis.tables["nowcast"].set_index("period").loc["2022-07-30"]
    assert row.reported == 4
    assert row.lower <= 58 <= row.upper
    assert not analysis.summary["alerts"]


def run_on_vintage(project, log, day):
    select_vintage(log, day).to_csv(project.directory / "feed.csv", index=False)
    project.configure(
        source="feed.csv", columns={"date": "date"}, period="week", as_of=get_date(day)
    )
    project.run()


def replace_latest_history(project, log, vintage_days):
    """Give the latest run the history of several vintages, which is faster than running each."""
    history = None
    for day in vintage_days:
        event_days = (select_vintage(log, day).date - pd.Timestamp(0)).dt.days
        history = append_vintage(history, "day", get_date(day), str(day), event_days.value_counts())
    store_history(history, Archive(project.results).snapshot_store)
    manifest = project.read_json("manifest") | {"history": hash_history(history)}
    del manifest["checksum"]
    manifest_path = project.latest / "manifest.json"
    manifest_path.unlink()
    manifest_path.write_text(to_json(manifest | {"checksum": hash_json(manifest)}))


def test_delay_is_estimated_from_archive_and_survives_pruning(project):
    log = simulate_log([20] * 200, mean_delay=6)
    run_on_vintage(project, log, 174)
    assert project.read_json("summary")["nowcast"] is None
    replace_latest_history(project, log, range(111, 175, 7))

    run_on_vintage(project, log, 181)
    row = project.read_table("nowcast").iloc[-1]
    assert row.reported < 80 < row.lower < 140 < row.upper
    assert "Nothing to be done" in project.run()
    project.run_cli("prune", "job", "--keep", "1", "--yes")
    assert "byte for byte" in project.run_cli("reproduce")

    archive = Archive(project.results)
    config = project.read_json("manifest")["config"]

    def load_history(**overrides):
        return load_previous_history(archive, validate_settings(config | overrides))

    assert len(load_history(period="month").deltas) == 11
    assert load_history(filter={"site": "north"}) is None

    archive.snapshot_store.get_history_path(archive.latest.history_hash).unlink()
    assert f"{archive.latest.history_hash}.history" in project.run_cli("verify", code=1)
    (rebuilt,) = load_history().deltas  # from the one remaining event index
    assert sum(rebuilt.increments.values()) == len(select_vintage(log, 181))


def test_run_truncated_by_as_of_is_not_rebuilt_as_vintage(project):
    select_vintage(simulate_log([20] * 60), 59).to_csv(project.directory / "feed.csv", index=False)
    project.configure(
        source="feed.csv", columns={"date": "date"}, period="week", as_of=get_date(40)
    )
    project.run()
    manifest = project.read_json("manifest")
    assert manifest["history"] is None
    settings = validate_settings(manifest["config"])
    assert load_previous_history(Archive(project.results), settings) is None
