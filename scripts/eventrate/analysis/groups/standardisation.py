"""The groups' counts by stratum, for direct and indirect standardisation."""

from dataclasses import dataclass

import numpy as np

from eventrate.aggregation.panel import StratumCounts
from eventrate.analysis.groups.errors import GroupErrorCode
from eventrate.analysis.groups.panel import lacks_label
from eventrate.errors import ConfigError, format_values
from eventrate.models.distributions import JEFFREYS_SHAPE
from eventrate.models.hierarchical.overdispersion import divide_or_zero
from eventrate.series import BoolArray, FloatArray

STRATUM_PSEUDOCOUNT = (
    0.01  # at the overall rate; keeps the rate of a stratum with no events positive
)
MIN_EXPECTED_COUNT = 1e-12  # for a group with no exposure in any included stratum


@dataclass(frozen=True)
class StratifiedCounts:
    """The strata that have exposure.

    Attributes:
        count: Groups by strata. NaN for a group that has events, but none in a known stratum.
        exposure: Groups by strata.
        standard: Each stratum's size in the standard population.
    """

    count: FloatArray
    exposure: FloatArray
    standard: FloatArray

    @classmethod
    def from_strata(
        cls, strata: StratumCounts, standard: dict[str, float] | None
    ) -> StratifiedCounts:
        """Allocate each group's events of unknown stratum in proportion to its other events.

        Args:
            strata: The aggregated counts by group and stratum.
            standard: The setting of that name. By default, all groups' combined exposure.
        """
        count = np.nan_to_num(strata.count)
        exposure = np.nan_to_num(strata.exposure)
        weights = {name.strip().casefold(): weight for name, weight in (standard or {}).items()}
        keys = np.array([name.casefold() for name in strata.names])
        is_included = exposure.any(axis=0)
        if standard:
            is_included &= ~lacks_label(strata.names) | np.isin(keys, list(weights))
        exposure = exposure[:, is_included]
        classified_count = count[:, is_included] * (exposure > 0)
        scale = divide_or_zero(count.sum(axis=1), classified_count.sum(axis=1))
        scale[(scale == 0) & count.any(axis=1)] = np.nan
        count = classified_count * scale[:, None]
        if not standard:
            return cls(count, exposure, exposure.sum(axis=0))
        included_keys = keys[is_included].tolist()
        if unmatched_keys := set(weights) ^ set(included_keys):
            raise ConfigError(
                f"standard: must give a weight to each stratum and no other, and "
                f"{format_values(sorted(unmatched_keys))} is in only one of the two. "
                f"The strata are {format_values(strata.names[is_included].tolist())}.",
                GroupErrorCode.STANDARD_MISMATCH,
            )
        return cls(count, exposure, np.array([weights[key] for key in included_keys]))

    def compute_adjusted_exposure(self, is_compared: BoolArray) -> FloatArray:
        """Return the expected counts of indirect standardisation, scaled to the total exposure.

        Args:
            is_compared: The groups to return, which also give each stratum's rate.
        """
        count = np.nan_to_num(self.count[is_compared])
        exposure = self.exposure[is_compared]
        overall_rate = (count.sum() + JEFFREYS_SHAPE) / exposure.sum()
        stratum_count = count.sum(axis=0) + STRATUM_PSEUDOCOUNT
        stratum_exposure = exposure.sum(axis=0) + STRATUM_PSEUDOCOUNT / overall_rate
        expected = np.einsum("gs,s->g", exposure, stratum_count / stratum_exposure)
        expected += MIN_EXPECTED_COUNT
        return expected * exposure.sum() / expected.sum()
