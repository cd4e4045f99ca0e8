"""The hyperparameters of the latent Gaussian model, and their independent priors.

A point is a vector of standard normal scores, one for each hyperparameter that applies.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from eventrate.series import CountSeries, FloatArray, IndexArray

# Both limits keep the arithmetic well conditioned. Each affects under 5% of any prior.
MAX_SCORE = 5.0
MAX_SD = 4.0
SLOPE_MEMORY_YEARS = 12.0
# The median and log standard deviation of each lognormal prior.
DEFAULT_PRIORS = {
    "level_sd": (0.05, 0.8),
    "slope_sd": (0.04, 0.6),
    "fluctuation_sd": (0.2, 1.3),
    # A fluctuation that could last for years would be indistinguishable from a change in the level.
    "memory": (1.3, 0.4),
    "momentum_odds": (0.2, 1.5),
}
PRIORS_BY_FREQUENCY = {
    "year": {"level_sd": (0.1, 1.2), "fluctuation_sd": (0.05, 1.3)},
    "quarter": {"level_sd": (0.08, 1.0)},
    "month": {"level_sd": (0.08, 1.0)},
    "week": {"memory": (4.0, 0.5)},
    "day": {"memory": (15.0, 0.8), "momentum_odds": (1.0, 1.5), "weekday_sd": (0.15, 1.2)},
}
SEASON_MEDIAN = 0.3
# For records of up to one year, and of two or more. A pattern that cannot have been seen twice must
# stay small, or it would take a wave for a season and forecast it again.
SEASON_LOG_SDS = (0.4, 1.3)


@dataclass(frozen=True)
class Hyperparameters:
    """A batch of values. Each standard deviation is on the scale of the log rate."""

    level_sd: FloatArray  # of the random walk's change in a year
    slope_sd: FloatArray  # stationary, of the growth in a year
    fluctuation_sd: FloatArray  # stationary, of the AR(2) process
    memory: FloatArray  # in periods; the inverse roots of the process are a = exp(-1 / memory)
    momentum_odds: FloatArray  # and b, for which b / (a - b) is this
    noise_sd: FloatArray  # 1 / sqrt(size) of the negative binomial
    season_sd: FloatArray  # of the first annual harmonic's coefficients
    weekday_sd: FloatArray

    def __len__(self) -> int:
        return len(self.level_sd)

    def __getitem__(self, index: slice | IndexArray) -> Self:
        return type(self)(*(vars(self)[field.name][index] for field in fields(self)))


def get_hyperpriors(series: CountSeries) -> dict[str, tuple[float, float]]:
    """Return the median and the log standard deviation of each lognormal prior that applies."""
    priors = DEFAULT_PRIORS | PRIORS_BY_FREQUENCY[series.calendar.period]
    poisson_cv = 1 / np.sqrt(series.count[series.used].mean() + 1)
    priors["noise_sd"] = (0.02 + 0.4 * poisson_cv, 1.5)
    if series.per_year > 1:
        years = np.ptp(series.time[series.used])
        priors["season_sd"] = (SEASON_MEDIAN, float(np.interp(years, (1, 2), SEASON_LOG_SDS)))
    return priors


def to_hyperparameters(
    points: FloatArray, hyperpriors: dict[str, tuple[float, float]]
) -> Hyperparameters:
    """Transform standard normal scores.

    Args:
        points: A row for each point, and a column for each entry of `hyperpriors`.
        hyperpriors: Result of `get_hyperpriors`.
    """
    medians, log_sds = np.transpose(list(hyperpriors.values()))
    values = medians * np.exp(log_sds * np.clip(points, -MAX_SCORE, MAX_SCORE))
    by_name = dict(zip(hyperpriors, values.T, strict=True))
    for name, value in by_name.items():
        if name.endswith("_sd"):
            np.minimum(value, MAX_SD, out=value)
    unused = np.ones(len(points))
    return Hyperparameters(*(by_name.get(field.name, unused) for field in fields(Hyperparameters)))
