"""The familywise error rate of the posterior predictive checks, by simulation."""

import numpy as np
import pytest
from constant_model import check_counts


@pytest.mark.parametrize(("rate", "period_count"), [(0.5, 12), (1000, 7)])
def test_checks_reject_constant_rate_at_most_near_nominal_level(rate, period_count):
    rng = np.random.default_rng(2)
    exposures = rng.uniform(0.5, 2, (400, period_count))
    is_rejected = []
    for seed, exposure in enumerate(exposures):
        checks = check_counts(rng.poisson(rate * exposure), exposure, seed)
        is_rejected.append(not all(check.passed for check in checks.values()))
    assert np.mean(is_rejected) <= 0.06
