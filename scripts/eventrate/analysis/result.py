"""Types and helpers that the results of all stages share."""

from dataclasses import dataclass, field
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from eventrate.models.distributions import GammaMixture, NegativeBinomialMixture
from eventrate.models.dynamic.normal_mixture import NormalMixture
from eventrate.series import FloatArray

Tables = dict[str, pd.DataFrame]

# Integers below this are exact in a JSON reader that uses 64-bit floats.
MAX_JSON_INTEGER = 1e15


@dataclass(frozen=True)
class StageResult:
    """The base class of the result of a stage."""

    tables: Tables = field(repr=False, kw_only=True)  # each is published as tables/<key>.csv


@dataclass(frozen=True)
class MedianEstimate:
    """A median and the bounds of a central interval."""

    median: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Estimate:
    """The moments and median of a distribution, and the bounds of a central interval."""

    mean: float
    median: float
    sd: float
    lower: float
    upper: float

    @property
    def point_estimate(self) -> float:
        """The mean, or the median if skewness puts the mean outside the interval."""
        return self.mean if self.lower <= self.mean <= self.upper else self.median

    @classmethod
    def from_distribution(
        cls, distribution: GammaMixture | NegativeBinomialMixture, interval_probability: float
    ) -> Estimate:
        """Summarise one distribution.

        Args:
            distribution: A single distribution, not a batch.
            interval_probability: Probability of the central interval.
        """
        return cls(**describe_distribution(distribution, interval_probability))


def describe_distribution(
    distribution: GammaMixture | NegativeBinomialMixture, interval_probability: float
) -> dict[str, Any]:
    """Return the fields of an Estimate: arrays for a batch, and scalars for one distribution.

    Args:
        distribution: A distribution or a batch.
        interval_probability: Probability of the central interval.
    """
    lower, upper = distribution.interval(interval_probability)
    statistics = {
        "mean": distribution.mean,
        "median": distribution.quantile(0.5),
        "sd": distribution.sd,
        "lower": lower,
        "upper": upper,
    }
    # Indexing with () unwraps a zero-dimensional array, and leaves any other unchanged.
    return {name: np.asarray(value)[()] for name, value in statistics.items()}


def exponentiate(
    log_value: NormalMixture, interval_probability: float
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the geometric mean of a rate or ratio, and the bounds of an interval that holds it.

    The arithmetic mean of a lognormal mixture is set by its remotest tail. Geometric means are
    stable, and that of a ratio is the ratio of the two.

    Args:
        log_value: Distribution of the logarithm, or a batch of them.
        interval_probability: Probability of the central interval.
    """
    mean = log_value.mean
    lower, upper = log_value.interval(interval_probability)
    return np.exp(mean), np.exp(np.minimum(lower, mean)), np.exp(np.maximum(upper, mean))


def create_rng(seed: int, stream_name: str) -> np.random.Generator:
    """Return an independent random stream, so that results do not depend on the order of stages.

    Args:
        seed: The `seed` setting.
        stream_name: Identifies the stream. Changing it changes the published simulations.
    """
    return np.random.default_rng([seed, *stream_name.encode()])


def to_json_value(value: Any) -> Any:
    """Convert a value recursively to the types that `json.dumps` accepts.

    Args:
        value: A scalar, array, list, tuple or dict. A float with an integer value becomes an int,
            and a date becomes an ISO 8601 string.
    """
    if isinstance(value, dict):
        return {key: to_json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_json_value(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return to_json_value(value.tolist())
    if isinstance(value, float) and value.is_integer() and abs(value) < MAX_JSON_INTEGER:
        return int(value)
    return value.isoformat() if isinstance(value, date) else value
