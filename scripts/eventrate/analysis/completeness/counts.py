"""The period counts that are the input of every stage."""

from dataclasses import dataclass, fields

from eventrate.aggregation.panel import CountPanel
from eventrate.analysis.completeness.reporting_delay import ReportingDelay, VintageHistory
from eventrate.series import CountSeries, FloatArray


@dataclass(frozen=True)
class PeriodCounts(CountPanel):
    """A count panel whose statuses allow for late reports.

    Attributes:
        vintage_history: The vintages so far of a source that has no report date.
        reporting_delay: None until there is sufficient history to estimate the delay.
        final_exposure: The exposure that each incomplete period will have when it is complete.
            It is 0 for other periods and where it is unknown, and None if there are no dates.
    """

    vintage_history: VintageHistory | None = None
    reporting_delay: ReportingDelay | None = None
    final_exposure: FloatArray | None = None

    @classmethod
    def from_panel(cls, panel: CountPanel) -> PeriodCounts:
        """Copy a panel, with nothing known about late reports.

        Args:
            panel: The aggregated counts.
        """
        return cls(**{field.name: vars(panel)[field.name] for field in fields(panel)})

    @property
    def nowcast_series(self) -> CountSeries:
        """`series`, also using incomplete periods with exposure scaled by the fraction reported."""
        if self.reporting_delay and self.reporting_delay.adjusted_series:
            return self.reporting_delay.adjusted_series
        return self.series

    @property
    def latest_fitted_label(self) -> str:
        """The label of the last period to which the moving rate is fitted."""
        return str(self.labels[self.nowcast_series.used][-1])
