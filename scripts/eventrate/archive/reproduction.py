"""Rebuild a published run from its snapshots, and compare the outputs with the stored ones."""

from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from eventrate.aggregation.panel import Vintage
from eventrate.analysis.counting import DEFAULT_THREAD_COUNT, count_snapshots, get_vintage
from eventrate.analysis.stages import AnalysisResults
from eventrate.archive.publishing import serialize_outputs
from eventrate.archive.run import Run
from eventrate.archive.vintage_history import read_history
from eventrate.config.loading import validate_settings
from eventrate.csv_tables import from_csv
from eventrate.report.context import ReportContext
lazy from eventrate.report.figures import render_figures

# Other library versions or hardware can change a number's last digits.
RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-12


class MismatchKind(StrEnum):
    """Each value follows the file name in the line that `eventrate reproduce` prints."""

    NOT_REBUILT = "was not made again"
    BYTES = "differs"
    SHAPE = "has other rows or columns"
    VALUES = "differs in column"


@dataclass(frozen=True)
class Mismatch:
    file_name: str  # relative to the run
    kind: MismatchKind
    column: str | None = None  # the first that differs, for VALUES

    def __str__(self) -> str:
        return " ".join(filter(None, [self.file_name, self.kind, self.column]))


def rebuild_results(run: Run, thread_count: int | None) -> AnalysisResults:
    """Recompute a run from its snapshots and its recorded config, as of its own date.

    Args:
        run: A run with an intact manifest.
        thread_count: For DuckDB, or None for the default.
    """
    settings = validate_settings(run.manifest["config"])
    if "not_personal" not in run.manifest["config"]:  # its release had no personal data check
        columns = filter(None, [*settings.columns.groups, settings.columns.stratum])
        settings = settings.model_copy(update={"not_personal": list(columns)})
    as_of = date.fromisoformat(run.manifest["as_of"])
    first_seen = date.fromisoformat(run.manifest.get("first_seen") or str(as_of))
    vintage = Vintage(as_of, get_vintage(run.inputs, settings, as_of).is_live, first_seen)
    with TemporaryDirectory() as directory:
        counts = count_snapshots(
            settings,
            run.inputs,
            lambda snapshot: run.snapshot_store.extract(snapshot.sha256, Path(directory)),
            vintage,
            Path(directory),
            thread_count or DEFAULT_THREAD_COUNT,
            read_history(run),
        )
    return AnalysisResults(settings, counts)


def _is_column_close(old: pd.Series, new: pd.Series) -> bool:
    if old.dtype.kind in "if" and new.dtype.kind in "if":
        return np.allclose(old, new, RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE, equal_nan=True)
    return old.equals(new)


def _compare_tables(file_name: str, old_content: bytes, new_content: bytes) -> Mismatch | None:
    """A later release may add columns, so only the stored ones are compared."""
    old = from_csv(old_content)
    new = from_csv(new_content)
    if len(old) != len(new) or not set(old) <= set(new):
        return Mismatch(file_name, MismatchKind.SHAPE)
    for column in old.columns:
        if not _is_column_close(old[column], new[column]):
            return Mismatch(file_name, MismatchKind.VALUES, column)
    return None


def find_mismatches(
    run: Run, is_same_environment: bool, thread_count: int | None
) -> list[Mismatch]:
    """Rebuild a run, and return each stored output that the rebuilt one does not match.

    Args:
        run: A run with an intact manifest.
        is_same_environment: Whether the code and the package versions are the run's own. If so,
            the bytes of tables and figures are compared. If not, the values of tables are.
        thread_count: For DuckDB, or None for the default.
    """
    results = rebuild_results(run, thread_count)
    figures = {}
    prefixes = ["tables/"]
    if is_same_environment:
        figures = render_figures(ReportContext(results.settings, results))
        prefixes.append("figures/")
    rebuilt = serialize_outputs(results, figures)
    mismatches = []
    for file_name in run.manifest["outputs"]:
        if not file_name.startswith(tuple(prefixes)):
            continue
        stored = run.read_original(file_name) or b""
        if file_name not in rebuilt:
            mismatches.append(Mismatch(file_name, MismatchKind.NOT_REBUILT))
        elif stored == rebuilt[file_name]:
            continue
        elif is_same_environment:
            mismatches.append(Mismatch(file_name, MismatchKind.BYTES))
        elif mismatch := _compare_tables(file_name, stored, rebuilt[file_name]):
            mismatches.append(mismatch)
    return mismatches
