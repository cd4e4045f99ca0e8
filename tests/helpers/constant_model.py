"""Fit and check the constant-rate model on a plain list of counts."""

import numpy as np
from support import make_series

from eventrate.analysis.posterior import apply_conjugate_update
from eventrate.config.prior import JEFFREYS_PRIOR
from eventrate.models.distributions import GammaMixture
from eventrate.models.predictive_checks import run_checks

JEFFREYS_GAMMA = GammaMixture.from_parameters(*JEFFREYS_PRIOR)


def check_counts(counts, exposure=None, seed=0):
    """Return the posterior predictive checks by name, under Jeffreys' prior."""
    series = make_series(counts, exposure)
    posterior = apply_conjugate_update(JEFFREYS_GAMMA, series.count.sum(), series.exposure.sum())
    checks = run_checks(series, posterior, is_ordered=True, rng=np.random.default_rng(seed))
    return {check.name: check for check in checks}
