"""Vectorised quantile searches for mixture distributions, which have no closed-form quantiles.

These do not use scipy.optimize. Its `find_root` takes 4 to 6 times as long on Gamma mixtures, its
import would slow every run, and it has no solver for integers.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from eventrate.series import FloatArray, IndexArray

# Bisection alone would reach LOG_RATE_TOLERANCE in about 40 iterations.
MAX_NEWTON_ITERATIONS = 100
# The Newton step from a residual this small is still taken, and roughly squares the error.
PROBABILITY_TOLERANCE = 1e-6
LOG_RATE_TOLERANCE = 1e-9
# The initial bracket extends this far below the log mean.
LOG_RATE_SEARCH_RANGE = 200
# Keeps logarithms and quotients finite after an underflow to zero.
MIN_POSITIVE_VALUE = 1e-300
# The first step of a count search is 1% of the standard deviation.
INITIAL_STEPS_PER_SD = 100


def find_rate_quantile(
    cdf: Callable[[FloatArray], FloatArray],
    pdf: Callable[[FloatArray], FloatArray],
    probability: float,
    mean: FloatArray,
    initial_value: FloatArray,
) -> FloatArray:
    """Solve cdf(x) = `probability` for x > 0, by Newton's method on log x.

    A step that would leave the bracket is replaced by bisection.

    Args:
        cdf: Distribution function of the batch.
        pdf: Its density.
        probability: Cumulative probability of the quantile.
        mean: Mean of each distribution, which sets the initial bracket.
        initial_value: Starting point for each distribution.
    """
    lower = np.log(mean) - LOG_RATE_SEARCH_RANGE
    upper = np.log(mean / (1 - probability))  # Markov's inequality
    log_x = np.log(np.maximum(initial_value, MIN_POSITIVE_VALUE))
    log_x = np.clip(log_x, lower, upper)
    for _ in range(MAX_NEWTON_ITERATIONS):
        x = np.exp(log_x)
        residual = cdf(x) - probability
        lower = np.where(residual < 0, log_x, lower)
        upper = np.where(residual < 0, upper, log_x)
        derivative = np.maximum(x * pdf(x), MIN_POSITIVE_VALUE)
        proposal = log_x - residual / derivative
        is_bracketed = (proposal >= lower) & (proposal <= upper)
        log_x = np.where(is_bracketed, proposal, (lower + upper) / 2)
        has_converged = is_bracketed & (np.abs(residual) < PROBABILITY_TOLERANCE)
        if np.all(has_converged | (upper - lower < LOG_RATE_TOLERANCE)):
            break
    return np.exp(log_x)


def find_count_quantile(
    cdf: Callable[[IndexArray, FloatArray], FloatArray],
    probability: float,
    mean: FloatArray,
    sd: FloatArray,
) -> FloatArray:
    """Find the smallest count whose cdf is at least `probability`, by exponential search.

    It starts at the normal approximation and doubles its step. A step that would leave the
    bracket is replaced by bisection.

    Args:
        cdf: Takes indices into the batch and one count for each, and returns P(X <= count).
        probability: Cumulative probability of the quantile.
        mean: Mean of each distribution in a one-dimensional batch.
        sd: Standard deviation of each.
    """
    # Cantelli's inequality gives the initial bracket.
    sqrt_odds = np.sqrt(probability / (1 - probability))
    lower = np.maximum(np.floor(mean - sd / sqrt_odds), 0)
    upper = np.ceil(mean + sd * sqrt_odds)
    proposal = np.floor(mean + sd * special.ndtri(probability))
    step = np.ceil(sd / INITIAL_STEPS_PER_SD)
    while len(rows := np.flatnonzero(lower < upper)):
        is_bracketed = (proposal >= lower) & (proposal < upper)
        midpoint = np.floor((lower + upper) / 2)
        candidate = np.where(is_bracketed, proposal, midpoint)[rows]
        is_upper_bound = cdf(rows, candidate) >= probability
        lower[rows] = np.where(is_upper_bound, lower[rows], candidate + 1)
        upper[rows] = np.where(is_upper_bound, candidate, upper[rows])
        proposal[rows] = candidate + np.where(is_upper_bound, -1, 1) * step[rows]
        step = step * 2
    return upper
