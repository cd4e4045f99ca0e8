"""`eventrate.analyse`: a whole analysis in this process, with nothing left on disk."""

import html
import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.counting import (
    DEFAULT_THREAD_COUNT,
    ParsedSource,
    count_snapshots,
    get_vintage,
)
from eventrate.analysis.stages import AnalysisResults
from eventrate.archive.archive import Archive
from eventrate.archive.source_checks import validate_log_not_doubled
from eventrate.config import Settings
from eventrate.config.loading import Config, validate_settings
from eventrate.csv_tables import from_csv, to_csv
from eventrate.download.fetch import Fetcher
from eventrate.download.snapshot import Snapshot
from eventrate.download.sources import find_sources
from eventrate.errors import ConfigError, DataError
from eventrate.files import hash_file
from eventrate.ingest.formats.dataframe import write_dataframe
from eventrate.models.distributions import NegativeBinomialMixture
from eventrate.report.context import ReportContext
from eventrate.report.summary import build_summary
lazy from eventrate.report.figures import render_figures
lazy from eventrate.report.page import render_report

type Data = pd.DataFrame | pd.Series | str | os.PathLike[str]


class LazyTables(Mapping[str, pd.DataFrame]):
    """Each table that applies, computed when it is first read."""

    def __init__(self, results: AnalysisResults) -> None:
        self._results = results
        self._tables: dict[str, pd.DataFrame] = {}

    def __getitem__(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            # Through CSV, so that types and digits are those of the published file.
            self._tables[name] = from_csv(to_csv(self._results.find_tables(name)[name]))
        return self._tables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results.all_tables)

    def __len__(self) -> int:
        return len(self._results.all_tables)

    def __repr__(self) -> str:
        return f"<Tables: {', '.join(self)}>"


class Analysis(AnalysisResults):
    """One analysis. Each result is computed when it is first read."""

    def __init__(self, settings: Settings, snapshots: list[Snapshot], counts: PeriodCounts) -> None:
        super().__init__(settings, counts)
        self.snapshots = snapshots

    @cached_property
    def context(self) -> ReportContext:
        return ReportContext(self.settings, self)

    @cached_property
    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Each table that applies, as a run would publish it."""
        return LazyTables(self)

    @cached_property
    def summary(self) -> Mapping[str, Any]:
        """As summary.json, less the keys that need an archive."""
        return build_summary(self.context, self.snapshots)

    @property
    def forecast(self) -> NegativeBinomialMixture | None:
        """The count in each coming period, from the model of the headline."""
        return self.forecasts.by_model[self.lead] if self.forecasts and self.lead else None

    def to_html(self) -> str:
        """Return the report, as one self-contained page."""
        figures = render_figures(self.context, with_png=False)
        return render_report(self.context, figures, self.snapshots, self.summary, None)

    def _repr_html_(self) -> str:
        """In a frame, so that the report's styles stay out of the notebook's."""
        page = html.escape(self.to_html())
        return f'<iframe title="Report" width="100%" height="800" srcdoc="{page}"></iframe>'

    def __repr__(self) -> str:
        return f"<Analysis: {self.summary['answer']}>"


def _to_config_value(value: Any) -> Any:
    """Convert Python's and pandas's values to those that a config file would give."""
    if isinstance(value, dict):
        return {key: _to_config_value(item) for key, item in value.items()}
    if pd.api.types.is_list_like(value):
        return [_to_config_value(item) for item in value]
    if isinstance(value, date):
        return value.isoformat()[:10]
    return value.item() if isinstance(value, np.generic) else value


def _take_snapshot(fetcher: Fetcher) -> Snapshot:
    """A local file is read in place, so it is only hashed."""
    source = fetcher.source
    if not source.path:
        return fetcher.fetch()
    byte_count = source.path.stat().st_size
    if not byte_count:
        raise DataError(f"{source.display_name} is an empty file.")
    return Snapshot.create(source, hash_file(source.path), byte_count)


def _count_sources(
    settings: Settings, dataframe_paths: dict[str, Path], temporary_directory: Path
) -> Analysis:
    archive = Archive(temporary_directory / "results" / settings.name)
    directories = dict.fromkeys(["source", "exposure", "offline_copies"], Path.cwd())
    sources = find_sources(Config(settings, directories), dataframe_paths)
    fetchers = {key: Fetcher(source, settings, archive, []) for key, source in sources.items()}
    snapshots = [_take_snapshot(fetcher) for fetcher in fetchers.values()]

    def locate_file(snapshot: Snapshot) -> Path:
        local_path = sources[snapshot.key].path
        return local_path or archive.snapshot_store.extract(snapshot.sha256, temporary_directory)

    def validate_source(source: ParsedSource) -> None:
        fetcher = fetchers[source.snapshot.key]
        fetcher.validate_row_count(source.snapshot, source.parsed_table.row_count)

    vintage = get_vintage(snapshots, settings, date.today())
    counts = count_snapshots(
        settings,
        snapshots,
        locate_file,
        vintage,
        temporary_directory,
        validate_source=validate_source,
    )
    validate_log_not_doubled(counts, settings)
    return Analysis(settings, snapshots, counts)


def analyse(source: Data | Sequence[Data], **config: Any) -> Analysis:
    """Count the rows at once, and return an analysis whose results are computed on demand.

    Args:
        source: A DataFrame, path, glob or URL, or a list of them.
        config: Any setting of a config file. `exposure["source"]` may be a DataFrame too.

    Raises:
        Problem: If the data or the settings cannot be used.
    """
    if "analyses" in config:
        raise ConfigError("analyses: is for config files. Call `analyse` once for each.")
    with TemporaryDirectory() as directory:
        dataframe_paths: dict[str, Path] = {}

        def to_location(data: Any) -> Any:
            if isinstance(data, pd.Series):
                data = data.to_frame("date" if data.name is None else data.name)
            if not isinstance(data, pd.DataFrame):
                return os.fspath(data) if isinstance(data, os.PathLike) else data
            name = f"DataFrame {len(dataframe_paths) + 1}" if dataframe_paths else "DataFrame"
            dataframe_paths[name] = Path(directory) / name
            write_dataframe(data, dataframe_paths[name], DEFAULT_THREAD_COUNT)
            return name

        sources = source if isinstance(source, list | tuple) else [source]
        config["source"] = [to_location(data) for data in sources]
        exposure = config.get("exposure")
        if isinstance(exposure, dict) and "source" in exposure:
            config["exposure"] = exposure | {"source": to_location(exposure["source"])}
        settings = validate_settings(_to_config_value(config))
        return _count_sources(settings, dataframe_paths, Path(directory))
