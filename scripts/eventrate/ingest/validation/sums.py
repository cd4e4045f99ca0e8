"""Test whether one row of a matrix of counts or exposures is the sum of other rows."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammainc
lazy from scipy.optimize import nnls

from eventrate.series import FloatArray

ROUNDING_VARIANCE = 1 / 12  # of a uniform error of one rounding unit
SIGNIFICANCE_LEVEL = 0.01
SINGLE_PART_SIGNIFICANCE_LEVEL = 0.001  # stricter, since two categories may well share a mean

# A total over several levels of a hierarchy exceeds the next largest row by this factor,
MIN_TOTAL_DOMINANCE = 1.1
MIN_PARTS_PER_LEVEL_IF_NOT_DOMINANT = 3  # or has this many parts for each level.
MAX_HIERARCHY_LEVELS = 6  # a larger multiple is a coincidence

# A total may be rounded, include events of unknown category, or omit a small category. The more
# parts it has, the less likely is a near match by chance, so the larger is the relative tolerance.
TOLERANCE_BY_MIN_PARTS = {8: 0.1, 3: 0.03}
DEFAULT_TOLERANCE = 0.01
HIERARCHY_TOLERANCE = 0.005
MIN_MATCHING_SHARE = 0.8  # of the slices, within that tolerance
MIN_PARTS_PER_LEVEL = 2
# Small counts match by chance, so a near match needs a large median or many distinct slices.
MIN_MEDIAN_COUNT = 30
MIN_DISTINCT_SLICES = 8

# These bound the time of the search for subtotals.
MAX_SUBTOTAL_CANDIDATES = 60
MAX_SUBTOTAL_SLICES = 200
MAX_RUNS_PER_CANDIDATE = 3
MAX_NNLS_ROWS = 100
MAX_NNLS_ROWS_PER_SLICE = 3  # beyond this, the weights are too underdetermined
NNLS_ITERATIONS_PER_ROW = 100
MIN_MEMBER_WEIGHT = 0.5  # rounds an NNLS weight to 0 or 1

type RowIndices = NDArray[np.intp]


def _compute_rounding_unit(values: FloatArray) -> int:
    """Return the greatest common divisor of `values`, such as 1000 if they are in thousands."""
    integers = np.round(values).astype(np.int64)
    return max(int(np.gcd.reduce(integers.ravel())), 1)


def _compute_match_probability(total: FloatArray, parts: FloatArray, multiple: int = 1) -> float:
    """Return the probability that independent Poisson counts would agree at least this closely.

    This is the lower tail of the chi-squared statistic
    sum((parts - multiple * total)^2 / (parts + multiple^2 * total)), with one degree of freedom
    for each distinct pair. Values are measured in their rounding unit.
    """
    pairs = np.round([total, parts])
    pairs = np.unique(pairs, axis=1).clip(min=0)
    total, parts = pairs / _compute_rounding_unit(pairs)
    variance = np.maximum(parts + multiple**2 * total, 1)
    terms = ((parts - multiple * total) ** 2 + ROUNDING_VARIANCE) / variance
    return float(gammainc(len(total) / 2, terms.sum() / 2))


def _get_tolerance(multiple: int, part_count: int) -> float:
    if multiple > 1:
        return HIERARCHY_TOLERANCE
    for min_parts, tolerance in TOLERANCE_BY_MIN_PARTS.items():
        if part_count >= min_parts:
            return tolerance
    return DEFAULT_TOLERANCE


def find_sum_multiple(matrix: FloatArray, total_index: int, is_exposure: bool) -> int:
    """Return k if the other rows sum to k times one row, and otherwise 0.

    k is 2 for a country if the other rows are its regions and their districts.

    Args:
        matrix: Labels by slices, with 0 for an absent value.
        total_index: The row that may be a total.
        is_exposure: Exposures barely vary, so their slices are not independent evidence.
    """
    parts = matrix.sum(axis=0) - matrix[total_index]
    is_positive = (matrix[total_index] > 0) & (parts > 0)
    if not is_positive.any():
        return 0
    parts = parts[is_positive]
    matrix = matrix[:, is_positive]
    total = matrix[total_index]
    row_sums = matrix.sum(axis=1)
    part_count = int(np.sum(row_sums > 0)) - 1
    median_ratio = float(np.median(parts / total))
    multiple = max(1, round(median_ratio))
    is_dominant = multiple == 1 or total.sum() >= MIN_TOTAL_DOMINANCE * np.sort(row_sums)[-2]
    has_few_parts = part_count < MIN_PARTS_PER_LEVEL_IF_NOT_DOMINANT * multiple
    if multiple > MAX_HIERARCHY_LEVELS or (has_few_parts and not is_dominant):
        return 0

    independent = slice(1 if is_exposure else None)
    probability = _compute_match_probability(total[independent], parts[independent], multiple)
    if probability < (SIGNIFICANCE_LEVEL if part_count > 1 else SINGLE_PART_SIGNIFICANCE_LEVEL):
        return multiple

    relative_errors = abs(parts / total / multiple - 1)
    matching_share = np.mean(relative_errors <= _get_tolerance(multiple, part_count))
    has_enough_data = (
        is_exposure
        or np.median(total) / _compute_rounding_unit(matrix) >= MIN_MEDIAN_COUNT
        or np.unique(matrix, axis=1).shape[1] >= MIN_DISTINCT_SLICES
    )
    is_near_match = (
        matching_share >= MIN_MATCHING_SHARE
        and is_dominant
        and has_enough_data
        and part_count >= MIN_PARTS_PER_LEVEL * multiple
    )
    return multiple if is_near_match else 0


def _iterate_adjacent_runs(row_sums: FloatArray, total_index: int) -> Iterator[RowIndices]:
    """Yield the runs of adjacent rows whose sums are nearest to that of row `total_index`."""
    starts = np.arange(len(row_sums))
    other_sums = np.where(starts == total_index, 0, row_sums)
    cumulative_sums = np.append(0, np.cumsum(other_sums))
    midpoints = (cumulative_sums[1:] + cumulative_sums[:-1]) / 2
    stops = np.searchsorted(midpoints, cumulative_sums[:-1] + row_sums[total_index])
    errors = abs(cumulative_sums[stops] - cumulative_sums[:-1] - row_sums[total_index])
    errors[stops - starts < 2] = np.inf
    for start in np.argsort(errors, kind="stable")[:MAX_RUNS_PER_CANDIDATE]:
        run = np.arange(start, stops[start])
        yield np.setdiff1d(run, total_index)


def _iterate_candidate_parts(
    matrix: FloatArray, row_sums: FloatArray, total_index: int
) -> Iterator[tuple[RowIndices, float]]:
    """Yield sets of rows that may sum to a row, each with the number of hypotheses searched."""
    row_count, slice_count = matrix.shape
    for run in _iterate_adjacent_runs(row_sums, total_index):
        yield run, row_count**2.0
    smaller = np.flatnonzero((row_sums < row_sums[total_index]) & (row_sums > 0))
    if 2 <= len(smaller) <= min(MAX_NNLS_ROWS, MAX_NNLS_ROWS_PER_SLICE * slice_count):
        # Non-negative least squares finds parts that are not adjacent.
        max_iterations = NNLS_ITERATIONS_PER_ROW * len(smaller)
        weights, _ = nnls(matrix[smaller].T, matrix[total_index], maxiter=max_iterations)
        yield smaller[weights > MIN_MEMBER_WEIGHT], row_count * 2.0 ** len(smaller)


def _is_subtotal(matrix: FloatArray, row_sums: FloatArray, total_index: int) -> bool:
    is_positive = matrix[total_index] > 0
    if not is_positive.any():
        return False
    total = matrix[total_index, is_positive]
    for candidates, hypothesis_count in _iterate_candidate_parts(matrix, row_sums, total_index):
        members = candidates[row_sums[candidates] > 0]
        if len(members) < 2:
            continue
        parts = matrix[members][:, is_positive].sum(axis=0)
        probability = _compute_match_probability(total, parts)
        if len(total) == 1 and total[0] == parts[0]:
            # An exact match has a probability of about one rounding unit in the size of a part.
            member_sums = row_sums[members]
            probability = min(probability, _compute_rounding_unit(member_sums) / member_sums.mean())
        if probability * hypothesis_count < SIGNIFICANCE_LEVEL:  # Bonferroni correction
            return True
    return False


def find_subtotals(matrix: FloatArray, is_exposure: bool) -> list[int]:
    """Return the indices of rows that sum some others, such as countries beside their regions.

    Args:
        matrix: Labels by slices. Slices with a NaN are ignored.
        is_exposure: As in find_sum_multiple.
    """
    is_known = ~np.isnan(matrix).any(axis=0)
    slice_count = 1 if is_exposure else MAX_SUBTOTAL_SLICES
    matrix = matrix[:, is_known][:, :slice_count]
    if not matrix.size:
        return []
    row_sums = matrix.sum(axis=1)
    candidates = np.argsort(-row_sums, kind="stable")[:MAX_SUBTOTAL_CANDIDATES]
    return [int(index) for index in candidates if _is_subtotal(matrix, row_sums, index)]
