"""The copy of the newest run that `latest` points to.

Snakemake deletes a job's output before running it. `latest/<file>` can be a target only because
it is a copy, and never a file of a stored run.
"""

import shutil
from contextlib import suppress
from pathlib import Path

from eventrate.archive.run import INNER_EVENT_INDEX, MANIFEST, Run
from eventrate.files import create_temporary_path, sync_to_disk


def copy_file(run: Run, file_name: str, checkout_directory: Path) -> None:
    """Copy one file of `run` atomically. The copy is writable, as Snakemake requires."""
    target = checkout_directory / file_name
    target.parent.mkdir(parents=True, exist_ok=True)
    with create_temporary_path(checkout_directory.parent) as temporary_path:
        shutil.copyfile(run.directory / file_name, temporary_path)
        sync_to_disk(temporary_path)
        temporary_path.replace(target)


def copy_run(run: Run, checkout_directory: Path) -> None:
    """Copy the manifest first, so that `delete_checkout` can clean up after a crash."""
    for file_name in (MANIFEST, *run.list_files()):
        if file_name != INNER_EVENT_INDEX and (run.directory / file_name).is_file():
            copy_file(run, file_name, checkout_directory)
    checkout_directory.mkdir(parents=True, exist_ok=True)
    for directory, _, _ in checkout_directory.walk():
        sync_to_disk(directory)


def delete_checkout(checkout_directory: Path) -> None:
    """Delete the files that a run's manifest lists. Any that a user saved beside them stay."""
    for file_name in (*Run(checkout_directory).manifest.get("outputs", {}), MANIFEST):
        (checkout_directory / file_name).unlink(missing_ok=True)
    for directory, _, _ in checkout_directory.walk(top_down=False):
        with suppress(OSError):
            directory.rmdir()
