"""Primary and complementary cell suppression.

Counts below `suppress_below` are suppressed (primary). Further counts are suppressed
(complementary) until no primary count can be derived from the published totals.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from eventrate.series import BoolArray, FloatArray

# The latest count and the total are both published, so their difference is known too.
PERIOD_SLICES = (slice(-1, None), slice(-1))
# Complements are drawn pseudo-randomly from the counts up to the larger of these multiples.
CANDIDATE_THRESHOLD_RATIO = 4  # of `suppress_below`
CANDIDATE_MINIMUM_RATIO = 2  # of the smallest published count


def select_suppressed(
    count: FloatArray,
    names: NDArray[np.str_],
    threshold: int,
    min_count: int = 0,
    already_suppressed: BoolArray | bool = False,
    sensitive: BoolArray | bool = True,
) -> BoolArray:
    """Return the counts to suppress, so that the total does not narrow any small count's range.

    Args:
        count: One for each group. Their total is published.
        names: The group names, whose checksums order the candidate complements.
        threshold: The setting `suppress_below`.
        min_count: The publicly known lower bound of each count.
        already_suppressed: The counts that are suppressed in any case.
        sensitive: The counts to which `threshold` applies.
    """
    is_primary = (count < threshold) & sensitive
    primary_count = is_primary.sum()
    range_width = threshold - 1 - min_count
    suppressed = is_primary | already_suppressed

    def is_protected() -> bool:
        """Whether the suppressed sum allows each primary count to lie at either end of its range.

        The upper end needs `range_width` of slack, beyond `threshold` for a complement. The lower
        end needs the other suppressed counts to hold all the slack, which a complement always can.
        """
        slack = np.sum(count[suppressed]) - primary_count * min_count
        if (suppressed & ~is_primary).any():
            return bool(suppressed.sum() > 1 and slack >= threshold + range_width)
        return bool(max(range_width, 1) <= slack <= (primary_count - 1) * range_width)

    if not suppressed.any() or suppressed.all() or is_protected():
        return suppressed
    # Always choosing the next smallest count would bound it, and so bound the primary count.
    candidate_limit = max(
        CANDIDATE_THRESHOLD_RATIO * threshold, CANDIDATE_MINIMUM_RATIO * count[~suppressed].min()
    )

    def get_sort_key(index: int) -> tuple[float, int]:
        return max(count[index], candidate_limit), zlib.crc32(names[index].encode())

    max_complement_sum = np.sum(count[suppressed & ~is_primary])
    for index in sorted(np.flatnonzero(~suppressed).tolist(), key=get_sort_key):
        suppressed[index] = True
        max_complement_sum += candidate_limit
        # A sum that the complements alone cannot reach would show that a primary count is not 0.
        allows_zero = np.sum(count[suppressed]) <= max_complement_sum
        if is_protected() and (allows_zero or count[index] > candidate_limit):
            break
    return suppressed


def find_possible_cells(count: FloatArray, exposure: FloatArray) -> BoolArray:
    """Return False for structural zeros: the periods in which a group had no exposure.

    Args:
        count: Groups by periods.
        exposure: Groups by periods. The group of unlabelled events has none in any period.
    """
    is_unexposed_group = count.any(axis=1) & ~(exposure > 0).any(axis=1)
    return (exposure > 0) | (count > 0) | is_unexposed_group[:, None]


def _add_complements(
    count: FloatArray,
    possible: BoolArray,
    names: NDArray[np.str_],
    threshold: int,
    sensitive: BoolArray,
    suppressed: BoolArray,
    min_count: int = 0,
) -> BoolArray:
    """Return `suppressed`, with enough other groups that no sensitive sum can be derived.

    Every period's total is published, so a complement protects a group only in the periods that
    the two share. Each distinct set of periods is therefore a table of its own.

    Args:
        count: Groups by periods.
        possible: False for the structural zeros in `count`.
        names: The group names.
        threshold: The setting `suppress_below`.
        sensitive: The groups whose sum over the periods must not be derivable.
        suppressed: The groups that are suppressed so far, which include the sensitive ones.
        min_count: The publicly known lower bound of each sum.
    """
    suppressed = suppressed.copy()
    for period_mask in np.unique(possible[sensitive], axis=0):
        subtotals = count[:, period_mask].sum(axis=1)
        group_mask = possible[:, period_mask].any(axis=1)
        suppressed[group_mask] = select_suppressed(
            subtotals[group_mask],
            names[group_mask],
            threshold,
            min_count,
            suppressed[group_mask],
            sensitive[group_mask],
        )
    return suppressed


def _classify_subtotals(
    count: FloatArray, possible: BoolArray, threshold: int, suppressed_totals: BoolArray
) -> tuple[BoolArray, BoolArray]:
    """Classify the groups by their subtotals over PERIOD_SLICES.

    Returns:
        The groups whose published total does not determine their subtotals, and those among them
        with a subtotal below `threshold`.
    """
    is_possible = np.array([possible[:, periods].any(axis=1) for periods in PERIOD_SLICES])
    subtotals = np.array([count[:, periods].sum(axis=1) for periods in PERIOD_SLICES])
    undetermined = suppressed_totals | is_possible.all(axis=0)
    has_small_subtotal = (is_possible & (subtotals < threshold)).any(axis=0)
    return undetermined, undetermined & has_small_subtotal


def suppress_totals(
    count: FloatArray, exposure: FloatArray, names: NDArray[np.str_], threshold: int, min_count: int
) -> BoolArray:
    """Return the groups whose total is suppressed: those below `threshold`, and complements.

    Args:
        count: Groups by periods.
        exposure: Groups by periods.
        names: The group names.
        threshold: The setting `suppress_below`.
        min_count: The publicly known lower bound of each total.
    """
    primary = count.sum(axis=1) < threshold
    possible = find_possible_cells(count, exposure)
    suppressed = _add_complements(count, possible, names, threshold, primary, primary, min_count)
    # If all continuing groups together cannot protect a subtotal, new or closed ones are needed.
    undetermined, sensitive = _classify_subtotals(count, possible, threshold, suppressed)
    added = np.zeros_like(suppressed)
    for periods in PERIOD_SLICES:
        required = _add_complements(
            count[:, periods], possible[:, periods], names, threshold, sensitive, undetermined
        )
        added |= required & ~undetermined
    return _add_complements(count, possible, names, threshold, added, suppressed | added, min_count)


def suppress_latest(
    count: FloatArray,
    exposure: FloatArray,
    names: NDArray[np.str_],
    threshold: int,
    suppressed_totals: BoolArray,
) -> BoolArray:
    """Return the groups whose latest count is suppressed, to protect it or the earlier subtotal.

    Args:
        count: Groups by periods.
        exposure: Groups by periods.
        names: The group names.
        threshold: The setting `suppress_below`.
        suppressed_totals: The result of `suppress_totals`.
    """
    possible = find_possible_cells(count, exposure)
    undetermined, sensitive = _classify_subtotals(count, possible, threshold, suppressed_totals)
    suppressed = suppressed_totals | sensitive
    for periods in PERIOD_SLICES:
        # Data with no exposure show a closed site only as a zero, which may be public knowledge.
        for candidates in (undetermined, undetermined & count[:, periods].any(axis=1)):
            is_candidate = possible[:, periods] & candidates[:, None]
            suppressed = _add_complements(
                count[:, periods], is_candidate, names, threshold, sensitive, suppressed
            )
    return suppressed


def round_significant(values: FloatArray, digit_count: int) -> FloatArray:
    """Round estimates, which at full precision could be solved for suppressed counts.

    Args:
        values: The estimates. The result is one-dimensional.
        digit_count: The number of significant digits to keep.
    """
    return np.array([float(f"{value:.{digit_count}g}") for value in np.ravel(values)])
