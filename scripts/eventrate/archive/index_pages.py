"""Write results/<name>/index.html, which lists its runs, and results/index.html, the overview."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from eventrate.archive.archive import Archive
from eventrate.archive.run import Run
from eventrate.archive.source_edits import get_remote_dataset_ids, normalize_location
from eventrate.archive.status import Failure, replace_or_overwrite, write_status
from eventrate.errors import Problem
from eventrate.files import Json
from eventrate.report.templating import render_template

# In SVG user units.
PLOT_WIDTH = 520
PLOT_HEIGHT = 160
# Fits in the first disk block of the page that it overwrites.
UNWRITABLE_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Failed</title>
<body><p><b>Failed.</b> This page could not be updated. The disk may be full.</p></body></html>
"""


@dataclass(frozen=True)
class OverviewEntry:
    """One analysis on the overview page."""

    name: str
    title: str | None
    summary: Json  # of the last readable run, or empty
    status: Json

    @property
    def urgency(self) -> tuple[bool, bool, bool]:
        """The sort key: whether it failed or is unfinished, has alerts, and has notices."""
        is_unsuccessful = self.status.get("ok", True) is not True
        return is_unsuccessful, bool(self.summary.get("alerts")), bool(self.summary.get("notices"))


def _write_page(path: Path, template_name: str, **variables: Any) -> None:
    """An unchanged page keeps its modification time. An outdated one is replaced or deleted."""
    try:
        page = render_template(template_name, **variables)
    except OSError:  # from the cache of compiled templates
        page = UNWRITABLE_PAGE
    if not (path.is_file() and path.read_bytes() == page.encode()):
        replace_or_overwrite(path, page, UNWRITABLE_PAGE)


def _get_estimand(run: Run) -> tuple[object, ...]:
    """Return what defines a run's rate. Only runs with equal estimands share the plot."""
    config = run.manifest["config"]
    columns = [config["columns"].get(key) for key in ("count", "id", "exposure")]
    locations = [normalize_location(location) for location in config["source"]]
    dataset_ids = get_remote_dataset_ids(run.inputs)
    return run.summary["unit"], config["filter"], locations, columns, dataset_ids


def _build_plot(rows: list[Json]) -> Json:
    """Return the plot's size, its range of rates, and the coordinates of each estimate."""
    plotted = [row for row in rows if row["estimate"] and row["comparable"]]
    low = min((row["estimate"]["lower"] for row in plotted), default=0)
    high = max((row["estimate"]["upper"] for row in plotted), default=1)
    points = []
    for index, row in enumerate(plotted):
        point = {"x": PLOT_WIDTH * (index + 0.5) / len(plotted), "published": row["published"]}
        for key, rate in row["estimate"].items():
            point[key] = PLOT_HEIGHT * (high - rate) / (high - low)
        points.append(point)
    return {"points": points, "low": low, "high": high, "width": PLOT_WIDTH, "height": PLOT_HEIGHT}


def write_index(archive: Archive) -> None:
    """Write the page that lists an analysis's runs and plots their headline rates.

    Args:
        archive: That analysis's archive.
    """
    runs = archive.runs
    readable_runs = [run for run in runs if run.summary]
    latest_estimand = _get_estimand(readable_runs[-1]) if readable_runs else None
    rows: list[Json] = [
        {
            **run.summary,
            "published": run.manifest["published"],
            "filter": run.manifest["config"]["filter"],
            "comparable": _get_estimand(run) == latest_estimand,
        }
        for run in readable_runs
    ]
    _write_page(
        archive.directory / "index.html",
        "index.html",
        status=archive.status,
        name=archive.name,
        damaged=[run.name for run in runs if not run.summary],
        runs=rows,
        **_build_plot(rows),
    )


def record_outcome(
    archive: Archive, ok: bool | None, is_new: bool = False, failures: Sequence[Failure] = ()
) -> None:
    """Update status.json and the archive's index page, each as far as the disk allows.

    Args:
        archive: A locked archive.
        ok: As for `write_status`.
        is_new: Whether the invocation published a run.
        failures: What failed, in order.
    """
    with suppress(OSError):
        write_status(archive, ok, is_new, failures)
    with suppress(OSError, Problem):  # a Problem if a run is from a newer release
        write_index(archive)


def _build_overview_entry(archive: Archive) -> OverviewEntry:
    latest = archive.last_readable
    return OverviewEntry(
        name=archive.name,
        title=latest.manifest["config"]["title"] if latest else None,
        summary=latest.summary if latest else {},
        status=archive.status,
    )


def write_overview(results_directory: Path) -> None:
    """Write the page that lists every analysis, the most urgent first.

    Args:
        results_directory: The parent of the analyses' archives.
    """
    archives = map(Archive, sorted(results_directory.glob("*/")))
    entries = [
        _build_overview_entry(archive) for archive in archives if archive.status or archive.runs
    ]
    entries.sort(key=lambda entry: entry.urgency, reverse=True)
    path = results_directory / "index.html"
    _write_page(path, "overview.html", entries=entries)
    path.touch()  # Snakemake would otherwise rerun the rule that writes it
