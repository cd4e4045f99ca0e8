"""Delete old runs, and the private files that only they need."""

import shutil
from datetime import datetime
from pathlib import Path

from eventrate.archive.archive import Archive, ArchiveCode
from eventrate.archive.run import Run
from eventrate.errors import Problem

# Each is named by a snapshot's hash, a history's hash or a run's name.
PRUNABLE_SUFFIXES = (".gz", ".history", ".ledger", ".groups")


def find_prunable(archive: Archive, keep_count: int) -> tuple[list[Run], list[Path]]:
    """Return the runs that may be deleted, and the files in the snapshot store that may.

    Args:
        archive: A locked archive with at least one run.
        keep_count: How many of the newest runs to keep. `latest` is kept too, as is a run with a
            pending alert, because `alert.command` gets its path.
    """
    runs = archive.runs
    latest = archive.latest
    alerting_runs = {alert.run for alert in archive.outbox.list_pending()}
    old_runs = [
        run for run in runs[:-keep_count] if run != latest and run.name not in alerting_runs
    ]
    kept_runs = [run for run in runs if run not in old_runs]
    needed_stems: set[str | None] = set()
    for run in kept_runs:
        if not run.manifest:
            raise Problem(
                f"The manifest of run {run.name} is damaged, so its snapshots are unknown. "
                "Restore it, or keep fewer runs.",
                ArchiveCode.DAMAGED_MANIFEST,
            )
        needed_stems |= {run.name, run.history_hash, *(snapshot.sha256 for snapshot in run.inputs)}
    # A download newer than every run may still be waiting to be published.
    last_published = max(datetime.fromisoformat(run.manifest["published"]) for run in kept_runs)
    for snapshot in archive.snapshot_store.list_snapshots():
        if datetime.fromisoformat(snapshot.retrieved).replace(microsecond=0) > last_published:
            needed_stems.add(snapshot.sha256)
    paths = [
        path
        for path in archive.snapshot_store.directory.glob("*")
        if path.suffix in PRUNABLE_SUFFIXES and path.stem not in needed_stems
    ]
    return old_runs, sorted(paths)


def prune_archive(archive: Archive, runs: list[Run], paths: list[Path]) -> None:
    """Delete the `runs` and `paths` that `find_prunable` returned for `archive`."""
    archive.outbox.migrate_markers()  # reads the runs
    for run in runs:
        shutil.rmtree(run.directory.rename(run.directory.with_name(f".{run.name}.partial")))
    for path in paths:
        path.with_suffix(".json").unlink(missing_ok=True)
        path.unlink()
