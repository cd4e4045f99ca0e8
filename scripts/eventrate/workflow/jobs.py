"""The rules that do more than call one stage: they load inputs, call the library, and save.

In each function, `cache` holds the analysis's settings and archive. `wildcards`, `inputs`,
`outputs` and `params` are the rule's own.
"""

import shutil
from dataclasses import asdict
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from eventrate.analysis.counting import aggregate_sources, get_vintage, parse_source
from eventrate.analysis.stages import AnalysisResults
from eventrate.archive.alert_periods import find_anomalies_since_last_run
from eventrate.archive.comparison import Comparison
from eventrate.archive.delivery import deliver_alerts
from eventrate.archive.publishing import RenderedReport, publish_results
from eventrate.archive.source_checks import validate_log_not_doubled
from eventrate.archive.vintage_history import hash_history, load_previous_history
from eventrate.download.fetch import get_file_signature
from eventrate.download.snapshot import Snapshot, get_local_date
from eventrate.download.snapshot_store import SnapshotCode
from eventrate.errors import DataError, Problem
from eventrate.files import read_json, to_json, write_text_atomically
from eventrate.report.context import ReportContext
from eventrate.report.page import render_report
from eventrate.report.summary import build_run_summary
from eventrate.workflow import paths
from eventrate.workflow.cache import CacheCode, CachePaths
from eventrate.workflow.drawing import render_in_parallel
from eventrate.workflow.result_files import load_result, load_results, save_result


def _load_stage_results(cache: CachePaths, inputs: Any) -> AnalysisResults:
    results = load_results({name: inputs[name] for name in paths.STAGE_RESULTS})
    return AnalysisResults.from_computed(cache.settings, results)


def _load_counted_snapshots(inputs: Any) -> list[Snapshot]:
    return [Snapshot.from_record(record) for record in read_json(Path(inputs.vintage))["inputs"]]


def download_source(cache: CachePaths, wildcards: Any, outputs: Any) -> None:
    snapshot = cache.downloads[wildcards.source].fetcher.fetch()
    write_text_atomically(Path(outputs.snapshot), to_json(asdict(snapshot)))


def parse_snapshot(
    cache: CachePaths, inputs: Any, outputs: Any, params: Any, thread_count: int
) -> None:
    settings = params.settings
    snapshot = Snapshot.from_record(read_json(Path(inputs.snapshot)))
    download = cache.downloads[snapshot.key]
    store = cache.archive.snapshot_store
    store.copy_from(download.archive.snapshot_store, snapshot)
    rows_path = Path(outputs.rows)
    local_path = download.fetcher.source.path
    # Extracting a large snapshot is slower than parsing it, so read an unchanged file in place.
    if local_path and get_file_signature(local_path) == snapshot.file_signature:
        source = parse_source(local_path, snapshot, settings, rows_path, thread_count)
        if get_file_signature(local_path) != snapshot.file_signature:
            message = f"{snapshot.source} changed while it was being read. Run again."
            raise DataError(message, SnapshotCode.FILE_CHANGED)
    else:
        with TemporaryDirectory(dir=rows_path.parent) as temporary_directory:
            path = store.extract(snapshot.sha256, Path(temporary_directory))
            source = parse_source(path, snapshot, settings, rows_path, thread_count)
    download.fetcher.validate_row_count(snapshot, source.parsed_table.row_count)
    save_result(source, outputs.table)


def _get_last_checked_date(cache: CachePaths, snapshots: list[Snapshot]) -> date:
    """Return today, or when offline, the last day on which the server had these bytes."""
    downloads = [snapshot for snapshot in snapshots if snapshot.final_url]
    if not (cache.settings.offline and downloads):
        return date.today()
    latest = cache.archive.last_readable
    if latest and not latest.manifest["config"]["as_of"]:
        published = [(snapshot.sha256, snapshot.retrieved) for snapshot in latest.inputs]
        if published == [(snapshot.sha256, snapshot.retrieved) for snapshot in snapshots]:
            return date.fromisoformat(latest.manifest["as_of"])
    return min(get_local_date(snapshot.retrieved) for snapshot in downloads)


def aggregate_tables(
    cache: CachePaths, inputs: Any, outputs: Any, params: Any, thread_count: int
) -> None:
    settings = params.settings
    sources = [load_result(path) for path in inputs.tables]
    snapshots = [source.snapshot for source in sources]
    counts = aggregate_sources(
        sources,
        [Path(path) for path in inputs.rows],
        settings,
        get_vintage(snapshots, settings, _get_last_checked_date(cache, snapshots)),
        Path(outputs.event_index),
        thread_count,
        load_previous_history(cache.archive, cache.settings),
    )
    record = {
        "inputs": [snapshot.to_record() for snapshot in snapshots],
        # The counts stay current while the archive has the history that they read, or wrote.
        "history_hashes": [cache.last_history_hash, hash_history(counts.vintage_history)],
        "recheck_on": counts.timeline.recheck_on if counts.timeline else None,
    }
    write_text_atomically(Path(outputs.vintage), to_json(record))
    save_result(counts, outputs.counts)


def draw_figures(cache: CachePaths, inputs: Any, outputs: Any, process_count: int) -> None:
    context = ReportContext(cache.settings, _load_stage_results(cache, inputs))
    figures = render_in_parallel(context, process_count)
    # These files serve only `snakemake --report`. A run is published from the checksummed result.
    Path(outputs.images).mkdir(exist_ok=True)
    for name, figure in figures.items():
        Path(outputs.images, f"{name}.svg").write_bytes(figure.svg)
    save_result(figures, outputs.figures)


def compare_with_previous(cache: CachePaths, inputs: Any, outputs: Any) -> None:
    results = _load_stage_results(cache, inputs)
    previous = cache.archive.last_readable
    if not previous:
        validate_log_not_doubled(results.counts, cache.settings)
        save_result(None, outputs.changes)
        return
    snapshots = _load_counted_snapshots(inputs)
    comparison = Comparison(previous, cache.settings, snapshots, results, Path(inputs.event_index))
    comparison.validate_inputs()
    save_result(comparison.compute_changes(), outputs.changes)


def write_report(cache: CachePaths, inputs: Any, outputs: Any) -> None:
    results = _load_stage_results(cache, inputs)
    snapshots = _load_counted_snapshots(inputs)
    changes = load_result(inputs.changes)
    figures = load_result(inputs.figures)
    anomalies = find_anomalies_since_last_run(cache.archive, changes, results, cache.settings)
    context = ReportContext(cache.settings, results, anomalies)
    summary = build_run_summary(context, snapshots, changes)
    page = render_report(context, figures, snapshots, summary, changes)
    Path(outputs.page).write_text(page, encoding="utf-8")
    save_result(RenderedReport(page, summary, figures), outputs.report)


def publish_run(cache: CachePaths, inputs: Any, outputs: Any) -> None:
    snapshots = _load_counted_snapshots(inputs)
    fetched_hashes = [read_json(Path(path))["sha256"] for path in inputs.snapshots]
    if fetched_hashes != [snapshot.sha256 for snapshot in snapshots]:
        message = "The counts are of an earlier snapshot of the source. Run with --forceall."
        raise Problem(message, CacheCode.STALE_FILE)
    results = _load_stage_results(cache, inputs)
    report = load_result(inputs.report)
    run = publish_results(cache.archive, results, snapshots, report, Path(inputs.event_index))
    write_text_atomically(Path(outputs.run), to_json({"run": run.name}))


def deliver_pending_alerts(cache: CachePaths, inputs: Any, outputs: Any) -> None:
    deliver_alerts(cache.archive, cache.settings.alert)
    shutil.copyfile(inputs.run, outputs.run)


def provide_latest_file(cache: CachePaths, wildcards: Any) -> None:
    cache.archive.restore_latest_file(wildcards.file)
