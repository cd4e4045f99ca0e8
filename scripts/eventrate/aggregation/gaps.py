"""Test whether a gap in an event log is too long to be explained by the local event rate.

A gap's score is -log P(no events). With n events in the surrounding time t, a Poisson rate with a
Gamma(n, t) posterior gives n log(1 + length / t). Overdispersion with index of dispersion d
multiplies that by log(d) / (d - 1), as in the negative binomial's probability of zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from eventrate.calendar import Calendar, DayArray
from eventrate.series import BoolArray, FloatArray, IndexArray

GAP_FALSE_POSITIVE_RATE = 1e-4  # of flagging any gap in a complete log (Bonferroni correction)
# Not using a first or last period costs little, so weaker evidence is enough at the ends.
BOUNDARY_FALSE_POSITIVE_RATE = 0.01
MAX_NEGLIGIBLE_FRACTION = 0.02  # of a period; so short a gap at an end gets the stricter test

WINDOW_RADIUS = 30  # active periods on each side of a gap, from which the local rate is estimated
MAX_SPACING_RATIO = 10  # to the median spacing, so that other outages do not lower that rate
MIN_DISPERSION = 1 + 1e-9  # log(d) / (d - 1) is undefined at 1
ADJACENT_RADIUS = 6  # active periods that show whether the rate declined towards the gap
MAX_DECLINED_RATE_RATIO = 0.45  # their rate seldom falls below this share of the local rate

# A gap up to this multiple of this quantile of its neighbours is routine, such as a weekend.
MAX_ROUTINE_GAP_RATIO = 2
ROUTINE_GAP_QUANTILE = 0.9
MIN_ROUTINE_SAMPLE_SIZE = 10

SEASONAL_YEAR_OFFSETS = np.array([-3, -2, -1, 1, 2, 3])
SEASONAL_YEAR_DAYS = 364  # 52 weeks, so that weekdays line up
SEASONAL_MARGIN = 0.15  # of a gap, by which an off-season may move at each end from year to year
SEASONAL_SCORE_FACTOR = 2  # so that low counts by chance in other years do not hide an outage

# Bursty data have at least this many long gaps, which cover at least this fraction of the time.
MIN_INTERBURST_GAPS = 5
MIN_INTERBURST_FRACTION = 0.5
MAX_INTERBURST_RATIO = 2.5  # to the shortest of those; a longer gap is still an outage
MONTH_BOUNDARY_TOLERANCE_DAYS = 3  # a gap this close to whole months suggests lost files


@dataclass(frozen=True)
class ActivePeriods:
    """The source periods (days, or months in a monthly file) that have rows.

    Args:
        frequency: The period that one date in the source stands for.
        indices: The index of each such period in `frequency`, in ascending order.
        event_counts: The number of rows in each.
    """

    frequency: Calendar
    indices: DayArray
    event_counts: FloatArray

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: slice) -> ActivePeriods:
        return ActivePeriods(self.frequency, self.indices[index], self.event_counts[index])

    def get_day_span(self) -> tuple[int, int]:
        """Return the first day of the first period, and the day after the last period."""
        start, stop = self.frequency.get_start_day([self.indices[0], self.indices[-1] + 1]).tolist()
        return start, stop

    def find_outages(self) -> IndexArray:
        """Return the offset in `indices` of each active period that precedes a reporting outage."""
        return self._significant_gaps[~self.is_interburst_gap]

    def is_plausibly_empty(self, start: int, stop: int, period_length: int) -> bool:
        """Return whether a range before or after all active periods could have had no events.

        Args:
            start: The index of the range's first source period.
            stop: The index after its last.
            period_length: The number of source periods in one output period.
        """
        if stop <= start:
            return True
        offset = -1 if stop <= self.indices[0] else len(self) - 1
        (score,) = self._score_gaps(np.array([offset]), np.array([start]), np.array([stop - start]))
        if stop - start <= MAX_NEGLIGIBLE_FRACTION * period_length:
            return bool(score < self._score_threshold)
        return bool(score < -np.log(BOUNDARY_FALSE_POSITIVE_RATE))

    @cached_property
    def is_interburst_gap(self) -> BoolArray:
        """For each significant gap, whether it lies between bursts and so holds true zeros.

        Storms and outbreaks leave many irregular gaps in a log that is mostly empty. Lost files
        leave few gaps, or whole months.
        """
        offsets = self._significant_gaps
        if self.frequency.period != "day":
            return np.zeros(len(offsets), bool)
        lengths = self._gap_lengths
        months = self.frequency.with_frequency("month")
        day_before = self.indices[offsets]
        day_after = self.indices[offsets + 1]
        leading_days = months.get_period_start(day_before, 1) - day_before - 1
        trailing_days = day_after - months.get_period_start(day_after)
        is_irregular = np.maximum(leading_days, trailing_days) > MONTH_BOUNDARY_TOLERANCE_DAYS
        irregular_lengths = np.sort(lengths[offsets[is_irregular]])
        if len(irregular_lengths) < MIN_INTERBURST_GAPS:
            return np.zeros(len(offsets), bool)
        empty_days = lengths[lengths >= irregular_lengths[0]].sum()
        if empty_days < MIN_INTERBURST_FRACTION * np.ptp(self.indices):
            return np.zeros(len(offsets), bool)
        return lengths[offsets] <= MAX_INTERBURST_RATIO * irregular_lengths[-MIN_INTERBURST_GAPS]

    @property
    def _gap_lengths(self) -> DayArray:
        return np.diff(self.indices) - 1

    @property
    def _score_threshold(self) -> float:
        return float(np.log(len(self) / GAP_FALSE_POSITIVE_RATE))

    @cached_property
    def _significant_gaps(self) -> IndexArray:
        lengths = self._gap_lengths
        offsets = np.flatnonzero(lengths > 0)
        scores = self._score_gaps(offsets, self.indices[offsets] + 1, lengths[offsets])
        return offsets[scores > self._score_threshold]

    def _score_gaps(self, offsets: IndexArray, starts: DayArray, lengths: DayArray) -> FloatArray:
        """Return -log P(no events) for each gap.

        Args:
            offsets: Of the active period before each gap, or -1 if there is none.
            starts: The index of each gap's first period.
            lengths: The number of periods in each gap.
        """
        if len(self) < 2 or not len(offsets):
            return np.zeros(len(offsets))
        spacings = _extract_windows(np.diff(self.indices).astype(float), offsets)
        event_counts = _extract_windows(self.event_counts[1:], offsets)
        if len(self) > 2:
            spacings[:, WINDOW_RADIUS] = np.nan  # the gap under test
        sample_sizes = np.sum(~np.isnan(spacings), axis=1)
        sorted_spacings = np.sort(spacings, axis=1)
        median_spacing = _select_quantile(sorted_spacings, sample_sizes, 0.5)
        long_gap = _select_quantile(sorted_spacings, sample_sizes, ROUTINE_GAP_QUANTILE) - 1
        is_routine = lengths <= MAX_ROUTINE_GAP_RATIO * long_gap
        is_routine &= sample_sizes >= MIN_ROUTINE_SAMPLE_SIZE

        capped_spacings = np.minimum(spacings, MAX_SPACING_RATIO * median_spacing[:, None])
        duration = np.nansum(capped_spacings, axis=1)
        sampled_counts = np.where(np.isnan(spacings), np.nan, event_counts)
        total = np.nansum(sampled_counts, axis=1)
        second_moment = np.nansum(sampled_counts**2, axis=1) / duration
        dispersion = second_moment * duration / np.maximum(total, 1) - total / duration
        dispersion = np.maximum(dispersion, MIN_DISPERSION)

        rate_ratio = np.ones(len(offsets))
        margins = np.zeros_like(lengths)
        if np.all((offsets >= 0) & (offsets < len(self) - 1)):
            # An outage has the full rate on both sides. A true run of zeros need not.
            adjacent_rate = _compute_adjacent_rate(capped_spacings, event_counts)
            adjacent_ratio = adjacent_rate * duration / np.maximum(total, 1)
            rate_ratio = np.where(adjacent_ratio < MAX_DECLINED_RATE_RATIO, adjacent_ratio, 1)
            margins = (SEASONAL_MARGIN * lengths).astype(int)
        effective_total = total * np.log(dispersion) / (dispersion - 1)
        local_scores = effective_total * np.log1p(rate_ratio * lengths / duration)
        seasonal_scores = self._score_by_season(starts + margins, lengths - 2 * margins)
        return np.where(is_routine, 0, np.minimum(local_scores, seasonal_scores))

    def _score_by_season(self, starts: DayArray, lengths: DayArray) -> FloatArray:
        """Score gaps by the median count on the same dates of other years, or else as infinite."""
        is_daily = self.frequency.period == "day"
        year_length = SEASONAL_YEAR_DAYS if is_daily else self.frequency.per_year
        other_starts = starts[:, None] + year_length * SEASONAL_YEAR_OFFSETS
        other_stops = other_starts + lengths[:, None]
        is_observed = (other_starts >= self.indices[0]) & (other_stops <= self.indices[-1] + 1)
        is_observed &= lengths[:, None] < year_length
        cumulative_counts = np.append(0, np.cumsum(self.event_counts))
        start_offsets = np.searchsorted(self.indices, other_starts)
        stop_offsets = np.searchsorted(self.indices, other_stops)
        counts = cumulative_counts[stop_offsets] - cumulative_counts[start_offsets]
        sorted_counts = np.sort(np.where(is_observed, counts, np.inf), axis=1)
        median_ranks = is_observed.sum(axis=1) // 2
        return SEASONAL_SCORE_FACTOR * sorted_counts[np.arange(len(starts)), median_ranks]


def _extract_windows(values: FloatArray, offsets: IndexArray) -> FloatArray:
    """Return a row of the values within WINDOW_RADIUS of each offset, padded with NaN."""
    padded = np.pad(values, WINDOW_RADIUS + 1, constant_values=np.nan)
    return sliding_window_view(padded, 2 * WINDOW_RADIUS + 1)[offsets + 1].copy()


def _select_quantile(
    sorted_rows: FloatArray, sample_sizes: IndexArray, probability: float
) -> FloatArray:
    """Return each row's lower quantile. np.nanquantile would loop over the rows in Python."""
    ranks = (probability * (sample_sizes - 1)).astype(int)
    return sorted_rows[np.arange(len(ranks)), ranks]


def _compute_adjacent_rate(spacings: FloatArray, event_counts: FloatArray) -> FloatArray:
    """Return the lower of the rates just before and just after each gap, or NaN with neither."""
    before = slice(WINDOW_RADIUS - ADJACENT_RADIUS, WINDOW_RADIUS)
    after = slice(WINDOW_RADIUS + 1, WINDOW_RADIUS + 1 + ADJACENT_RADIUS)
    rate_before = event_counts[:, before].sum(axis=1) / spacings[:, before].sum(axis=1)
    rate_after = event_counts[:, after].sum(axis=1) / spacings[:, after].sum(axis=1)
    return np.fmin(rate_before, rate_after)
