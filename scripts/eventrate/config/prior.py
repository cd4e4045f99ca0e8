"""The ways to write a Gamma prior."""

import math
from typing import Any, Self

from pydantic import Field, model_validator

# A run with nothing to do should not wait for SciPy.
lazy from scipy import special
lazy from scipy.optimize import brentq

from eventrate.config.field_types import Positive, Probability, Section

PRIOR_FORMS = (
    {"shape", "rate"},
    {"shape", "scale"},
    {"mean", "weight"},
    {"range"},
    {"range", "probability"},
)
JEFFREYS_PRIOR = (0.5, 0.0)  # (shape, rate)
DEFAULT_RANGE_PROBABILITY = 0.9
# Bounds on a fitted shape. They allow coefficients of variation from 10 down to 1e-6.
MIN_PRIOR_SHAPE = 1e-2
MAX_PRIOR_SHAPE = 1e12
# Relative precision of a fitted shape, near that of a float.
LOG_SHAPE_TOLERANCE = 1e-14


def fit_prior_to_range(low: float, high: float, probability: float) -> tuple[float, float]:
    """Return the shape and rate of the Gamma whose central interval is (`low`, `high`).

    The ratio of two Gamma quantiles depends only on the shape. The rate then sets their scale.

    Args:
        low: Lower bound of the interval.
        high: Upper bound of the interval.
        probability: Prior probability inside the interval.
    """
    lower_probability = (1 - probability) / 2
    upper_probability = (1 + probability) / 2

    def compute_rate(shape: float) -> float:
        """Return the rate that puts the upper quantile at `high`."""
        return float(special.gammaincinv(shape, upper_probability) / high)

    def compute_excess_below_low(log_shape: float) -> float:
        """Return P(X < low) minus its target. This decreases as the shape increases."""
        shape = math.exp(log_shape)
        return special.gammainc(shape, compute_rate(shape) * low) - lower_probability

    min_log_shape = math.log(MIN_PRIOR_SHAPE)
    max_log_shape = math.log(MAX_PRIOR_SHAPE)
    if compute_excess_below_low(min_log_shape) <= 0:
        shape = MIN_PRIOR_SHAPE
    elif compute_excess_below_low(max_log_shape) >= 0:
        shape = MAX_PRIOR_SHAPE
    else:
        shape = math.exp(
            brentq(compute_excess_below_low, min_log_shape, max_log_shape, xtol=LOG_SHAPE_TOLERANCE)
        )
    return shape, compute_rate(shape)


class Prior(Section):
    """With no field set, this is Jeffreys' prior."""

    shape: Positive | None = Field(default=None, description="The prior's worth in events.")
    rate: Positive | None = Field(default=None, description="With `shape`: its worth in exposure.")
    scale: Positive | None = Field(default=None, description="With `shape`: one over `rate`.")
    mean: Positive | None = Field(default=None, description="A guess at the rate.")
    weight: Positive | None = Field(default=None, description="With `mean`: its worth in exposure.")
    range: tuple[Positive, Positive] | None = Field(
        default=None, description="`[low, high]`: a plausible range for the rate."
    )
    probability: Probability | None = Field(
        default=None, description="With `range`: the chance that the rate is in it. Default: 0.9."
    )

    @model_validator(mode="before")
    @classmethod
    def _validate_form(cls, value: Any) -> Any:
        if isinstance(value, str) and value.strip().lower() == "jeffreys":
            return {}
        keys = None
        if isinstance(value, dict):
            keys = {key for key, item in value.items() if item is not None}
        if keys and "beta" in keys:
            raise ValueError(
                "`beta` is the rate in some textbooks and the scale in others. "
                "Write `rate` or `scale`, with `shape`"
            )
        if keys is None or (keys and keys <= set(cls.model_fields) and keys not in PRIOR_FORMS):
            raise ValueError(
                "write `jeffreys`, `shape` with `rate` or `scale`, `mean` with `weight`, "
                "or `range: [low, high]`"
            )
        return value

    @model_validator(mode="after")
    def _validate_range_order(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` must go from low to high")
        return self

    @property
    def shape_and_rate(self) -> tuple[float, float]:
        if self.shape:
            return self.shape, self.rate or 1 / (self.scale or 1)
        if self.mean and self.weight:
            return self.mean * self.weight, self.weight
        if self.range:
            return fit_prior_to_range(*self.range, self.probability or DEFAULT_RANGE_PROBABILITY)
        return JEFFREYS_PRIOR
