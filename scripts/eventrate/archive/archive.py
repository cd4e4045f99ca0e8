"""results/<name>/: immutable runs, the `latest` link, and the lock that guards them."""

import fcntl
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto
from pathlib import Path

from eventrate.archive import checkout
from eventrate.archive.layout import get_resources_directory, get_snapshot_store
from eventrate.archive.outbox import Outbox
from eventrate.archive.run import FORMAT, MANIFEST, Run
from eventrate.download.snapshot import Snapshot
from eventrate.download.snapshot_store import SnapshotStore
from eventrate.errors import Problem
from eventrate.files import (
    TEMPORARY_FILES,
    Json,
    create_temporary_path,
    hash_json,
    parse_sequence_number,
    read_json_or_empty,
    sync_to_disk,
    to_json,
)

# Takes a new run's directory and its final name.
type RunWriter = Callable[[Path, str], None]


class ArchiveCode(StrEnum):
    LOCKED = auto()
    NO_RUN = auto()
    NO_SUCH_FILE = auto()
    DAMAGED_MANIFEST = auto()


@dataclass(frozen=True)
class Archive:
    """Everything that is stored for one analysis."""

    directory: Path  # results/<name>

    @property
    def name(self) -> str:
        return self.directory.name

    @property
    def resources_directory(self) -> Path:
        return get_resources_directory(self.directory)

    @property
    def work_directory(self) -> Path:
        return self.resources_directory / "work"

    @property
    def snapshot_store(self) -> SnapshotStore:
        return get_snapshot_store(self.directory)

    @property
    def outbox(self) -> Outbox:
        return Outbox(self.directory / "alerts")

    def get_group_vintage_path(self, run_name: str) -> Path:
        """Among the snapshots, because the digests are private."""
        return self.snapshot_store.directory / f"{run_name}.groups"

    @property
    def status(self) -> Json:
        return read_json_or_empty(self.directory / "status.json")

    @property
    def runs(self) -> list[Run]:
        """Oldest first."""
        runs = map(Run, (self.directory / "runs").glob("[0-9]*-*Z"))
        return sorted(runs, key=lambda run: parse_sequence_number(run.name))

    def get_run(self, name: str) -> Run:
        """The run's directory may have been deleted."""
        return Run(self.directory / "runs" / name)

    @property
    def _link_target(self) -> Path | None:
        link = self.directory / "latest"
        return link.readlink() if link.is_symlink() else None

    @property
    def latest(self) -> Run | None:
        """The stored run that `latest` stands for."""
        if self._link_target:
            run = self.get_run(self._link_target.name)
            if run.directory.is_dir():
                return run
        # Copying an archive can lose the link, or turn it into a directory.
        return next(reversed(self.runs), None)

    @property
    def last_readable(self) -> Run | None:
        """The latest run or, if that is damaged, the newest that is not."""
        latest = self.latest
        if latest and latest.summary:
            return latest
        return next((run for run in reversed(self.runs) if run.summary), None)

    @property
    def last_inputs(self) -> list[Snapshot]:
        run = self.last_readable
        return run.inputs if run else []

    def lock(self) -> None:
        """Lock the archive until the process ends, and delete what a crash left behind."""
        self.directory.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(self.directory / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            message = f"Another run is already working in {self.directory}. Wait for it."
            raise Problem(message, ArchiveCode.LOCKED) from None
        for directory in (self.directory / "runs").glob(TEMPORARY_FILES):
            shutil.rmtree(directory)
        snapshot_directory = self.resources_directory / "snapshots"
        for directory in (self.directory, self.directory / "checkout", snapshot_directory):
            for path in directory.glob(TEMPORARY_FILES):
                path.unlink()
        self.resources_directory.mkdir(parents=True, exist_ok=True)
        # The snapshots must stay out of a user's own repository too.
        ignore_file = self.resources_directory / ".gitignore"
        if not (ignore_file.exists() and ignore_file.stat().st_size):
            ignore_file.write_text("*\n")

    def publish(self, manifest: Json, write_files: RunWriter) -> Run:
        """Add a run and point `latest` at it. An intact run with the same identity is reused.

        Args:
            manifest: Every entry but the run's name, time and file hashes.
            write_files: Writes the run's files, if a new run is needed.
        """
        newest = next(reversed(self.runs), None)
        # A crash can leave a complete run that `latest` does not point to yet.
        for run in filter(None, (self.latest, newest)):
            is_identical = run.manifest.get("identity") == manifest["identity"]
            if is_identical and not run.find_damaged_files():
                break
        else:
            run_number = parse_sequence_number(newest.name) + 1 if newest else 1
            run = self._add_run(manifest, write_files, run_number)
        self.check_out(run)
        return run

    def _add_run(self, manifest: Json, write_files: RunWriter, run_number: int) -> Run:
        now = datetime.now(UTC)
        name = f"{run_number:04}-{now:%Y%m%dT%H%M%SZ}"
        staging_directory = self.directory / "runs" / f".{name}.partial"
        staging_directory.mkdir(parents=True)
        try:
            write_files(staging_directory, name)
            published = now.isoformat(timespec="seconds")
            manifest = {"format": FORMAT, "run": name, "published": published, **manifest}
            manifest["outputs"] = Run(staging_directory).hash_files()
            text = to_json(manifest | {"checksum": hash_json(manifest)})
            (staging_directory / MANIFEST).write_text(text, encoding="utf-8")
            for path in [*staging_directory.rglob("*"), staging_directory]:
                if path.is_file():
                    path.chmod(0o444)
                sync_to_disk(path)
            directory = staging_directory.rename(staging_directory.with_name(name))
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
        sync_to_disk(directory.parent)
        return Run(directory)

    def check_out(self, run: Run) -> None:
        """Copy `run` to checkout/, point `latest` at the copy, and delete earlier copies."""
        target = Path("checkout") / run.name
        checkout.copy_run(run, self.directory / target)
        link = self.directory / "latest"
        if link.is_dir() and not link.is_symlink():
            link.rename(self.directory / f"latest-copy-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
        with create_temporary_path(self.directory) as new_link:
            new_link.symlink_to(target)
            new_link.replace(link)
        sync_to_disk(self.directory)
        for directory in self.directory.glob("checkout/*/"):
            if directory.name != run.name:
                checkout.delete_checkout(directory)

    @property
    def checked_out(self) -> Run | None:
        """The copy that `latest` points to, if there is one."""
        target = self._link_target
        if target and target.parent == Path("checkout"):
            return Run(self.directory / target)
        return None

    @property
    def links_to_stored_run(self) -> bool:
        """Whether `latest` points into runs/, as it did up to release 0.2."""
        return bool(self._link_target and not self.checked_out)

    def is_checked_out(self, run_name: str) -> bool:
        """Return whether `latest` stands for this run, and both it and its copy are intact."""
        return all(
            run and run.name == run_name and not run.find_damaged_files()
            for run in (self.checked_out, self.latest)
        )

    def restore_latest_file(self, file_name: str) -> None:
        """Copy one file of the latest run again, after Snakemake has deleted the copy."""
        run = self.latest
        if not (run and self.checked_out and file_name in (MANIFEST, *run.list_files())):
            raise Problem(
                f"The latest run has no {file_name}. It may not apply to these data.",
                ArchiveCode.NO_SUCH_FILE,
            )
        checkout.copy_file(run, file_name, self.checked_out.directory)
