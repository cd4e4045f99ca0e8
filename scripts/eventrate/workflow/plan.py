"""The analyses of a config, as the Snakefile's rules ask about them."""

import gc
import importlib
import re
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NoReturn

from eventrate.analysis.stages import STAGES
from eventrate.archive.status import Cause, Failure, get_log_path
from eventrate.config import ParseSettings, Settings
from eventrate.config.loading import Config, load_configs
from eventrate.download.fetch import Fetcher
from eventrate.download.sources import Source, find_sources
from eventrate.errors import Problem, translate_os_errors
from eventrate.workflow import paths, process
from eventrate.workflow.cache import CachePaths, SharedDownload
from eventrate.workflow.console import ERROR_PREFIX, REPORTED_FAILURE, print_message
from eventrate.workflow.invocation import Invocation
from eventrate.workflow.snakemake_adapter import SnakemakeAdapter, mark_ancient
lazy from eventrate.workflow.drawing import start_fork_server

MAX_PARSE_THREADS = 8  # DuckDB gains little from more
PROGRESS_DELAY_SECONDS = 3  # a job that takes longer is named in the terminal
# Jobs are threads, and two that import one package at once can see it half initialised.
IMPORT_LOCK = threading.Lock()
STAGE_OUTPUT = re.compile(r"\{model[^}]*\}/(\w+)\.pickle$")  # a result in paths.MODEL

type InputFunction = Callable[[Any], Any]  # of a job's wildcards
# Of a job's wildcards and output. Snakemake does not record a param that depends on `output`, which
# saves an idle run from importing pandas to compare it. The digests in the paths cover these.
type ParamsFunction = Callable[[Any, Any], Any]


@cache
def _import_library(draws_in_parallel: bool) -> None:
    if draws_in_parallel:
        start_fork_server()
    importlib.import_module("eventrate.workflow.jobs")
    gc.freeze()


def _join_alternatives(names: list[str]) -> str:
    return "|".join(map(re.escape, names)) or "(?!)"


@dataclass(frozen=True)
class Plan:
    """Input functions, settings and error handling for the rules."""

    snakemake: SnakemakeAdapter
    invocation: Invocation

    @property
    def wildcard_constraints(self) -> dict[str, str]:
        constraints = dict.fromkeys(paths.DIRECTORY_WILDCARDS, "[^/]+")
        return constraints | {"name": _join_alternatives(self.invocation.names)}

    @property
    def names_with_checkout(self) -> str:
        """A regex for the analyses whose `latest/<file>` may be a rule's output.

        Snakemake deletes outputs. Until an old archive is migrated, those are a stored run's files.
        """
        archives = map(self.invocation.get_archive, self.invocation.names)
        return _join_alternatives([a.name for a in archives if not a.links_to_stored_run])

    def _find_cache(self, name: str) -> CachePaths | None:
        """Return None if the analysis cannot start."""
        # Checking a source's freshness may take a long download, so the status is set first.
        if self.snakemake.is_executing:
            self.invocation.start_analysis(name)
        return None if name in self.invocation.startup_failures else self.invocation.caches[name]

    def _get_cache(self, wildcards: Any) -> CachePaths:
        return self._find_cache(wildcards.name) or self.raise_startup_failure(wildcards)

    def raise_startup_failure(self, wildcards: Any) -> NoReturn:
        failure = self.invocation.startup_failures[wildcards.name]
        raise Problem(REPORTED_FAILURE if self.snakemake.is_executing else failure.message)

    def get_setting(self, key: str) -> ParamsFunction:
        """Return a `params` function for the config's top-level `key`."""
        if key not in Settings.model_fields:
            sys.exit(f"{ERROR_PREFIX}A rule asks for {key!r}, which is not in docs/config.md.")

        def get_value(wildcards: Any, output: Any) -> Any:
            settings = self._get_cache(wildcards).settings
            # `snakemake --report` publishes params, and the command may hold a secret.
            alert = settings.alert.model_copy(update={"command": None})
            return (dict(settings) | {"alert": alert})[key]

        return get_value

    def get_settings(self, settings_class: type[ParseSettings]) -> ParamsFunction:
        """Return a `params` function for the settings that `settings_class` declares."""

        def get_value(wildcards: Any, output: Any) -> ParseSettings:
            return self._get_cache(wildcards).settings.restrict_to(settings_class)

        return get_value

    def get_parse_threads(self, wildcards: Any) -> int:
        return max(1, MAX_PARSE_THREADS // len(self._get_cache(wildcards).downloads))

    def find_snapshot(self, wildcards: Any) -> str:
        """Return the download's output, which lies with the first analysis of that source."""
        owner = self._get_cache(wildcards).downloads[wildcards.source].archive
        values = dict(wildcards.items()) | {"name": owner.name}
        return str(paths.DOWNLOAD / "snapshot.json").format_map(values)

    def _expand_patterns(self, name: str, patterns: tuple[Path, ...]) -> list[str]:
        cache = self._find_cache(name)
        if not cache:
            return [str(paths.STARTUP_FAILURE).format(name=name)]
        return [path for pattern in patterns for path in cache.expand_pattern(pattern)]

    def find_current(self, *patterns: Path) -> InputFunction:
        """Return an input function for the current files of the job's analysis."""
        return lambda wildcards: self._expand_patterns(wildcards.name, patterns)

    def find_for_every_analysis(self, *patterns: Path) -> InputFunction:
        """Return an input function for the current files of every analysis."""

        def find_files(_: Any) -> list[str]:
            names = self.invocation.names
            self._validate_stage_rules()
            if self.snakemake.is_reporting:
                self._validate_finished()
            return [path for name in names for path in self._expand_patterns(name, patterns)]

        return find_files

    def _validate_stage_rules(self) -> None:
        """Exit unless the rules write one result for each entry in analysis/stages.py."""
        matches = map(STAGE_OUTPUT.search, self.snakemake.list_outputs())
        result_names = {match[1] for match in matches if match}
        for name in sorted(result_names ^ STAGES.keys()):
            missing = "rule" if name in STAGES else "entry in analysis/stages.py"
            sys.exit(f"{ERROR_PREFIX}The result {name} has no {missing}. See docs/development.md.")

    def _validate_finished(self) -> None:
        for name in self.invocation.names:
            cache = self._find_cache(name)
            if not (cache and cache.is_finished):
                sys.exit(
                    f"{ERROR_PREFIX}--report describes the last run, and {name} has no finished "
                    "run with this config and code. Run the workflow first."
                )

    def _get_trigger(self, name: str, is_due: bool) -> list[str]:
        """Return status.json, which each invocation rewrites and so makes newer than any output."""
        if not self.invocation.get_archive(name).status:
            return []
        path = str(paths.STATUS).format(name=name)
        return [path if is_due else mark_ancient(path)]

    def trigger_if_alerts_pending(self, wildcards: Any) -> list[str]:
        cache = self._find_cache(wildcards.name)
        is_due = bool(cache and cache.settings.alert.command and cache.archive.outbox.has_pending())
        return self._get_trigger(wildcards.name, is_due)

    def trigger_if_run_is_due(self, wildcards: Any) -> list[str]:
        """Return an input that makes a job due whenever the analysis has a run to publish.

        Snakemake does not make the missing inputs of a job whose output exists.
        """
        cache = self._find_cache(wildcards.name)
        return self._get_trigger(wildcards.name, not (cache and cache.is_finished))

    @contextmanager
    def start_job(
        self, wildcards: Any, log: Any, cause: Cause = Cause.ANALYSIS
    ) -> Iterator[CachePaths]:
        """Wrap a rule's action: write its log, and keep any failure for the end of the run.

        Args:
            wildcards: The job's wildcards.
            log: The job's log, whose file is named after its rule.
            cause: What status.json reports if the job raises a Problem.
        """
        cache = self.invocation.caches[wildcards.name]
        log_path = Path(log[0])
        start_time = time.monotonic()
        message = f"{self.invocation.format_prefix(wildcards.name)}Running {log_path.stem} ..."
        progress = threading.Timer(PROGRESS_DELAY_SECONDS, print_message, [message])
        progress.daemon = True
        try:
            with translate_os_errors():
                cache.validate_wildcards(dict(wildcards.items()))
                with IMPORT_LOCK:
                    _import_library(self.snakemake.is_scheduling and self.snakemake.core_count > 1)
                progress.start()
                yield cache
                log_path.write_text(f"Finished in {time.monotonic() - start_time:.2f} s.\n")
        except Exception as error:
            self._record_failure(cache, Failure.from_error(error, cause), log_path)
            raise Problem(REPORTED_FAILURE) from None
        finally:
            progress.cancel()

    def _record_failure(self, cache: CachePaths, failure: Failure, log_path: Path) -> None:
        if failure.stack_trace:
            location = f"Rule: {log_path.stem}. See {get_log_path(cache.archive)}"
            failure = replace(failure, message=f"{failure.message} {location}")
        with suppress(OSError):
            log_path.write_text(f"{ERROR_PREFIX}{failure.message}\n{failure.to_json_line()}")
        if self.snakemake.is_executing:
            is_current = log_path.parent in cache.directories
            directory = log_path.parent if is_current else cache.directories[-1]
            self.invocation.job_failures.setdefault(directory, failure)


def _add_analyses(plan: Plan, configs: dict[str, Config | Problem]) -> None:
    """Give each analysis its CachePaths. Those that name one source share its download."""
    invocation = plan.invocation
    analyses: dict[str, tuple[Settings, dict[str, Source]]] = {}
    names_by_source: dict[Source, list[str]] = defaultdict(list)
    for name, config in configs.items():
        try:
            if isinstance(config, Problem):
                raise config
            invocation.alert_settings[name] = config.settings.alert
            sources = find_sources(config)
        except Problem as problem:
            invocation.startup_failures[name] = Failure.from_error(problem, Cause.CONFIG)
            continue
        analyses[name] = config.settings, sources
        for source in sources.values():
            names_by_source[source].append(name)

    def check_freshness() -> bool:
        return plan.snakemake.is_scheduling

    shared_downloads: dict[tuple[Source, str | None], SharedDownload] = {}
    for name, (settings, sources) in analyses.items():
        archive = invocation.get_archive(name)
        downloads = {}
        for key, source in sources.items():
            others = [invocation.get_archive(n) for n in names_by_source[source] if n != name]
            fetcher = Fetcher(source, settings, archive, others)
            # Offline, each analysis has a last good snapshot of its own.
            scope = name if source.url and settings.offline else None
            download = SharedDownload(fetcher, archive, check_freshness)
            downloads[key] = shared_downloads.setdefault((source, scope), download)
        invocation.caches[name] = CachePaths(settings, archive, downloads, check_freshness)


def create_plan(workflow: Any, config: dict[str, Any], default_config: str) -> Plan:
    """Validate the config and lock the archives. Exits if no analysis has a valid config.

    Args:
        workflow: Snakemake's `workflow` object.
        config: Snakemake's `config`.
        default_config: The config file to use if none is named, relative to the Snakefile.
    """
    snakemake = SnakemakeAdapter(workflow)
    # A host workflow decides for itself when its process ends.
    process.watch_stop_signals(force_exit=not snakemake.is_module)
    process.tune_interpreter()
    try:
        configs = load_configs(snakemake.read_config(config, default_config))
    except Problem as problem:
        sys.exit(f"{ERROR_PREFIX}{problem}")
    snakemake.hide_secrets()
    plan = Plan(snakemake, Invocation(snakemake.output_prefix / paths.RESULTS, list(configs)))
    _add_analyses(plan, configs)
    errors = [str(config) for config in configs.values() if isinstance(config, Problem)]
    if len(errors) == len(configs):
        if snakemake.may_write:
            plan.invocation.record_invalid_config()
        sys.exit("\n".join(ERROR_PREFIX + error for error in dict.fromkeys(errors)))
    if snakemake.may_write:
        plan.invocation.lock_archives()
    return plan
