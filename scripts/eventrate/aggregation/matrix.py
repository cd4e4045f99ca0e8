"""Sum counts and exposures into matrices of groups by periods."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.exposure import allocate_exposure, sum_into_matrix
from eventrate.aggregation.inputs import AggregationInputs
from eventrate.aggregation.status import PeriodStatus
from eventrate.calendar import DayArray
from eventrate.errors import MAX_CELLS, MAX_PERIODS, ConfigError, format_values, validate_limit
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.parquet_output import UNKNOWN_LABEL
from eventrate.ingest.parsing.row_selection import SET_ASIDE_SUGGESTION
from eventrate.series import BoolArray, FloatArray

MAX_QUOTED_GROUPS = 5  # keeps an error message short
MAX_EXCLUDABLE_FRACTION = 0.5  # of all events; an error never suggests excluding more


@dataclass(frozen=True)
class CountMatrix:
    count: FloatArray  # groups by periods
    exposure: FloatArray  # groups by periods
    period_exposure: FloatArray  # differs from the sum over groups if they share an exposure
    lacks_exposure: BoolArray | None = None  # unused periods that have events with no exposure


def build_undated_matrix(inputs: AggregationInputs) -> tuple[list[str], CountMatrix]:
    """Return labels and a one-row matrix, with a column for each group or else each table row."""
    rows = inputs.rows
    is_grouped = bool(inputs.settings.columns.group)
    if not is_grouped:
        validate_limit(MAX_PERIODS, rows.count_rows(), "undated rows", "Add them up by group.")
    exposure_columns = _list_exposure_columns(inputs)
    exposure_sql = ", ".join(
        f"{inputs.build_exposure_sql(column)} AS {column}" for column in exposure_columns
    )
    table = rows.query(
        f"group_index, count, {exposure_sql}", f"{inputs.build_group_join()} ORDER BY row_position"
    )
    if is_grouped:
        labels = list(inputs.groups.name)
        label_indices = table.group_index.to_numpy()
    else:
        labels = [f"row {i + 1}" for i in range(len(table))] if len(table) > 1 else ["total"]
        label_indices = np.arange(len(table))
    zeros = np.zeros_like(label_indices)
    count, *exposures = (
        sum_into_matrix(label_indices, zeros, table[column].to_numpy(float), (len(labels), 1))
        for column in ["count", *exposure_columns]
    )
    if inputs.exposure_rows:
        if inputs.exposure_rows.is_dated or not is_grouped:
            raise ConfigError(
                "exposure.source: the counts have no dates, so it must be by group alone.",
                AggregationCode.EXPOSURE_NOT_BY_GROUP,
            )
        exposures = _allocate_exposure_table(inputs, np.array([0, 1]))
        _validate_exposure(inputs, _find_unexposed(inputs, count, exposures[0]), count, ["all"])
    return labels, CountMatrix(count.T, exposures[0].T, np.nan_to_num(exposures[-1][:, 0]))


def build_dated_matrix(
    inputs: AggregationInputs, edges: DayArray, periods: pd.DataFrame, omitted_spans: pd.DataFrame
) -> CountMatrix:
    """Return the counts and exposures by group and period.

    Args:
        inputs: Rows whose events are omitted from the matrix are excluded from `inputs.rows`.
        edges: The first day of each period, and the day after the last.
        periods: The result of `classify_periods`.
        omitted_spans: The `group`, `start` and `stop` of each span in which one group's count is
            unknown, so that its exposure must be omitted too.
    """
    shape = (len(inputs.groups), len(periods))
    validate_limit(MAX_CELLS, shape[0] * shape[1], "groups times periods", "Use a longer period.")
    _register_calendar(inputs, edges)
    count, *exposures = _sum_rows(inputs, shape)
    if inputs.has_row_exposure:
        return CountMatrix(count, exposures[0], exposures[-1].sum(axis=0))
    covered_years = periods.years.to_numpy()
    if not inputs.exposure_rows:
        # All groups were observed for the same time, so their exposures must not be summed.
        return CountMatrix(count, np.broadcast_to(covered_years, shape), covered_years)

    covered_fraction = covered_years / inputs.calendar.compute_years_between(edges[:-1], edges[1:])
    exposures = [matrix * covered_fraction for matrix in _allocate_exposure_table(inputs, edges)]
    is_omitted = _mask_spans(inputs, omitted_spans, edges)
    _exclude_events(inputs, ExclusionReason.GROUP_COUNT_INCOMPLETE, is_omitted, count)
    for exposure in exposures:
        exposure[is_omitted] = 0
    is_unexposed = _find_unexposed(inputs, count, exposures[0])
    is_used = (periods.status == PeriodStatus.USED).to_numpy()
    lacks_exposure = is_unexposed.any(axis=0) & ~is_used
    is_unexposed &= is_used
    if inputs.settings.bad_rows == "stop":
        _validate_exposure(inputs, is_unexposed, count, list(periods.period))
    _exclude_events(inputs, ExclusionReason.NO_EXPOSURE, is_unexposed, count)
    return CountMatrix(count, exposures[0], np.nansum(exposures[-1], axis=0), lacks_exposure)


def _list_exposure_columns(inputs: AggregationInputs) -> list[str]:
    """The first column is each group's exposure, and the last its share of the total."""
    if inputs.settings.exposure.same_across:
        return ["exposure", "overall_exposure"]
    return ["exposure"]


def _register_calendar(inputs: AggregationInputs, edges: DayArray) -> None:
    """Register the view `calendar`: each day's `period_index` and its rows' `exposure_weight`."""
    frequency = inputs.frequency
    assert frequency
    days = np.arange(edges[0], edges[-1])
    period_indices = np.searchsorted(edges, days, side="right") - 1
    table = pd.DataFrame({"day": days, "period_index": period_indices, "exposure_weight": 1.0})
    if inputs.is_population:
        table["exposure_weight"] = inputs.calendar.compute_years_between(
            frequency.get_period_start(days), frequency.get_period_start(days, 1)
        )
    inputs.rows.db.register("calendar", table)


def _sum_rows(inputs: AggregationInputs, shape: tuple[int, int]) -> list[FloatArray]:
    """Return the count matrix, followed by one for each exposure column that the rows carry."""
    rows = inputs.rows
    aggregates = {"count": f"sum({rows.event_count_sql})::DOUBLE"}
    if inputs.has_row_exposure:
        for column in _list_exposure_columns(inputs):
            term = f"row_count * exposure_weight * {inputs.build_exposure_sql(column)}"
            # A fixed order makes the floating-point sum the same at any thread count.
            aggregates[column] = f"sum({term} ORDER BY {term})"
    aggregates_sql = ", ".join(f"{sql} AS {name}" for name, sql in aggregates.items())
    sums = rows.db.execute(
        f"""SELECT (group_index * {shape[1]} + period_index)::INT AS flat_index, {aggregates_sql}
        FROM {rows.sql} JOIN calendar USING (day) {inputs.build_group_join()} GROUP BY 1"""
    ).fetchnumpy()
    size = shape[0] * shape[1]
    return [
        np.bincount(sums["flat_index"], sums[name], size).astype(float).reshape(shape)
        for name in aggregates
    ]


def _allocate_exposure_table(inputs: AggregationInputs, edges: DayArray) -> list[FloatArray]:
    assert inputs.exposure_rows
    return [
        allocate_exposure(
            inputs.exposure_rows.query(
                f"group_index AS series_index, day, row_count * {column} AS exposure",
                inputs.build_group_join(),
            ),
            len(inputs.groups),
            inputs.exposure_frequency,
            edges,
            inputs.calendar,
            inputs.is_population,
        )
        for column in _list_exposure_columns(inputs)
    ]


def _mask_spans(inputs: AggregationInputs, spans: pd.DataFrame, edges: DayArray) -> BoolArray:
    """Return True for each group and period that overlaps a span. `spans.group` holds hashes."""
    mask = np.zeros((len(inputs.groups), len(edges) - 1), bool)
    if spans.empty:
        return mask
    query = "SELECT hash(group_key::VARCHAR), group_index FROM groups"
    index_by_hash = dict(inputs.rows.db.sql(query).fetchall())
    for group_hash, start, stop in spans[["group", "start", "stop"]].itertuples(index=False):
        if group_hash in index_by_hash:
            mask[index_by_hash[group_hash], (edges[1:] > start) & (edges[:-1] < stop)] = True
    return mask


def _exclude_events(
    inputs: AggregationInputs, reason: ExclusionReason, mask: BoolArray, count: FloatArray
) -> None:
    """Exclude the rows of the groups and periods in `mask`, and zero them in `count` in place."""
    if not mask.any():
        return
    indices = pd.DataFrame(np.argwhere(mask), columns=["group_index", "period_index"])
    query = f"""SELECT (day, group_key) FROM {inputs.rows.store_frame(indices)}
        JOIN calendar USING (period_index) JOIN groups USING (group_index)"""
    inputs.rows.exclude_rows(reason, f"(day, lower(group_name)) IN ({query})")
    count[mask] = 0


def _find_unexposed(
    inputs: AggregationInputs, count: FloatArray, exposure: FloatArray
) -> BoolArray:
    """Return True for each group and period that has events but no exposure.

    Unlabelled events need no exposure of their own, since the other groups' includes theirs.
    """
    is_labelled = (inputs.groups.group_key != UNKNOWN_LABEL).to_numpy()[:, None]
    has_exposure = exposure > 0
    return (count > 0) & ~has_exposure & (is_labelled | ~has_exposure.any(axis=0))


def _validate_exposure(
    inputs: AggregationInputs, is_unexposed: BoolArray, count: FloatArray, labels: list[str]
) -> None:
    """Raise an error that names the first period with events but no exposure."""
    if not (inputs.exposure_rows and is_unexposed.any()):
        return
    rows = inputs.rows
    period_index = np.argmax(is_unexposed.any(axis=0))
    group_mask = is_unexposed[:, period_index]
    group_names = list(inputs.groups.name[group_mask]) if inputs.settings.columns.group else []
    group_text = f" for {format_values(group_names, MAX_QUOTED_GROUPS)}" if group_names else ""
    period_text = f" in {labels[period_index]}" if rows.is_dated else ""
    can_exclude = count[is_unexposed].sum() <= MAX_EXCLUDABLE_FRACTION * count.sum()
    raise AmbiguousInputError(
        f"{inputs.exposure_rows.display_name} has no exposure{group_text}{period_text}, where "
        f"{rows.display_name} has a count of {count[group_mask, period_index].sum():,.0f}.",
        [SET_ASIDE_SUGGESTION] if rows.is_dated and can_exclude else [],
        code=AggregationCode.EVENTS_WITHOUT_EXPOSURE,
        values=group_names[:MAX_QUOTED_GROUPS],
    )
