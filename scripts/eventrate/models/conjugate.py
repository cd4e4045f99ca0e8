"""Gamma priors for a constant Poisson rate, and the corresponding frequentist interval.

The update itself is `apply_conjugate_update` in analysis/posterior.py.
"""

from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.distributions import JEFFREYS_SHAPE, GammaMixture, get_tail_probabilities


def build_alternative_priors(
    shape: float, rate: float, event_count: float, exposure: float
) -> dict[str, tuple[float, float]]:
    """Return the shape and rate of each prior in the sensitivity analysis, by its published label.

    Args:
        shape: Shape of the configured prior.
        rate: Rate of the configured prior. Zero means Jeffreys' prior, which has no mean, so the
            alternatives are then scaled to the data.
        event_count: Total count over the used periods.
        exposure: Total exposure of those periods.
    """
    if rate == 0:
        posterior_mean = (event_count + JEFFREYS_SHAPE) / exposure
        mean_label = "the observed rate" if event_count else "Jeffreys' estimate"
        return {
            "Weaker: shape 0.001": (0.001, 0),
            "Flat": (1, 0),
            f"Stronger: 10 events at {mean_label}": (10, 10 / posterior_mean),
            f"Shifted: 10 events at half {mean_label}": (10, 20 / posterior_mean),
            f"Shifted: 10 events at twice {mean_label}": (10, 5 / posterior_mean),
        }
    return {
        "Jeffreys": JEFFREYS_PRIOR,
        "Stronger: ten times the weight": (shape * 10, rate * 10),
        "Weaker: a tenth of the weight": (shape / 10, rate / 10),
        "Shifted: half the mean": (shape / 2, rate),
        "Shifted: twice the mean": (shape * 2, rate),
    }


def compute_garwood_interval(
    event_count: float, exposure: float, interval_probability: float
) -> tuple[float, float]:
    """Return the exact confidence interval for a Poisson rate (Garwood, 1936).

    Args:
        event_count: Observed count.
        exposure: Exposure over which it was observed.
        interval_probability: Confidence level.
    """
    lower_probability, upper_probability = get_tail_probabilities(interval_probability)
    upper = GammaMixture.from_parameters(event_count + 1, exposure).quantile(upper_probability)
    if event_count == 0:
        return 0.0, float(upper)
    lower = GammaMixture.from_parameters(event_count, exposure).quantile(lower_probability)
    return float(lower), float(upper)
