"""Linear algebra with the precision matrix of the latent field, for a batch of hyperparameters.

The field is the states (slope, level, fluctuation) of each period in turn, and then the regression
coefficients. The states' block is banded, and the coefficients are eliminated by a Schur
complement. The blocks of a batch are stacked, so that one LAPACK call factorises them all.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import lapack

from eventrate.models.dynamic.dynamics import FLUCTUATION, LEVEL, SLOPE, Dynamics
from eventrate.series import FloatArray, IndexArray

STATE_COUNT = 3
BAND_ROWS = 2 * STATE_COUNT + 1  # the fluctuation depends on its value two periods earlier
# The first and last two periods of the prior's band differ from the others, which are all alike.
DISTINCT_PERIODS = 5


# A state, its lag in periods, and its coefficient at each point.
type EquationTerm = tuple[int, int, FloatArray | float]


def _add_square(
    band: FloatArray, periods: IndexArray, precision: FloatArray, terms: tuple[EquationTerm, ...]
) -> None:
    """Add `precision` times the square of a sum of `terms`, listed in the field's order."""
    for earlier, later in combinations_with_replacement(terms, 2):
        state, lag, coefficient = earlier
        later_state, later_lag, later_coefficient = later
        offset = STATE_COUNT * (lag - later_lag) + later_state - state
        band[periods - lag, state, offset] += coefficient * later_coefficient * precision


def build_prior_band(
    dynamics: Dynamics, level_variance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the states' prior precision, and its log determinant.

    Element [point, period, state, k] of the precision is k rows below the diagonal.

    Args:
        dynamics: The model at each point.
        level_variance: Added to the variance of the level's change into each period.
    """
    period_count = len(level_variance)
    length = min(period_count, DISTINCT_PERIODS)
    template = np.zeros((length, STATE_COUNT, BAND_ROWS, len(dynamics.lag_1)))
    log_determinant = np.zeros(len(dynamics.lag_1))

    def add_equation(start: int, stop: int, variance: FloatArray, *terms: EquationTerm) -> None:
        """Add sum(coefficient * state[t - lag]) ~ Normal(0, variance), for start <= t < stop."""
        log_determinant[:] -= (stop - start) * np.log(variance)
        _add_square(template, np.arange(start, min(stop, length)), 1 / variance, terms)

    initial = dynamics.initial_variance
    innovation = dynamics.innovation_variance
    for state in (SLOPE, LEVEL, FLUCTUATION):
        add_equation(0, 1, initial[state], (state, 0, 1))
    slope_terms = (SLOPE, 1, -dynamics.slope_correlation), (SLOPE, 0, 1)
    add_equation(1, period_count, innovation[SLOPE], *slope_terms)
    level_terms = (SLOPE, 1, -dynamics.period_years), (LEVEL, 1, -1), (LEVEL, 0, 1)
    add_equation(1, period_count, innovation[LEVEL], *level_terms)
    current = (FLUCTUATION, 0, 1)
    correlation = dynamics.lag_1 / (1 - dynamics.lag_2)
    second_variance = initial[FLUCTUATION] * (1 - correlation**2)
    add_equation(1, 2, second_variance, (FLUCTUATION, 1, -correlation), current)
    lagged = (FLUCTUATION, 2, -dynamics.lag_2), (FLUCTUATION, 1, -dynamics.lag_1)
    add_equation(2, period_count, innovation[FLUCTUATION], *lagged, current)

    repeats = np.ones(length, int)
    repeats[length // 2] += period_count - length
    band = np.repeat(np.moveaxis(template, -1, 0), repeats, axis=1)
    shifts = np.flatnonzero(level_variance)
    shift_variance = innovation[LEVEL] + level_variance[shifts, None]
    correction = 1 / shift_variance - 1 / innovation[LEVEL]
    _add_square(np.moveaxis(band, 0, -1), shifts, correction, level_terms)
    return band, log_determinant - np.log(shift_variance / innovation[LEVEL]).sum(axis=0)


@dataclass(frozen=True)
class Factor:
    """The Cholesky factor [[L, 0], [C, S]] of a posterior precision, for each point."""

    unit_band: FloatArray  # L / its diagonal, as [point, row, k rows below the diagonal]
    inverse_diagonal: FloatArray  # of L
    coupling: FloatArray  # C, as [point, coefficient, row]
    schur_inverse: FloatArray  # the inverse of S
    design: FloatArray

    @property
    def log_determinant(self) -> FloatArray:
        """That of the precision."""
        schur_diagonal = np.diagonal(self.schur_inverse, axis1=1, axis2=2)
        return -2 * (np.log(self.inverse_diagonal).sum(axis=1) + np.log(schur_diagonal).sum(axis=1))

    def whiten(self, right_sides: FloatArray) -> FloatArray:
        """Solve with L, overwriting `right_sides`, which is [side, point, row]."""
        return _solve_unit_band(self.unit_band, right_sides, "N") * self.inverse_diagonal

    def unwhiten(self, right_sides: FloatArray) -> FloatArray:
        """Solve with the transpose of L. The result is [side, point, period, state]."""
        scaled = np.multiply(right_sides, self.inverse_diagonal, order="C")
        solved = _solve_unit_band(self.unit_band, scaled, "T")
        return solved.reshape(*solved.shape[:2], -1, STATE_COUNT)

    def solve(self, gradients: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Multiply the covariance by gradients with respect to each period's log rate.

        Args:
            gradients: Indexed by [side, point, period].

        Returns:
            The states as [side, point, period, state], and the coefficients.
        """
        whitened = self.whiten(_spread_to_states(gradients))
        remainder = gradients @ self.design - np.matvec(self.coupling, whitened)
        coefficients = np.vecmat(np.matvec(self.schur_inverse, remainder), self.schur_inverse)
        return self.unwhiten(whitened - np.vecmat(coefficients, self.coupling)), coefficients

    def to_log_rate(self, states: FloatArray, coefficients: FloatArray) -> FloatArray:
        """Return the linear predictor of each period, from a result of `solve`."""
        return states[..., LEVEL] + states[..., FLUCTUATION] + coefficients @ self.design.T

    def invert_band(self) -> FloatArray:
        """Return the band of the states' covariance given the coefficients (Takahashi, 1973).

        The result is indexed by [point, period, state, k rows below the diagonal].
        """
        point_count, row_count, _ = self.unit_band.shape
        multipliers = np.negative(self.unit_band.transpose(1, 2, 0)[:, 1:], order="C")
        # Rows of `inverse` extend to both sides of the diagonal, so that each block is a view.
        centre = BAND_ROWS - 1
        inverse = np.zeros((row_count + centre, 2 * centre + 1, point_count))
        inverse[:row_count, centre] = self.inverse_diagonal.T**2
        row_stride, column_stride, point_stride = inverse.strides
        blocks = np.lib.stride_tricks.as_strided(
            inverse[:, centre:],
            (row_count, BAND_ROWS, BAND_ROWS, point_count),
            (row_stride, row_stride - column_stride, column_stride, point_stride),
        )
        for block, multiplier in zip(blocks[::-1], multipliers[::-1], strict=True):
            block[0, 1:] = block[1:, 0] = column = np.einsum(
                "ijp,jp->ip", block[1:, 1:], multiplier
            )
            block[0, 0] += np.vecdot(column, multiplier, axis=0)
        return np.moveaxis(blocks[:, 0], -1, 0).reshape(point_count, -1, STATE_COUNT, BAND_ROWS)


def _spread_to_states(values: FloatArray) -> FloatArray:
    """Apply the transpose of the map from the states to level + fluctuation."""
    spread = np.zeros((*values.shape, STATE_COUNT))
    spread[..., LEVEL] = values
    spread[..., FLUCTUATION] = values
    return spread.reshape(*values.shape[:-1], -1)


def _solve_unit_band(band: FloatArray, right_sides: FloatArray, transpose: str) -> FloatArray:
    # A unit diagonal saves a division in each row, which is a third of the time.
    columns = right_sides.reshape(len(right_sides), -1).T
    solved, _ = lapack.dtbtrs(band.reshape(-1, BAND_ROWS).T, columns, "L", transpose, "U", True)
    return solved.T.reshape(right_sides.shape)


def factorise(
    band: FloatArray, prior_precision: FloatArray, design: FloatArray, curvature: FloatArray
) -> Factor:
    """Factorise the posterior precision.

    Args:
        band: The states' prior precision from `build_prior_band`, which is overwritten.
        prior_precision: Each coefficient's prior precision, at each point.
        design: The design matrix.
        curvature: Minus the second derivative of each period's log likelihood, at each point.
    """
    band[:, :, LEVEL, 0] += curvature
    band[:, :, LEVEL, FLUCTUATION - LEVEL] += curvature
    band[:, :, FLUCTUATION, 0] += curvature
    factor, failed_row = lapack.dpbtrf(band.reshape(-1, BAND_ROWS).T, lower=1, overwrite_ab=1)
    if failed_row:
        raise np.linalg.LinAlgError(f"The precision is not positive definite at row {failed_row}.")
    band = factor.T.reshape(len(band), -1, BAND_ROWS)
    inverse_diagonal = 1 / band[..., 0]
    band *= inverse_diagonal[..., None]
    weighted_design = np.ascontiguousarray(design.T)[:, None] * curvature
    coupling = _solve_unit_band(band, _spread_to_states(weighted_design), "N")
    coupling *= inverse_diagonal
    coupling = coupling.swapaxes(0, 1)
    schur = weighted_design.swapaxes(0, 1) @ design - coupling @ coupling.mT
    np.einsum("pii->pi", schur)[:] += prior_precision
    schur_inverse = np.linalg.inv(np.linalg.cholesky(schur))
    return Factor(band, inverse_diagonal, coupling, schur_inverse, design)
