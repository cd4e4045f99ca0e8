"""The date of a change in the rate, on the assumption that it was a single step."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.config.prior import Prior
from eventrate.models.change_point import ChangePointPosterior, fit_change_point
from eventrate.models.distributions import compute_weighted_quantiles, get_tail_probabilities
from eventrate.models.dynamic.fit import DynamicFit

MIN_WEIGHT = 1e-9  # keeps an outlier's date a candidate


@dataclass(frozen=True)
class ChangePoint:
    """The posterior of the step. ChangePointSummary describes the published fields."""

    period: str
    earliest: str
    latest: str
    mean_start: float
    rate_before: float
    rate_after: float
    is_plausible: bool  # whether the step follows the underlying rate better than a line does


def _summarise_posterior(
    posterior: ChangePointPosterior,
    counts: PeriodCounts,
    fit: DynamicFit,
    interval_probability: float,
) -> ChangePoint:
    weight = posterior.after.weight
    series = counts.series
    indices = posterior.start_indices
    probabilities = get_tail_probabilities(interval_probability)
    lower, upper = compute_weighted_quantiles(indices.astype(float), weight, probabilities)
    mode = indices[np.argmax(weight)]
    shapes = np.array([fit.span, np.array(fit.span) >= mode], float)
    shapes -= shapes.mean(axis=1, keepdims=True)
    line_fit, step_fit = np.abs(shapes @ fit.underlying.mean) / np.linalg.norm(shapes, axis=1)
    return ChangePoint(
        period=str(counts.labels[mode]),
        earliest=str(counts.labels[min(int(lower), mode)]),
        latest=str(counts.labels[max(int(upper), mode)]),
        mean_start=np.sum(weight * (series.time[indices] - 0.5 / series.per_year)),
        rate_before=float(posterior.before.mean),
        rate_after=float(posterior.after.mean),
        is_plausible=bool(step_fit > line_fit),
    )


def estimate_change_points(
    counts: PeriodCounts, fit: DynamicFit, prior: Prior, interval_probability: float
) -> tuple[ChangePoint, pd.DataFrame]:
    """Return the default estimate, and the table `step`, which adds one under a proper prior.

    Args:
        counts: For the periods' labels.
        fit: The default estimate takes its season, dispersion and outliers.
        prior: The `prior` setting, which is applied to both rates and the raw counts.
        interval_probability: Probability of the date's interval.
    """
    count, exposure = fit.series.observed
    weight = np.maximum(fit.screening.weight, MIN_WEIGHT) / fit.dispersion
    posteriors = {
        "default": fit_change_point(count * weight, exposure * fit.seasonal_factor * weight)
    }
    if prior.shape_and_rate[1]:
        posteriors["configured"] = fit_change_point(count, exposure, prior.shape_and_rate)
    estimates = {
        name: _summarise_posterior(posterior, counts, fit, interval_probability)
        for name, posterior in posteriors.items()
    }
    table = pd.DataFrame(
        {"prior": name, **asdict(estimate)} for name, estimate in estimates.items()
    )
    return estimates["default"], table.drop(columns="is_plausible")
