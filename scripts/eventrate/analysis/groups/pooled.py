"""The compared groups' partially pooled rates, their ranks, and whether they differ."""

import numpy as np

from eventrate.analysis.groups.funnel import tabulate_funnel
from eventrate.analysis.groups.panel import GroupPanel, average_dispersion
from eventrate.analysis.groups.result import GroupComparison, HighestGroup
from eventrate.analysis.groups.standardisation import StratifiedCounts
from eventrate.analysis.result import Estimate, MedianEstimate
from eventrate.config.schema import GroupPrior
from eventrate.models.distributions import (
    GammaMixture,
    compute_weighted_quantiles,
    get_tail_probabilities,
)
from eventrate.models.hierarchical.comparison import Ranking, rank_groups
from eventrate.models.hierarchical.homogeneity import run_homogeneity_test
from eventrate.models.hierarchical.pooling import create_gamma_hyperprior, fit_pooled_rates
from eventrate.series import FloatArray

SIGNIFICANCE_LEVEL = 0.05  # of the homogeneity test
MIN_HIGHEST_PROBABILITY = 0.2  # below this, no group is reported as the highest
# A group with almost no exposure can rank first through its variance alone, so a candidate's lower
# bound must reach this fraction of the largest lower bound.
MIN_RELATIVE_LOWER_BOUND = 0.5
# The data identify the variation if the bounds of this interval are within this ratio.
IDENTIFICATION_PROBABILITY = 0.9
MAX_VARIATION_BOUND_RATIO = 5


def _estimate_variation(
    main_component: GammaMixture, interval_probability: float
) -> MedianEstimate | None:
    """Return the coefficient of variation of the inliers' rates, if the data identify it."""
    variation = main_component.shape**-0.5
    weight = main_component.weight
    tail_probabilities = get_tail_probabilities(IDENTIFICATION_PROBABILITY)
    lower, upper = compute_weighted_quantiles(variation, weight, tail_probabilities)
    if upper > MAX_VARIATION_BOUND_RATIO * lower:
        return None
    probabilities = [0.5, *get_tail_probabilities(interval_probability)]
    return MedianEstimate(*compute_weighted_quantiles(variation, weight, probabilities))


def _find_highest(
    panel: GroupPanel, estimates: FloatArray, ranking: Ranking
) -> HighestGroup | None:
    is_published = ~panel.is_suppressed[panel.is_compared]
    mean, lower, upper = estimates
    is_candidate = lower >= np.max(lower * is_published) * MIN_RELATIVE_LOWER_BOUND
    index = np.argmax(ranking.probability_highest * is_candidate)
    probability = ranking.probability_highest[index]
    if is_published.sum() < 2 or probability < MIN_HIGHEST_PROBABILITY:
        return None
    name = str(panel.names[panel.is_compared][index])
    return HighestGroup(name, mean[index], lower[index], upper[index], probability)


def compare_pooled_rates(
    panel: GroupPanel,
    observed_panel: GroupPanel,
    strata: StratifiedCounts | None,
    group_prior: GroupPrior | None,
    interval_probability: float,
    rng: np.random.Generator,
) -> tuple[GroupComparison, dict[str, FloatArray]]:
    """Return the overall comparison, and columns of groups.csv for the compared groups.

    Args:
        panel: The groups, with suppressed counts reallocated.
        observed_panel: The groups as observed, which only the homogeneity test uses.
        strata: The counts by stratum, for indirect standardisation.
        group_prior: The setting of that name.
        interval_probability: The probability in each central interval.
        rng: The source of the Monte Carlo draws.
    """
    is_compared = panel.is_compared
    is_published = ~panel.is_suppressed[is_compared]
    dispersion = panel.dispersion
    count = panel.total_count[is_compared]
    if strata:
        exposure = strata.compute_adjusted_exposure(is_compared)
    else:
        exposure = panel.compared_exposure.sum(axis=1)
    overall_rate = count.sum() / exposure.sum()
    hyperprior = None
    if group_prior:
        hyperprior = create_gamma_hyperprior(group_prior.shape, group_prior.rate)
    pooled = fit_pooled_rates(
        count / dispersion.factor, exposure / dispersion.factor, hyperprior, panel.is_truncated
    )
    estimates = pooled.summarise_posteriors(interval_probability)
    ranking = rank_groups(pooled, exposure, is_published, interval_probability, rng)
    mean, lower, upper = estimates
    columns = {
        "mean": mean,
        "lower": lower,
        "upper": upper,
        "ratio": mean / (overall_rate or np.nan),
        "p_above": ranking.probability_above,
        "rank_lower": ranking.rank_lower,
        "rank_upper": ranking.rank_upper,
    }
    if strata:
        columns["expected"] = overall_rate * exposure

    chi_square, p_value = run_homogeneity_test(
        observed_panel.total_count[is_compared], exposure, observed_panel.dispersion, rng
    )
    is_heterogeneous = p_value < SIGNIFICANCE_LEVEL
    # The test's statistics could be solved for suppressed counts, but not its decision.
    is_all_published = is_published.all()
    main = pooled.main_component
    variation = None
    if is_heterogeneous and is_all_published and not panel.is_truncated:
        variation = _estimate_variation(main, interval_probability)
    inlier_moments = None
    if variation:
        inlier_mean = float(compute_weighted_quantiles(main.shape / main.rate, main.weight, 0.5))
        inlier_moments = (inlier_mean, variation.median**2)

    has_events = count.any()
    new_group = None
    if has_events and not panel.is_truncated:
        new_group = Estimate.from_distribution(pooled.new_group_rate, interval_probability)
    tables = {}
    if has_events:
        tables["groups_funnel"] = tabulate_funnel(
            exposure, overall_rate, dispersion, inlier_moments, interval_probability
        )
    result = GroupComparison(
        groups=len(count),
        overall=overall_rate,
        chi_square=chi_square if is_all_published else None,
        p_value=p_value if is_all_published else None,
        differ=is_heterogeneous,
        clustering=average_dispersion(dispersion, count),
        is_dispersion_estimated=panel.count.shape[1] > 1 or panel.fold_counts is not None,
        variation=variation,
        new_group=new_group,
        shape=np.sum(main.weight * main.shape) if has_events else None,
        rate=np.sum(main.weight * main.rate) if has_events else None,
        highest=_find_highest(panel, estimates, ranking) if is_heterogeneous else None,
        tables=tables,
    )
    return result, columns
