"""Means and variances of the quantities that are reported, at each point of the hyperparameters."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from scipy import special

from eventrate.models.dynamic.design import Term
from eventrate.models.dynamic.dynamics import FLUCTUATION, LEVEL
from eventrate.models.dynamic.hyperparameters import Hyperparameters
from eventrate.models.dynamic.laplace import NewtonStep, Observations, take_newton_step
from eventrate.models.dynamic.likelihood import compute_skewness_shift
from eventrate.series import FloatArray


@dataclass(frozen=True)
class Functionals:
    """Linear functions of the latent field."""

    state_weight: FloatArray  # [function, period, state], for the first functions only
    coefficient_weight: FloatArray  # [function, coefficient]


@dataclass(frozen=True)
class Moments:
    """The first axis of each array indexes the points."""

    underlying_mean: FloatArray  # of each period's log underlying rate
    underlying_variance: FloatArray
    local_mean: FloatArray  # the same with the fluctuation and the time of year
    local_variance: FloatArray
    cycle_offset: FloatArray  # log of the mean factor of the calendar over a year
    mean: FloatArray  # of the functionals
    covariance: FloatArray
    prior_weight: FloatArray

    @classmethod
    def concatenate(cls, parts: list[Self]) -> Self:
        """Join batches of points."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in names))


class _LatentPosterior:
    """The Laplace approximation at a batch of points, with its mean corrected for skewness.

    A quantity's variance is its variance given the coefficients, plus that of its conditional
    mean, which is linear in them, less what the prior on the average log rate removes.
    """

    def __init__(self, step: NewtonStep, observations: Observations) -> None:
        factor = step.factor
        self.step = step
        self.band = factor.invert_band()
        # The change in the states' conditional mean, as [point, coefficient, period, state].
        self.regression = -factor.unwhiten(factor.coupling.swapaxes(0, 1)).swapaxes(0, 1)
        variance = self.compute_variance(observations.design.matrix, with_fluctuation=True)
        shift = compute_skewness_shift(
            observations.compute_mean(step.log_rate), step.size, variance
        )
        prior_shift = np.outer(step.prior_weight / 2, observations.average_weight)
        linear_term = step.linear_term + step.curvature * shift - prior_shift
        (states,), (coefficients,) = factor.solve(linear_term[None])
        average = factor.to_log_rate(states, coefficients) @ observations.average_weight
        correction = (step.prior_gain * average)[:, None]
        self.states = states - correction[..., None] * step.average_covariance[0]
        self.coefficients = coefficients - correction * step.average_covariance[1]

    def compute_variance(self, rows: FloatArray, with_fluctuation: bool) -> FloatArray:
        """Return each period's variance of level + rows @ coefficients [+ fluctuation]."""
        step = self.step
        average_states, average_coefficients = step.average_covariance
        variance = self.band[:, :, LEVEL, 0].copy()
        loading = self.regression[..., LEVEL] + rows.mT
        average_covariance = average_states[..., LEVEL] + np.matvec(rows, average_coefficients)
        if with_fluctuation:
            variance += self.band[:, :, FLUCTUATION, 0]
            variance += 2 * self.band[:, :, LEVEL, FLUCTUATION - LEVEL]
            loading += self.regression[..., FLUCTUATION]
            average_covariance += average_states[..., FLUCTUATION]
        whitened = step.factor.schur_inverse @ loading
        variance += np.einsum("pct,pct->pt", whitened, whitened)
        return variance - step.prior_gain[:, None] * average_covariance**2

    def linearise_cycles(
        self, rows: FloatArray, offset: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the mean of log(mean(exp(rows @ coefficients + offset))), and its gradient."""
        effects = self.coefficients @ rows.T + offset
        share = special.softmax(effects, axis=1)
        gradient = share @ rows
        whitened = self.step.factor.schur_inverse @ (rows - gradient[:, None]).mT
        convexity = np.vecdot(np.einsum("pct,pct->pt", whitened, whitened), share) / 2
        return np.logaddexp.reduce(effects, axis=1) - np.log(len(rows)) + convexity, gradient

    def compute_joint_moments(self, functionals: Functionals) -> tuple[FloatArray, FloatArray]:
        """Return the mean and covariance of the functionals."""
        step = self.step
        factor = step.factor
        state_weight = functionals.state_weight.reshape(len(functionals.state_weight), -1)
        with_states = slice(len(state_weight))

        def evaluate(states: FloatArray, coefficients: FloatArray) -> FloatArray:
            values = coefficients @ functionals.coefficient_weight.T
            values[..., with_states] += states.reshape(*values.shape[:-1], -1) @ state_weight.T
            return values

        identity = np.broadcast_to(np.eye(self.coefficients.shape[1]), factor.schur_inverse.shape)
        whitened = factor.schur_inverse @ evaluate(self.regression, identity)
        covariance = whitened.mT @ whitened
        right_sides = np.repeat(state_weight[:, None], len(covariance), axis=1)
        whitened = factor.whiten(right_sides).swapaxes(0, 1)
        covariance[:, with_states, with_states] += whitened @ whitened.mT
        average = evaluate(*step.average_covariance)
        covariance -= step.prior_gain[:, None, None] * average[:, None] * average[..., None]
        return evaluate(self.states, self.coefficients), covariance


def compute_moments(
    observations: Observations,
    hyperparameters: Hyperparameters,
    modal_log_rate: FloatArray,
    functionals: Functionals,
    cycle_rows: FloatArray,
    cycle_offset: FloatArray,
) -> Moments:
    """Summarise the latent field's posterior.

    Args:
        observations: The data.
        hyperparameters: A batch of points.
        modal_log_rate: The mode at each point, from `find_modes`.
        functionals: The functions whose joint distribution is needed.
        cycle_rows: Design matrix of the periods of one year.
        cycle_offset: Their recurring effects.
    """
    step = take_newton_step(observations, hyperparameters, modal_log_rate)
    posterior = _LatentPosterior(step, observations)
    level = posterior.states[..., LEVEL]
    log_average, gradient = posterior.linearise_cycles(cycle_rows, cycle_offset)

    design = observations.design
    is_annual = design.terms <= Term.SEASON
    local_rows = design.matrix * is_annual
    other_average, _ = posterior.linearise_cycles(cycle_rows * ~is_annual, cycle_offset)
    local_mean = level + posterior.states[..., FLUCTUATION] + posterior.coefficients @ local_rows.T
    mean, covariance = posterior.compute_joint_moments(functionals)
    return Moments(
        underlying_mean=level + log_average[:, None],
        underlying_variance=posterior.compute_variance(gradient[:, None], with_fluctuation=False),
        local_mean=local_mean + other_average[:, None],
        local_variance=posterior.compute_variance(local_rows, with_fluctuation=True),
        cycle_offset=log_average - posterior.coefficients[:, 0],
        mean=mean,
        covariance=covariance,
        prior_weight=step.prior_weight,
    )
