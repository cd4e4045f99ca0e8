"""Publishing and checking out runs, with a crash at each step."""

import itertools
import os

import pytest

from eventrate.archive.archive import Archive


class Crash(BaseException):
    pass


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "results/job")


def publish(archive, identity):
    def write_files(directory, run_name):
        (directory / "report.html").write_text(identity)

    return archive.publish({"identity": identity, "inputs": []}, write_files)


def test_publish_recovers_from_crash_at_every_fsync(archive, monkeypatch):
    publish(archive, "first")
    for call_count in itertools.count():
        calls = itertools.count()

        def sync_or_crash(descriptor, calls=calls, call_count=call_count):
            if next(calls) == call_count:
                raise Crash

        identity = f"run {call_count}"
        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", sync_or_crash)
            try:
                publish(archive, identity)
                break
            except Crash:
                pass
        assert archive.is_checked_out(archive.latest.name)
        assert publish(archive, identity) == archive.latest
        assert (archive.directory / "latest/report.html").read_text() == identity
        assert len(archive.runs) == 2 + call_count
    assert call_count >= 6
    assert len(list(archive.directory.glob("checkout/*"))) == 1


def test_damaged_checkout_is_restored_without_new_run(archive):
    run = publish(archive, "first")
    (archive.directory / "latest/report.html").write_text("edited")
    assert not archive.is_checked_out(run.name)
    assert run.verify() == []
    assert publish(archive, "first") == run
    assert archive.is_checked_out(run.name)


def test_user_file_in_latest_survives_next_run(archive):
    first = publish(archive, "first")
    (archive.directory / "latest/notes.txt").write_text("mine")
    publish(archive, "second")
    remaining = [path.name for path in (archive.directory / "checkout" / first.name).iterdir()]
    assert remaining == ["notes.txt"]
