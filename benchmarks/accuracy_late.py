"""Print the scores in docs/late-reports.md. Usage: accuracy_late.py DATA_DIRECTORY."""

import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

import eventrate
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.completeness.provisional import mark_provisional_periods
from eventrate.analysis.nowcast import nowcast_periods
from eventrate.api import Analysis

PROBABILITIES = np.arange(1, 20) / 20  # the first and last bound the 90% interval
COLUMNS = {"date": "date", "reported": "reported", "count": "count"}
DAYS_PER_PERIOD = {"day": 1, "week": 7}
BURN_IN_WEEKS = 26  # vintages that build the history, and are not scored
SCORED_WEEKS = 4  # the latest weeks of each vintage


def analyse_vintage(data_directory: Path, series: str, period: str, last_start: date) -> Analysis:
    """Analyse a series as of the last day of the period that starts on `last_start`."""
    as_of = last_start + timedelta(DAYS_PER_PERIOD[period] - 1)
    path = data_directory / f"delays/{series}.csv"
    return eventrate.analyse(path, columns=COLUMNS, period=period, as_of=as_of)


def tabulate_predictions(
    counts: PeriodCounts, last_start: date, period_count: int, final_counts: pd.Series
) -> pd.DataFrame:
    """Return a row for each of the latest periods: `final`, `reported`, and each quantile.

    A period without a nowcast has its reported count as every quantile.
    """
    calendar = counts.timeline.calendar
    period_length = timedelta(DAYS_PER_PERIOD[calendar.period])
    starts = [last_start - lag * period_length for lag in range(period_count)]
    labels = calendar.get_labels(np.array(starts, "M8[D]").astype(int))
    reported = counts.periods.set_index("period")["count"].reindex(labels).fillna(0)
    table = pd.DataFrame(dict.fromkeys(PROBABILITIES, reported))
    if nowcast := nowcast_periods(counts, None, 0.9):
        quantiles = {p: nowcast.quantile(p) for p in PROBABILITIES}
        table.update(pd.DataFrame(quantiles, nowcast.period_labels))
    final = final_counts.reindex(pd.to_datetime(starts), fill_value=0).to_numpy()
    return table.assign(final=final, reported=reported)


def compute_coverage(predictions: pd.DataFrame) -> float:
    lower = predictions[PROBABILITIES[0]]
    upper = predictions[PROBABILITIES[-1]]
    return predictions.final.between(lower, upper).mean()


def compute_quantile_score(predictions: pd.DataFrame) -> float:
    """Return twice the mean pinball loss."""
    errors = predictions[["final"]].to_numpy() - predictions[PROBABILITIES].to_numpy()
    return 2 * np.mean(errors * (PROBABILITIES - (errors < 0)))


def score_with_report_dates(data_directory: Path) -> pd.DataFrame:
    """Score each series in delays/peers.csv, on the dates for which the peers were scored."""
    rows = []
    for case in pd.read_csv(data_directory / "delays/peers.csv").itertuples():
        reports = pd.read_csv(data_directory / f"delays/{case.series}.csv", parse_dates=["date"])
        final_counts = reports.groupby("date")["count"].sum()
        tables = []
        for last_start in map(date.fromisoformat, case.as_of.split()):
            counts = analyse_vintage(data_directory, case.series, case.period, last_start).counts
            tables.append(tabulate_predictions(counts, last_start, case.last, final_counts))
        predictions = pd.concat(tables, ignore_index=True)
        score = compute_quantile_score(predictions)
        peer_score = min(case.NobBS, case.baselinenowcast)
        coverage = compute_coverage(predictions)
        rows.append((case.series, score, peer_score, score / peer_score, coverage))
    return pd.DataFrame(rows, columns=["series", "score", "better peer", "ratio", "coverage"])


def score_with_vintage_history(data_directory: Path) -> pd.Series:
    """Score the Post's file as of each Sunday, except in the last half-year, which is not final."""
    events = pd.read_csv(data_directory / "fatal-force/history.csv", parse_dates=["date"])
    final_dates = events.date[events.removed.isna()]
    final_counts = final_dates.dt.to_period("W").dt.start_time.value_counts()
    history = None
    tables = []
    for week_index, sunday in enumerate(pd.date_range("2015-07-05", "2020-06-28", freq="W")):
        cutoff = f"{sunday:%Y-%m-%d}T23:59:59Z"
        vintage = events[(events.added <= cutoff) & ~(events.removed <= cutoff)][["id", "date"]]
        analysis = eventrate.analyse(
            vintage, columns={"date": "date"}, period="week", as_of=sunday.date(), settle_days=0
        )
        settings = analysis.settings.model_copy(update={"settle_days": None})
        data_hash = analysis.snapshots[0].sha256
        counts = mark_provisional_periods(analysis.counts, settings, history, data_hash)
        history = counts.vintage_history
        if week_index >= BURN_IN_WEEKS:
            monday = sunday.date() - timedelta(6)
            tables.append(tabulate_predictions(counts, monday, SCORED_WEEKS, final_counts))
    predictions = pd.concat(tables, ignore_index=True)
    scores = {
        "error": (predictions.final - predictions[0.5]).abs().mean(),
        "error so far": (predictions.final - predictions.reported).abs().mean(),
        "coverage": compute_coverage(predictions),
    }
    return pd.Series(scores)


def main(data_directory: Path) -> None:
    scores = score_with_report_dates(data_directory)
    print(scores.round(3).to_string(index=False))
    print(f"Geometric mean of the ratios: {np.exp(np.log(scores.ratio).mean()):.3f}\n")
    print(score_with_vintage_history(data_directory).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
