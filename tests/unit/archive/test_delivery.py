"""At-least-once delivery of alerts, and the record of a failure."""

import errno
import json
import uuid
from pathlib import Path

import pytest
from support import extract_text, is_running, wait_until

from eventrate.archive.archive import Archive
from eventrate.archive.delivery import deliver_alerts, enqueue_latest_alerts
from eventrate.archive.index_pages import record_outcome, write_overview
from eventrate.archive.pruning import find_prunable, prune_archive
from eventrate.archive.status import Cause, DeliveryError, Failure, write_status
from eventrate.config.schema import AlertSettings
from eventrate.errors import Problem

RECORDING_ALERT = AlertSettings(command='echo "$EVENTRATE_PERIOD $EVENTRATE_MESSAGE" >> sent')


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Archive(tmp_path / "results/job")


def build_alert(period, direction="high"):
    return {"key": period, "period": period, "direction": direction, "message": direction}


def publish_alerts(archive, *alerts):
    def write_summary(directory, _):
        (directory / "summary.json").write_text(json.dumps({"alerts": alerts}))

    return archive.publish({"identity": uuid.uuid4().hex, "inputs": []}, write_summary)


def read_sent_alerts():
    return Path("sent").read_text().splitlines() if Path("sent").exists() else []


def test_failed_alert_stays_pending_and_blocks_no_other(archive):
    failing = AlertSettings(
        command=f'test "$EVENTRATE_PERIOD" = 2021 || exit 3; {RECORDING_ALERT.command}'
    )
    publish_alerts(archive, build_alert("2020"), build_alert("2021"))
    with pytest.raises(DeliveryError, match="exited with 3"):
        deliver_alerts(archive, failing)
    assert read_sent_alerts() == ["2021 high"]
    publish_alerts(archive, build_alert("2019"))
    deliver_alerts(archive, RECORDING_ALERT)
    assert read_sent_alerts() == ["2021 high", "2020 high", "2019 high"]


def test_alert_is_sent_once_per_direction(archive):
    for direction in ("low", "low", "high", "high"):
        publish_alerts(archive, build_alert("2020", direction))
        deliver_alerts(archive, RECORDING_ALERT)
    assert read_sent_alerts() == ["2020 low", "2020 high"]


def test_prune_keeps_the_run_of_a_pending_alert(archive):
    first = publish_alerts(archive, build_alert("2020"))
    enqueue_latest_alerts(archive, RECORDING_ALERT)
    publish_alerts(archive)
    last = publish_alerts(archive)
    prune_archive(archive, *find_prunable(archive, 1))
    assert archive.runs == [first, last]
    deliver_alerts(archive, RECORDING_ALERT)
    assert read_sent_alerts() == ["2020 high"]


def test_alerts_do_not_accumulate_without_a_command(archive):
    for period in ("2020", "2021"):
        publish_alerts(archive, build_alert(period))
        deliver_alerts(archive, AlertSettings())
    deliver_alerts(archive, RECORDING_ALERT)
    assert read_sent_alerts() == ["2021 high"]


@pytest.mark.parametrize("is_pruned", [False, True])
def test_release_0_2_marker_suppresses_only_its_own_direction(archive, is_pruned):
    run = publish_alerts(
        archive, {"key": "2020", "period": "2020", "message": "3 is unusually low"}
    )
    archive.outbox.directory.mkdir()
    (archive.outbox.directory / "2020").write_text(f"{run.name}\n")
    publish_alerts(archive, build_alert("2020", "low"))
    if is_pruned:
        prune_archive(archive, *find_prunable(archive, 1))
    deliver_alerts(archive, RECORDING_ALERT)
    publish_alerts(archive, build_alert("2020", "high"))
    deliver_alerts(archive, RECORDING_ALERT)
    assert read_sent_alerts() == ["2020 high"]


def test_timeout_kills_a_child_that_ignores_sigterm(archive):
    publish_alerts(archive, build_alert("2020"))
    command = "(trap '' TERM; exec sleep 100) & echo $! > pid; wait"
    with pytest.raises(DeliveryError, match="timed out after 1 s"):
        deliver_alerts(archive, AlertSettings(command=command, timeout_seconds=1))
    wait_until(lambda: not is_running(int(Path("pid").read_text())))
    assert [alert.period for alert in archive.outbox.list_pending()] == ["2020"]


def test_failure_before_the_first_run_is_on_both_index_pages(archive):
    archive.directory.mkdir(parents=True)
    archive.resources_directory.mkdir(parents=True)
    failure = Failure.from_error(Problem("'PRIVATE' is not a date."), Cause.READ_DATA)
    record_outcome(archive, ok=False, failures=[failure])
    write_overview(archive.directory.parent)
    assert "PRIVATE" in Path(archive.status["log"]).read_text()
    for directory in (archive.directory, archive.directory.parent):
        page = (directory / "index.html").read_text()
        assert archive.status["failures"][0]["message"] in extract_text(page)
        assert archive.status["log"] in page and "PRIVATE" not in page


def test_status_is_overwritten_when_no_file_can_be_created(archive, monkeypatch):
    def raise_disk_full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    archive.directory.mkdir(parents=True)
    write_status(archive, ok=True)
    monkeypatch.setattr(Path, "write_text", raise_disk_full)
    record_outcome(archive, ok=False, failures=[Failure(Cause.DISK_FULL, "The disk is full.")])
    assert (archive.status["ok"], archive.status["log"]) == (False, None)
