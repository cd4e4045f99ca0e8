"""Compare this run's inputs, settings and results with those of the previous run."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import duckdb
import pandas as pd

from eventrate import provenance
from eventrate.aggregation.event_index import compare_event_indexes
from eventrate.analysis import changes
from eventrate.analysis.changes import (
    ChangedFile,
    ChangedSetting,
    Changes,
    Effect,
    EffectCause,
    FileChange,
    RefitStep,
    RevisedPeriod,
)
from eventrate.analysis.stages import AnalysisResults
from eventrate.archive import exposure_totals, group_totals, source_checks, source_totals
from eventrate.archive.earlier_runs import find_last_used_period, read_table
from eventrate.archive.run import Run
from eventrate.archive.source_checks import Total
from eventrate.archive.source_edits import (
    SourceEdit,
    classify_source_edit,
    get_dataset_id,
    get_remote_dataset_ids,
)
from eventrate.calendar import to_day_number
from eventrate.config import Settings
from eventrate.config.loading import validate_settings
from eventrate.download.snapshot import Snapshot
from eventrate.report.context import ReportContext

ROLES_BY_SETTING = {"source": "events", "exposure.source": "exposure"}
# These change which rows or values are read, so no total of the previous run is comparable.
ROW_SETTINGS = {"columns.date", "columns.count", "sheet", "date_order", "wide", "cumulative"}
# These move events between years, so only the overall total is comparable.
CALENDAR_SETTINGS = {"year_start", "week_start", "years_named_by"}


def _select_role(snapshots: list[Snapshot], role: str) -> list[Snapshot]:
    return [snapshot for snapshot in snapshots if snapshot.role == role]


def _list_locations(settings: Settings, role: str) -> list[str]:
    if role == "events":
        return list(settings.source)
    return [settings.exposure.source] if settings.exposure.source else []


def _has_offline_copy(snapshots: list[Snapshot]) -> bool:
    return any(snapshot.offline_copy for snapshot in snapshots)


@dataclass(frozen=True)
class Comparison:
    """This run and the previous one.

    Args:
        previous: The last readable run in the archive.
        settings: This run's settings.
        snapshots: This run's inputs.
        results: This run's results.
        event_index: The path of this run's event index.
    """

    previous: Run
    settings: Settings
    snapshots: list[Snapshot]
    results: AnalysisResults
    event_index: Path

    @cached_property
    def _old_settings(self) -> Settings:
        """Validation fills in the defaults of settings that an earlier release did not have."""
        return validate_settings(self.previous.manifest["config"])

    @cached_property
    def _changed_settings(self) -> list[ChangedSetting]:
        changed = changes.find_changed_settings(self._old_settings, self.settings)
        changed_keys = {setting.key for setting in changed}
        # A URL's query is masked in the config, so an edit of it shows only in the dataset id.
        for key, role in ROLES_BY_SETTING.items():
            old = _select_role(self.previous.inputs, role)
            new = _select_role(self.snapshots, role)
            if key in changed_keys or get_remote_dataset_ids(old) == get_remote_dataset_ids(new):
                continue
            old_urls = [snapshot.source for snapshot in old if snapshot.is_remote]
            new_urls = [snapshot.source for snapshot in new if snapshot.is_remote]
            changed.append(ChangedSetting(key, old_urls, new_urls))
        return changed

    @cached_property
    def _changed_keys(self) -> set[str]:
        return {setting.key for setting in self._changed_settings}

    @cached_property
    def _changed_files(self) -> list[ChangedFile]:
        old = {get_dataset_id(snapshot): snapshot for snapshot in self.previous.inputs}
        new = {get_dataset_id(snapshot): snapshot for snapshot in self.snapshots}
        files = []
        for dataset_id, snapshot in (old | new).items():
            if dataset_id not in old:
                files.append(ChangedFile(snapshot.source, FileChange.ADDED))
            elif dataset_id not in new:
                files.append(ChangedFile(snapshot.source, FileChange.REMOVED))
            elif old[dataset_id].sha256 != snapshot.sha256:
                files.append(ChangedFile(snapshot.source, FileChange.CHANGED))
        return files

    @cached_property
    def _periods(self) -> pd.DataFrame | None:
        """Both runs' counts tables, or None if the previous one is damaged."""
        old_table = read_table(self.previous, "counts")
        if old_table is None:
            return None
        return changes.merge_count_tables(old_table, self.results.counts)

    @cached_property
    def _same_events(self) -> bool:
        # An offline copy has totals by period, so it has no events in common with a download.
        if _has_offline_copy(self.previous.inputs) != _has_offline_copy(self.snapshots):
            return False
        return changes.selects_same_events(self._changed_settings)

    @property
    def _old_last_day(self) -> date | None:
        last_day = self.previous.summary["data"]["last_day"]
        return date.fromisoformat(last_day) if last_day else None

    # The shrinkage and growth checks

    @cached_property
    def _source_edits(self) -> dict[str, SourceEdit]:
        return {
            key: classify_source_edit(
                _list_locations(self._old_settings, role),
                _list_locations(self.settings, role),
                _select_role(self.previous.inputs, role),
                _select_role(self.snapshots, role),
            )
            for key, role in ROLES_BY_SETTING.items()
        }

    @cached_property
    def _comparable_periods(self) -> pd.DataFrame | None:
        """`_periods`, or None if an edit of the config could explain a lower count or exposure."""
        ignored_keys = {"suppress_below"}
        if self._source_edits["source"] != SourceEdit.REPLACED:
            ignored_keys.add("source")
        if self._source_edits["exposure.source"] == SourceEdit.NONE:
            ignored_keys.add("exposure.source")
        edits = [setting for setting in self._changed_settings if setting.key not in ignored_keys]
        if _has_offline_copy(self.snapshots) or not changes.selects_same_events(edits):
            return None
        return self._periods

    def _get_file_sizes(self) -> list[source_totals.FileSize]:
        new_sizes = {get_dataset_id(snapshot): snapshot.bytes for snapshot in self.snapshots}
        return [
            source_totals.FileSize(old.source, old.bytes, new_sizes.get(get_dataset_id(old), 0))
            for old in _select_role(self.previous.inputs, "events")
        ]

    def _get_unfiltered_totals(self) -> list[Total]:
        settings = self.settings
        # With `suppress_below`, a manifest has only the counted events, which depend on the config.
        if settings.suppress_below or self._old_settings.suppress_below:
            return []
        # Repeats of an id, or rows outside a window, can be removed with no loss of events.
        has_uncounted_rows = settings.columns.id or settings.window.start or settings.window.end
        if has_uncounted_rows and self._comparable_periods is not None:
            return []
        old = pd.Series(self.previous.manifest.get("events_by_year", {}), dtype=float)
        new = pd.Series(self.results.counts.events_by_year, dtype=float)
        if self._changed_keys & CALENDAR_SETTINGS:
            old = pd.Series({"all years": old.sum()})
            new = pd.Series({"all years": new.sum()})
        return source_totals.get_event_totals(old, new, "the source")

    def _get_period_totals(self, periods: pd.DataFrame) -> list[Total]:
        settings = self.settings
        counts = self.results.counts
        totals = source_totals.get_counted_event_totals(periods, bool(settings.filter))
        if len(sizes := self._get_file_sizes()) > 1:
            totals += source_totals.get_file_totals(sizes, periods, counts, self._old_last_day)
        scale = self._old_settings.exposure.per / settings.exposure.per
        if counts.has_exposure:
            totals += exposure_totals.get_past_totals(periods, counts, scale)
        old_rows = read_table(self.previous, "rows") if settings.exposure.source else None
        if old_rows is not None:
            totals += exposure_totals.get_row_totals(old_rows, periods, counts, scale)
        old_groups = read_table(self.previous, "groups") if settings.columns.group else None
        if old_groups is not None:
            totals += group_totals.get_group_totals(old_groups, periods, counts, scale)
        if counts.timeline:
            totals += source_totals.get_emptied_period_totals(periods)
        return totals

    def _validate_past_data(self) -> None:
        settings = self.settings
        counts = self.results.counts
        source_edit = self._source_edits["source"]
        reads_other_rows = source_edit == SourceEdit.REPLACED or self._changed_keys & ROW_SETTINGS
        if reads_other_rows or _has_offline_copy(self.previous.inputs):
            source_checks.validate_log_not_doubled(counts, settings)
            return
        # An earlier `as_of` in the config drops later events by design. An earlier clock does not.
        old_as_of = date.fromisoformat(self.previous.manifest["as_of"])
        if not self._changed_files or (settings.as_of and settings.as_of < old_as_of):
            return
        # An added source can explain growth on any date, but no loss.
        is_extended = source_edit == SourceEdit.EXTENDED
        totals = self._get_unfiltered_totals()
        if (periods := self._comparable_periods) is not None:
            if not (settings.accept_growth or is_extended):
                source_checks.validate_settled_counts(
                    periods, show_counts=not settings.suppress_below
                )
            totals += self._get_period_totals(periods)
        source_checks.validate_totals(totals, settings, allow_growth=is_extended)
        checked_until = None if is_extended else self._old_last_day
        source_checks.validate_log_not_doubled(counts, settings, checked_until)

    def validate_inputs(self) -> None:
        """Raise SourceChangeError if an input shrank or grew by more than revisions explain."""
        self._validate_past_data()
        counts = self.results.counts
        # This needs no changed input, since time alone can make a period used.
        if counts.has_exposure and counts.timeline:
            last_used = find_last_used_period(self.previous, counts.period)
            totals = exposure_totals.get_new_period_totals(
                counts, last_used, self.settings.exposure.per
            )
            source_checks.validate_totals(totals, self.settings)

    # The published differences

    def _compare_events(self) -> pd.DataFrame | None:
        """Return None if the previous event index was not kept, or is damaged."""
        last_day = to_day_number(self._old_last_day) if self._old_last_day else 0
        try:
            events = compare_event_indexes(
                self.previous.event_index, self.event_index, last_day, self.event_index.parent
            )
        except duckdb.IOException, duckdb.InvalidInputException:
            return None
        if not (timeline := self.results.counts.timeline):
            return events.assign(period=None)
        period_starts = timeline.calendar.get_period_start(events.day)
        return events.assign(period=timeline.calendar.get_labels(period_starts))

    def _refit_headline_rate(self, step: RefitStep) -> float | None:
        counts = replace(self.results.counts, periods=step.periods)
        estimate = AnalysisResults(step.settings, counts).estimate
        return estimate.mean if estimate else None

    def _decompose_headline_rate(
        self, periods: pd.DataFrame, is_environment_changed: bool
    ) -> list[Effect]:
        old_estimate = self.previous.summary["estimate"]
        estimate = self.results.estimate
        if not (old_estimate and estimate):
            return []
        counts = self.results.counts
        if self._same_events:
            steps = changes.build_refit_steps(periods, counts, self._old_settings, self.settings)
        else:
            steps = [RefitStep(EffectCause.COUNTING, counts.periods, self._old_settings)]
        if not is_environment_changed:
            steps = [step for step in steps if step.cause != EffectCause.CODE]
        if self._old_settings.prior != self.settings.prior:
            steps.append(RefitStep(EffectCause.PRIOR, counts.periods, self.settings))
        estimates = {step.cause: self._refit_headline_rate(step) for step in steps[:-1]}
        # The last step ends at this run's estimate, so it needs no refit.
        estimates[steps[-1].cause if steps else EffectCause.OTHER] = estimate.mean
        return changes.compute_effects(old_estimate["mean"], estimates)

    def _decompose_constant_rate(
        self, periods: pd.DataFrame, events: pd.DataFrame | None
    ) -> list[Effect]:
        old_constant = self.previous.summary["constant"]
        if not (old_constant and self.results.estimate):
            return []
        return changes.decompose_constant_rate(
            periods,
            events,
            self._same_events,
            old_constant["mean"],
            self._old_settings,
            self.settings,
        )

    def _find_revised_periods(self, periods: pd.DataFrame) -> list[RevisedPeriod]:
        counts = self.results.counts
        # With no dates the rows are groups, and an old count could be one that is now suppressed.
        is_suppressed = self.settings.suppress_below and not counts.timeline
        if is_suppressed or self.previous.summary["data"]["period"] != counts.period:
            return []
        return changes.find_revised_periods(periods)

    def compute_changes(self) -> Changes:
        """Return what differs from the previous run, and the effect on each estimate."""
        manifest = self.previous.manifest
        summary = self.previous.summary
        periods = self._periods
        versions = provenance.find_changed_versions(manifest["versions"])
        code_changed = manifest["code_digest"] != provenance.get_code_digest()
        same_unit = summary["unit"] == ReportContext(self.settings, self.results).table_unit_label
        events = self._compare_events() if self._same_events and periods is not None else None
        effects = []
        headline_effects = []
        if periods is not None and same_unit:
            effects = self._decompose_constant_rate(periods, events)
            headline_effects = self._decompose_headline_rate(
                periods, code_changed or bool(versions)
            )
        old_hashes = {snapshot.sha256 for snapshot in self.previous.inputs}
        return Changes(
            previous=self.previous.name,
            previous_published=manifest["published"],
            previous_summary=summary,
            data_changed=old_hashes != {snapshot.sha256 for snapshot in self.snapshots},
            files=self._changed_files,
            config=self._changed_settings,
            code_changed=code_changed,
            versions=versions,
            damaged=periods is None,
            same_events=self._same_events,
            same_unit=same_unit,
            events=None if events is None else changes.count_changed_events(events),
            periods=[] if periods is None else self._find_revised_periods(periods),
            effects=effects,
            headline_effects=headline_effects,
        )
