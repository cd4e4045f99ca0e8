"""`eventrate init`: write a commented config for a file, and print a preview of its counts."""

import math
import os
import re
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from eventrate.aggregation.status import PeriodStatus
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.cli.init_trial import infer_config
from eventrate.errors import Problem
from eventrate.ingest.inference.codes import InferenceCode
from eventrate.ingest.inference.draft import MERGE_KEY, Draft
from eventrate.ingest.issues import SuggestedSetting, format_yaml_value

CONFIG_FOOTER = """
# exclude: [2020, 2021-03..2021-06]   # periods to leave out of the fit
# as_of: 2024-06-30                   # when this copy of the data was taken, if not today

# Jeffreys assumes as little as it can. To bring in what you know, write a plausible range for the
# rate, {range: [10, 50]}, or a guess and its worth in exposure, {mean: 30, weight: 0.5}.
prior: jeffreys
interval: 0.90

# The report's words.
events: events                        # in the plural, such as: road crashes
# title: How often do ... happen?
# credit: who collected the data
# licence: its licence
"""
EXAMPLE_SETTINGS = """\
name: events                          # results go to results/<name>/
source: events.csv                    # a path, URL or glob, or a list of them
columns:
  date: date
  # count: count                      # if a row holds a count, not one event
  # id: id                            # if several rows can be one event
  # group: region                     # to compare groups
period: year                          # or quarter, month, week, day
"""
# These keep the preview within one screen.
PREVIEW_PERIODS_PER_END = 4
MAX_PREVIEW_SUGGESTIONS = 8
MAX_NAME_LENGTH = 80  # the name becomes a directory name


def _get_section(setting: SuggestedSetting) -> str:
    return setting.key.rpartition(".")[0]


def _collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def _format_setting(setting: SuggestedSetting) -> str:
    """Return the setting as a line of YAML, without its section or indentation."""
    line = f"{setting.key.rpartition('.')[2]}: {format_yaml_value(setting.value)}"
    return f"{line}   # {_collapse_whitespace(setting.meaning)}" if setting.meaning else line


def _format_draft(draft: Draft) -> str:
    """Return `draft` as YAML that stays valid when any one setting is uncommented."""
    sections: dict[str, list[str]] = {"columns": [], "": [], "exposure": []}

    def add_setting(setting: SuggestedSetting, prefix: str = "") -> None:
        sections[_get_section(setting)].append(prefix + _format_setting(setting))

    for key, value in draft.settings.items():
        add_setting(SuggestedSetting(key, value, draft.comments.get(key, "")))
    for choice in draft.choices:
        heading = f"# CHOOSE: {_collapse_whitespace(choice.message)} Uncomment one:"
        sections[_get_section(choice.suggestions[0])].append(heading)
        for suggestion in choice.suggestions:
            if suggestion.key not in draft.settings:
                add_setting(suggestion, prefix="# ")
    for option in draft.optional_settings:
        if sections["columns"]:
            add_setting(option, prefix="# ")
        else:  # an empty `columns` section would be invalid, so the line gives the section too
            columns = {option.key.partition(".")[2]: option.value}
            add_setting(SuggestedSetting("columns", columns, option.meaning), prefix="# ")
    groups = [option.value for option in draft.optional_settings if option.key == "columns.group"]
    if groups and "filter" not in draft.get_trial_settings():
        example = {groups[0]: ["a value", "another"]}
        add_setting(SuggestedSetting("filter", example, "to count some rows only"), prefix="# ")
    undecided_keys = [choice.undecided_key for choice in draft.choices if choice.undecided_key]
    if undecided_keys:
        add_setting(SuggestedSetting("undecided", undecided_keys, "a run stops until you choose"))

    lines = []
    for section, section_lines in sections.items():
        if section and section_lines:
            lines += [f"{section}:", *(f"  {line}" for line in section_lines)]
        else:
            lines += section_lines
    return "".join(f"{line}\n" for line in lines)


def _describe_row_type(draft: Draft, counts: PeriodCounts) -> str:
    if counts.is_log:
        return "Each row is one event."
    settings = draft.get_trial_settings()
    count_column = settings.get("columns.count")
    if MERGE_KEY in settings:
        count_column = settings[MERGE_KEY].get("columns", {}).get("count")
    if count_column:
        return f"Each row holds a count, in {count_column!r}."
    return "Each cell under a period is a count."


def _format_periods(periods: pd.DataFrame) -> list[str]:
    lines = []
    for label, count, status, reason in periods[["period", "count", "status", "reason"]].to_numpy():
        count_text = "" if math.isnan(count) else f"{count:,.0f}"
        status_text = status if status == PeriodStatus.USED else f"{status}: {reason}"
        lines.append(f"  {label:<12}{count_text:>13}  {status_text}")
    if len(lines) > 2 * PREVIEW_PERIODS_PER_END + 1:
        lines[PREVIEW_PERIODS_PER_END:-PREVIEW_PERIODS_PER_END] = ["  ..."]
    return lines


def _format_counts(draft: Draft, counts: PeriodCounts) -> list[str]:
    settings = draft.get_trial_settings()
    inferred_settings = [
        f"{key}: {format_yaml_value(settings[key])} ({comment})"
        for key, comment in draft.comments.items()
        if key in draft.settings and key not in ("period", "columns.date")
    ]
    outcomes = "; ".join(
        f"{outcome.lower()}: {row_count:,}"
        for outcome, row_count in counts.reconciliation.outcomes.items()
    )
    period_noun = "row" if counts.timeline is None else counts.period
    return [
        _describe_row_type(draft, counts),
        *inferred_settings,
        f"Of {counts.reconciliation.row_count:,} rows, {outcomes}.",
        f"{len(counts.used_labels):,} of {len(counts.periods):,} {period_noun}s are used:",
        *_format_periods(counts.periods),
        *map(str, counts.notices),
    ]


def _format_preview(draft: Draft, result: PeriodCounts | Problem) -> list[str]:
    lines = []
    for choice in draft.choices:
        lines.append(f"{choice.message} A run stops until you uncomment one of:")
        for suggestion in choice.suggestions[:MAX_PREVIEW_SUGGESTIONS]:
            lines.append(f"  # {_format_setting(suggestion)}")
    if draft.choices:
        lines.append("With the first, the file reads as follows.")
    if isinstance(result, Problem):
        return [*lines, f"A run will stop: {result}"]
    return [*lines, *_format_counts(draft, result)]


def build_starter_config(source: Path | None, destination: Path) -> tuple[str, list[str]]:
    """Return the text of a config, and the lines of its preview.

    Args:
        source: The data file, or None for an example config with no preview.
        destination: Where the config will be written. `source` is made relative to it.
    """
    header = f"# Run with: eventrate run --configfile {format_yaml_value(destination.name)}\n"
    if not source:
        return header + EXAMPLE_SETTINGS + CONFIG_FOOTER, []
    if not source.is_file():
        raise Problem(
            f"There is no file {source}. For a URL, download it and change `source` afterwards.",
            InferenceCode.FILE_NOT_FOUND,
        )
    with TemporaryDirectory() as temporary_directory:
        draft, result = infer_config(source, Path(temporary_directory))
    stem = source.name.partition(".")[0]
    name = re.sub(r"[^\w-]+", "-", stem).strip("-")[:MAX_NAME_LENGTH] or "events"
    relative_source = os.path.relpath(source, destination.absolute().parent)
    settings = (
        f"name: {format_yaml_value(name)}   # results go to results/<name>/\n"
        f"source: {format_yaml_value(relative_source)}\n"
        f"\n# Guessed from the file. Please check.\n{_format_draft(draft)}"
    )
    return header + settings + CONFIG_FOOTER, _format_preview(draft, result)


def write_config(source: Path | None, destination: Path) -> None:
    """Write a config, and print its preview.

    Args:
        source: The data file, or None for an example config.
        destination: The config file, which must not exist.
    """
    if destination.exists():
        message = f"{destination} exists already. Choose another name with --output."
        raise Problem(message, InferenceCode.OUTPUT_EXISTS)
    text, preview = build_starter_config(source, destination)
    destination.write_text(text, encoding="utf-8")
    print(*preview, f"Wrote {destination}. Check it, then run:", sep="\n")
    print(f"  eventrate run --configfile {shlex.quote(str(destination))}")
