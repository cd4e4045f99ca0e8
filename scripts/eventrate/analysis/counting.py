"""From snapshots to the counts that the stages start from."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum, auto
from functools import partial
from pathlib import Path

from eventrate.aggregation.aggregate import aggregate_counts
from eventrate.aggregation.panel import Vintage
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.completeness.provisional import mark_provisional_periods
from eventrate.analysis.completeness.reporting_delay import VintageHistory
from eventrate.config import AggregationSettings, ParseSettings, Settings
from eventrate.download.snapshot import Snapshot, get_local_date
from eventrate.errors import ConfigError
from eventrate.files import hash_json
from eventrate.ingest.parsing.parser import ParsedTable, parse_file

# As in the workflow, where the rules ask for at most 8.
DEFAULT_THREAD_COUNT = min(os.cpu_count() or 1, 8)


class SourceCode(StrEnum):
    DUPLICATE_FILE = auto()


@dataclass(frozen=True)
class ParsedSource:
    snapshot: Snapshot
    parsed_table: ParsedTable


def parse_source(
    path: Path, snapshot: Snapshot, settings: ParseSettings, rows_path: Path, thread_count: int
) -> ParsedSource:
    """Parse one source.

    Args:
        path: A file with the snapshot's uncompressed bytes.
        snapshot: Where those bytes came from.
        settings: How to read them.
        rows_path: Receives the parsed rows, as Parquet.
        thread_count: For DuckDB.
    """
    role = snapshot.role
    display_name = snapshot.source
    if snapshot.offline_copy:
        role = "offline copy"
        display_name = f"The offline copy of {display_name}"
    retrieval_year = int(snapshot.retrieved[:4])
    table = parse_file(path, display_name, role, settings, retrieval_year, rows_path, thread_count)
    return ParsedSource(snapshot, table)


def _select_event_snapshots(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    return [snapshot for snapshot in snapshots if snapshot.role == "events"]


def get_vintage(
    snapshots: Sequence[Snapshot], settings: AggregationSettings, today: date
) -> Vintage:
    """Return when the data were current.

    Args:
        snapshots: Every input of the analysis.
        settings: Its `as_of`, if set, overrides the others.
        today: The day on which the sources were last checked.
    """
    if settings.as_of:
        return Vintage(settings.as_of, is_live=True, first_seen=settings.as_of)
    events = _select_event_snapshots(snapshots)
    first_seen = max(get_local_date(snapshot.first_seen) for snapshot in events)
    is_live = all(snapshot.final_url for snapshot in events)
    return Vintage(today, is_live, min(first_seen, today))


def hash_event_data(snapshots: Sequence[Snapshot]) -> str | None:
    """Return a digest that identifies a vintage of the events, or None for an offline copy."""
    events = _select_event_snapshots(snapshots)
    if any(snapshot.offline_copy for snapshot in events):
        return None
    return hash_json([snapshot.sha256 for snapshot in events])


def _validate_distinct_files(sources: Sequence[ParsedSource]) -> None:
    non_empty = [source.snapshot for source in sources if source.parsed_table.row_count]
    by_hash: dict[str, Snapshot] = {}
    for snapshot in _select_event_snapshots(non_empty):
        first = by_hash.setdefault(snapshot.sha256, snapshot)
        if first is not snapshot:
            raise ConfigError(
                f"source: {first.source} and {snapshot.source} are the same file, "
                "so its events would count twice.",
                SourceCode.DUPLICATE_FILE,
            )


def aggregate_sources(
    sources: Sequence[ParsedSource],
    rows_paths: Sequence[Path],
    settings: AggregationSettings,
    vintage: Vintage,
    event_index_path: Path | None,
    thread_count: int,
    history: VintageHistory | None,
) -> PeriodCounts:
    """Count by period, and mark the periods that late reports may still change.

    Args:
        sources: The result of `parse_source` for each input.
        rows_paths: The Parquet file that each one wrote.
        settings: How to count.
        vintage: When the data were current.
        event_index_path: If given, receives the list of events for the next run to compare with.
        thread_count: For DuckDB.
        history: What earlier vintages of the feed added, from which delays are learnt.
    """
    if not settings.columns.id:
        _validate_distinct_files(sources)
    files = [(source.parsed_table, path) for source, path in zip(sources, rows_paths, strict=True)]
    data_hash = hash_event_data([source.snapshot for source in sources])
    assess = partial(
        mark_provisional_periods, settings=settings, history=history, data_hash=data_hash
    )
    return aggregate_counts(files, settings, vintage, assess, event_index_path, thread_count)


def count_snapshots(
    settings: Settings,
    snapshots: Sequence[Snapshot],
    locate_file: Callable[[Snapshot], Path],
    vintage: Vintage,
    temporary_directory: Path,
    thread_count: int = DEFAULT_THREAD_COUNT,
    history: VintageHistory | None = None,
    validate_source: Callable[[ParsedSource], None] | None = None,
) -> PeriodCounts:
    """Parse and aggregate in this process, as the workflow's rules do one by one.

    Args:
        settings: The whole config.
        snapshots: Every input.
        locate_file: Returns a file with a snapshot's uncompressed bytes.
        vintage: As for `aggregate_sources`, as are `thread_count` and `history`.
        temporary_directory: Holds the parsed rows.
        validate_source: Called on each parsed source.
    """
    parse_settings = settings.restrict_to(ParseSettings)
    rows_paths = [temporary_directory / f"{snapshot.key}.parquet" for snapshot in snapshots]
    sources = []
    for snapshot, rows_path in zip(snapshots, rows_paths, strict=True):
        path = locate_file(snapshot)
        sources.append(parse_source(path, snapshot, parse_settings, rows_path, thread_count))
        if validate_source:
            validate_source(sources[-1])
    aggregation = settings.restrict_to(AggregationSettings)
    return aggregate_sources(sources, rows_paths, aggregation, vintage, None, thread_count, history)
