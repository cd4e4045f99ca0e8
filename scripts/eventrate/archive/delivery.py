"""Run `alert.command` for each pending alert, with at-least-once delivery."""

import os
import signal
import subprocess
import time
from contextlib import suppress

from eventrate.archive.archive import Archive
from eventrate.archive.outbox import AlertRecord
from eventrate.archive.status import DeliveryError
from eventrate.config.schema import AlertSettings
from eventrate.errors import STOP_REQUESTED, Problem

POLL_SECONDS = 0.02  # bounds the latency of each delivery, and of a stop signal
# From SIGTERM to SIGKILL. Well under the 15 seconds in which a stopped run ends.
TERMINATION_SECONDS = 2


def enqueue_latest_alerts(archive: Archive, settings: AlertSettings) -> None:
    """Copy the latest run's alerts to the outbox. Call it before that run is superseded.

    Until then the run's own summary is their durable record, so a crash loses none.

    Args:
        archive: A locked archive.
        settings: With no `command`, nothing is stored.
    """
    if settings.command and (run := archive.last_readable):
        archive.outbox.enqueue_alerts(run)


def deliver_alerts(archive: Archive, settings: AlertSettings) -> None:
    """Deliver the latest run's alerts and all pending ones, oldest first.

    Args:
        archive: A locked archive.
        settings: The command and its timeout. With no `command`, nothing is delivered.

    Raises:
        DeliveryError: After every alert was tried, if any failed. Those stay pending.
    """
    if not settings.command:
        return
    enqueue_latest_alerts(archive, settings)
    errors = []
    for alert in archive.outbox.list_pending():
        environment = _build_environment(archive, alert)
        if error := _run_command(settings.command, environment, settings.timeout_seconds):
            errors.append(error)
        else:
            archive.outbox.mark_sent(alert)
    if errors:
        pending = "1 alert is" if len(errors) == 1 else f"{len(errors):,} alerts are"
        reasons = ", and ".join(dict.fromkeys(errors))
        raise DeliveryError(f"alert.command {reasons}. {pending} pending for the next run.")
    archive.outbox.validate_pending()


def _build_environment(archive: Archive, alert: AlertRecord) -> dict[str, str]:
    """The values are passed in the environment, so that the shell cannot parse data as code."""
    return os.environ | {
        "EVENTRATE_NAME": archive.name,
        "EVENTRATE_PERIOD": alert.period,
        "EVENTRATE_MESSAGE": alert.message.replace("\0", ""),
        "EVENTRATE_RUN": str(archive.get_run(alert.run).directory.absolute()),
    }


def _run_command(command: str, environment: dict[str, str], timeout_seconds: float) -> str | None:
    """Return None on success, or a reason that quotes neither the command nor its output."""
    _raise_if_stopping()
    deadline = time.monotonic() + timeout_seconds
    try:
        process = subprocess.Popen(
            command, shell=True, env=environment, stdin=subprocess.DEVNULL, start_new_session=True
        )
    except OSError as error:
        return f"could not be started ({error.strerror})"
    try:
        while process.poll() is None:
            _raise_if_stopping()
            if time.monotonic() >= deadline:
                return f"timed out after {timeout_seconds:g} s (alert.timeout_seconds)"
            time.sleep(POLL_SECONDS)
    finally:
        if process.returncode is None:
            _terminate_process_group(process)
    if process.returncode < 0:
        return f"was ended by signal {-process.returncode}"
    return f"exited with {process.returncode}" if process.returncode else None


def _raise_if_stopping() -> None:
    if STOP_REQUESTED.is_set():
        raise Problem("The run was told to stop. Undelivered alerts are pending for the next run.")


def _terminate_process_group(process: subprocess.Popen[bytes]) -> None:
    try:
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(TERMINATION_SECONDS)
    finally:
        # The shell's children may ignore SIGTERM and outlive it.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
