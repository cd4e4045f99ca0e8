"""Store a source's vintage history in the snapshot store, and load it for the next run."""

import json
from datetime import date
from itertools import takewhile
from typing import Any

from eventrate.aggregation.event_index import read_daily_counts
from eventrate.analysis.changes import find_changed_settings, selects_same_events
from eventrate.analysis.completeness.reporting_delay import VintageDelta, VintageHistory
from eventrate.analysis.completeness.vintages import MAX_VINTAGES, append_vintage
from eventrate.analysis.counting import hash_event_data
from eventrate.archive.archive import Archive
from eventrate.archive.run import Run
from eventrate.calendar import infer_frequency
from eventrate.config import Settings
from eventrate.config.loading import validate_settings
from eventrate.csv_tables import from_csv
from eventrate.download.snapshot_store import SnapshotStore
from eventrate.files import hash_json, write_text_atomically
from eventrate.ingest.exclusions import ExclusionReason

# A change to these config sections does not change the count of any date.
COUNT_INVARIANT_SECTIONS = ("period", "year_start", "exposure")


def _to_record(history: VintageHistory) -> dict[str, Any]:
    """Return the stored format. Manifests hold its hash, so its keys must not change."""
    deltas = [
        {
            "taken": delta.vintage_date.isoformat(),
            "data": delta.data_hash,
            "last_row": delta.last_row_date.isoformat(),
            "added": delta.increments,
        }
        for delta in history.deltas
    ]
    return {"grain": history.frequency, "since": history.start_date.isoformat(), "copies": deltas}


def _from_record(record: dict[str, Any]) -> VintageHistory:
    deltas = [
        VintageDelta(
            vintage_date=date.fromisoformat(delta["taken"]),
            data_hash=delta["data"],
            last_row_date=date.fromisoformat(delta["last_row"]),
            increments=delta["added"],
        )
        for delta in record["copies"]
    ]
    return VintageHistory(record["grain"], date.fromisoformat(record["since"]), deltas)


def hash_history(history: VintageHistory | None) -> str | None:
    """Return the hash by which a manifest refers to a history.

    Args:
        history: The history. None gives None.
    """
    return hash_json(_to_record(history)) if history else None


def store_history(history: VintageHistory, snapshot_store: SnapshotStore) -> None:
    """Write a history under its hash.

    Args:
        history: The history to write.
        snapshot_store: Where to write it. It is not published, since it can show one event's date.
    """
    record = _to_record(history)
    path = snapshot_store.get_history_path(hash_json(record))
    write_text_atomically(path, json.dumps(record, sort_keys=True))


def read_history(run: Run) -> VintageHistory | None:
    """Return a run's history, or None if it has none or the file is missing or damaged.

    Args:
        run: A published run.
    """
    content = run.snapshot_store.read_history(run.history_hash)
    return _from_record(json.loads(content)) if content else None


def _has_same_daily_counts(run: Run, settings: Settings) -> bool:
    """Return whether the run's config and `settings` give each date the same count."""
    changes = find_changed_settings(validate_settings(run.manifest["config"]), settings)
    return selects_same_events(
        [change for change in changes if change.key.split(".")[0] not in COUNT_INVARIANT_SECTIONS]
    )


def _read_exclusion_reasons(run: Run) -> set[ExclusionReason]:
    """Return the reasons for which the run excluded rows of the source."""
    content = run.read_original("tables/rows.csv")
    if not content:
        return set()
    outcomes = from_csv(content)["outcome"]
    return {ExclusionReason(outcome) for outcome in outcomes if outcome in ExclusionReason}


def _is_vintage(run: Run) -> bool:
    """Return whether the run counted the source as it stood on the run's date."""
    if run.manifest["offline_copy"]:
        return False
    has_as_of = run.manifest["config"].get("as_of")
    return not (has_as_of and ExclusionReason.DATED_AFTER_AS_OF in _read_exclusion_reasons(run))


def _rebuild_history(archive: Archive, settings: Settings) -> VintageHistory | None:
    """Rebuild a history that is lost or was never stored, from the latest runs' event indexes."""
    runs = [run for run in archive.runs[-MAX_VINTAGES:] if run.manifest]
    comparable = list(takewhile(lambda run: _has_same_daily_counts(run, settings), reversed(runs)))
    history = None
    for run in filter(_is_vintage, reversed(comparable)):
        daily_counts = read_daily_counts(run.event_index)
        if daily_counts.empty:
            continue
        vintage_date = date.fromisoformat(run.manifest.get("first_seen") or run.manifest["as_of"])
        frequency = infer_frequency(daily_counts.index.to_numpy("int64"))
        data_hash = hash_event_data(run.inputs) or ""
        history = append_vintage(history, frequency, vintage_date, data_hash, daily_counts)
    return history


def load_previous_history(archive: Archive, settings: Settings) -> VintageHistory | None:
    """Return the history that the next run extends.

    Args:
        archive: The published runs.
        settings: The next run's settings.

    Returns:
        None if `columns.reported` is set, or there is no last run that selected the same events.
    """
    run = archive.last_readable
    if settings.columns.reported or not (run and _has_same_daily_counts(run, settings)):
        return None
    return read_history(run) or _rebuild_history(archive, settings)
