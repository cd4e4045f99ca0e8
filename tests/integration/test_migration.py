"""Archives of earlier releases move their private files to resources/, whenever they are killed."""

import errno
import itertools
import os
import tarfile

import pytest
from support import BIN_DIRECTORY, ROOT

from eventrate.archive.archive import Archive
from eventrate.archive.migration import migrate_archive

STORED_ARCHIVES = sorted((ROOT / "tests/stored").glob("*.tar.xz"))
FILE_SYSTEM_CALLS = ("link", "replace", "rename", "unlink", "rmdir", "mkdir", "symlink", "fsync")


def extract_archive(stored_path, directory):
    with tarfile.open(stored_path) as stored:
        stored.extractall(directory, filter="data")
    (runs_directory,) = directory.glob("results/*/runs")
    archive = Archive(runs_directory.parent)
    (archive.directory / "work").mkdir(exist_ok=True)
    (archive.directory / "work/rows.parquet").write_text("private")
    return archive


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def migrate_in_child(archive, exit_at_call, has_hard_links):
    """Return whether it finished. `os._exit` runs no clean-up, as with `kill -9`."""
    if process_id := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1]) == 0
    calls = itertools.count()

    def add_exit(function):
        def call(*arguments, **keywords):
            if next(calls) == exit_at_call:
                os._exit(9)
            return function(*arguments, **keywords)

        return call

    def reject_link(*arguments, **keywords):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    try:
        if not has_hard_links:
            os.link = reject_link
        for name in FILE_SYSTEM_CALLS:
            setattr(os, name, add_exit(getattr(os, name)))
        archive.lock()
        migrate_archive(archive)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
@pytest.mark.parametrize("has_hard_links", [True, False])
@pytest.mark.parametrize("stored_path", STORED_ARCHIVES, ids=lambda path: path.name)
def test_migration_resumes_after_kill_at_any_step(tmp_path, stored_path, has_hard_links):
    """Each attempt gets one call further than the last, and starts from what that left."""
    archive = extract_archive(stored_path, tmp_path)
    expected_files = read_files(archive.directory / "snapshots")
    latest = archive.latest
    for exit_at_call in range(1000):
        is_finished = migrate_in_child(archive, exit_at_call, has_hard_links)
        assert read_files(archive.snapshot_store.directory).items() >= expected_files.items()
        assert archive.latest == latest
        assert (archive.directory / "latest/report.html").exists()
        if is_finished:
            break
    assert is_finished and exit_at_call > 10
    assert archive.snapshot_store.directory == tmp_path / "resources" / archive.name / "snapshots"
    assert read_files(archive.snapshot_store.directory) == expected_files
    assert [run.verify() for run in archive.runs] == [[] for _ in archive.runs]
    assert archive.is_checked_out(latest.name)
    assert {path.name for path in archive.directory.glob("*/")} <= {
        "runs",
        "checkout",
        "latest",
        "alerts",
    }


def test_restored_old_backup_merges_with_existing_snapshots(tmp_path):
    archive = extract_archive(STORED_ARCHIVES[-1], tmp_path)
    expected_files = read_files(archive.directory / "snapshots") | {"newer.gz": b"newer"}
    (archive.resources_directory / "snapshots").mkdir(parents=True)
    (archive.resources_directory / "snapshots/newer.gz").write_bytes(b"newer")
    migrate_archive(archive)
    assert read_files(archive.snapshot_store.directory) == expected_files


def test_run_migrates_analysis_that_left_config(project):
    archive = extract_archive(STORED_ARCHIVES[-1], project.directory)
    other_directory = project.directory / "results/other-tool/snapshots"
    other_directory.mkdir(parents=True)
    (project.directory / "counts.csv").write_text("year,n\n2019,5\n")
    project.name = "new"
    project.configure(source="counts.csv", columns={"count": "n"})
    project.run("--dry-run", "--nolock")
    assert (archive.directory / "snapshots").exists()
    project.run()
    assert not (archive.directory / "snapshots").exists()
    assert other_directory.exists()
    project.run_cli("verify", "--all")


def test_verify_finds_snapshots_from_inside_linked_results(project):
    archive = extract_archive(STORED_ARCHIVES[-1], project.directory)
    archive.lock()
    migrate_archive(archive)
    web_root = project.directory / "www/site"
    web_root.parent.mkdir()
    (project.directory / "results").rename(web_root)
    (project.directory / "results").symlink_to(web_root)
    for snapshot in archive.latest.inputs:
        archive.snapshot_store.get_path(snapshot.sha256).unlink()
    command = f"cd results/{archive.name} && {BIN_DIRECTORY}/eventrate verify latest"
    assert "snapshots/" in project.call(["sh", "-c", command], code=1)
