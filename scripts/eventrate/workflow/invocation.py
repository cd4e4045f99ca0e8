"""One invocation of the workflow: it locks each archive, and ends by recording each outcome.

Snakemake's `onsuccess` and `onerror` run neither in a module nor when there is nothing to do, so
the end is the process's exit.
"""

import atexit
import os
import signal
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path

from eventrate.archive.archive import Archive
from eventrate.archive.delivery import deliver_alerts
from eventrate.archive.migration import migrate_archive
from eventrate.archive.run import Run
from eventrate.archive.status import DESCRIPTIONS, Cause, Failure, write_status
from eventrate.config.schema import AlertSettings
from eventrate.errors import STOP_REQUESTED, Problem, translate_os_errors
from eventrate.workflow.cache import CachePaths
from eventrate.workflow.console import get_operator_advice, print_message
lazy from eventrate.archive.index_pages import record_outcome, write_overview

STOPPED = Failure(Cause.STOPPED, DESCRIPTIONS[Cause.STOPPED])

# Those of this process that have started an analysis. `eventrate run` reads them.
STARTED_INVOCATIONS: list[Invocation] = []


@dataclass
class Invocation:
    """The state of every analysis in one config, by name."""

    results_directory: Path
    names: list[str]
    caches: dict[str, CachePaths] = field(default_factory=dict)
    alert_settings: dict[str, AlertSettings] = field(default_factory=dict)
    startup_failures: dict[str, Failure] = field(default_factory=dict)
    job_failures: dict[Path, Failure] = field(default_factory=dict)  # by the job's work directory
    started_names: list[str] = field(default_factory=list)
    initial_runs: dict[str, Run | None] = field(default_factory=dict)  # of the locked archives
    working_directory: Path = field(default_factory=Path.cwd)

    def get_archive(self, name: str) -> Archive:
        return Archive(self.results_directory / name)

    def format_prefix(self, name: str) -> str:
        """Return what starts a message about one analysis, if there are several."""
        return f"{name}: " if len(self.names) > 1 else ""

    def _lock_archive(self, name: str) -> None:
        if name not in self.initial_runs:
            archive = self.get_archive(name)
            with translate_os_errors():
                archive.lock()
                self.initial_runs[name] = archive.latest
                migrate_archive(archive)

    def lock_archives(self) -> None:
        """Lock and migrate each archive. An analysis whose archive is unavailable will fail."""
        for name in self.names:
            cache = self.caches.get(name)
            owners = (
                [download.archive.name for download in cache.downloads.values()] if cache else []
            )
            try:
                for locked_name in (name, *owners):
                    self._lock_archive(locked_name)
            except Problem as problem:
                self.startup_failures.setdefault(name, Failure.from_error(problem, Cause.PUBLISH))
        # An analysis that has left the config would go on exposing its rows under results/.
        for directory in self.results_directory.glob("*/snapshots/"):
            with suppress(Problem):
                if Archive(directory.parent).last_readable:
                    self._lock_archive(directory.parent.name)

    def start_analysis(self, name: str) -> None:
        """Set the status to "running", and have the outcome recorded at exit."""
        if name in self.started_names:
            return
        if not self.started_names:
            STARTED_INVOCATIONS.append(self)
            atexit.register(self._finish)
        self.started_names.append(name)
        if name in self.initial_runs:
            try:
                with translate_os_errors():
                    write_status(self.get_archive(name), ok=None)
            except Problem as problem:
                self.startup_failures.setdefault(name, Failure.from_error(problem, Cause.PUBLISH))

    def record_invalid_config(self) -> None:
        """Mark the existing archives as failed. An invalid config creates none."""
        for name in self.names:
            archive = self.get_archive(name)
            with suppress(OSError, Problem):
                if archive.status:
                    self._lock_archive(name)
                    record_outcome(archive, ok=False, failures=[self.startup_failures[name]])
                    write_overview(self.results_directory)

    def find_failure(self, name: str) -> Failure | None:
        """Return the first failure of a started analysis."""
        if name in self.startup_failures:
            return self.startup_failures[name]
        directories = self.caches[name].directories
        for directory in directories:
            if directory in self.job_failures:
                return self.job_failures[directory]
        # A job that ran in another process has left its failure in its log.
        for log_path in (path for directory in directories for path in directory.glob("*.log")):
            if failure := Failure.from_log(log_path):
                return failure
        return STOPPED if STOP_REQUESTED.is_set() else None

    def _retry_delivery(self, name: str, failure: Failure) -> Failure | None:
        """Deliver pending alerts after a failure that kept `deliver_alerts` from running."""
        if name not in self.alert_settings or failure.cause in (
            Cause.ALERT_DELIVERY,
            Cause.STOPPED,
        ):
            return None
        try:
            with translate_os_errors():
                deliver_alerts(self.get_archive(name), self.alert_settings[name])
        except Exception as error:
            retry_failure = Failure.from_error(error, Cause.ALERT_DELIVERY)
            return retry_failure if retry_failure.cause != failure.cause else None
        return None

    def _print_run(self, name: str, run: Run, is_new: bool, displayed_directory: Path) -> None:
        summary = run.summary
        state = "New run" if is_new else "Nothing new since run"
        location = f"{state} {run.name}. Report: {displayed_directory / name}/latest/report.html"
        for line in (
            *summary["notices"],
            summary["answer"],
            get_operator_advice(summary),
            location,
        ):
            if line:
                print_message(self.format_prefix(name) + line)

    def _finish_analysis(self, name: str, displayed_directory: Path) -> list[Failure]:
        failure = self.find_failure(name)
        failures = [failure] if failure else []
        if name not in self.initial_runs:
            return failures
        if failure and (retry_failure := self._retry_delivery(name, failure)):
            failures.append(retry_failure)
        archive = self.get_archive(name)
        is_new = archive.latest != self.initial_runs[name]
        is_finished = not failure and self.caches[name].is_finished
        if (is_finished or is_new) and (run := archive.last_readable):
            self._print_run(name, run, is_new, displayed_directory)
        if name not in self.startup_failures:
            with suppress(OSError):
                self.caches[name].delete_stale_directories()
        ok = True if is_finished else None  # None after a partial target, such as `--until`
        record_outcome(archive, ok, is_new, failures)
        return failures

    def _finish(self) -> None:
        # Ctrl-C now only sets STOP_REQUESTED, so that the outcome is still recorded.
        signal.signal(signal.SIGINT, lambda *_: None)
        # By now, Snakemake has left the directory that `--directory` named.
        displayed_directory = Path(os.path.relpath(self.working_directory / self.results_directory))
        with chdir(self.working_directory):
            errors = [
                self.format_prefix(name) + failure.message
                for name in self.started_names
                for failure in self._finish_analysis(name, displayed_directory)
            ]
            if self.initial_runs:
                with suppress(OSError):  # a full disk is among the errors
                    write_overview(self.results_directory)
                if len(self.names) > 1:
                    print_message(f"Every analysis: {displayed_directory}/index.html")
        for error in errors:
            print_message(f"error: {error}")
