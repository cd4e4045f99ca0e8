"""Anomaly tests of the periods before the latest that are new or revised since the last run.

The results depend on that run, so they go into the summary and the report, and into no table.
"""

import hashlib
import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.backtest import AnomalyTest, run_anomaly_test
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.anomalies import UnusualGroups, find_unusual_groups_at
from eventrate.analysis.groups.panel import GroupPanel
from eventrate.analysis.stages import AnalysisResults
from eventrate.config import Settings
from eventrate.models.dynamic.baseline import compute_baselines
from eventrate.series import BoolArray

RELATIVE_TOLERANCE = 1e-9  # above the rounding error of a published table
SHARE_DECIMALS = 9  # rounding error in a share of exposure must not change a digest
DIGEST_LENGTH = 16  # 64 bits, in hexadecimal, make an accidental collision negligible


@dataclass(frozen=True)
class PeriodAnomaly:
    """A period in which the total, or at least one group, is unusual.

    Attributes:
        period: The period's label.
        total: The test of the total, if it is unusual.
        groups: The tests of the groups, if any is unusual.
    """

    period: str
    total: AnomalyTest | None
    groups: UnusualGroups | None


def _is_close(values: ArrayLike, reference: ArrayLike) -> BoolArray:
    return np.isclose(values, reference, rtol=RELATIVE_TOLERANCE, atol=0)


def find_changed_periods(counts: PeriodCounts, previous_table: pd.DataFrame) -> set[str]:
    """Return the used periods that are newly used, or whose count or exposure was revised.

    Args:
        counts: This run's counts.
        previous_table: The previous run's counts.csv.
    """
    current = counts.periods[counts.series.used].set_index("period")
    previous = previous_table[previous_table.status == PeriodStatus.USED].astype({"period": str})
    previous = previous.set_index("period").reindex(current.index)
    ratio = (current.exposure / previous.exposure).astype(float)
    # A factor common to every period, as from another `exposure.per`, changes no test result.
    known_ratios = ratio.dropna().to_numpy()
    is_rescaled = len(known_ratios) > 1 and _is_close(known_ratios, known_ratios[0]).all()
    is_same = _is_close(ratio, known_ratios[0] if is_rescaled else 1)
    is_same &= _is_close(current["count"], previous["count"].astype(float))
    return set(current.index[~is_same])


def hash_group_counts(counts: PeriodCounts) -> dict[str, str]:
    """Return a digest of each used period's groups, to detect a revision that keeps the total.

    The digests are private, because small counts could be recovered from them by enumeration.

    Args:
        counts: This run's counts.
    """
    if not (counts.groups and counts.timeline):
        return {}
    name_hashes = np.array([zlib.crc32(name.encode()) for name in counts.groups.names], float)
    digests = {}
    for index in np.flatnonzero(counts.series.used):
        count = np.nan_to_num(counts.groups.count[:, index])
        share = np.zeros(len(count))
        if counts.has_exposure:
            share = np.nan_to_num(counts.groups.exposure[:, index]) / counts.series.exposure[index]
        # A group that first appears in a later period adds an empty row to this one.
        is_present = (count > 0) | (share > 0)
        rows = np.column_stack([name_hashes, count, share.round(SHARE_DECIMALS)])[is_present]
        digest = hashlib.sha256(rows.tobytes()).hexdigest()
        digests[str(counts.labels[index])] = digest[:DIGEST_LENGTH]
    return digests


def find_earlier_anomalies(
    results: AnalysisResults, settings: Settings, periods: set[str]
) -> list[PeriodAnomaly]:
    """Test each of `periods` against the periods before it, and return the unusual ones in order.

    Args:
        results: This run's results, which already hold the test of the latest used period.
        settings: For `prior`, `alert`, `interval` and `suppress_below`.
        periods: The labels to test. The latest used period and unused ones are ignored.
    """
    counts = results.counts
    period_indices = np.flatnonzero(counts.series.used).tolist()
    earlier_labels = counts.used_labels[:-1]
    used_indices = [index for index, label in enumerate(earlier_labels) if label in periods]
    if not (counts.timeline and used_indices):
        return []
    tested_indices = [period_indices[index] for index in used_indices]
    baselines = compute_baselines(counts.series, tested_indices, settings.prior.shape_and_rate)
    total_tests = {
        index: run_anomaly_test(counts, index, baseline, settings.alert, settings.interval)
        for index, baseline in baselines.items()
    }
    panel = GroupPanel.from_counts(counts, settings.suppress_below) if counts.groups else None
    fit = results.moving.settled_fit if results.moving else None
    anomalies = []
    for used_index in used_indices:
        total = total_tests.get(period_indices[used_index])
        groups = None
        if panel:
            groups = find_unusual_groups_at(counts, panel, fit, total, settings.alert, used_index)
        anomaly = PeriodAnomaly(
            period=counts.used_labels[used_index],
            total=total if total and total.unusual else None,
            groups=groups if groups and (groups.unusual or groups.unusual_hidden) else None,
        )
        if anomaly.total or anomaly.groups:
            anomalies.append(anomaly)
    return anomalies
