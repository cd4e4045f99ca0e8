"""Every distinct input, gzipped and named by the SHA-256 of its uncompressed bytes."""

import hashlib
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum, auto
from pathlib import Path
from typing import cast

lazy from isal import igzip, igzip_threaded, isal_zlib

from eventrate.download.snapshot import Snapshot
from eventrate.errors import DataError, Problem
from eventrate.files import (
    CHUNK_BYTES,
    Json,
    create_temporary_path,
    read_json_or_empty,
    sync_to_disk,
    to_json,
    write_text_atomically,
)

FORMAT = 1
COMPRESSION_THREADS = 3  # enough to keep up with hashing
# A snapshot up to this size is hashed on every run. A larger one would slow an idle run.
MAX_ALWAYS_CHECKED_BYTES = 10**7
WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|!--|html|head|body|meta|\?xml)", re.I)


class SnapshotCode(StrEnum):
    WEB_PAGE = auto()
    EMPTY_FILE = auto()
    FILE_MISSING = auto()
    FILE_CHANGED = auto()
    DAMAGED = auto()
    NEWER_FORMAT = auto()


def validate_format(record: Json, description: str, max_format: int) -> Json:
    """Return `record`, unless a later release wrote it.

    Args:
        record: A stored JSON object, whose `format` is checked.
        description: What the record belongs to, for the message.
        max_format: The newest format that this release reads.
    """
    if record.get("format", 0) > max_format:
        raise Problem(
            f"{description} has format {record['format']}, from a newer eventrate. Upgrade.",
            SnapshotCode.NEWER_FORMAT,
        )
    return record


@dataclass(frozen=True)
class SnapshotStore:
    """A directory of snapshots. They hold the sources' full rows, so it is private."""

    directory: Path

    def get_path(self, sha256: str) -> Path:
        return self.directory / f"{sha256}.gz"

    def get_history_path(self, sha256: str) -> Path:
        return self.directory / f"{sha256}.history"

    def read_history(self, sha256: str | None) -> bytes | None:
        """Return the vintage history with this hash, or None if it is missing or damaged."""
        path = self.get_history_path(sha256 or "")
        content = path.read_bytes() if path.is_file() else b""
        return content if hashlib.sha256(content).hexdigest() == sha256 else None

    def add(self, chunks: Iterable[bytes], display_name: str) -> tuple[str, int]:
        """Store a file, replacing any damaged snapshot of it, and return its hash and size.

        Args:
            chunks: The file's bytes.
            display_name: Names the source in an error.
        """
        checksum = hashlib.sha256()
        byte_count = 0
        self.directory.mkdir(parents=True, exist_ok=True)
        with create_temporary_path(self.directory) as path:
            with igzip_threaded.open(path, "wb", 1, threads=COMPRESSION_THREADS) as file:
                for chunk in chunks:
                    if not byte_count and WEB_PAGE.match(chunk):
                        message = f"{display_name} is a web page, not a data file."
                        raise DataError(message, SnapshotCode.WEB_PAGE)
                    byte_count += len(chunk)
                    file.write(chunk)
                    checksum.update(chunk)
            if not byte_count:
                raise DataError(f"{display_name} is an empty file.", SnapshotCode.EMPTY_FILE)
            sync_to_disk(path)
            path.chmod(0o444)
            path.replace(self.get_path(checksum.hexdigest()))
        return checksum.hexdigest(), byte_count

    def link_file(self, source: Path, target: Path) -> None:
        """Put `source` at `target` in this store: as a hard link if possible, or else a copy."""
        self.directory.mkdir(parents=True, exist_ok=True)
        with create_temporary_path(self.directory) as path:
            try:
                path.hardlink_to(source)
            except OSError:
                shutil.copy2(source, path)
                sync_to_disk(path)
            path.replace(target)

    def _read_metadata(self, path: Path) -> Snapshot | None:
        record = validate_format(read_json_or_empty(path), "A snapshot", FORMAT)
        with suppress(KeyError, TypeError):
            return Snapshot.from_record(record)
        return None

    def write_metadata(self, snapshot: Snapshot) -> Snapshot:
        """Record `snapshot` beside its bytes, and return it with the earliest `first_seen`."""
        path = self.get_path(snapshot.sha256).with_suffix(".json")
        if earlier := self._read_metadata(path):
            snapshot = replace(snapshot, first_seen=min(earlier.first_seen, snapshot.first_seen))
        write_text_atomically(path, to_json({"format": FORMAT, **snapshot.to_record()}))
        return snapshot

    def copy_from(self, other: SnapshotStore, snapshot: Snapshot) -> None:
        """Add `snapshot` from the store `other`, so that each store is complete by itself."""
        if other != self:
            self.link_file(other.get_path(snapshot.sha256), self.get_path(snapshot.sha256))
            self.write_metadata(snapshot)

    def list_snapshots(self) -> list[Snapshot]:
        return list(filter(None, map(self._read_metadata, self.directory.glob("*.json"))))

    def find_latest_download(self, source_key: str) -> Snapshot | None:
        downloads = [
            snapshot
            for snapshot in self.list_snapshots()
            if snapshot.key == source_key and not snapshot.offline_copy
        ]
        return max(downloads, key=lambda snapshot: snapshot.retrieved, default=None)

    def seems_intact(self, snapshot: Snapshot) -> bool:
        """As `is_intact`, but a large file is read only if it was modified after its retrieval."""
        path = self.get_path(snapshot.sha256)
        if not path.exists():
            return False
        stat = path.stat()
        is_unmodified = stat.st_mtime <= datetime.fromisoformat(snapshot.retrieved).timestamp()
        is_large = stat.st_size > MAX_ALWAYS_CHECKED_BYTES
        return (is_large and is_unmodified) or self.is_intact(snapshot.sha256)

    def _read_chunks(self, sha256: str) -> Iterator[bytes]:
        """Yield the uncompressed bytes, and then raise a Problem unless they have their hash."""
        checksum = hashlib.sha256()
        zlib_error = cast(type[Exception], isal_zlib.error)
        with (
            suppress(FileNotFoundError, EOFError, igzip.BadGzipFile, zlib_error),
            igzip.open(self.get_path(sha256)) as file,
        ):
            while chunk := file.read(CHUNK_BYTES):
                checksum.update(chunk)
                yield chunk
        if checksum.hexdigest() != sha256:
            message = f"The snapshot {self.get_path(sha256)} is missing or damaged."
            raise Problem(message, SnapshotCode.DAMAGED)

    def extract(self, sha256: str, directory: Path) -> Path:
        """Decompress a snapshot into `directory`, over the last one, and return the file's path."""
        path = directory / "extracted"
        with path.open("wb") as file:
            file.writelines(self._read_chunks(sha256))
        return path

    def is_intact(self, sha256: str) -> bool:
        try:
            return all(self._read_chunks(sha256))
        except Problem:
            return False
