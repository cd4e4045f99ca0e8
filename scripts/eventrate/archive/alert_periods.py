"""Select the periods that a run tests for anomalies, and drop the anomalies that are not new.

The newest used period is always tested, by the backtest stage. An earlier one is tested if it is
new, or if it was revised since its reference run: the latest run that counted the same events and
used that period. That is usually the previous run, but not after a one-off `as_of` or `window`.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.alerts import (
    PeriodAnomaly,
    find_changed_periods,
    find_earlier_anomalies,
    hash_group_counts,
)
from eventrate.analysis.changes import Changes, find_changed_settings, selects_same_events
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.groups.anomalies import UnusualGroups
from eventrate.analysis.stages import AnalysisResults
from eventrate.archive.archive import Archive
from eventrate.archive.earlier_runs import get_last_used_period, iterate_earlier_runs, read_table
from eventrate.archive.group_vintage import GroupVintage, read_group_vintage, write_group_vintage
from eventrate.archive.run import Run
from eventrate.archive.source_edits import get_remote_dataset_ids
from eventrate.config import Settings
from eventrate.config.loading import validate_settings


@dataclass(frozen=True)
class ReferenceRun:
    """An earlier run that counted the same events."""

    table: pd.DataFrame  # by label, the counts.csv rows for which it is the reference
    groups: GroupVintage | None  # None if it had no groups, or the private file was not kept


def save_group_vintage(archive: Archive, run_name: str, counts: PeriodCounts) -> None:
    """Store what a later run needs to detect and to test a revision between groups.

    Args:
        archive: The archive in which the run is being published.
        run_name: That run's name.
        counts: Its counts.
    """
    write_group_vintage(counts, archive.get_group_vintage_path(run_name))


def _counts_same_events(run: Run, previous: Run, changes: Changes, settings: Settings) -> bool:
    if run == previous:
        return changes.same_events
    # An edit of a URL's query shows only in the dataset ids, so compare by way of `previous`.
    is_source_edited = any(setting.key == "source" for setting in changes.config)
    has_same_urls = get_remote_dataset_ids(run.inputs) == get_remote_dataset_ids(previous.inputs)
    if is_source_edited or not has_same_urls or run.manifest["offline_copy"]:
        return False
    old_settings = validate_settings(run.manifest["config"])
    return selects_same_events(find_changed_settings(old_settings, settings))


def _find_references(
    archive: Archive, changes: Changes, counts: PeriodCounts, settings: Settings
) -> tuple[list[ReferenceRun], set[str]]:
    """Return the reference runs of the used periods before the newest, and the new periods."""
    previous = archive.get_run(changes.previous)
    current_counts = counts.periods.set_index("period")["count"]
    unmatched = set(counts.used_labels[:-1])
    seen_unchanged = set()
    references: list[ReferenceRun] = []
    for run in iterate_earlier_runs(previous, counts.period):
        if not unmatched:
            break
        if references and get_last_used_period(run) < min(unmatched):
            continue
        if (table := read_table(run, "counts")) is None:
            continue
        table = table.astype({"period": str}).set_index("period")
        table = table[(table.status == PeriodStatus.USED) & table.index.isin(unmatched)]
        if _counts_same_events(run, previous, changes, settings):
            scale = run.manifest["config"]["exposure"]["per"] / settings.exposure.per
            groups = read_group_vintage(archive.get_group_vintage_path(run.name))
            references.append(ReferenceRun(table.assign(exposure=table.exposure * scale), groups))
            unmatched -= set(table.index)
        else:
            seen_unchanged |= set(table.index[table["count"] == current_counts[table.index]])
    if not references:
        # After an edit, the periods up to the previous run's last are history, as in a first run.
        last_used = get_last_used_period(previous)
        is_same_length = previous.summary["data"]["period"] == counts.period
        unmatched = {label for label in unmatched if is_same_length and "" < last_used < label}
    return references, unmatched - seen_unchanged


def _find_revised_periods(counts: PeriodCounts, references: list[ReferenceRun]) -> set[str]:
    digests = hash_group_counts(counts)
    revised = set()
    for reference in references:
        changed = find_changed_periods(counts, reference.table.reset_index())
        if reference.groups:
            old_digests = reference.groups.digests
            changed |= {label for label in digests if digests[label] != old_digests.get(label)}
        revised |= changed & set(reference.table.index)
    return revised


def _undo_revisions(
    counts: PeriodCounts,
    references: list[ReferenceRun],
    revised: set[str],
    anomalies: list[PeriodAnomaly],
) -> PeriodCounts:
    """Return `counts` with the reference run's values in each of the `revised` periods."""
    count = counts.series.count.copy()
    exposure = counts.series.exposure.copy()
    groups = counts.groups
    if groups:
        groups = replace(groups, count=groups.count.copy(), exposure=groups.exposure.copy())
    unusual_groups = {
        anomaly.period: anomaly.groups.unusual for anomaly in anomalies if anomaly.groups
    }
    indexes = {label: index for index, label in enumerate(counts.labels.tolist())}
    for reference in references:
        for label in revised & set(reference.table.index):
            index = indexes[label]
            count[index] = reference.table["count"][label]
            exposure[index] = reference.table["exposure"][label]
            if groups and reference.groups:
                old_count, old_share = reference.groups.get_period(label, groups.names.tolist())
                groups.count[:, index] = old_count
                groups.exposure[:, index] = old_share * exposure[index]
            elif groups:
                # Only the old total is known. Attributing its whole revision to each unusual
                # group errs on the side of an alert.
                is_unusual = np.isin(groups.names, unusual_groups.get(label, []))
                revision = counts.series.count[index] - count[index]
                old_count = groups.count[is_unusual, index] - revision
                groups.count[is_unusual, index] = old_count.clip(min=0)
    periods = counts.periods.assign(count=count, exposure=exposure)
    return replace(counts, periods=periods, groups=groups)


def _get_group_directions(unusual_groups: UnusualGroups) -> set[tuple[str, bool]]:
    """Return each named unusual group, with whether its count is high."""
    table = unusual_groups.tables["groups_newest"]
    rows = table[table.group.isin(unusual_groups.unusual)]
    return set(zip(rows.group, rows.observed > rows.expected, strict=True))


def _subtract_groups(new: UnusualGroups, old: UnusualGroups) -> UnusualGroups | None:
    names = {name for name, _ in _get_group_directions(new) - _get_group_directions(old)}
    # Suppressed groups have no names, so only their number and directions can be compared.
    has_new_direction = not new.suppressed_directions <= old.suppressed_directions
    if new.unusual_hidden <= old.unusual_hidden and not has_new_direction:
        new = replace(new, unusual_hidden=0, suppressed_directions=frozenset())
    new = replace(new, unusual=[name for name in new.unusual if name in names])
    return new if new.unusual or new.unusual_hidden else None


def _subtract_anomaly(new: PeriodAnomaly, old: PeriodAnomaly | None) -> PeriodAnomaly:
    """Return `new` without what was already unusual in the same direction in `old`."""
    if old and old.total and new.total and old.total.direction == new.total.direction:
        new = replace(new, total=None)
    if old and old.groups and new.groups:
        new = replace(new, groups=_subtract_groups(new.groups, old.groups))
    return new


def find_anomalies_since_last_run(
    archive: Archive, changes: Changes | None, results: AnalysisResults, settings: Settings
) -> list[PeriodAnomaly]:
    """Return the anomalies in new periods, and those that a revision caused, in order of period.

    Args:
        archive: The archive that holds the earlier runs.
        changes: The comparison with the previous run. A first run has none, and tests no history.
        results: This run's results.
        settings: This run's settings.
    """
    counts = results.counts
    if not (changes and counts.timeline):
        return []
    references, new_periods = _find_references(archive, changes, counts, settings)
    revised = _find_revised_periods(counts, references)
    anomalies = find_earlier_anomalies(results, settings, new_periods | revised)
    retested = revised & {anomaly.period for anomaly in anomalies}
    if not retested:
        return anomalies
    old_counts = _undo_revisions(counts, references, revised, anomalies)
    # The group tests take only seasonal factors and outlier weights from the fit, so it is reused.
    old_results = AnalysisResults.from_computed(
        settings, {"counts": old_counts, "moving": results.moving}
    )
    old_anomalies = {
        anomaly.period: anomaly
        for anomaly in find_earlier_anomalies(old_results, settings, retested)
    }
    remaining = [
        _subtract_anomaly(anomaly, old_anomalies.get(anomaly.period)) for anomaly in anomalies
    ]
    return [anomaly for anomaly in remaining if anomaly.total or anomaly.groups]
