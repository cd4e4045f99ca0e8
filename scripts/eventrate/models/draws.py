"""Seeded draws from a Gamma posterior, and the summary that R's `posterior` package gives them.

R-hat and the effective sample size (ESS) follow Vehtari, Gelman, Simpson, Carpenter and Bürkner
(2021), "Rank-normalization, folding, and localization". arviz-stats implements them too, but
importing it would add a fifth to the time of a run.
"""

import numpy as np
from scipy import special

from eventrate.series import FloatArray

# The draws are independent. They are arranged in chains only so that R-hat is defined.
CHAIN_COUNT = 4
ITERATION_COUNT = 250
# Makes the median absolute deviation estimate the standard deviation of a normal, as in R's `mad`.
MAD_SCALE = 1.4826


def sample_gamma(shape: float, rate: float, seed: int) -> FloatArray:
    """Return independent draws, as an array of chains by iterations.

    Args:
        shape: Shape of the Gamma distribution.
        rate: Its rate parameter.
        seed: Seed of the random number generator.
    """
    return np.random.default_rng(seed).gamma(shape, 1 / rate, (CHAIN_COUNT, ITERATION_COUNT))


def summarise_draws(draws: FloatArray) -> dict[str, float]:
    """Return the statistics of `posterior::summarise_draws`.

    Args:
        draws: Array of chains by an even number of iterations.
    """
    split_chains = np.vstack(np.split(draws, 2, axis=1))
    median = np.median(draws)
    q5, q95 = np.quantile(draws, [0.05, 0.95])
    folded_chains = np.abs(split_chains - median)
    tail_indicators = [(split_chains <= quantile).astype(float) for quantile in (q5, q95)]
    summary = {
        "mean": draws.mean(),
        "median": median,
        "sd": draws.std(ddof=1),
        "mad": MAD_SCALE * np.median(np.abs(draws - median)),
        "q5": q5,
        "q95": q95,
        "rhat": max(_compute_rhat(split_chains), _compute_rhat(folded_chains)),
        "ess_bulk": _compute_ess(_rank_normalise(split_chains)),
        "ess_tail": min(map(_compute_ess, tail_indicators)),
    }
    return {name: float(value) for name, value in summary.items()}


def _rank_normalise(values: FloatArray) -> FloatArray:
    """Return Blom's normal scores. Tied values share their mean rank."""
    sorted_values = np.sort(values, axis=None)
    min_rank = np.searchsorted(sorted_values, values, "left") + 1
    max_rank = np.searchsorted(sorted_values, values, "right")
    rank = (min_rank + max_rank) / 2
    return special.ndtri((rank - 3 / 8) / (values.size + 1 / 4))


def _estimate_variances(chains: FloatArray) -> tuple[float, float]:
    """Return the within-chain variance W, and the marginal variance (N - 1) / N * W + B / N."""
    within_variance = chains.var(axis=1, ddof=1).mean()
    variance_of_means = chains.mean(axis=1).var(ddof=1)
    return within_variance, chains.var(axis=1).mean() + variance_of_means


def _compute_rhat(chains: FloatArray) -> float:
    within_variance, marginal_variance = _estimate_variances(_rank_normalise(chains))
    return np.sqrt(marginal_variance / within_variance)


def _compute_ess(chains: FloatArray) -> float:
    """Return the ESS, by Geyer's (1992) initial monotone sequence estimator."""
    within_variance, marginal_variance = _estimate_variances(chains)
    if not marginal_variance:
        return np.nan
    iteration_count = chains.shape[1]
    centred_chains = chains - chains.mean(axis=1, keepdims=True)
    lagged_products = [
        np.correlate(chain, chain, "full")[iteration_count - 1 :] for chain in centred_chains
    ]
    autocovariance = np.sum(lagged_products, axis=0) / chains.size
    autocorrelation = 1 - (within_variance - autocovariance) / marginal_variance
    autocorrelation[0] = 1
    lag_count = (iteration_count - 2) // 2 * 2
    pair_sums = autocorrelation[:lag_count].reshape(-1, 2).sum(axis=1)
    # The sequence ends at the first pair that is not positive, or else at the last pair.
    pair_count = np.argmax(np.append(pair_sums[:-1] <= 0, True))
    monotone_sum = np.minimum.accumulate(pair_sums[:pair_count]).sum()
    autocorrelation_time = 2 * monotone_sum - 1 + max(autocorrelation[2 * pair_count], 0)
    # As in `posterior`, the ESS of antithetic chains is capped at size * log10(size).
    return chains.size / max(autocorrelation_time, 1 / np.log10(chains.size))
