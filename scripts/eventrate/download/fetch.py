"""Store a source in an archive, and check whether a stored snapshot is still current."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from eventrate.config import Settings
from eventrate.download.errors import DownloadError, DownloadErrorCode
from eventrate.download.snapshot import Snapshot
from eventrate.download.snapshot_store import SnapshotCode, SnapshotStore
from eventrate.download.sources import Source
from eventrate.errors import MAX_BYTES, DataError, Problem, validate_limit
from eventrate.files import CHUNK_BYTES, hash_file

# A run on local files does not wait for `requests` to load.
lazy from eventrate.download.remote import RemoteSource


class SnapshotArchive(Protocol):
    """What fetching needs of an analysis's archive."""

    @property
    def snapshot_store(self) -> SnapshotStore: ...

    @property
    def last_inputs(self) -> list[Snapshot]: ...


def get_file_signature(path: Path) -> list[int]:
    """Return file metadata that any write changes: a program cannot set the ctime back.

    Args:
        path: An existing file.
    """
    stat = path.stat()
    return [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino]


@dataclass(frozen=True)
class Fetcher:
    """Fetches one source.

    Args:
        source: The file or URL.
        settings: Gives `offline`, `timeout_seconds` and `contact`.
        archive: Receives the snapshot.
        others: Archives of other analyses of the same source, whose snapshots `offline` may use.
    """

    source: Source
    settings: Settings
    archive: SnapshotArchive
    others: Sequence[SnapshotArchive]

    def fetch(self) -> Snapshot:
        """Store the source's current content as a snapshot, and return its description."""
        is_offline_copy = self._should_use_offline_copy()
        if path := self.source.offline_copy if is_offline_copy else self.source.path:
            snapshot = self._save_local_file(path, is_offline_copy)
        elif self.settings.offline:
            return self._reuse_last_snapshot()
        else:
            snapshot = self._remote.save_snapshot(self.archive.snapshot_store)
        # A run records when its bytes were first seen, even if its snapshots are not kept.
        first_seen = min(
            other.first_seen
            for other in (snapshot, *self.archive.last_inputs)
            if other.sha256 == snapshot.sha256
        )
        return self.archive.snapshot_store.write_metadata(replace(snapshot, first_seen=first_seen))

    def is_current(self, snapshot: Snapshot) -> bool:
        """Return whether `fetch` would give the same snapshot. Does not modify the archive.

        Args:
            snapshot: The result of an earlier `fetch`.
        """
        source = self.source
        if not self.archive.snapshot_store.seems_intact(snapshot):
            return False
        try:
            if source.path:
                is_same_file = get_file_signature(source.path) == snapshot.file_signature
                return is_same_file or hash_file(source.path) == snapshot.sha256
            if snapshot.offline_copy:
                is_same_copy = (
                    source.offline_copy and hash_file(source.offline_copy) == snapshot.sha256
                )
                return bool(is_same_copy and self._should_use_offline_copy())
            if self.settings.offline:
                last_download = self._find_last_download()
                return bool(last_download and last_download[1].sha256 == snapshot.sha256)
            return self._remote.is_unchanged(snapshot)
        except Problem, OSError:
            return False  # `fetch` reports the cause

    def validate_row_count(self, snapshot: Snapshot, row_count: int) -> None:
        """Raise a DownloadError if a download has exactly as many rows as its URL's limit.

        Args:
            snapshot: The result of `fetch`.
            row_count: The number of rows read from the snapshot, before any filter.
        """
        if snapshot.final_url:
            self._remote.validate_row_count(snapshot, row_count)

    @cached_property
    def _remote(self) -> RemoteSource:
        return RemoteSource(self.source, self.settings, self.archive.snapshot_store.directory)

    def _find_last_download(self) -> tuple[SnapshotArchive, Snapshot] | None:
        """Return the download that the latest run used, or else the newest one."""
        key = self.source.key
        for archive in (self.archive, *self.others):
            for snapshot in archive.last_inputs:
                if snapshot.key == key and not snapshot.offline_copy:
                    return archive, snapshot
            if newest_snapshot := archive.snapshot_store.find_latest_download(key):
                return archive, newest_snapshot
        return None

    def _should_use_offline_copy(self) -> bool:
        if not (self.source.url and self.source.offline_copy) or self._find_last_download():
            return False
        return self.settings.offline or not self._remote.is_reachable

    def _save_local_file(self, path: Path, is_offline_copy: bool) -> Snapshot:
        display_name = self.source.display_name
        if not path.is_file():
            raise DataError(f"There is no file {path}.", SnapshotCode.FILE_MISSING)
        initial_signature = get_file_signature(path)
        validate_limit(
            MAX_BYTES, path.stat().st_size, f"bytes in {display_name}", "Split the file."
        )
        with path.open("rb") as file:
            chunks = iter(partial(file.read, CHUNK_BYTES), b"")
            content_hash, byte_count = self.archive.snapshot_store.add(chunks, display_name)
        if get_file_signature(path) != initial_signature:
            message = f"{display_name} changed while it was being read. Run again."
            raise DataError(message, SnapshotCode.FILE_CHANGED)
        snapshot = Snapshot.create(self.source, content_hash, byte_count)
        return replace(snapshot, offline_copy=is_offline_copy, file_signature=initial_signature)

    def _reuse_last_snapshot(self) -> Snapshot:
        display_name = self.source.display_name
        if not (last_download := self._find_last_download()):
            raise DownloadError(
                DownloadErrorCode.SNAPSHOT_UNAVAILABLE,
                f"offline: {display_name} has never been downloaded here.",
            )
        archive, snapshot = last_download
        if not archive.snapshot_store.is_intact(snapshot.sha256):
            raise DownloadError(
                DownloadErrorCode.SNAPSHOT_UNAVAILABLE,
                f"offline: the last snapshot of {display_name} is missing or damaged. "
                "Run without `offline` to fetch it again.",
            )
        self.archive.snapshot_store.copy_from(archive.snapshot_store, snapshot)
        return snapshot
