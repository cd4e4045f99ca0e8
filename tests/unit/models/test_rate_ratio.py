"""Rate ratios, against the F distribution."""

import numpy as np
import pytest
from scipy import stats
from support import make_series

from eventrate.models.rate_ratio import estimate_crude_ratio


@pytest.mark.parametrize("counts", [[9, 11, 4], [0, 0, 0], [1e9, 2e9, 0], [0, 0, 1000]])
def test_crude_ratio_follows_scaled_f_distribution(counts):
    is_after = np.array([False, False, True])
    ratio = estimate_crude_ratio(make_series(counts, [1, 2, 1.5]), ~is_after, is_after, 0.9)
    shape_before = 0.5 + counts[0] + counts[1]
    shape_after = 0.5 + counts[2]
    scale = (shape_after / 1.5) / (shape_before / 3)
    expected = scale * stats.f.ppf([0.5, 0.05, 0.95], 2 * shape_after, 2 * shape_before)
    np.testing.assert_allclose([ratio.median, ratio.lower, ratio.upper], expected, rtol=1e-6)
