"""The control limits of a funnel plot of raw rates against exposure (Spiegelhalter 2005)."""

import numpy as np
import pandas as pd

from eventrate.models.hierarchical.overdispersion import Dispersion
from eventrate.models.hierarchical.prediction import predict_counts
from eventrate.series import FloatArray

GRID_POINTS = 120  # enough for a smooth curve
EXPOSURE_MARGIN = 1.3  # the limits extend this factor beyond the groups' exposures
RANK_TOLERANCE = 1e-6  # exposures that are nearly equal get no slope


def _interpolate_dispersion(
    exposure: FloatArray, factor: FloatArray, grid: FloatArray
) -> Dispersion:
    """Return the least-squares line of `factor` on `exposure`, at the exposures in `grid`."""
    relative_exposure = exposure / exposure.max()
    mean_exposure = relative_exposure.mean()
    design = np.column_stack([np.ones(len(exposure)), relative_exposure - mean_exposure])
    intercept, slope = np.linalg.lstsq(design, factor, rcond=RANK_TOLERANCE)[0]
    fitted = intercept + slope * (grid / exposure.max() - mean_exposure)
    return Dispersion(np.clip(fitted, 1, factor.max()), np.zeros(len(grid)))


def tabulate_funnel(
    exposure: FloatArray,
    overall_rate: float,
    dispersion: Dispersion,
    inlier_moments: tuple[float, float] | None,
    interval_probability: float,
) -> pd.DataFrame:
    """Return the table groups_funnel.

    Args:
        exposure: Each group's exposure.
        overall_rate: The common rate behind `lower` and `upper`, which show sampling variation.
        dispersion: Each group's dispersion.
        inlier_moments: The mean and squared CV of the inliers' rates, for `usual_lower` and
            `usual_upper`. None omits those columns.
        interval_probability: The probability between the limits.
    """
    grid = np.geomspace(
        exposure.min() / EXPOSURE_MARGIN, exposure.max() * EXPOSURE_MARGIN, GRID_POINTS
    )
    grid_dispersion = _interpolate_dispersion(exposure, dispersion.factor, grid)

    def compute_limits(rate: float, squared_cv: float) -> FloatArray:
        predictive = predict_counts(rate * grid, np.full(len(grid), squared_cv), grid_dispersion)
        return predictive.interval(interval_probability) / grid

    table = pd.DataFrame({"exposure": grid})
    table["lower"], table["upper"] = compute_limits(overall_rate, 0.0)
    if inlier_moments:
        table["usual_lower"], table["usual_upper"] = compute_limits(*inlier_moments)
    return table
