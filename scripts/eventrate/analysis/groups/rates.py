"""The stage `compare_groups`, which assembles the groups' estimates and the table groups.csv."""

from dataclasses import astuple, replace

import numpy as np
import pandas as pd

from eventrate.aggregation.suppression import round_significant
from eventrate.analysis.backtest import Backtest
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.anomalies import find_unusual_groups
from eventrate.analysis.groups.errors import GroupErrorCode
from eventrate.analysis.groups.over_time import tabulate_rates_over_time
from eventrate.analysis.groups.panel import RATE_FIGURES, GroupPanel, name_interval_columns
from eventrate.analysis.groups.pooled import compare_pooled_rates
from eventrate.analysis.groups.result import GroupComparison, HighestGroup
from eventrate.analysis.groups.standardisation import StratifiedCounts
from eventrate.analysis.groups.trends import compute_unknown_share, estimate_trends
from eventrate.analysis.moving import MovingRate
from eventrate.analysis.result import Estimate, MedianEstimate, create_rng
from eventrate.config.schema import AlertSettings, GroupPrior
from eventrate.errors import ConfigError
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture
from eventrate.models.hierarchical.comparison import compute_reference_ratios
from eventrate.models.hierarchical.standardisation import StandardisedRates
from eventrate.series import BoolArray, FloatArray

# An estimate from fewer periods or strata than this could be solved for a small count among them.
MIN_COUNTS_PER_ESTIMATE = 5
# In a row that is not suppressed, these columns disclose nothing beyond its count.
UNROUNDED_COLUMNS = ["group", "count", "exposure", "raw", "rank_lower", "rank_upper"]
UNSUPPRESSED_COLUMNS = ["group", "exposure"]


def _find_reference_index(panel: GroupPanel, reference: str) -> int:
    index = panel.find_index(reference)
    if index is None:
        raise panel.create_not_found_error("reference", reference)
    if not panel.is_compared[index]:
        raise ConfigError(
            f"reference: {reference!r} lacks a label or exposure, so it has no rate.",
            GroupErrorCode.REFERENCE_WITHOUT_RATE,
        )
    return index


def _could_disclose(count: FloatArray, suppress_below: int | None) -> bool:
    """Return whether estimates from the rows of `count` could be solved for a small entry."""
    is_short = count.shape[1] < MIN_COUNTS_PER_ESTIMATE
    return is_short and bool((count < (suppress_below or 0)).any())


def _get_dispersion_factors(panel: GroupPanel) -> FloatArray:
    """Return a factor for every group, with 1 for those that are not compared."""
    factor = np.ones(len(panel.names))
    factor[panel.is_compared] = panel.dispersion.factor
    return factor


def _compute_unpooled_columns(
    panel: GroupPanel, interval_probability: float
) -> dict[str, FloatArray]:
    """Return each group's Jeffreys posterior, which pooling replaces for the compared groups."""
    factor = _get_dispersion_factors(panel)
    posterior = GammaMixture.from_parameters(
        panel.total_count / factor + JEFFREYS_SHAPE, panel.total_exposure / factor
    )
    lower, upper = posterior.interval(interval_probability)
    return {"mean": posterior.mean, "lower": lower, "upper": upper}


def _compute_comparison_columns(
    panel: GroupPanel,
    strata: StratifiedCounts | None,
    reference_index: int | None,
    interval_probability: float,
) -> dict[str, FloatArray]:
    """Return the standardised rates and the ratios to the reference group, which are not pooled."""
    factor = _get_dispersion_factors(panel)
    columns = {}
    standardised = None
    if strata:
        standardised = StandardisedRates.from_strata(
            strata.count, strata.exposure, strata.standard, factor
        )
        if _could_disclose(strata.count, panel.suppress_below):
            standardised = replace(standardised, rate=np.full(len(factor), np.nan))
        lower, upper = standardised.compute_interval(interval_probability)
        columns = name_interval_columns("standardised", np.array([standardised.rate, lower, upper]))
    if reference_index is None:
        return columns
    if standardised:
        ratios = standardised.compute_reference_ratios(reference_index, interval_probability)
    else:
        ratios = compute_reference_ratios(
            reference_index,
            panel.total_count / factor,
            panel.total_exposure / factor,
            interval_probability,
        )
    ratios[:, ~panel.is_compared | panel.is_suppressed[reference_index]] = np.nan
    return columns | name_interval_columns("reference_ratio", ratios)


def _add_time_results(
    result: GroupComparison,
    counts: PeriodCounts,
    panel: GroupPanel,
    moving: MovingRate | None,
    backtest: Backtest,
    alert_settings: AlertSettings,
    interval_probability: float,
) -> GroupComparison:
    """Return `result` with the parts that need several periods."""
    fit = moving.settled_fit if moving else None
    anomalies = find_unusual_groups(counts, panel, fit, backtest.latest_test, alert_settings)
    trends = None
    if fit and not _could_disclose(panel.count, panel.suppress_below):
        trends = estimate_trends(counts, panel, fit, interval_probability)
    tables = result.tables | tabulate_rates_over_time(panel, counts.series.time[counts.series.used])
    if anomalies:
        tables |= anomalies.tables
    unknown = compute_unknown_share(counts, panel)
    return replace(result, newest=anomalies, trends=trends, unknown=unknown, tables=tables)


def _round_number(value: float) -> float:
    return float(round_significant(np.array(value), RATE_FIGURES)[0])


def _round_optional(value: float | None) -> float | None:
    return None if value is None else _round_number(value)


def _round_estimates(result: GroupComparison) -> GroupComparison:
    """Round every number in `result`, so that none can be solved for a suppressed count.

    Tables are rounded where they are built, as are the estimates in `trends` and `unknown`.
    """
    highest = result.highest
    if highest:
        highest = HighestGroup(
            group=highest.group,
            mean=_round_number(highest.mean),
            lower=_round_number(highest.lower),
            upper=_round_number(highest.upper),
            probability=_round_number(highest.probability),
        )
    newest = result.newest
    if newest:
        newest = replace(newest, false_discovery_rate=_round_number(newest.false_discovery_rate))
    return replace(
        result,
        overall=_round_optional(result.overall),
        chi_square=_round_optional(result.chi_square),
        p_value=_round_optional(result.p_value),
        clustering=_round_optional(result.clustering),
        variation=result.variation
        and MedianEstimate(*map(_round_number, astuple(result.variation))),
        new_group=result.new_group and Estimate(*map(_round_number, astuple(result.new_group))),
        shape=_round_optional(result.shape),
        rate=_round_optional(result.rate),
        highest=highest,
        newest=newest,
    )


def _suppress_table(table: pd.DataFrame, is_suppressed: BoolArray) -> pd.DataFrame:
    for column in table.columns.difference(UNROUNDED_COLUMNS):
        table[column] = round_significant(table[column].to_numpy(), RATE_FIGURES)
    table.loc[is_suppressed, table.columns.difference(UNSUPPRESSED_COLUMNS)] = np.nan
    return table.assign(hidden=is_suppressed)


def _sort_table(table: pd.DataFrame, is_compared: BoolArray) -> pd.DataFrame:
    """Sort by descending rate. Suppressed groups and those that are not compared come last."""
    sort_key = table["mean"].where(pd.Series(is_compared))
    order = sort_key.sort_values(ascending=False, kind="stable").index
    return table.loc[order].reset_index(drop=True)


def compare_groups(
    counts: PeriodCounts,
    moving: MovingRate | None,
    backtest: Backtest,
    group_prior: GroupPrior | None,
    reference: str | None,
    standard: dict[str, float] | None,
    suppress_below: int | None,
    alert_settings: AlertSettings,
    interval_probability: float,
    seed: int,
) -> GroupComparison | None:
    """Compare the groups' rates. Return None without groups or used periods.

    Args:
        counts: The aggregated counts.
        moving: The moving rate of the total, which the groups' trends need.
        backtest: Holds the forecast of the total in the latest used period.
        group_prior: Gamma hyperpriors that replace the default pooling model.
        reference: The name of the group that is the denominator of the rate ratios.
        standard: Each stratum's weight in direct standardisation.
        suppress_below: The smallest count that may be published or derivable.
        alert_settings: The direction and false discovery rate of the anomaly tests.
        interval_probability: The probability in each central interval.
        seed: The seed of the Monte Carlo draws.
    """
    if not (counts.groups and counts.used_labels):
        return None
    rng = create_rng(seed, "groups")
    panel = GroupPanel.from_counts(counts, suppress_below)
    strata = None
    if counts.groups.strata:
        strata = StratifiedCounts.from_strata(counts.groups.strata, standard)
    reference_index = None if reference is None else _find_reference_index(panel, reference)
    reallocated = panel.reallocate_suppressed_counts(rng)
    table = pd.DataFrame(
        {
            "group": panel.names,
            "count": panel.total_count,
            "exposure": panel.total_exposure,
            "raw": panel.total_count / panel.total_exposure,
            **_compute_unpooled_columns(reallocated, interval_probability),
        }
    )

    result = GroupComparison(groups=int(panel.is_compared.sum()), tables={})
    if result.groups > 1:
        result, columns = compare_pooled_rates(
            reallocated, panel, strata, group_prior, interval_probability, rng
        )
        if counts.timeline and len(counts.used_labels) > 1:
            result = _add_time_results(
                result, counts, panel, moving, backtest, alert_settings, interval_probability
            )
        if result.trends:
            columns |= result.trends.columns
        for column, values in columns.items():
            table.loc[panel.is_compared, column] = values
    table = table.assign(
        **_compute_comparison_columns(reallocated, strata, reference_index, interval_probability)
    )

    if suppress_below:
        result = _round_estimates(result)
        table = _suppress_table(table, panel.is_suppressed)
    if ExclusionReason.NO_EXPOSURE in counts.reconciliation.outcomes:
        # A count of 0 would be false for a group whose events were all excluded.
        table = table[(panel.total_count > 0) | panel.exposure.any(axis=1)]
    return replace(
        result,
        hidden=int(panel.is_suppressed.sum()),
        reference=None if reference_index is None else str(panel.names[reference_index]),
        tables={"groups": _sort_table(table, panel.is_compared), **result.tables},
    )
