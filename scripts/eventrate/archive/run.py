"""One published run, and whether it still matches its manifest."""

import hashlib
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path

from eventrate.archive.layout import get_snapshot_store
from eventrate.download.snapshot import Snapshot
from eventrate.download.snapshot_store import SnapshotStore, validate_format
from eventrate.files import Json, hash_file, hash_json, read_json_or_empty

FORMAT = 2
MANIFEST = "manifest.json"
# Format 1 kept this inside the run. It holds digests of ids, so its owner may have removed it.
INNER_EVENT_INDEX = "ledger.parquet"
FILE_MANAGER_METADATA = re.compile(r"\.DS_Store|\._.*|Thumbs\.db|desktop\.ini|\.directory")


class Defect(StrEnum):
    """Each value ends the line that `eventrate verify` prints."""

    MISSING = "is missing"
    ALTERED = "differs"
    UNLISTED = "is not in the manifest"
    UNREADABLE = "is missing or differs"


@dataclass(frozen=True)
class DamagedFile:
    name: str
    defect: Defect

    def __str__(self) -> str:
        return f"{self.name} {self.defect}"


@dataclass(frozen=True)
class Run:
    """A directory two levels below an archive: runs/<run>, or its copy checkout/<run>."""

    directory: Path

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def snapshot_store(self) -> SnapshotStore:
        return get_snapshot_store(self.directory.parent.parent)

    @property
    def event_index(self) -> Path:
        """The run's events, by day and id digest. They are private, as the snapshots are."""
        inner_path = self.directory / INNER_EVENT_INDEX
        if inner_path.exists():
            return inner_path
        return self.snapshot_store.directory / f"{self.name}.ledger"

    def _read_record(self, file_name: str) -> Json:
        record = read_json_or_empty(self.directory / file_name)
        return validate_format(record, f"Run {self.name}", FORMAT)

    @cached_property
    def manifest(self) -> Json:
        """Empty if it is missing or damaged."""
        manifest = self._read_record(MANIFEST)
        content = {key: value for key, value in manifest.items() if key != "checksum"}
        return manifest if manifest.get("checksum") == hash_json(content) else {}

    @cached_property
    def summary(self) -> Json:
        """Empty if it or the manifest is missing or damaged."""
        return self._read_record("summary.json") if self.read_original("summary.json") else {}

    @property
    def inputs(self) -> list[Snapshot]:
        return [Snapshot.from_record(record) for record in self.manifest["inputs"]]

    @property
    def history_hash(self) -> str | None:
        """The hash of the feed's vintage history, up to this run's own vintage."""
        return self.manifest.get("history")

    def list_files(self) -> list[str]:
        """Return the relative path of every file but the manifest."""
        file_names = {
            str(path.relative_to(self.directory))
            for path in self.directory.rglob("*")
            if path.is_file() and not FILE_MANAGER_METADATA.fullmatch(path.name)
        }
        return sorted(file_names - {MANIFEST})

    def hash_files(self) -> dict[str, str]:
        return {name: hash_file(self.directory / name) for name in self.list_files()}

    def read_original(self, file_name: str) -> bytes | None:
        """Return a file's bytes as published, or None if it is damaged.

        Args:
            file_name: Relative to the run. Git may have converted the file's line ends.
        """
        path = self.directory / file_name
        expected_hash = self.manifest.get("outputs", {}).get(file_name)
        content = path.read_bytes() if path.is_file() else b""
        for candidate in (content, content.replace(b"\r\n", b"\n")):
            if hashlib.sha256(candidate).hexdigest() == expected_hash:
                return candidate
        return None

    def find_damaged_files(self) -> list[DamagedFile]:
        """Return each published file that is lost or altered."""
        if self.manifest:
            file_names = [n for n in self.manifest["outputs"] if self.read_original(n) is None]
        else:
            file_names = [MANIFEST]
        damaged = [
            DamagedFile(
                name, Defect.ALTERED if (self.directory / name).exists() else Defect.MISSING
            )
            for name in file_names
        ]
        return [file for file in damaged if file != DamagedFile(INNER_EVENT_INDEX, Defect.MISSING)]

    def _find_damaged_snapshots(self) -> list[DamagedFile]:
        store = self.snapshot_store
        names = [
            f"snapshots/{snapshot.sha256}.gz, the copy of {snapshot.source},"
            for snapshot in self.inputs
            if not store.is_intact(snapshot.sha256)
        ]
        if self.manifest.get("history_used") and not store.read_history(self.history_hash):
            names.append(f"snapshots/{self.history_hash}.history, the history of late reports,")
        return [DamagedFile(name, Defect.UNREADABLE) for name in names]

    def verify_files(self) -> list[DamagedFile]:
        """Return each file that is lost, altered or added."""
        damaged = self.find_damaged_files()
        if self.manifest:
            unlisted = [name for name in self.list_files() if name not in self.manifest["outputs"]]
            damaged += [DamagedFile(name, Defect.UNLISTED) for name in unlisted]
        return damaged

    def verify(self) -> list[DamagedFile]:
        """As `verify_files`, and check the snapshots too, unless there is no store at all."""
        damaged = self.verify_files()
        if self.manifest and self.snapshot_store.directory.exists():
            damaged += self._find_damaged_snapshots()
        return damaged
