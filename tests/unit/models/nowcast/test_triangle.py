"""The chain-ladder estimate of the fraction reported."""

import numpy as np
import pandas as pd
import pytest
from delayed_events import build_triangle, get_timestamp, simulate_log
from scipy import stats


@pytest.mark.parametrize("gaps", [[1], [7], [2, 9, 4]])
def test_reported_fraction_matches_delay_cdf_at_any_vintage_spacing(gaps):
    vintage_days = np.cumsum(gaps * (140 // sum(gaps)))
    triangle = build_triangle(simulate_log([400] * 140), vintage_days)
    expected = stats.geom.cdf(np.arange(1, 13), 1 / 4)
    assert triangle.reported_fraction[:12] == pytest.approx(expected, abs=0.03)


def test_delay_quantile_is_robust_to_one_backfill():
    log = simulate_log([50] * 150)
    backfill = simulate_log([5] * 110, seed=1).assign(reported=get_timestamp(146))
    triangle = build_triangle(pd.concat([log, backfill]), range(150))
    assert triangle.get_delay_quantile(0.9) <= 11  # the true quantile is 8
