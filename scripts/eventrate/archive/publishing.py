"""Turn finished results into a run: its files and its manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eventrate import provenance
from eventrate.analysis.result import to_json_value
from eventrate.analysis.stages import AnalysisResults
from eventrate.archive.alert_periods import save_group_vintage
from eventrate.archive.archive import Archive
from eventrate.archive.delivery import enqueue_latest_alerts
from eventrate.archive.run import FORMAT, Run
from eventrate.archive.vintage_history import hash_history, store_history
from eventrate.csv_tables import to_csv
from eventrate.download.snapshot import Snapshot
from eventrate.files import Json, hash_json, to_json
from eventrate.report.page import RUN_NAME_PLACEHOLDER
from eventrate.report.rendered_figure import RenderedFigure


@dataclass(frozen=True)
class RenderedReport:
    page: str  # holds RUN_NAME in place of the run's name
    summary: Mapping[str, Any]
    figures: dict[str, RenderedFigure]


def _build_manifest(
    results: AnalysisResults, snapshots: list[Snapshot], previous: Run | None
) -> Json:
    counts = results.counts
    settings = results.settings
    recipe = {"config": settings.to_public_dict(), "seed": settings.seed}
    recipe |= provenance.get_environment()
    history_hash = hash_history(counts.vintage_history)
    uses_history = bool(counts.reporting_delay and counts.vintage_history)
    # The day of a run matters only through the statuses and the nowcast that it gave.
    identity = [
        [(snapshot.sha256, snapshot.offline_copy) for snapshot in snapshots],
        counts.periods[["period", "count", "status"]].to_csv(),
        history_hash if uses_history else None,
        results.all_tables["nowcast"].to_csv() if results.nowcast else None,
        recipe,
    ]
    return {
        "identity": hash_json(identity),
        "history": history_hash,
        "history_used": uses_history,
        "previous": previous.name if previous else None,
        "inputs": [snapshot.to_record() for snapshot in snapshots],
        "offline_copy": any(snapshot.offline_copy for snapshot in snapshots),
        "as_of": counts.vintage.as_of.isoformat(),
        "first_seen": counts.vintage.first_seen.isoformat(),
        "events_by_year": to_json_value(counts.events_by_year),
        "git_commit": provenance.get_git_commit(),
        **recipe,
    }


def serialize_outputs(
    results: AnalysisResults, figures: dict[str, RenderedFigure]
) -> dict[str, bytes]:
    """Return the bytes of each table and figure, by its path in a run."""
    files = {f"tables/{name}.csv": to_csv(table) for name, table in results.all_tables.items()}
    for name, figure in figures.items():
        files[f"figures/{name}.svg"] = figure.svg
        files[f"figures/{name}.png"] = figure.png
    return files


def publish_results(
    archive: Archive,
    results: AnalysisResults,
    snapshots: list[Snapshot],
    report: RenderedReport,
    event_index_path: Path,
) -> Run:
    """Add a run to the archive, with the private files that the next run compares with.

    Args:
        archive: A locked archive.
        results: Every stage's result.
        snapshots: The inputs that were counted.
        report: The page, summary and figures of `results`.
        event_index_path: The file that aggregation wrote.
    """

    def write_files(directory: Path, run_name: str) -> None:
        summary = {"format": FORMAT, "run": run_name, **report.summary}
        files = serialize_outputs(results, report.figures)
        files["report.html"] = report.page.replace(RUN_NAME_PLACEHOLDER, run_name).encode()
        files["summary.json"] = to_json(summary).encode()
        for file_name, content in files.items():
            (directory / file_name).parent.mkdir(exist_ok=True)
            (directory / file_name).write_bytes(content)
        save_group_vintage(archive, run_name, results.counts)

    if results.counts.vintage_history:
        store_history(results.counts.vintage_history, archive.snapshot_store)
    # Once superseded, the latest run is no longer the durable record of its alerts.
    enqueue_latest_alerts(archive, results.settings.alert)
    run = archive.publish(_build_manifest(results, snapshots, archive.latest), write_files)
    if not run.event_index.exists():
        archive.snapshot_store.link_file(event_index_path, run.event_index)
    return run
