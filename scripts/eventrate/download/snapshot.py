"""What was fetched, from where and when."""

from dataclasses import dataclass, fields
from datetime import UTC, date, datetime

from eventrate import urls
from eventrate.download.sources import Source
from eventrate.files import Json


def get_local_date(timestamp: str) -> date:
    """Return the date of an ISO `timestamp` in this machine's time zone."""
    return datetime.fromisoformat(timestamp).astimezone().date()


@dataclass(frozen=True)
class Snapshot:
    """One input as it was fetched. A SnapshotStore holds its bytes."""

    key: str  # of its Source
    role: str  # "events" or "exposure"
    source: str  # the URL or path, without secrets
    final_url: str | None  # after redirects; None for a local file
    retrieved: str  # an ISO timestamp
    first_seen: str  # when the archive first held these bytes
    offline_copy: bool
    sha256: str
    bytes: int
    # These only tell whether to fetch again, and are not published.
    etag: str | None = None
    file_signature: list[int] | None = None
    row_limits: list[int] | None = None  # at which the final URL would truncate a response

    @classmethod
    def create(cls, source: Source, sha256: str, byte_count: int) -> Snapshot:
        """Describe bytes that were read from `source` just now."""
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        return cls(
            key=source.key,
            role=source.role,
            source=source.display_name,
            final_url=None,
            retrieved=now,
            first_seen=now,
            offline_copy=False,
            sha256=sha256,
            bytes=byte_count,
        )

    @classmethod
    def from_record(cls, record: Json) -> Snapshot:
        """Parse a record of any release. Earlier ones lack `first_seen`, and mask less of a URL."""
        values = {field.name: record[field.name] for field in fields(cls) if field.name in record}
        values.setdefault("first_seen", record["retrieved"])
        for key in ("source", "final_url"):
            if values.get(key) and urls.is_url(values[key]):
                values[key] = urls.redact_url(values[key])
        return cls(**values)

    def to_record(self) -> Json:
        """Return the entry for a manifest's `inputs`."""
        return {
            "key": self.key,
            "role": self.role,
            "source": self.source,
            "final_url": self.final_url,
            "retrieved": self.retrieved,
            "first_seen": self.first_seen,
            "offline_copy": self.offline_copy,
            "sha256": self.sha256,
            "bytes": self.bytes,
        }

    @property
    def is_remote(self) -> bool:
        return bool(self.final_url or self.offline_copy)
