"""The input of every sentence, figure and template: results, with their labels and units."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import pandas as pd

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.alerts import PeriodAnomaly
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.stages import AnalysisResults
from eventrate.analysis.trailing_gap import TrailingGap, find_trailing_gap
from eventrate.config import Settings
from eventrate.report.text import formatting, units
from eventrate.report.text.filters import describe_filter

# A row of a table, with an attribute for each column.
type Row = SimpleNamespace

# Above this many periods, the status table merges consecutive rows, to stay readable.
MAX_UNMERGED_PERIODS = 40
# Limits the size of the page. The CSV files have every row.
MAX_THINNED_ROWS = 200
# A lower bound this many times smaller than the upper bound is printed as 0, since its digits
# are negligible.
MAX_BOUND_RATIO = 10_000


def _to_rows(table: pd.DataFrame) -> list[Row]:
    return [
        SimpleNamespace(**dict(zip(table.columns, values, strict=True)))
        for values in table.itertuples(index=False)
    ]


@dataclass(frozen=True)
class ReportContext:
    """One analysis, as the report reads it.

    Attributes:
        settings: The validated config.
        results: The result of every stage.
        earlier_anomalies: Unusual periods before the latest used one, whose counts are new or
            revised since the previous run.
    """

    settings: Settings
    results: AnalysisResults
    earlier_anomalies: Sequence[PeriodAnomaly] = ()

    def has_table(self, name: str) -> bool:
        """Return whether a table applies to this analysis.

        Args:
            name: The table's file name without `.csv`.
        """
        return name in self.results.all_tables

    def get_table(self, name: str) -> pd.DataFrame:
        """Return a table as it is published.

        Args:
            name: The name of a table that applies to this analysis.
        """
        return self.results.all_tables[name]

    def get_scaled_table(self, name: str, *columns: str) -> pd.DataFrame:
        """Return a table with its rates converted to `display_unit`.

        Args:
            name: The name of a table that applies to this analysis.
            columns: The columns that hold rates.
        """
        table = self.get_table(name)
        factor = self.display_unit.factor
        return table.assign(**{column: table[column] * factor for column in columns})

    def get_rows(self, name: str) -> list[Row]:
        """Return a table's rows, or no rows if the table does not apply.

        Args:
            name: The table's name.
        """
        return _to_rows(self.get_table(name)) if self.has_table(name) else []

    def get_thinned_rows(self, name: str) -> list[Row]:
        """Return evenly spaced rows, ending with the last, without the `simulated_*` columns.

        Args:
            name: The name of a table that applies to this analysis.
        """
        table = self.get_table(name).filter(regex="^(?!simulated_)")
        stride = 1 + (len(table) - 1) // MAX_THINNED_ROWS
        latest_first = table.iloc[::-stride]
        return _to_rows(latest_first.iloc[::-1])

    def get_forecast_rows(self, model: str | None) -> list[Row]:
        """Return a row for each forecast period, then one for their total.

        Args:
            model: "constant" or "moving". None gives no rows.
        """
        return [row for row in self.get_rows("forecast") if row.model == model]

    def get_longest_backtests(self) -> list[Row]:
        """Return the backtest scores for the longest horizon above 1, and for the total."""
        rows = [row for row in self.get_rows("backtest_ahead") if row.ahead != "1"]
        horizons = [row.ahead for row in rows if row.ahead != "total"]
        return [row for row in rows if row.ahead in ("total", *horizons[-1:])]

    def get_status_rows(self) -> list[Row]:
        """Return the `counts` table. In a long one, consecutive rows with one reason are merged."""
        table = self.get_table("counts")
        if len(table) <= MAX_UNMERGED_PERIODS:
            return _to_rows(table)
        starts_run = table.reason != table.reason.shift()
        runs = table.groupby(starts_run.cumsum())
        first_rows = runs.first()
        first_labels = first_rows.period
        last_labels = runs.last().period
        labels = first_labels.where(
            first_labels == last_labels, first_labels + " to " + last_labels
        )
        totals = runs[["count", "exposure"]].sum(min_count=1)
        return _to_rows(first_rows.assign(period=labels, **totals))

    @property
    def counts(self) -> PeriodCounts:
        return self.results.counts

    @property
    def is_dated(self) -> bool:
        return bool(self.counts.timeline)

    @property
    def all_excluded(self) -> bool:
        """Whether there are complete periods, and `exclude` removes all of them."""
        return not self.counts.used_labels and bool(self.counts.periods.complete.any())

    @property
    def trailing_gap(self) -> TrailingGap | None:
        return find_trailing_gap(self.counts, bool(self.settings.window.end))

    @cached_property
    def unused_periods(self) -> dict[str, Row]:
        """The periods that are forecast although the data hold a count for them, by label."""
        if not self.is_dated:
            return {}
        forecast_labels = {row.period for row in self.get_forecast_rows(self.results.lead)}
        periods = self.counts.periods.dropna(subset="count")
        is_unused = periods.period.isin(forecast_labels) & (periods.status != PeriodStatus.MISSING)
        return {row.period: row for row in _to_rows(periods[is_unused])}

    @property
    def headline_figure_name(self) -> str:
        """The name of the figure that is placed beside the answer."""
        groups = self.results.groups
        if self.has_table("treated"):
            return "treated"
        if self.has_table("excess"):
            return "excess"
        if self.results.moving:
            return "moving_rate"
        if groups and groups.differ is not None:
            return "groups"
        is_series = self.is_dated and len(self.counts.periods) > 1
        return "counts" if is_series or not self.counts.used_labels else "posterior_density"

    @property
    def period_noun(self) -> str:
        """The noun for one observation, such as "week" or "row"."""
        return self.counts.period or ("group" if self.settings.columns.group else "row")

    @property
    def used_span_label(self) -> str:
        """The range of used periods, such as "2015 to 2024"."""
        return formatting.format_span(self.counts.used_labels[0], self.counts.used_labels[-1])

    @property
    def interval_label(self) -> str:
        """The interval probability, such as "95%"."""
        return formatting.format_interval_probability(self.settings.interval)

    @property
    def figure_credit(self) -> str:
        """The filter and source, printed under every figure so that it can stand alone."""
        settings = self.settings
        sentences = []
        if settings.filter:
            sentences.append(f"Only where {describe_filter(settings.filter)}.")
        if settings.credit:
            licence = f" ({settings.licence})" if settings.licence else ""
            sentences.append(f"Source: {settings.credit}{licence}")
        return " ".join(sentences)

    @cached_property
    def table_unit_label(self) -> str:
        """The unit of rates in tables and summary.json, such as "per person a year"."""
        return units.get_table_unit(self.settings, self.counts).label

    @cached_property
    def display_unit(self) -> units.RateUnit:
        """The unit of rates in the answer, the results sections and their figures."""
        return units.choose_display_unit(self.settings, self.counts)

    @property
    def exposure_unit(self) -> str:
        """The unit of exposures in tables, such as "people for a year"."""
        return units.describe_exposure_unit(self.settings, self.counts)

    @property
    def rate_label(self) -> str:
        """The heading for rates in the unit of the tables."""
        return f"{formatting.capitalise(self.settings.events)} {self.table_unit_label}"

    @property
    def rate_axis_label(self) -> str:
        """The heading for rates in `display_unit`."""
        return f"{formatting.capitalise(self.settings.events)} {self.display_unit.label}"

    def format_rate(self, rate: float | None) -> str:
        """Convert a rate to `display_unit`, and format the number.

        Args:
            rate: A rate in the unit of the tables. None gives a dash.
        """
        return formatting.format_number(None if rate is None else rate * self.display_unit.factor)

    def format_rate_interval(self, interval: formatting.Interval | Row) -> str:
        """Convert an interval to `display_unit`, and format it as "lower to upper".

        Args:
            interval: Bounds in the unit of the tables.
        """
        lower = 0 if interval.lower < interval.upper / MAX_BOUND_RATIO else interval.lower
        return f"{self.format_rate(lower)} to {self.format_rate(interval.upper)}"

    def format_exposure(self, exposure: float) -> str:
        """Format an exposure with its unit, such as "309,900 people".

        Args:
            exposure: An exposure in the unit of the tables.
        """
        return units.format_exposure(self.settings, self.counts, exposure)
