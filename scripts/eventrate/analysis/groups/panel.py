"""The groups' counts in the used periods, and which of them are suppressed."""

import re
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from eventrate.aggregation.suppression import find_possible_cells, suppress_latest, suppress_totals
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.errors import GroupErrorCode
from eventrate.errors import ConfigError, format_values
from eventrate.models.hierarchical.overdispersion import (
    Dispersion,
    divide_or_zero,
    estimate_dispersion,
)
from eventrate.series import BoolArray, FloatArray

MISSING_LABEL_PATTERN = re.compile(
    r"\W*(unknown|missing|unspecified|unrecorded|undetermined|n/a|null"
    r"|not[ _](known|recorded|stated|specified|reported|available|given))\W*",
    re.IGNORECASE,
)
# An estimate at full precision could be solved for a suppressed count, so with `suppress_below`
# estimates are rounded to these significant figures.
RATE_FIGURES = 3  # estimates from all used periods together
DETAIL_FIGURES = 2  # estimates that depend on the counts of particular periods

# Among more suppressed groups than this, none has a traceable effect on the pooled rates, and
# reallocating all their events would bias the pooling.
MAX_REALLOCATED_GROUPS = 10
MIN_REALLOCATION_WEIGHT = 1e-12  # for a period in which no suppressed group has exposure
# This many groups with exactly one event, as a fraction and a number, imply groups with none.
MIN_SINGLETON_FRACTION = 0.05
MIN_SINGLETON_COUNT = 3
EPSILON = 1e-9  # keeps the weights of an average positive


def lacks_label(names: NDArray[np.str_], is_composite: bool = False) -> BoolArray:
    """Return whether each name stands for a missing value.

    Args:
        names: The names of groups or strata.
        is_composite: Whether a name joins several columns, each of which must have a value.
    """
    split_names = (name.split(", ") if is_composite else [name] for name in names)
    return np.array([any(map(MISSING_LABEL_PATTERN.fullmatch, parts)) for parts in split_names])


def _normalise_name(name: str) -> str:
    return " ".join(name.casefold().replace(",", ", ").split())


@dataclass(frozen=True)
class GroupPanel:
    """Counts and exposures by group and used period. Undated data have one period.

    Attributes:
        names: Each group's name.
        count: Groups by used periods.
        exposure: Groups by used periods.
        fold_counts: Groups by folds of days, or None unless events are dated by day.
        is_compared: Whether each group has a label and some exposure.
        is_suppressed: Whether each group's total count is withheld.
        suppress_below: The smallest count that may be published, or None for no suppression.
        omits_empty_groups: Whether the data list a group only if it had an event.
    """

    names: NDArray[np.str_]
    count: FloatArray
    exposure: FloatArray
    fold_counts: FloatArray | None
    is_compared: BoolArray
    is_suppressed: BoolArray
    suppress_below: int | None
    omits_empty_groups: bool

    @classmethod
    def from_counts(cls, counts: PeriodCounts, suppress_below: int | None) -> GroupPanel:
        """Select the used periods.

        Args:
            counts: Aggregated counts that have groups.
            suppress_below: The setting of that name.
        """
        groups = counts.groups
        assert groups
        is_used = counts.series.used if counts.timeline else [True]
        count = np.nan_to_num(groups.count[:, is_used])
        exposure = np.nan_to_num(groups.exposure[:, is_used])
        has_label = ~lacks_label(groups.names, groups.has_composite_names)
        is_suppressed = np.zeros(len(groups.names), bool)
        if suppress_below:
            is_suppressed = suppress_totals(
                count, exposure, groups.names, suppress_below, groups.omits_empty_groups
            )
        return cls(
            names=groups.names,
            count=count,
            exposure=exposure,
            fold_counts=groups.fold_counts,
            is_compared=has_label & exposure.any(axis=1),
            is_suppressed=is_suppressed,
            suppress_below=suppress_below,
            omits_empty_groups=groups.omits_empty_groups,
        )

    @cached_property
    def total_count(self) -> FloatArray:
        return self.count.sum(axis=1)

    @cached_property
    def total_exposure(self) -> FloatArray:
        """NaN for a group with none."""
        return np.where(self.exposure.any(axis=1), self.exposure.sum(axis=1), np.nan)

    @cached_property
    def compared_exposure(self) -> FloatArray:
        return self.exposure[self.is_compared]

    @cached_property
    def compared_count(self) -> FloatArray:
        """The compared groups' counts, with 0 in a period without exposure."""
        return self.count[self.is_compared] * (self.compared_exposure > 0)

    @property
    def is_truncated(self) -> bool:
        """Whether there must be groups that are absent from the data because they had no event."""
        singleton_count = np.sum(self.total_count == 1)
        threshold = max(MIN_SINGLETON_FRACTION * len(self.names), MIN_SINGLETON_COUNT)
        return bool(self.omits_empty_groups and singleton_count >= threshold)

    @cached_property
    def is_active(self) -> BoolArray:
        """Groups by used periods: False at structural zeros, which a reader can know."""
        return find_possible_cells(self.count, self.exposure)

    @cached_property
    def is_latest_suppressed(self) -> BoolArray:
        """Whether each latest count is withheld. With the total, it gives the earlier count too."""
        if not self.suppress_below:
            return self.is_suppressed
        return suppress_latest(
            self.count, self.exposure, self.names, self.suppress_below, self.is_suppressed
        )

    @cached_property
    def daily_dispersion(self) -> Dispersion:
        """The compared groups' dispersion between days, which one period is enough to estimate."""
        if self.fold_counts is None:
            return Dispersion.from_poisson(int(self.is_compared.sum()))
        fold_counts = self.fold_counts[self.is_compared]
        return estimate_dispersion(fold_counts, np.ones_like(fold_counts))

    @cached_property
    def dispersion(self) -> Dispersion:
        """The compared groups' dispersion between periods or days, whichever is larger."""
        between_periods = estimate_dispersion(self.compared_count, self.compared_exposure)
        return between_periods.take_maximum(self.daily_dispersion)

    def reallocate_suppressed_counts(self, rng: np.random.Generator) -> GroupPanel:
        """Return a panel whose suppressed groups' events are redrawn in proportion to exposure.

        The other groups' pooled rates then depend on the suppressed counts only through their sum.
        """
        rows = np.flatnonzero(self.is_suppressed)
        uncompared_first = np.argsort(self.is_compared[rows], kind="stable")
        rows = rows[uncompared_first][:MAX_REALLOCATED_GROUPS]
        if not len(rows):
            return self

        def reallocate_counts(count: FloatArray, exposure: FloatArray) -> FloatArray:
            weight = divide_or_zero(exposure[rows], exposure[rows].sum(axis=0))
            weight += MIN_REALLOCATION_WEIGHT
            total = np.round(count[rows].sum(axis=0)).astype(np.int64)
            reallocated = count.copy()
            reallocated[rows] = rng.multinomial(total, (weight / weight.sum(axis=0)).T).T
            return reallocated

        count = reallocate_counts(self.count, self.exposure)
        fold_counts = self.fold_counts
        if fold_counts is not None:
            fold_counts = reallocate_counts(fold_counts, self.exposure.sum(axis=1, keepdims=True))
        return replace(self, count=count, fold_counts=fold_counts)

    def find_index(self, name: str) -> int | None:
        """Return the index of the group called `name`, ignoring case and spacing."""
        return self._indices.get(_normalise_name(name))

    def create_not_found_error(self, setting: str, name: str) -> ConfigError:
        """Return the error for a `setting` whose value `name` matches no group."""
        if matches := get_close_matches(_normalise_name(name), self._indices, 1):
            closest_name = str(self.names[self._indices[matches[0]]])
            hint = f"Did you mean {closest_name!r}?"
        else:
            hint = f"The groups are {format_values(self.names.tolist())}."
        return ConfigError(
            f"{setting}: there is no group {name!r}. {hint}", GroupErrorCode.GROUP_NOT_FOUND
        )

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {_normalise_name(name): index for index, name in enumerate(self.names)}


def average_dispersion(dispersion: Dispersion, count: FloatArray) -> float:
    """Return the mean dispersion factor, weighted by each group's `count`."""
    return float(np.average(dispersion.factor, weights=count + EPSILON))


def name_interval_columns(name: str, rows: FloatArray) -> dict[str, FloatArray]:
    """Return the columns `name`, `name`_lower and `name`_upper, from three `rows`."""
    estimate, lower, upper = rows
    return {name: estimate, f"{name}_lower": lower, f"{name}_upper": upper}
