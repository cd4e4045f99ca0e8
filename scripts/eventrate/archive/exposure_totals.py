"""Exposure totals for the shrinkage and growth checks, in past periods and in newly used ones.

A `periods` argument is both runs' counts tables, from `changes.merge_count_tables`.
"""

import numpy as np
import pandas as pd

from eventrate.aggregation.groups import SUPPRESSED_GROUPS_LABEL
from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.archive.source_checks import (
    DOUBLED_RATIO,
    GROWN_RATIO,
    LATE_REPORT_YEARS,
    MAX_LOST_SHARE,
    Limit,
    SourceChangeCode,
    Total,
)
from eventrate.archive.source_totals import sum_by_year
from eventrate.series import FloatArray

# One year's or one small area's population can be revised much further than the total.
MAX_LOST_EXPOSURE_SHARE = 1 / 3
MIN_EXPOSURE_CHANGE = 0.001  # merging rounded rows changes their sum by less
# An amount, such as tests or flights, can change tenfold. A wrong unit changes it a thousandfold.
MAX_AMOUNT_RATIO = 100
# A small group's exposure can change by any ratio from one period to the next.
MIN_GROUP_POPULATION_CHANGE = 100  # in people
MIN_GROUP_AMOUNT_CHANGE = 0.05  # as a share of all groups' amount
COUNTED_EXPOSURE_ROWS = "Exposure: Counted"  # an outcome in the published rows.csv

OVERALL_LOSS = (Limit(SourceChangeCode.EXPOSURE_SHRANK, MAX_LOST_SHARE),)
OVERALL_GAIN = (Limit(SourceChangeCode.EXPOSURE_GREW, GROWN_RATIO - 1),)
SUBTOTAL_LOSS = (Limit(SourceChangeCode.EXPOSURE_SHRANK, MAX_LOST_EXPOSURE_SHARE),)
SUBTOTAL_GAIN = (Limit(SourceChangeCode.EXPOSURE_GREW, DOUBLED_RATIO - 1),)
NEW_POPULATION_LIMITS = (
    Limit(SourceChangeCode.NEW_EXPOSURE_SHRANK, MAX_LOST_EXPOSURE_SHARE),
    Limit(SourceChangeCode.NEW_EXPOSURE_GREW, DOUBLED_RATIO - 1),
)
NEW_AMOUNT_LIMITS = (
    Limit(SourceChangeCode.NEW_EXPOSURE_SHRANK, 1 - 1 / MAX_AMOUNT_RATIO),
    Limit(SourceChangeCode.NEW_EXPOSURE_GREW, MAX_AMOUNT_RATIO - 1),
)


def get_past_totals(periods: pd.DataFrame, counts: PeriodCounts, scale: float) -> list[Total]:
    """Return the exposure of the periods that the previous run used, overall and by year.

    Args:
        periods: Both runs' counts tables.
        counts: This run's counts.
        scale: Converts the previous run's exposure to this run's `exposure.per`.
    """
    periods = periods.assign(exposure_old=periods.exposure_old * scale)
    was_used = periods.status_old == PeriodStatus.USED
    # A period that is now only partly covered has less exposure, though its input is unchanged.
    is_complete = periods.status.isin([PeriodStatus.USED, PeriodStatus.EXCLUDED])
    past = periods[was_used & (is_complete | periods.exposure.isna()) & periods["count"].notna()]
    settled = past[past.period != SUPPRESSED_GROUPS_LABEL]
    if counts.timeline and not counts.is_population and counts.period != "year":
        # Late rows bring their own exposure, such as the number of tests.
        settled = settled[settled.time <= settled.time.max() - LATE_REPORT_YEARS]
    if not counts.timeline:
        past = periods  # undated rows can be reordered, or merged by `suppress_below`
    totals = []
    for table, overall_limits, year_limits in (
        (past, OVERALL_LOSS, SUBTOTAL_LOSS),
        (settled, OVERALL_GAIN, SUBTOTAL_GAIN),
    ):
        old = sum_by_year(table, "exposure_old")
        new = sum_by_year(table, "exposure")
        totals.append(Total("The past exposure", old.sum(), new.sum(), overall_limits))
        for year in old.index:
            totals.append(Total(f"The exposure for {year}", old[year], new[year], year_limits))
    return totals


def get_row_totals(
    old_rows: pd.DataFrame, periods: pd.DataFrame, counts: PeriodCounts, scale: float
) -> list[Total]:
    """Return the exposure table's row count, if the past exposure fell.

    Losing a small area changes the exposure no more than a revision does, but it removes rows.

    Args:
        old_rows: The previous run's rows table.
        periods: Both runs' counts tables.
        counts: This run's counts.
        scale: Converts the previous run's exposure to this run's `exposure.per`.
    """
    used = periods[
        (periods.status_old == PeriodStatus.USED) & (periods.status == PeriodStatus.USED)
    ]
    if used.exposure.sum() >= (1 - MIN_EXPOSURE_CHANGE) * scale * used.exposure_old.sum():
        return []
    old_count = _count_exposure_rows(old_rows)
    new_count = _count_exposure_rows(counts.tables["rows"])
    return [Total("The row count of the exposure table", old_count, new_count, OVERALL_LOSS)]


def _count_exposure_rows(rows_table: pd.DataFrame) -> int:
    return rows_table["rows"][rows_table.outcome == COUNTED_EXPOSURE_ROWS].sum()


def _get_nearest_earlier_values(earlier: FloatArray, values: FloatArray) -> FloatArray:
    """Clip each of `values` to the range of the positive entries in its row of `earlier`.

    The result is NaN where either side has no exposure, as for a site that opens or closes.
    """
    positive = np.where(earlier > 0, earlier, np.nan)
    lowest = np.fmin.reduce(positive, axis=1)
    highest = np.fmax.reduce(positive, axis=1)
    return np.where(values > 0, values.clip(lowest, highest), np.nan)


def get_new_period_totals(counts: PeriodCounts, last_used: str, per: float) -> list[Total]:
    """Return the exposure per year of each newly used period, overall and by group.

    The reference is the nearest value among the preceding year's used periods, so that a seasonal
    or weekly cycle passes. For yearly periods, that is the value of the last used period.

    Args:
        counts: This run's counts, with dates and an exposure.
        last_used: The label of the latest period that an earlier run used. If "", none is new.
        per: `exposure.per`.
    """
    series = counts.series
    subjects = ["The exposure"]
    exposure = series.exposure[np.newaxis]
    if counts.groups:
        subjects += [f"The exposure of group {name!r}" for name in counts.groups.names.tolist()]
        exposure = np.vstack([exposure, counts.groups.exposure])
    period_years = counts.periods.years.to_numpy(float)[series.used]
    # In the source's unit: people for a population, and units per year for an amount.
    annual_exposure = exposure[:, series.used] * (per / period_years)
    limits = NEW_POPULATION_LIMITS if counts.is_population else NEW_AMOUNT_LIMITS
    totals = []
    for index, label in enumerate(counts.used_labels):
        if not (index and last_used and label > last_used):
            continue
        new = annual_exposure[:, index]
        preceding_year = annual_exposure[:, max(index - series.per_year, 0) : index]
        old = _get_nearest_earlier_values(preceding_year, new)
        min_change: float = MIN_GROUP_POPULATION_CHANGE
        if not counts.is_population:
            min_change = MIN_GROUP_AMOUNT_CHANGE * old[0]
        is_checked = np.abs(new - old) >= min_change
        is_checked[0] = True
        reference = f"in {label} compared with the periods before it"
        hint = "Check that period's exposure for a truncated value or another unit."
        totals += [
            Total(subjects[row], old[row], new[row], limits, hint, reference)
            for row in np.flatnonzero(is_checked)
        ]
    return totals
