"""Parse and aggregate files in this process, as a run does."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from eventrate.aggregation.aggregate import aggregate_counts
from eventrate.aggregation.panel import COUNTED, CountPanel, Vintage
from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.provisional import mark_provisional_periods
from eventrate.config.loading import validate_settings
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.parser import parse_file

CURRENT_YEAR = 2027


@dataclass(frozen=True)
class CountSummary:
    """A CountPanel's values, in forms that are easy to assert on."""

    result: CountPanel
    counts: dict  # by period label, as are the next four
    used: dict  # the counts of the used periods
    status: dict
    reason_codes: dict
    exposure: dict
    groups: dict | None  # the total count by group name
    set_aside: dict  # the number of rows by ExclusionReason

    @property
    def notice_codes(self):
        return [notice.code for notice in self.result.notices]


def _parse_content(content, name, role, settings, directory):
    if isinstance(content, Path):
        source_path = content
    else:
        source_path = directory / name
        source_path.write_bytes(content.encode() if isinstance(content, str) else content)
    parquet_path = directory / f"{name}.parquet"
    return parse_file(source_path, name, role, settings, CURRENT_YEAR, parquet_path), parquet_path


def _summarise_panel(panel):
    periods = panel.periods.set_index("period")
    outcomes = panel.reconciliation.outcomes
    assert sum(outcomes.values()) == panel.reconciliation.row_count
    group_totals = None
    if panel.groups:
        group_totals = dict(zip(panel.groups.names, panel.groups.count.sum(axis=1), strict=True))
    return CountSummary(
        result=panel,
        counts=periods["count"].to_dict(),
        used=periods["count"][periods.status == PeriodStatus.USED].to_dict(),
        status=periods.status.to_dict(),
        reason_codes=periods.reason_code.to_dict(),
        exposure=periods.exposure.to_dict(),
        groups=group_totals,
        set_aside={reason: count for reason, count in outcomes.items() if reason != COUNTED},
    )


def count_files(
    *contents, exposure_table=None, today=f"{CURRENT_YEAR}-01-01", first_seen=None, **config
):
    """Return a CountSummary. Unlike `eventrate.analyse`, this does not read the clock.

    Args:
        contents: Each event file, as a path, text or bytes.
        exposure_table: A separate exposure table, in any of those forms.
        today: The vintage's `as_of`, unless `config` sets one.
        first_seen: The vintage's `first_seen`. The default is its `as_of`.
        config: Any config keys.
    """
    if exposure_table is not None:
        config["exposure"] = {"source": "exposure", **config.get("exposure", {})}
    settings = validate_settings({"source": "unused", **config})
    as_of = settings.as_of or date.fromisoformat(today)
    first_seen_date = date.fromisoformat(first_seen) if first_seen else as_of
    vintage = Vintage(as_of, is_live=bool(settings.as_of), first_seen=first_seen_date)
    assess = partial(mark_provisional_periods, settings=settings, history=None, data_hash=None)
    with TemporaryDirectory() as temporary_directory:
        parse = partial(_parse_content, settings=settings, directory=Path(temporary_directory))
        files = [parse(content, f"file{i}", "events") for i, content in enumerate(contents)]
        if exposure_table is not None:
            files.append(parse(exposure_table, "exposure", "exposure"))
        return _summarise_panel(aggregate_counts(files, settings, vintage, assess))


def make_csv(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(","), *rows])


def count_with_suggestion(content, choice=0, **config):
    """Expect an AmbiguousInputError, and count again with its suggestion at index `choice`."""
    with pytest.raises(AmbiguousInputError) as caught:
        count_files(content, **config)
    suggestion = caught.value.issue.suggestions[choice]
    section, _, key = suggestion.key.rpartition(".")
    override = {key: suggestion.value}
    if section:
        override = {section: config.get(section, {}) | override}
    return count_files(content, **config | override)
