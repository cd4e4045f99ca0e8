"""The graph of stages: what each one is computed from, and which tables it may publish.

A new result needs its module, an entry here, and a rule that calls the same function. The imports
are lazy because the Snakefile reads STAGES, and must not wait for the numerical libraries.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Literal, Self

from eventrate.errors import ErrorCode, Problem
lazy from eventrate.analysis.backtest import Backtest, run_backtest
lazy from eventrate.analysis.before_after import BeforeAfter, compare_before_after
lazy from eventrate.analysis.checks import Checks, check_posterior
lazy from eventrate.analysis.completeness.counts import PeriodCounts
lazy from eventrate.analysis.draws import Draws, draw_from_posterior
lazy from eventrate.analysis.forecast import Forecasts, forecast_counts
lazy from eventrate.analysis.groups.rates import compare_groups
lazy from eventrate.analysis.groups.result import GroupComparison
lazy from eventrate.analysis.moving import MovingRate, fit_moving_rate
lazy from eventrate.analysis.nowcast import Nowcast, nowcast_periods
lazy from eventrate.analysis.posterior import Posterior, update_posterior
lazy from eventrate.analysis.prior import PriorCheck, check_prior
lazy from eventrate.analysis.projection import Projection, project_year
lazy from eventrate.analysis.result import Estimate, Tables
lazy from eventrate.config import Settings

# In a shorter series, "the most of any period" says nothing.
MIN_PERIODS_FOR_RECORD = 4

# The names of the tables that each stage may publish, in the order of the entries below.
STAGES: dict[str, tuple[str, ...]] = {}


def register_stage[T](*table_names: str) -> Callable[[Callable[[Any], T]], cached_property[T]]:
    """Make a method of AnalysisResults a stage, computed when it is first read.

    Args:
        table_names: Every table that the stage's result may hold.
    """

    def decorate(method: Callable[[Any], T]) -> cached_property[T]:
        STAGES[method.__name__] = table_names
        return cached_property(method)

    return decorate


class AnalysisResults:
    """The result of every stage. One that does not apply to the data is None."""

    def __init__(self, settings: Settings, counts: PeriodCounts) -> None:
        self.settings = settings
        self.counts = counts

    @classmethod
    def from_computed(cls, settings: Settings, results: dict[str, Any]) -> Self:
        """Wrap results that the workflow's rules have computed.

        Args:
            settings: The settings that they were computed with.
            results: `counts` and each stage's result, by name.
        """
        instance = cls(settings, results["counts"])
        vars(instance).update(results)
        return instance

    @register_stage("prior_density", "prior_predictive")
    def prior(self) -> PriorCheck:
        settings = self.settings
        return check_prior(self.counts, settings.prior, settings.interval, settings.seed)

    @register_stage("posterior", "posterior_density", "updates", "sensitivity")
    def posterior(self) -> Posterior:
        return update_posterior(self.counts, self.settings.prior, self.settings.interval)

    @register_stage("draws", "draws_summary")
    def draws(self) -> Draws | None:
        return draw_from_posterior(self.posterior, self.settings.seed)

    @register_stage("checks", "posterior_predictive", "check_histograms", "rootogram")
    def checks(self) -> Checks:
        settings = self.settings
        return check_posterior(self.counts, self.posterior, settings.interval, settings.seed)

    @register_stage("moving_rate", "observed_rate", "season", "step")
    def moving(self) -> MovingRate | None:
        settings = self.settings
        return fit_moving_rate(self.counts, settings.prior, settings.interval)

    @register_stage("forecast")
    def forecasts(self) -> Forecasts | None:
        settings = self.settings
        return forecast_counts(
            self.counts, self.posterior, self.moving, settings.forecast, settings.interval
        )

    @register_stage("projection", "year_to_date")
    def projection(self) -> Projection | None:
        settings = self.settings
        return project_year(
            self.counts, self.moving, settings.forecast, settings.settle_days, settings.interval
        )

    @register_stage("nowcast", "delays")
    def nowcast(self) -> Nowcast | None:
        # Only years use the projection, which costs a fit of the time model.
        projection = self.projection if self.counts.period == "year" else None
        return nowcast_periods(self.counts, projection, self.settings.interval)

    @register_stage("backtest", "backtest_ahead", "calibration")
    def backtest(self) -> Backtest:
        settings = self.settings
        return run_backtest(
            self.counts,
            self.moving,
            settings.prior,
            settings.forecast,
            settings.alert,
            settings.interval,
        )

    @register_stage("before_after", "excess", "treated")
    def before_after(self) -> BeforeAfter | None:
        settings = self.settings
        return compare_before_after(
            self.counts,
            self.checks,
            settings.prior,
            settings.before_after,
            settings.suppress_below,
            settings.interval,
            settings.seed,
        )

    @register_stage("groups", "groups_funnel", "groups_newest", "groups_over_time")
    def groups(self) -> GroupComparison | None:
        settings = self.settings
        return compare_groups(
            self.counts,
            self.moving,
            self.backtest,
            settings.group_prior,
            settings.reference,
            settings.standard,
            settings.suppress_below,
            settings.alert,
            settings.interval,
            settings.seed,
        )

    def get_stage_results(self) -> dict[str, Any]:
        """Return each stage's result by name, computing any that is missing."""
        return {name: getattr(self, name) for name in STAGES}

    def find_tables(self, table_name: str) -> Tables:
        """Return the tables of the one stage that may hold `table_name`, computing no other."""
        for name, table_names in STAGES.items():
            if table_name in table_names:
                result = getattr(self, name)
                return result.tables if result else {}
        return self.counts.tables

    @cached_property
    def all_tables(self) -> Tables:
        """Every table that applies."""
        tables = dict(self.counts.tables)
        for name, result in self.get_stage_results().items():
            stage_tables = result.tables if result else {}
            if unregistered := sorted(stage_tables.keys() - STAGES[name]):
                raise Problem(
                    f"The stage {name} made the tables {unregistered}, but its entry in "
                    f"analysis/stages.py registers {list(STAGES[name])}.",
                    ErrorCode.STAGE_MISMATCH,
                )
            tables |= stage_tables
        return tables

    @property
    def lead(self) -> Literal["constant", "moving"] | None:
        """The model whose answer comes first: the moving one, wherever there is a series."""
        if self.moving:
            return "moving"
        return "constant" if self.posterior.constant else None

    @property
    def estimate(self) -> Estimate | None:
        """The rate in the headline."""
        return self.moving.current if self.moving else self.posterior.constant

    @property
    def is_record(self) -> bool:
        """Whether the latest used count is above every other, used or not."""
        series = self.counts.series
        if series.used.sum() < MIN_PERIODS_FOR_RECORD:
            return False
        latest_count = series.count[series.used][-1]
        return bool(latest_count > 1 and (series.count >= latest_count).sum() == 1)
