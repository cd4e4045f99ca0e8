"""Where an analysis keeps its private files, given its directory under results/."""

import os
from pathlib import Path

from eventrate.download.snapshot_store import SnapshotStore


def to_logical_path(path: Path) -> Path:
    """Return `path` as an absolute path that keeps the symbolic links of the shell's directory.

    results/ may be a link into a web root, and resources/ lies beside the link.
    """
    working_directory = Path(os.environ.get("PWD", ""))
    if not (working_directory.is_absolute() and working_directory.resolve() == Path.cwd()):
        working_directory = Path.cwd()
    return Path(os.path.normpath(working_directory / path))


def get_resources_directory(archive_directory: Path) -> Path:
    """Return resources/<name>/ for `archive_directory`, which ends in results/<name>."""
    return archive_directory.parent.parent / "resources" / archive_directory.name


def get_snapshot_store(archive_directory: Path) -> SnapshotStore:
    """Return the store of an archive, which may not have been migrated yet.

    Up to release 0.2 it lay inside the archive. That directory stays complete until its migration
    has finished, so it can be read as long as it exists.
    """
    old_directory = archive_directory / "snapshots"
    if old_directory.is_dir():
        return SnapshotStore(old_directory)
    return SnapshotStore(get_resources_directory(archive_directory) / "snapshots")
