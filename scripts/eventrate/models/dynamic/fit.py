"""Fit the latent Gaussian model to a series."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture
from eventrate.models.dynamic.contrasts import Comparison, Contrast, is_short, list_contrasts
from eventrate.models.dynamic.design import Design, Term, build_design
from eventrate.models.dynamic.dynamics import (
    DYNAMIC_COUNT,
    FLUCTUATION,
    LEVEL,
    PREVIOUS_FLUCTUATION,
    Dynamics,
)
from eventrate.models.dynamic.hyperparameters import (
    Hyperparameters,
    get_hyperpriors,
    to_hyperparameters,
)
from eventrate.models.dynamic.integration import (
    FULL_INTEGRATION,
    IntegrationSettings,
    Proposal,
    fit_proposal,
    integrate_hyperparameters,
)
from eventrate.models.dynamic.laplace import Modes, Observations, find_modes
from eventrate.models.dynamic.normal_mixture import NormalMixture
from eventrate.models.dynamic.posterior import Functionals, Moments, compute_moments
from eventrate.models.dynamic.precision import STATE_COUNT
from eventrate.models.dynamic.screening import OUTLIER_SCORES, Screening, screen_series
from eventrate.models.dynamic.state import Periods, State, build_periods
from eventrate.series import BoolArray, CountSeries, FloatArray, IndexArray

MIN_FITTED_PERIODS = 3
# The probability at which a change is reported. In a short record the season's prior is all that
# separates it from a change, so far more is needed.
CHANGE_THRESHOLD = 0.95
SHORT_RECORD_CHANGE_THRESHOLD = 0.999
# Jeffreys' prior is improper, and so would the posterior be if the noise were large. It is cut off
# smoothly, at about this multiple of the observed average rate.
JEFFREYS_CUTOFF = 1000
NEWTON_TOLERANCE = 0.1
# In a much longer series, the search for the hyperparameters starts on this many latest periods.
PILOT_PERIODS = 600
# Four years of days. Earlier periods would add little but run time to a short-term prediction.
MAX_PREDICTION_PERIODS = 1500
# Between these multiples of the typical weight, a point goes from being dropped to being kept.
LIGHT_WEIGHTS = (0.03, 0.1)
# Points are evaluated in batches of about this many periods in all, which fit in the CPU's cache.
MAX_SEARCH_BATCH = 6000
# Inverting a band loops over the periods in Python, so it needs larger batches.
MAX_MOMENT_BATCH = 100_000


@dataclass(frozen=True)
class DynamicFit:
    """The posterior of the model.

    Attributes:
        series: The counts.
        span: Indices of the periods from the first used one to the last.
        screening: Outlier weights and recurring effects.
        hyperparameters: The points, whose weights are those of every mixture here.
        underlying: The log underlying rate of each period of `span`.
        local: The same with the fluctuation and the time of year.
        contrasts: The spans that each comparison is between.
        log_ratios: The result of each comparison.
        state: That of the last used period.
        cycle_offset: Log of the mean factor of the regression terms and recurring effects.
        prior_weight: The configured prior's share of the precision of the average log rate.
    """

    series: CountSeries
    span: range
    screening: Screening
    hyperparameters: Hyperparameters
    underlying: NormalMixture
    local: NormalMixture
    contrasts: dict[Comparison, Contrast]
    log_ratios: dict[Comparison, NormalMixture]
    state: State
    cycle_offset: float
    prior_weight: float

    @property
    def last_index(self) -> int:
        """The index of the last used period."""
        return self.span[-1]

    @property
    def is_short(self) -> bool:
        """Whether the record is too short to tell an annual pattern from a change."""
        return is_short(len(self.span), self.series.per_year)

    @property
    def change_threshold(self) -> float:
        return SHORT_RECORD_CHANGE_THRESHOLD if self.is_short else CHANGE_THRESHOLD

    def compute_lasting_change(self) -> tuple[Literal["rise", "fall"], float]:
        """Return the more probable direction of a lasting change, and its probability.

        That is the smaller of its probabilities in the last period and half a year earlier, so
        that a wave at the end of the record is not taken for a change.
        """
        comparisons = (Comparison.CHANGE, Comparison.EARLIER_CHANGE)
        probabilities = [float(self.log_ratios[key].probability_positive) for key in comparisons]
        rise = min(*probabilities, 1)
        fall = min(1 - max(probabilities), 1)
        return ("rise", rise) if rise > fall else ("fall", max(fall, 0))

    @property
    def dispersion(self) -> float:
        """A typical count's variance about the underlying rate, as a multiple of the Poisson's."""
        values = self.hyperparameters
        log_variance = np.log(values.noise_sd**2 + values.fluctuation_sd**2) @ self.state.weight
        return float(1 + self.series.count[self.series.used].mean() * np.exp(log_variance))

    @cached_property
    def seasonal_factor(self) -> FloatArray:
        """The calendar's multiple of the underlying rate, in every period of `series`."""
        periods = build_periods(self.series, self.screening, 0, len(self.series))
        coefficients = self.state.mean[DYNAMIC_COUNT + 1 :] @ self.state.weight
        effect = periods.loading[:, DYNAMIC_COUNT + 1 :] @ coefficients
        return np.exp(effect + periods.offset - self.cycle_offset)

    @property
    def is_inlier(self) -> BoolArray:
        """Whether each used period has over half of its weight in the likelihood."""
        return self.screening.weight[self.series.used] > 0.5

    @property
    def outlier_indices(self) -> IndexArray:
        """The indices of the used periods that are not inliers."""
        return np.flatnonzero(self.series.used)[~self.is_inlier]

    def get_following_periods(self, period_count: int) -> Periods:
        """Describe the periods after the last used one."""
        stop = self.span.stop
        return build_periods(self.series, self.screening, stop, stop + period_count)

    def predict_periods(self, exposure: FloatArray) -> GammaMixture:
        """Return the Poisson mean of each following period whose `exposure` is positive."""
        return self.state.predict_periods(self.get_following_periods(len(exposure)), exposure)

    def predict_total(self, exposure: FloatArray) -> GammaMixture:
        """Return the Poisson mean of the total count of the following periods."""
        return self.state.predict_total(self.get_following_periods(len(exposure)), exposure)


def build_observations(
    series: CountSeries,
    prior: tuple[float, float],
    outlier_scores: tuple[float, float] = OUTLIER_SCORES,
) -> tuple[Observations, Screening]:
    """Return the model's inputs for the periods from the first used one to the last."""
    span = series.used_span
    edges = series.get_edges(0, len(series))
    design = build_design(series.calendar, edges)
    screening = screen_series(series, design.has_holiday, outlier_scores)
    offset, extra_variance = design.replace_holiday_effects(screening.get_effects(edges))
    if series.exposure_variance is not None:
        extra_variance = extra_variance + series.exposure_variance
    count, exposure = series.observed
    rows = slice(span.start, span.stop)
    shape, rate = prior
    average_rate = (count.sum() + JEFFREYS_SHAPE) / exposure.sum()
    observations = Observations(
        count=count[rows],
        offset=(offset + np.log(np.where(series.used, exposure, exposure.max())))[rows],
        weight=screening.weight[rows],
        extra_variance=extra_variance[rows] if extra_variance.any() else np.zeros(1),
        level_variance=screening.level_variance[rows],
        design=Design(design.matrix[rows], design.terms, design.calendar),
        average_weight=(exposure * screening.weight)[rows] / (exposure @ screening.weight),
        prior=(shape, rate or 1 / (JEFFREYS_CUTOFF * average_rate)),
    )
    return observations, screening


def _build_functionals(design: Design, span: range, contrasts: list[Contrast]) -> Functionals:
    """List the contrasts, and then the elements of the last period's State."""
    coefficient_count = len(design.terms)
    state_weight = np.zeros((len(contrasts) + DYNAMIC_COUNT, len(span), STATE_COUNT))
    coefficient_weight = np.zeros((len(state_weight), coefficient_count))
    for row, contrast in enumerate(contrasts):
        weight = np.zeros(len(span))
        weight[np.subtract(contrast.later, span.start)] += 1 / len(contrast.later)
        weight[np.subtract(contrast.earlier, span.start)] -= 1 / len(contrast.earlier)
        state_weight[row, :, LEVEL] = weight
        if not contrast.is_underlying:
            state_weight[row, :, FLUCTUATION] = weight
            coefficient_weight[row] = weight @ design.matrix * (design.terms == Term.SEASON)
    last_state = state_weight[len(contrasts) :]
    last_state[:STATE_COUNT, -1] = np.eye(STATE_COUNT)
    last_state[PREVIOUS_FLUCTUATION, -2, FLUCTUATION] = 1
    return Functionals(state_weight, np.vstack([coefficient_weight, np.eye(coefficient_count)]))


def _split_into_batches(point_count: int, period_count: int, batch_periods: int) -> list[slice]:
    size = max(batch_periods // period_count, 1)
    return [slice(start, start + size) for start in range(0, point_count, size)]


def _evaluate_points(
    observations: Observations,
    hyperpriors: dict[str, tuple[float, float]],
    points: FloatArray,
    log_rate: FloatArray,
) -> Modes:
    values = to_hyperparameters(points, hyperpriors)
    batches = _split_into_batches(len(points), len(log_rate), MAX_SEARCH_BATCH)
    modes = [find_modes(observations, values[rows], log_rate, NEWTON_TOLERANCE) for rows in batches]
    return Modes.concatenate(modes)


def _drop_light_points(weight: FloatArray) -> FloatArray:
    """Fade out the weights far below the typical one, which keeps the result continuous."""
    return weight * np.interp(weight / (weight @ weight), LIGHT_WEIGHTS, (0.0, 1.0))


# More BLAS threads slow these small products down, and change their rounding with the core count.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def fit_dynamic_model(
    series: CountSeries,
    prior: tuple[float, float] = JEFFREYS_PRIOR,
    settings: IntegrationSettings = FULL_INTEGRATION,
    outlier_scores: tuple[float, float] = OUTLIER_SCORES,
) -> DynamicFit:
    """Return the posterior.

    Args:
        series: Has at least MIN_FITTED_PERIODS used periods.
        prior: Shape and rate of the Gamma prior on the average rate.
        settings: The numerical effort.
        outlier_scores: As for `screen_series`.
    """
    span = series.used_span
    observations, screening = build_observations(series, prior, outlier_scores)
    hyperpriors = get_hyperpriors(series)
    proposal = Proposal.from_dimension(len(hyperpriors))
    if len(span) > 2 * PILOT_PERIODS:
        pilot = series.keep_last_used(PILOT_PERIODS)
        pilot_observations, _ = build_observations(pilot, prior, outlier_scores)
        evaluate = partial(_evaluate_points, pilot_observations, hyperpriors)
        proposal, _ = fit_proposal(evaluate, proposal, pilot_observations.initial_log_rate)
    evaluate = partial(_evaluate_points, observations, hyperpriors)
    proposal, log_rate = fit_proposal(evaluate, proposal, observations.initial_log_rate)
    sample = integrate_hyperparameters(evaluate, proposal, log_rate, settings)
    weight = _drop_light_points(sample.weight)
    is_kept = weight > 0
    weight = weight[is_kept] / weight.sum()
    values = to_hyperparameters(sample.points[is_kept], hyperpriors)
    modes = sample.log_rate[is_kept]

    contrasts = list_contrasts(span, series.per_year)
    functionals = _build_functionals(observations.design, span, list(contrasts.values()))
    year = build_periods(series, screening, span.stop, span.stop + series.per_year)
    cycle = year.loading[:, DYNAMIC_COUNT:], year.offset
    moments = Moments.concatenate(
        [
            compute_moments(observations, values[batch], modes[batch], functionals, *cycle)
            for batch in _split_into_batches(len(weight), len(span) + len(year), MAX_MOMENT_BATCH)
        ]
    )
    last_state = slice(len(contrasts), None)
    return DynamicFit(
        series=series,
        span=span,
        screening=screening,
        hyperparameters=values,
        underlying=NormalMixture(moments.underlying_mean.T, moments.underlying_variance.T, weight),
        local=NormalMixture(moments.local_mean.T, moments.local_variance.T, weight),
        contrasts=contrasts,
        log_ratios={
            comparison: NormalMixture(moments.mean[:, row], moments.covariance[:, row, row], weight)
            for row, comparison in enumerate(contrasts)
        },
        state=State(
            Dynamics.from_hyperparameters(values, series.per_year),
            moments.mean[:, last_state].T,
            moments.covariance[:, last_state, last_state].T,
            np.log(weight),
        ),
        cycle_offset=float(weight @ moments.cycle_offset),
        prior_weight=float(weight @ moments.prior_weight),
    )
