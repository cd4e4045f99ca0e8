"""status.json: the outcome of the last invocation, and the cause of any failure.

An error's message may quote a cell or a path, so it goes only to a log under resources/. The status
and the index pages get a fixed sentence for each cause.
"""

import json
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from enum import StrEnum, auto
from pathlib import Path

from eventrate.archive.archive import Archive
from eventrate.errors import STOP_REQUESTED, DiskFullError, Problem
from eventrate.files import to_json, write_text_atomically


class DeliveryError(Problem):
    """`alert.command` failed. The message holds only exit codes, timeouts and counts."""


class Cause(StrEnum):
    CONFIG = auto()
    DOWNLOAD = auto()
    READ_DATA = auto()
    ANALYSIS = auto()
    SOURCE_CHANGED = auto()
    PUBLISH = auto()
    TARGET = auto()
    ALERT_DELIVERY = auto()
    DISK_FULL = auto()
    STOPPED = auto()
    INTERNAL = auto()


DESCRIPTIONS = {
    Cause.CONFIG: "The config is not valid, or names a source that was not found.",
    Cause.DOWNLOAD: "A source could not be fetched in full.",
    Cause.READ_DATA: "The data could not be read or counted.",
    Cause.ANALYSIS: "The analysis could not be run on these data with these settings.",
    Cause.SOURCE_CHANGED: "The source has lost data, or seems to repeat its rows.",
    Cause.PUBLISH: "The results could not be written.",
    Cause.TARGET: "A file that was asked for is not part of the latest run.",
    Cause.ALERT_DELIVERY: "An alert could not be delivered.",
    Cause.DISK_FULL: "The disk is full.",
    Cause.STOPPED: "The run was told to stop.",
    Cause.INTERNAL: "An unexpected error occurred in eventrate.",
}


@dataclass(frozen=True)
class Failure:
    cause: Cause
    message: str  # private: for the terminal and the log
    public_detail: str = ""
    stack_trace: str = ""

    @classmethod
    def from_error(cls, error: Exception, stage: Cause) -> Failure:
        """Classify an exception.

        Args:
            error: The exception, after `translate_os_errors` has translated it.
            stage: The cause to report for a Problem that has no more specific one.
        """
        if isinstance(error, DiskFullError):
            return cls(Cause.DISK_FULL, str(error))
        if isinstance(error, DeliveryError):
            return cls(Cause.ALERT_DELIVERY, str(error), public_detail=str(error))
        if isinstance(error, Problem):
            return cls(Cause.STOPPED if STOP_REQUESTED.is_set() else stage, str(error))
        message = f"The run met an unexpected {type(error).__name__}."
        return cls(Cause.INTERNAL, message, stack_trace="".join(traceback.format_exception(error)))

    def to_json_line(self) -> str:
        return json.dumps(asdict(self)) + "\n"

    @classmethod
    def from_log(cls, path: Path) -> Failure | None:
        """Parse the last line of the log at `path`, if `to_json_line` wrote it."""
        try:
            record = json.loads(path.read_bytes().splitlines()[-1])
            return cls(**record | {"cause": Cause(record["cause"])})
        except OSError, LookupError, TypeError, ValueError:
            return None


def replace_or_overwrite(path: Path, text: str, short_text: str | None = None) -> None:
    """Replace a file whose old content must not survive, even on a full disk.

    Args:
        path: The file. If it cannot be replaced atomically, it is overwritten in place, which
            reuses its blocks. If that fails too, it is deleted.
        text: The new content.
        short_text: Content to write in place if `text` does not fit.

    Raises:
        OSError: The error of the atomic replacement, after any fallback.
    """
    try:
        write_text_atomically(path, text)
    except OSError:
        if not any(_overwrite_in_place(path, content) for content in (text, short_text) if content):
            with suppress(OSError):
                path.unlink()
        raise


def _overwrite_in_place(path: Path, text: str) -> bool:
    try:
        with path.open("r+b") as file:
            file.write(text.encode())
            file.truncate()
    except OSError:
        return False
    return True


def get_log_path(archive: Archive) -> Path:
    """Return the path of the last failure's log, relative to the working directory."""
    return archive.resources_directory / "failure.log"


def _write_log(archive: Archive, failures: Sequence[Failure]) -> str | None:
    """Return the log's relative path, or None if it could not be written."""
    path = get_log_path(archive)
    try:
        write_text_atomically(
            path, "".join(f"{one.message}\n{one.stack_trace}" for one in failures)
        )
    except OSError:
        return None
    return str(path)


def write_status(
    archive: Archive, ok: bool | None, is_new: bool = False, failures: Sequence[Failure] = ()
) -> None:
    """Write status.json, and the log of any failures.

    Args:
        archive: A locked archive.
        ok: None until the invocation has finished. Any failure makes it False.
        is_new: Whether the invocation published a run.
        failures: What failed, in order.

    Raises:
        OSError: If the disk is full or read-only. See `replace_or_overwrite`.
    """
    latest = archive.latest
    status: dict[str, object] = {
        "checked": datetime.now(UTC).isoformat(timespec="seconds"),
        "ok": False if failures else ok,
        "new": is_new,
        "run": latest and latest.name,
    }
    short_text = to_json(status)
    if failures:
        status["failures"] = [
            {
                "cause": one.cause,
                "message": f"{DESCRIPTIONS[one.cause]} {one.public_detail}".strip(),
            }
            for one in failures
        ]
        status["log"] = _write_log(archive, failures)
    replace_or_overwrite(archive.directory / "status.json", to_json(status), short_text)
