"""Sum counts and exposures by group and stratum, over the used periods."""

import numpy as np
import pandas as pd

from eventrate.aggregation.exposure import allocate_exposure, sum_into_matrix
from eventrate.aggregation.inputs import AggregationInputs
from eventrate.aggregation.panel import StratumCounts
from eventrate.aggregation.period_table import PeriodTable
from eventrate.aggregation.status import PeriodStatus
from eventrate.errors import MAX_CELLS, validate_limit
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.series import FloatArray


def sum_by_stratum(table: PeriodTable) -> StratumCounts:
    inputs = table.inputs
    rows = inputs.rows
    names = {}
    if inputs.exposure_rows:
        names = inputs.exposure_rows.get_display_names("stratum", "strata")
    names |= rows.get_display_names("stratum", "strata")
    keys = sorted(names)
    shape = (len(inputs.groups), len(keys))
    size = shape[0] * shape[1] * len(table.periods)
    validate_limit(MAX_CELLS, size, "groups, strata and periods multiplied", "Use a longer period.")
    strata = pd.DataFrame({"stratum_key": keys, "stratum_index": range(len(keys))})
    rows.db.register("strata", strata)

    aggregates = [f"sum({rows.event_count_sql})::DOUBLE AS count"]
    if not inputs.exposure_rows:
        aggregates.append(_build_exposure_sum_sql(inputs))
    daily = _query_daily_sums(inputs, rows, aggregates)
    if inputs.frequency:
        is_used = (table.periods.status == PeriodStatus.USED).to_numpy()
        period_indices = np.searchsorted(table.get_edges(), daily.day, side="right") - 1
        daily = daily[is_used[period_indices]]
    group_indices = daily.group_index.to_numpy()
    stratum_indices = daily.stratum_index.to_numpy()
    count = sum_into_matrix(group_indices, stratum_indices, daily["count"].to_numpy(), shape)
    if inputs.exposure_rows:
        exposure = _sum_exposure_table(table, inputs.exposure_rows, shape)
    else:
        daily_exposure = daily.exposure.to_numpy()
        if inputs.frequency and inputs.is_population:
            starts = inputs.frequency.get_period_start(daily.day)
            stops = inputs.frequency.get_period_start(daily.day, 1)
            daily_exposure = daily_exposure * inputs.calendar.compute_years_between(starts, stops)
        exposure = sum_into_matrix(group_indices, stratum_indices, daily_exposure, shape)
    display_names = np.array([names[key] for key in keys])
    return StratumCounts(display_names, count, exposure / inputs.settings.exposure.per)


def _build_exposure_sum_sql(inputs: AggregationInputs) -> str:
    term = f"row_count * {inputs.build_exposure_sql('exposure')}"
    # A fixed order makes the floating-point sum the same at any thread count.
    return f"sum({term} ORDER BY {term})::DOUBLE AS exposure"


def _query_daily_sums(
    inputs: AggregationInputs, rows: ParsedRows, aggregates: list[str]
) -> pd.DataFrame:
    return rows.query(
        f"group_index, stratum_index, day, {', '.join(aggregates)}",
        f"{inputs.build_group_join()} JOIN strata ON lower(stratum) = stratum_key GROUP BY 1, 2, 3",
    )


def _sum_exposure_table(
    table: PeriodTable, exposure_rows: ParsedRows, shape: tuple[int, int]
) -> FloatArray:
    """Sum over the used periods, apart from those in which a group's exposure was omitted."""
    inputs = table.inputs
    group_count, stratum_count = shape
    if inputs.frequency:
        edges = table.get_edges()
        is_used = (table.periods.status == PeriodStatus.USED).to_numpy()
        is_included = is_used & (table.exposure > 0)
    else:
        edges = np.array([0, 1])
        is_included = np.ones((group_count, 1), bool)
    daily = _query_daily_sums(inputs, exposure_rows, [_build_exposure_sum_sql(inputs)])
    exposure = allocate_exposure(
        daily.assign(series_index=daily.group_index * stratum_count + daily.stratum_index),
        group_count * stratum_count,
        inputs.exposure_frequency,
        edges,
        inputs.calendar,
        inputs.is_population,
    )
    by_period = np.nan_to_num(exposure).reshape(group_count, stratum_count, -1)
    return (by_period * is_included[:, None, :]).sum(axis=2)
