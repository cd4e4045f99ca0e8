"""results/<name>/alerts/: the alerts that await delivery, and those that were delivered.

An alert is one file, which is renamed from pending/ to sent/. It holds only what the run's
summary.json publishes, so the directory may be committed.
"""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import quote, unquote

from eventrate.archive.run import Run
from eventrate.errors import Problem
from eventrate.files import (
    parse_sequence_number,
    read_json_or_empty,
    sync_to_disk,
    to_json,
    write_text_atomically,
)


@dataclass(frozen=True)
class AlertRecord:
    key: str  # the period, and the group if any
    direction: str | None  # None only for release 0.2's alert about unnamed groups
    period: str
    message: str
    run: str

    @property
    def file_name(self) -> str:
        """The alert's identity: a period that changes direction raises a second alert."""
        return quote(f"{self.key}.{self.direction or 'unknown'}.json", safe="")


def _parse_direction(message: str) -> str | None:
    """Summaries up to release 0.2 state the direction only in the message."""
    directions = re.findall(r"unusually (high|low)\b", message)
    return directions[-1] if directions else None


def read_alerts(run: Run) -> list[AlertRecord]:
    """Return the alerts in the summary of `run`, which any release may have written."""
    alerts = run.summary.get("alerts")
    if alerts is None:  # format 1 has only the verdict on the newest period
        newest = run.summary.get("newest") or {}
        alerts = [newest | {"message": newest["verdict"]}] if newest.get("unusual") else []
    return [
        AlertRecord(
            key=alert.get("key", alert["period"]),
            direction=alert.get("direction") or _parse_direction(alert["message"]),
            period=alert["period"],
            message=alert["message"],
            run=run.name,
        )
        for alert in alerts
    ]


@dataclass(frozen=True)
class Outbox:
    directory: Path

    def enqueue_alerts(self, run: Run) -> None:
        """Store each alert of `run` as pending, unless it is pending or sent already."""
        self.migrate_markers()
        for alert in read_alerts(run):
            path = self.directory / "pending" / alert.file_name
            if not (self._is_sent(alert) or _read_record(path)):
                path.parent.mkdir(parents=True, exist_ok=True)
                write_text_atomically(path, to_json(asdict(alert)))
                for directory in path.parents[:3]:
                    sync_to_disk(directory)

    def list_pending(self) -> list[AlertRecord]:
        """Return the pending alerts, ordered by run and then by period."""
        alerts = filter(None, map(_read_record, self._list_pending_paths()))
        return sorted(alerts, key=lambda a: (parse_sequence_number(a.run), a.period, a.key))

    def validate_pending(self) -> None:
        """Raise a Problem if a pending alert's file cannot be parsed."""
        for path in self._list_pending_paths():
            if not _read_record(path):
                raise Problem(f"The pending alert {path} is damaged. Restore it or delete it.")

    def has_pending(self) -> bool:
        return bool(self._list_pending_paths())

    def mark_sent(self, alert: AlertRecord) -> None:
        self._move_to_sent(self.directory / "pending" / alert.file_name, alert)

    def migrate_markers(self) -> None:
        """Move release 0.2's markers, alerts/<key>, to sent/, with their direction.

        A marker holds the name of the run that raised the alert. If that run is gone, the
        direction is unknown, so the marker stays and stands for both directions.
        """
        for marker in [path for path in self.directory.glob("[!.]*") if path.is_file()]:
            run = Run(self.directory.parent / "runs" / marker.read_text(errors="replace").strip())
            for alert in read_alerts(run):
                if alert.key == unquote(marker.name) and alert.direction:
                    self._move_to_sent(marker, alert)

    def _list_pending_paths(self) -> list[Path]:
        return sorted(self.directory.glob("pending/*.json"))

    def _is_sent(self, alert: AlertRecord) -> bool:
        marker = self.directory / quote(alert.key, safe="")
        return marker.is_file() or (self.directory / "sent" / alert.file_name).exists()

    def _move_to_sent(self, path: Path, alert: AlertRecord) -> None:
        sent_directory = self.directory / "sent"
        sent_directory.mkdir(exist_ok=True)
        path.replace(sent_directory / alert.file_name)
        sync_to_disk(sent_directory)


def _read_record(path: Path) -> AlertRecord | None:
    try:
        return AlertRecord(**read_json_or_empty(path))
    except TypeError:
        return None
