"""Results on disk between rules, each with its checksum and the directory that it was made in."""

import hashlib
import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from eventrate.errors import Problem
from eventrate.workflow.cache import CacheCode

CHECKSUM_BYTES = hashlib.sha256().digest_size


def _compute_checksum(path: Path, payload: bytes) -> bytes:
    """Cover the path below work/, so that a file from another directory fails the check."""
    location = path.as_posix().rpartition("/work/")[2]
    return hashlib.sha256(location.encode() + payload).digest()


def save_result(result: object, path: str) -> None:
    """Write a result.

    Args:
        result: Any picklable value. None stands for a stage that does not apply.
        path: A rule's output.
    """
    payload = pickle.dumps(result)
    Path(path).write_bytes(_compute_checksum(Path(path), payload) + payload)


def load_result(path: str) -> Any:
    """Return what `save_result` wrote to `path`.

    Raises:
        Problem: If the file was altered. It is deleted, so that the next run makes it again.
    """
    content = Path(path).read_bytes()
    payload = content[CHECKSUM_BYTES:]
    if content[:CHECKSUM_BYTES] != _compute_checksum(Path(path), payload):
        Path(path).unlink(missing_ok=True)
        raise Problem(
            f"{path} does not match its checksum, so nothing was published. "
            "Run again to rebuild it.",
            CacheCode.CHECKSUM_MISMATCH,
        )
    return pickle.loads(payload)


def load_results(paths: Mapping[str, str]) -> dict[str, Any]:
    """Return the result in each of a rule's named inputs, by name."""
    return {name: load_result(path) for name, path in paths.items()}
