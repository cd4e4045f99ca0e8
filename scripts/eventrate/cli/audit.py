"""`eventrate verify`, `reproduce` and `prune`."""

import argparse
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path

from eventrate import provenance
from eventrate.archive.archive import Archive, ArchiveCode
from eventrate.archive.layout import to_logical_path
from eventrate.archive.pruning import find_prunable, prune_archive
from eventrate.archive.run import MANIFEST, DamagedFile, Run
from eventrate.errors import Problem
lazy from eventrate.archive.index_pages import write_index
lazy from eventrate.archive.reproduction import find_mismatches

DISPLAYED_DIGEST_LENGTH = 12


class ExitCode(IntEnum):
    """Of `verify` and `reproduce`. argparse uses 2 for a usage error."""

    MATCHES = 0
    DAMAGED = 1
    CODE_DIFFERS = 3


def _find_archives(path: Path | None) -> list[Archive]:
    """Return the archive at `path` or with that name, or by default every archive."""
    if path is None:
        directories = sorted(Path("results").glob("*/"))
    else:
        candidates = (to_logical_path(path), "results" / path)
        directories = [directory for directory in candidates if (directory / "runs").is_dir()][:1]
    archives = [archive for archive in map(Archive, directories) if archive.runs]
    if not archives:
        raise Problem(
            f"There is no run in {path or 'results/'}. Name one, such as results/<name>/latest.",
            ArchiveCode.NO_RUN,
        )
    return archives


def _find_runs(path: Path | None, include_older: bool = False) -> list[Run]:
    if (
        path
        and (logical_path := to_logical_path(path)).name == "latest"
        and logical_path.is_symlink()
    ):
        path = logical_path.parent
        include_older = False
    elif path and any((path / name).exists() for name in (MANIFEST, "tables")):
        return [Run(to_logical_path(path))]
    archives = _find_archives(path)
    if include_older:
        return [run for archive in archives for run in archive.runs]
    return [archive.latest for archive in archives if archive.latest]


def _print_lines(run: Run, lines: Sequence[object]) -> None:
    archive_name = run.directory.parent.parent.name
    for line in lines:
        print(f"{archive_name}/{run.name}: {line}")


def _find_damage(run: Run) -> list[DamagedFile]:
    """Check the copy that `latest` points to as well, since readers see that."""
    damaged = run.verify()
    copy = Archive(run.directory.parent.parent).checked_out
    if copy and copy.name == run.name and not damaged:
        damaged = [DamagedFile(f"latest/{file.name}", file.defect) for file in copy.verify_files()]
    return damaged


def verify(arguments: argparse.Namespace) -> ExitCode:
    exit_code = ExitCode.MATCHES
    for run in _find_runs(arguments.run, arguments.all):
        if damaged := _find_damage(run):
            _print_lines(run, damaged)
            exit_code = ExitCode.DAMAGED
        elif run.snapshot_store.directory.exists():
            _print_lines(run, ["every file matches its hash"])
        else:
            _print_lines(run, ["every file matches its hash; this copy has no snapshots to check"])
    return exit_code


def _describe_environment_changes(run: Run) -> list[str]:
    changes = provenance.find_changed_versions(run.manifest["versions"])
    old_digest = run.manifest["code_digest"][:DISPLAYED_DIGEST_LENGTH]
    new_digest = provenance.get_code_digest()[:DISPLAYED_DIGEST_LENGTH]
    if old_digest != new_digest:
        changes.append({"package": "code", "old": old_digest, "new": new_digest})
    return ["{package}: {old} then, {new} now".format(**change) for change in changes]


def _describe_other_code(run: Run) -> str:
    requirement = f"eventrate {run.manifest['versions']['eventrate']}"
    if commit := run.manifest.get("git_commit"):
        requirement += f" at git commit {commit.removesuffix('-dirty')}"
        if commit.endswith("-dirty"):
            requirement += ", plus the uncommitted changes that the checkout had"
    return (
        "every file matches its hash, but the code differs from the code that made this run, "
        f"and does not give the same tables. To reproduce it, install {requirement}."
    )


def _reproduce_run(run: Run, thread_count: int | None) -> ExitCode:
    if damaged := _find_damage(run):
        _print_lines(run, damaged)
        return ExitCode.DAMAGED
    success = "tables and figures match byte for byte"
    if changes := _describe_environment_changes(run):
        success = "the numbers in every table match"
        print("The environment differs, so numbers are compared, not bytes:", *changes, sep="\n  ")
    is_same_code = run.manifest["code_digest"] == provenance.get_code_digest()
    try:
        mismatches = find_mismatches(run, not changes, thread_count)
    except Problem as problem:
        # Other code may reject a config or an input that the run's own code accepted.
        if is_same_code or not run.snapshot_store.directory.exists():
            raise
        print(f"This code cannot rebuild the run: {problem}")
        _print_lines(run, [_describe_other_code(run)])
        return ExitCode.CODE_DIFFERS
    if mismatches and not is_same_code:
        _print_lines(run, [_describe_other_code(run)])
        return ExitCode.CODE_DIFFERS
    _print_lines(run, mismatches or [success])
    return ExitCode.DAMAGED if mismatches else ExitCode.MATCHES


def reproduce(arguments: argparse.Namespace) -> ExitCode:
    thread_count = int(arguments.cores) if arguments.cores.isdigit() else None
    codes = {_reproduce_run(run, thread_count) for run in _find_runs(arguments.run)}
    return ExitCode.DAMAGED if ExitCode.DAMAGED in codes else max(codes, default=ExitCode.MATCHES)


def prune(arguments: argparse.Namespace) -> None:
    if arguments.keep < 1:
        raise Problem(f"--keep is {arguments.keep}, and must be at least 1.")
    for archive in _find_archives(arguments.results):
        archive.lock()
        runs, paths = find_prunable(archive, arguments.keep)
        for path in [run.directory for run in runs] + paths:
            print("Deleting" if arguments.yes else "Would delete", path)
        if arguments.yes:
            prune_archive(archive, runs, paths)
            write_index(archive)
        elif runs or paths:
            print("Add --yes to delete them.")
        else:
            print(f"Nothing to prune in {archive.directory}.")
