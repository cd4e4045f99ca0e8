"""Move private files out of an archive that release 0.1 or 0.2 wrote.

Every step can be repeated, so a migration that is killed resumes on the next run.
"""

import shutil
from pathlib import Path

from eventrate.archive.archive import Archive
from eventrate.download.snapshot_store import SnapshotStore
from eventrate.files import sync_to_disk


def migrate_archive(archive: Archive) -> None:
    """Move snapshots/ to resources/<name>/, delete work/, and point `latest` at a checkout.

    Args:
        archive: A locked archive of any release.
    """
    old_directory = archive.directory / "snapshots"
    copied_directory = archive.directory / ".snapshots.migrated"
    _delete(copied_directory)
    if old_directory.is_dir():
        store = SnapshotStore(archive.resources_directory / "snapshots")
        store.directory.mkdir(exist_ok=True)
        for path in old_directory.glob("[!.]*"):
            # A file there is whole, since it was renamed into place.
            if not (store.directory / path.name).exists():
                store.link_file(path, store.directory / path.name)
        sync_to_disk(store.directory)
        sync_to_disk(archive.resources_directory)
        # Readers prefer the old directory, so it must vanish in one step.
        old_directory.rename(copied_directory)
        _delete(copied_directory)
    _delete(archive.directory / "work")
    if archive.links_to_stored_run and (latest := archive.latest):
        archive.check_out(latest)


def _delete(directory: Path) -> None:
    """A symbolic link is removed without its target, which the user put elsewhere."""
    if directory.is_symlink():
        directory.unlink()
    elif directory.exists():
        shutil.rmtree(directory)
