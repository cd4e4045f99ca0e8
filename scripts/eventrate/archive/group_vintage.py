"""Store a run's counts by group and period, so that a later run can tell what was revised.

The file is private, like the snapshots, because it includes the counts that are suppressed.
"""

import zlib
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from eventrate.analysis.alerts import hash_group_counts
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.files import create_temporary_path


@dataclass(frozen=True)
class GroupVintage:
    """The groups in one run's used periods."""

    digests: dict[str, str]  # from `hash_group_counts`, in the order of the matrices' columns
    names: list[str]
    # Groups by periods. Single precision suffices, since the digests detect a revision.
    count: NDArray[np.float32]
    exposure_share: NDArray[np.float32]  # of the period's exposure

    def get_period(self, label: str, names: list[str]) -> NDArray[np.float32]:
        """Return the counts and the exposure shares in period `label`, as two rows.

        Args:
            label: A key of `digests`.
            names: The groups to return. One that this vintage lacks gets zeros.
        """
        column = list(self.digests).index(label)
        rows_by_name = {name.lower(): row for row, name in enumerate(self.names)}
        rows = [rows_by_name.get(name.lower(), -1) for name in names]
        values = np.stack([self.count[:, column], self.exposure_share[:, column]])
        padded = np.pad(values, ((0, 0), (0, 1)))
        return padded[:, rows]


def write_group_vintage(counts: PeriodCounts, path: Path) -> None:
    """Write the groups of `counts` to `path`, if it has both groups and used, dated periods."""
    digests = hash_group_counts(counts)
    if not (digests and counts.groups):
        return
    is_used = counts.series.used
    exposure_share = counts.groups.exposure[:, is_used] / counts.series.exposure[is_used]
    with create_temporary_path(path.parent) as temporary_path:
        with temporary_path.open("wb") as file:
            np.savez_compressed(
                file,
                labels=list(digests),
                digests=list(digests.values()),
                names=counts.groups.names.tolist(),
                count=counts.groups.count[:, is_used].astype(np.float32),
                exposure_share=exposure_share.astype(np.float32),
            )
        temporary_path.replace(path)


def read_group_vintage(path: Path) -> GroupVintage | None:
    """Return what `write_group_vintage` wrote, or None if `path` is absent or damaged."""
    try:
        with path.open("rb") as file, np.load(file) as arrays:
            digests = dict(zip(arrays["labels"].tolist(), arrays["digests"].tolist(), strict=True))
            names = arrays["names"].tolist()
            return GroupVintage(digests, names, arrays["count"], arrays["exposure_share"])
    except OSError, EOFError, KeyError, ValueError, BadZipFile, zlib.error:
        return None
