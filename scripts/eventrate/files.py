"""Hashing, JSON, numbered names, and writes that leave either the old content or the new."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

type Json = dict[str, Any]

TEMPORARY_FILES = ".*.partial"  # a glob for what `create_temporary_path` leaves after a crash
CHUNK_BYTES = 1 << 20


def parse_sequence_number(name: str) -> int:
    """Return the number that starts the `name` of a run's or a cache generation's directory."""
    return int(name.partition("-")[0])


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_json(value: object) -> str:
    """Return the SHA-256 of `value` as JSON with sorted keys, in hex."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def sync_to_disk(path: Path) -> None:
    """Call fsync on the file or directory at `path`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def create_temporary_path(directory: Path) -> Iterator[Path]:
    """Yield an unused path in `directory`, and delete its file unless that has been renamed."""
    path = directory / f".{uuid.uuid4().hex}.partial"
    try:
        yield path
    finally:
        path.unlink(missing_ok=True)


def write_text_atomically(path: Path, text: str) -> None:
    """Replace the file at `path` with `text` in UTF-8, or leave it as it was."""
    with create_temporary_path(path.parent) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
        sync_to_disk(temporary_path)
        temporary_path.replace(path)


def _to_serializable(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def to_json(value: object) -> str:
    """Return `value` as indented JSON. Arrays become lists, and dates text."""
    text = json.dumps(
        value, indent=1, ensure_ascii=False, allow_nan=False, default=_to_serializable
    )
    return text + "\n"


def read_json(path: Path) -> Json:
    """Return the object in the JSON file at `path`."""
    return json.loads(path.read_bytes())


def read_json_or_empty(path: Path) -> Json:
    """Return the object at `path`, or an empty one if the file is missing or damaged."""
    try:
        content = read_json(path)
    except OSError, ValueError:
        return {}
    return content if isinstance(content, dict) else {}
