"""Which directories under resources/<name>/work/ are current.

Snakemake keeps its record of params apart from the outputs, so `--touch` or a restored backup
would defeat it. Here a directory's name says what its files were made from. A digest covers the
code and the settings that a stage can see. A generation id stands for external state (a source's
bytes, the date, the latest run), and a new one is issued when that state has changed.
"""

import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from enum import StrEnum, auto
from functools import cached_property
from pathlib import Path

from eventrate.archive.archive import Archive
from eventrate.config import AggregationSettings, ParseSettings, Settings
from eventrate.config.schema import WORDING_SETTINGS
from eventrate.download.fetch import Fetcher
from eventrate.download.snapshot import Snapshot
from eventrate.errors import Problem
from eventrate.files import Json, hash_json, parse_sequence_number, read_json_or_empty
from eventrate.provenance import get_environment
from eventrate.workflow import paths

DIGEST_LENGTH = 12  # 48 bits, among the few directories that share a parent
GENERATION_SUFFIX_LENGTH = 6  # keeps ids distinct after the work directory is deleted
DIGEST_WILDCARDS = ("parsing", "data", "model", "wording")

type Wildcards = dict[str, str]


class CacheCode(StrEnum):
    STALE_FILE = auto()
    CHECKSUM_MISMATCH = auto()


def _compute_digest(*parts: object) -> str:
    return hash_json([get_environment(), *parts])[:DIGEST_LENGTH]


def _select_generation(
    parent: Path, record_name: str, is_fresh: Callable[[Json], bool], check_freshness: bool
) -> str:
    """Return the newest generation id in `parent`, or a newer one if that is stale.

    The current generation is always the newest, so a job in another process finds it without
    checking freshness again.
    """
    generations = parent.glob("[0-9]*-*/")
    newest = max(generations, key=lambda path: parse_sequence_number(path.name), default=None)
    if newest:
        record = read_json_or_empty(newest / record_name)
        if not check_freshness or (record and is_fresh(record)):
            return newest.name
    sequence_number = parse_sequence_number(newest.name) + 1 if newest else 1
    return f"{sequence_number}-{uuid.uuid4().hex[:GENERATION_SUFFIX_LENGTH]}"


@dataclass(frozen=True)
class SharedDownload:
    """One source, fetched into the archive of the first analysis that names it."""

    fetcher: Fetcher
    archive: Archive
    check_freshness: Callable[[], bool]

    @cached_property
    def wildcards(self) -> Wildcards:
        key = self.fetcher.source.key
        generation_id = _select_generation(
            self.archive.work_directory / "sources" / key,
            "snapshot.json",
            lambda record: self.fetcher.is_current(Snapshot.from_record(record)),
            self.check_freshness(),
        )
        return {"name": self.archive.name, "source": key, "download": generation_id}


@dataclass(frozen=True)
class CachePaths:
    """The current work directories of one analysis."""

    settings: Settings
    archive: Archive
    downloads: dict[str, SharedDownload]
    check_freshness: Callable[[], bool]

    def _locate(self, pattern: Path, wildcards: Wildcards) -> Path:
        """Return the path on disk, which includes any prefix that a host workflow gave."""
        return self.archive.directory.parent.parent / str(pattern).format_map(wildcards)

    @cached_property
    def source_wildcards(self) -> list[Wildcards]:
        """The wildcards of `paths.PARSED`, for each source."""
        parse_settings = self.settings.restrict_to(ParseSettings).model_dump(mode="json")
        wildcards = {"name": self.settings.name, "parsing": _compute_digest(parse_settings)}
        return [download.wildcards | wildcards for download in self.downloads.values()]

    @property
    def last_history_hash(self) -> str | None:
        run = self.archive.last_readable
        return run.history_hash if run else None

    def _is_vintage_fresh(self, record: Json) -> bool:
        """Return whether the counts that `record` describes would be the same today.

        Time alone may change a period's status, unless the data are an old download.
        """
        if self.last_history_hash not in record["history_hashes"]:
            return False
        is_remote = any(download.fetcher.source.url for download in self.downloads.values())
        if (self.settings.offline and is_remote) or not record["recheck_on"]:
            return True
        return date.today().isoformat() < record["recheck_on"]

    @cached_property
    def wildcards(self) -> Wildcards:
        """The wildcards of `paths.RUN`, which include those of the directories above it."""
        config = self.settings.to_public_dict()
        # The `data` digest covers what was counted. The rest of `exposure` is its unit's name.
        model_keys = config.keys() - WORDING_SETTINGS - {"exposure", "source"}
        aggregation = self.settings.restrict_to(AggregationSettings).model_dump(mode="json")
        wildcards = {
            "name": self.settings.name,
            "data": _compute_digest(self.source_wildcards, aggregation),
            "model": _compute_digest({key: config[key] for key in model_keys}),
            # A command that is newly set has alerts to deliver.
            "wording": _compute_digest(config, bool(self.settings.alert.command)),
        }
        wildcards["day"] = _select_generation(
            self._locate(paths.COUNTS.parent, wildcards),
            "vintage.json",
            self._is_vintage_fresh,
            self.check_freshness(),
        )
        wildcards["previous"] = _select_generation(
            self._locate(paths.RUN.parent, wildcards),
            "published.json",
            lambda record: self.archive.is_checked_out(record["run"]),
            self.check_freshness(),
        )
        return wildcards

    def expand_pattern(self, pattern: Path) -> list[str]:
        """Return the current file for `pattern`, or one file for each source."""
        if pattern.is_relative_to(paths.PARSED):
            values = self.source_wildcards
        elif pattern.is_relative_to(paths.DOWNLOAD):
            values = [download.wildcards for download in self.downloads.values()]
        else:
            values = [self.wildcards]
        return [str(pattern).format_map(wildcards) for wildcards in values]

    @cached_property
    def directories(self) -> list[Path]:
        """In the order in which the rules fill them."""
        patterns = paths.DOWNLOAD, paths.PARSED, paths.COUNTS, paths.MODEL, paths.FIGURES, paths.RUN
        expanded = (path for pattern in patterns for path in self.expand_pattern(pattern))
        return [self._locate(Path(path), {}) for path in expanded]

    @property
    def is_finished(self) -> bool:
        """Whether the current run is published, and its alerts are delivered."""
        return self._locate(paths.RUN / "delivered.json", self.wildcards).exists()

    def validate_wildcards(self, wildcards: Wildcards) -> None:
        """Keep a job from writing today's results into a directory named for other settings."""
        if "parsing" in wildcards:
            expected = self.source_wildcards[0]
        else:
            expected = self.wildcards if "data" in wildcards else {}
        if any(wildcards[key] != expected[key] for key in DIGEST_WILDCARDS if key in wildcards):
            message = "The requested work file belongs to other data, settings or code."
            raise Problem(message, CacheCode.STALE_FILE)

    def delete_stale_directories(self) -> None:
        """Delete the work directories that are not current. Needs the lock, and no running job."""
        current = {path for leaf in self.directories for path in (leaf, *leaf.parents)}
        current.add(self._locate(paths.IMAGES, self.wildcards))
        work_directory = self.archive.work_directory
        for parent in [path for path in current if path.is_relative_to(work_directory)]:
            for directory in set(parent.glob("*/")) - current:
                shutil.rmtree(directory)
