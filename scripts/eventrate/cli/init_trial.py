"""Count a file under a draft config, as a run would, and amend the draft from the result."""

import math
import re
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path

from charset_normalizer import from_bytes

from eventrate.aggregation.aggregate import aggregate_counts
from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.panel import Vintage
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.completeness.provisional import mark_provisional_periods
from eventrate.config import AggregationSettings, ParseSettings
from eventrate.config.loading import validate_settings
from eventrate.errors import DataError, Problem
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.formats.readers import EncodingError, open_tables
from eventrate.ingest.formats.table_source import Tables, TableSource
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.inference.codes import InferenceCode
from eventrate.ingest.inference.columns import EXPOSURE_MEANING, infer_draft
from eventrate.ingest.inference.dates import choose_period
from eventrate.ingest.inference.draft import MERGE_KEY, Draft, PendingChoice, nest_settings
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.parser import ParsedTable, parse_file
from eventrate.ingest.validation.exposure import is_population_name
from eventrate.ingest.word_lists import split_words

CANDIDATE_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"]
ENCODING_SAMPLE_BYTES = 4 * 2**20  # bounds the time of detection
MAX_ENCODING_CHAOS = 0.5  # above charset_normalizer's default, since tables are not prose
MAX_ATTEMPTS = 12  # each amends the draft once; the limit ends a cycle
# These keep the choice of a sheet readable.
MAX_SUGGESTED_SHEETS = 15
MAX_SUGGESTIONS_PER_SHEET = 3
# Conventional values of `exposure.per`, as powers of 10.
PER_THOUSAND_EXPONENT = 3
POPULATION_EXPONENTS = (PER_THOUSAND_EXPONENT, 5, 6, 9, 12)
AMOUNT_EXPONENTS = (0, 3, 6, 9, 12)
SCALE_WORDS = frozenset({"1000", "000", "thousands", "millions"})
NO_EXPOSURE_CODES = (ExclusionReason.NO_EXPOSURE, AggregationCode.EVENTS_WITHOUT_EXPOSURE)


@dataclass
class TrialCounter:
    """Counts one file under successive drafts, and parses it once for each ParseSettings."""

    path: Path
    temporary_directory: Path
    thread_count: int = 2
    parse_cache: dict[str, tuple[ParsedTable, Path]] = field(default_factory=dict)

    def count_events(self, draft: Draft) -> PeriodCounts:
        settings = validate_settings({"source": "-", **nest_settings(draft.get_trial_settings())})
        today = date.today()
        parse_settings = settings.restrict_to(ParseSettings)
        cache_key = parse_settings.model_dump_json()
        if cache_key not in self.parse_cache:
            output = self.temporary_directory / f"{len(self.parse_cache)}.parquet"
            parsed_table = parse_file(
                self.path,
                self.path.name,
                "events",
                parse_settings,
                today.year,
                output,
                self.thread_count,
            )
            self.parse_cache[cache_key] = (parsed_table, output)
        as_of = settings.as_of or today
        vintage = Vintage(as_of, is_live=False, first_seen=as_of)
        aggregation_settings = settings.restrict_to(AggregationSettings)
        assess_completeness = partial(
            mark_provisional_periods, settings=aggregation_settings, history=None, data_hash=None
        )
        return aggregate_counts(
            [self.parse_cache[cache_key]],
            aggregation_settings,
            vintage,
            assess_completeness,
            thread_count=self.thread_count,
        )


def _resolve_draft_config(counter: TrialCounter, draft: Draft) -> PeriodCounts | Problem:
    """Amend `draft` until it is stable. Return its counts, or the error that it cannot resolve."""
    for _ in range(MAX_ATTEMPTS):
        try:
            counts = counter.count_events(draft)
        except Problem as error:
            if isinstance(error, AmbiguousInputError) and _record_ambiguity(draft, error):
                continue
            if _make_exposure_optional(draft):
                continue
            return error
        if MERGE_KEY in draft.get_trial_settings():
            return counts
        if not (_update_period(draft, counts) or _set_exposure_unit(draft, counts)):
            return counts
    message = f"{counter.path.name} is still ambiguous after {MAX_ATTEMPTS} attempts by `init`."
    return DataError(message, InferenceCode.TOO_MANY_AMBIGUITIES)


def _can_try_suggestion(draft: Draft, error: AmbiguousInputError) -> bool:
    settings = draft.get_trial_settings()
    if not error.issue.suggestions or MERGE_KEY in settings:
        return False
    suggestion = error.issue.suggestions[0]
    if suggestion.key == "not_personal":  # the preview would print the column's values
        return False
    # An inferred exposure column does not justify excluding events.
    if error.code in NO_EXPOSURE_CODES and "columns.exposure" in draft.settings:
        return False
    return settings.get(suggestion.key) != suggestion.value


def _shorten_message(message: str) -> str:
    """Return the first sentence, without its full stop or a prefix such as "file.csv: "."""
    return re.sub(r"^[^,]*?: |\. .*|\.$", "", message)


def _record_ambiguity(draft: Draft, error: AmbiguousInputError) -> bool:
    """Add a likely suggestion as a setting, or else a choice. Return whether `draft` changed."""
    if not _can_try_suggestion(draft, error):
        return False
    issue = error.issue
    suggestion = issue.suggestions[0]
    for choice in draft.choices:
        if choice.suggestions[0].key == suggestion.key:
            choice.suggestions[0] = replace(choice.suggestions[0], value=suggestion.value)
            return True
    if not error.is_likely:
        draft.choices.append(PendingChoice(issue.message, list(issue.suggestions)))
        # The suggested values already include the draft's value for their key.
        draft.settings.pop(suggestion.key, None)
        return True
    is_count_pending = "columns.count" not in draft.settings and not draft.settings.get("wide")
    if suggestion.key == "cumulative" and is_count_pending:
        # The user may choose another count column, so name the one that is cumulative.
        count_column = draft.get_trial_settings()["columns.count"]
        columns = [*draft.settings.get("cumulative", []), count_column]
        suggestion = replace(suggestion, value=columns)
    draft.apply_suggestion(replace(suggestion, meaning=_shorten_message(issue.message)))
    return True


def _make_exposure_optional(draft: Draft) -> bool:
    """Comment out the inferred exposure column. Return whether `draft` changed."""
    column = draft.settings.pop("columns.exposure", None)
    if not column:
        return False
    draft.optional_settings.append(SuggestedSetting("columns.exposure", column, EXPOSURE_MEANING))
    draft.settings.pop("exposure.same_across", None)
    return True


def _update_period(draft: Draft, counts: PeriodCounts) -> bool:
    """Choose the period from all dates, not the sample's. Return whether `draft` changed."""
    timeline = counts.timeline
    if not timeline:
        return False
    period = timeline.frequency
    if (period == "day" or counts.is_log) and len(timeline.days):
        period = choose_period(timeline.days, timeline.frequency)
    if period == draft.settings.get("period"):
        return False
    draft.settings["period"] = period
    return True


def _set_exposure_unit(draft: Draft, counts: PeriodCounts) -> bool:
    """Set the unit, and a `per` that makes the rate at least 1. Return whether `draft` changed."""
    column = draft.settings.get("columns.exposure")
    if not column or "exposure.unit" in draft.settings or not counts.total_count:
        return False
    words = split_words(column)
    is_people = is_population_name(column) and SCALE_WORDS.isdisjoint(words.split())
    draft.settings["exposure.unit"] = "people" if is_people else words
    min_exponent = math.ceil(-math.log10(counts.total_count / counts.total_exposure))
    if is_people and min_exponent == PER_THOUSAND_EXPONENT:
        min_exponent += 1  # below 10 per 1,000 people, prefer the usual rate per 100,000
    exponents = POPULATION_EXPONENTS if is_people else AMOUNT_EXPONENTS
    exponent = next((value for value in exponents if value >= min_exponent), exponents[-1])
    if exponent:
        draft.settings["exposure.per"] = 10**exponent
    return True


def _has_undecodable_text(table: TextTable) -> bool:
    rows = [table.header, *table.sample]
    return any("\N{REPLACEMENT CHARACTER}" in "".join(row) for row in rows)


def _detect_encoding(path: Path) -> str | None:
    """Return the likeliest encoding, or None if that is UTF-8 or none fits."""
    with path.open("rb") as file:
        sample = file.read(ENCODING_SAMPLE_BYTES)
    best = from_bytes(sample, cp_isolation=CANDIDATE_ENCODINGS, threshold=MAX_ENCODING_CHAOS).best()
    return best.encoding.replace("_", "-") if best and best.encoding != "utf_8" else None


def _open_with_encoding(path: Path, temporary_directory: Path) -> tuple[Tables, str | None]:
    """Return the file's tables, and its encoding unless that is the default."""
    source = TableSource(path.name, temporary_directory)
    try:
        tables = open_tables(path, source)
    except EncodingError as error:
        undecodable_paths = [error.path]
    else:
        undecodable_paths = [
            table.file.path
            for table in tables.values()
            if table.file and _has_undecodable_text(table)
        ]
        if not undecodable_paths:
            return tables, None
    encoding = _detect_encoding(undecodable_paths[0])
    return open_tables(path, replace(source, encoding=encoding)), encoding


def _build_sheet_choice(counter: TrialCounter, drafts: list[Draft]) -> Draft:
    """Return a draft with one choice, each line of which has all the settings for one count."""
    suggestions = []
    for draft in drafts[:MAX_SUGGESTED_SHEETS]:
        _resolve_draft_config(counter, draft)
        variants = [
            {suggestion.key: suggestion.value}
            for choice in draft.choices
            if choice.undecided_key
            for suggestion in choice.suggestions
        ]
        for variant in variants[:MAX_SUGGESTIONS_PER_SHEET] or [{}]:
            settings = nest_settings(draft.settings | variant)
            sheet = settings.pop("sheet")
            suggestions.append(SuggestedSetting(MERGE_KEY, {"sheet": sheet, **settings}, ""))
    names = ", ".join(draft.settings["sheet"] for draft in drafts)
    message = f"More than one table could be counted: {names}."
    return Draft(choices=[PendingChoice(message, suggestions, "sheet")])


def infer_config(path: Path, temporary_directory: Path) -> tuple[Draft, PeriodCounts | Problem]:
    """Return a draft config for a file, and the counts or the error that a run would give.

    Args:
        path: The data file.
        temporary_directory: Receives the parsed rows.
    """
    tables, encoding = _open_with_encoding(path, temporary_directory)
    drafts = []
    errors = []
    for name, table in tables.items():
        try:
            draft = infer_draft(table, temporary_directory)
        except Problem as error:
            errors.append(error)
            continue
        if len(tables) > 1:
            draft.settings["sheet"] = name
        if encoding:
            draft.settings["encoding"] = encoding
        drafts.append(draft)
    if not drafts:
        raise errors[0]
    dated_drafts = [draft for draft in drafts if draft.settings.keys() & {"columns.date", "wide"}]
    drafts = dated_drafts or drafts
    counter = TrialCounter(path, temporary_directory)
    draft = drafts[0] if len(drafts) == 1 else _build_sheet_choice(counter, drafts)
    return draft, _resolve_draft_config(counter, draft)
