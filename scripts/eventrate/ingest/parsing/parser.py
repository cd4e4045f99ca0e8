"""Parse one file into typed rows, and record the reason for every row that is excluded."""

from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from eventrate.config import ParseSettings
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.formats import reshape
from eventrate.ingest.formats.delimited import RejectedRow
from eventrate.ingest.formats.readers import open_table
from eventrate.ingest.formats.table_source import TableSource
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.column_roles import (
    ColumnRoles,
    SourceRole,
    TableKind,
    find_default_date_columns,
)
from eventrate.ingest.parsing.date_column import FOOTNOTED, parse_date_column
from eventrate.ingest.parsing.dates import DateRules, ParsedDates
from eventrate.ingest.parsing.filters import (
    FilterMatches,
    exclude_non_numeric_values,
    match_filter_values,
)
from eventrate.ingest.parsing.fiscal_years import shift_fiscal_dates
from eventrate.ingest.parsing.footnotes import find_provisional_years
from eventrate.ingest.parsing.number_columns import list_missing_count_symbols, parse_number_columns
from eventrate.ingest.parsing.other_columns import (
    find_candidate_count_columns,
    find_category_columns,
)
from eventrate.ingest.parsing.parquet_output import create_day_table, write_rows
from eventrate.ingest.parsing.personal_data import PersonalColumns, find_personal_columns
from eventrate.ingest.parsing.report_dates import parse_report_dates
from eventrate.ingest.parsing.row_selection import SET_ASIDE_SUGGESTION, RowSelection
from eventrate.ingest.parsing.scan import scan_table
from eventrate.ingest.parsing.text_columns import (
    validate_labels_not_personal,
    validate_text_columns,
)
from eventrate.ingest.parsing.timestamps import build_date_sql
from eventrate.ingest.sql import connect
from eventrate.ingest.word_lists import FISCAL, get_calendar_part
from eventrate.period_labels import Frequency


@dataclass(frozen=True)
class ParsedTable:
    """The metadata of a parsed file. Its rows are in Parquet: see parquet_output.py.

    Args:
        display_name: What messages call the file.
        kind: What a row stands for.
        date_formats: The keys of DATE_FORMATS that fit best. Empty if the file is undated.
        frequency: The period that one date stands for.
        ambiguous_date: A date on which `date_formats` disagree, or "".
        row_count: The number of rows read, including the excluded ones.
        excluded_rows: The number of rows excluded for each reason.
        invalid_row_count: The number of excluded rows that may have held a count.
        filters: How the filter's values compare with the file's, by column.
        categories: Whether each column that may distinguish the rows of one date is numeric,
            by name. None if identical rows were merged.
        missing_count_symbols: The symbols that stand in place of a count.
        assumes_utc: Whether days were taken from Unix times without a time zone.
        candidate_count_columns: The columns of an event log that may hold counts.
        personal: The columns whose values messages must not quote.
    """

    display_name: str
    kind: TableKind
    date_formats: list[str]
    frequency: Frequency
    ambiguous_date: str
    row_count: int
    excluded_rows: dict[ExclusionReason, int]
    invalid_row_count: int
    filters: dict[str, FilterMatches]
    categories: dict[str, bool] | None
    missing_count_symbols: list[str]
    assumes_utc: bool
    candidate_count_columns: list[str]
    personal: PersonalColumns

    @property
    def category_items(self) -> list[tuple[str, bool]]:
        return list((self.categories or {}).items())


def parse_file(
    path: Path,
    display_name: str,
    role: str,
    settings: ParseSettings,
    current_year: int,
    output_path: Path,
    thread_count: int = 1,
) -> ParsedTable:
    """Parse a file of any supported format, and write its rows as Parquet.

    Args:
        path: The file to parse.
        display_name: What messages call it.
        role: A value of SourceRole.
        settings: How to parse it.
        current_year: The year of retrieval, which gives two-digit years their century.
        output_path: The Parquet file to write. Temporary files go in its directory.
        thread_count: The number of threads that DuckDB may use.
    """
    role = SourceRole(role)
    roles = ColumnRoles.from_settings(settings, role)
    with (
        TemporaryDirectory(dir=output_path.parent) as directory_name,
        connect(Path(directory_name), thread_count) as db,
    ):
        temporary_directory = Path(directory_name)
        source = TableSource(display_name, temporary_directory, roles.expected_columns)
        table = open_table(path, _configure_source(source, role, settings))
        table = _reshape_table(table, roles, settings, temporary_directory)
        roles = roles.resolve_columns(table)
        roles.validate_dates_or_exposure(table, settings)

        date_sql = build_date_sql(table, roles.date or [], settings.timezone)
        categories = find_category_columns(table, roles, date_sql)
        table, rejected_rows = scan_table(
            db, table, roles, date_sql, categories, temporary_directory
        )
        aliases = {name: table.get_column_index(name) for name in roles.text_columns.values()}
        personal = find_personal_columns(table.header, table.sample, aliases, settings.not_personal)
        selection = RowSelection(db, table, settings.bad_rows == "stop", personal)
        validate_labels_not_personal(selection, roles, settings.not_personal)
        row_count = selection.count_rows() + len(rejected_rows)

        _exclude_rejected_rows(selection, rejected_rows)
        dates = _parse_dates(selection, roles, settings, current_year)
        validate_text_columns(selection, roles)
        filter_matches = _match_filters(selection, roles, dates)
        parse_number_columns(selection, roles, settings)

        date_formats = list(dates.days_by_format)
        is_numeric = {name: column.is_numeric for name, column in (categories or {}).items()}
        write_rows(
            selection, roles, date_formats, date_sql.timezone, [*is_numeric.values()], output_path
        )
        return ParsedTable(
            display_name=display_name,
            kind=roles.kind,
            date_formats=date_formats,
            frequency=dates.frequency,
            ambiguous_date=_find_ambiguous_date(dates),
            row_count=row_count,
            excluded_rows=dict(+selection.excluded_rows),  # unary plus drops the zeros
            invalid_row_count=selection.invalid_row_count,
            filters=filter_matches,
            categories=None if categories is None else is_numeric,
            missing_count_symbols=list_missing_count_symbols(selection),
            assumes_utc=date_sql.is_unix_time and not date_sql.timezone,
            candidate_count_columns=find_candidate_count_columns(table, roles),
            personal=personal,
        )


def _configure_source(
    source: TableSource, role: SourceRole, settings: ParseSettings
) -> TableSource:
    match role:
        case SourceRole.EVENTS:
            return replace(
                source, sheet=settings.sheet, encoding=settings.encoding, quoted=settings.quoted
            )
        case SourceRole.EXPOSURE:
            encoding = settings.exposure.encoding or settings.encoding
            return replace(source, sheet=settings.exposure.sheet, encoding=encoding)
        case SourceRole.OFFLINE_COPY:
            return source


def _reshape_table(
    table: TextTable, roles: ColumnRoles, settings: ParseSettings, temporary_directory: Path
) -> TextTable:
    """Return the table with one row for each event or count."""
    if table.file:
        # A large event log is usually clean, and reading it in place saves a third of the time.
        can_read_in_place = roles.is_event_log and table.file.is_readable_in_place
        if settings.fill_down or not can_read_in_place:
            table = TextTable.from_file(table.file.write_normalized_copy(temporary_directory))
    table = reshape.split_packed_column(table)
    table = reshape.forward_fill(table, settings.fill_down or [])
    if not roles.is_event_log and settings.fill_down is None:
        reshape.validate_no_block_labels(
            table,
            [*roles.expected_columns, *roles.shared_filter, *find_default_date_columns(table)],
        )
    if roles.is_wide:
        is_exposure = roles.kind is TableKind.EXPOSURE_TABLE
        setting = "exposure.columns.value" if is_exposure else "columns.count"
        return reshape.unpivot_periods(table, roles.value_column, setting)
    return table


def _exclude_rejected_rows(selection: RowSelection, rejected_rows: list[RejectedRow]) -> None:
    """Raise instead at a malformed data row in strict mode, or if most rows are malformed."""
    table = selection.table
    data_rows = [row for row in rejected_rows if row.is_data]
    is_majority = len(data_rows) > max(1, selection.count_rows())
    if data_rows and (selection.is_strict or is_majority):
        row = data_rows[0]
        header = table.file.header if table.file else table.header
        raise AmbiguousInputError(
            f"{table.display_name}, row {row.row_number} has {row.field_count} fields where the "
            f"header has {len(header)}.",
            [] if is_majority else [SET_ASIDE_SUGGESTION],
            code=ExclusionReason.MALFORMED_ROW,
        )
    selection.invalid_row_count += len(data_rows)
    selection.excluded_rows[ExclusionReason.MALFORMED_ROW] += len(data_rows)
    selection.excluded_rows[ExclusionReason.EMPTY_ROW] += len(rejected_rows) - len(data_rows)


def _parse_dates(
    selection: RowSelection, roles: ColumnRoles, settings: ParseSettings, current_year: int
) -> ParsedDates:
    """Parse the event dates and report dates into the tables `days` and `report_days`."""
    if not roles.date:
        selection.exclude_rows(
            ExclusionReason.EMPTY_ROW,
            "coalesce(normalize_text(count_text), normalize_text(exposure_text)) IS NULL",
        )
        return ParsedDates({}, [])
    rules = DateRules(
        current_year,
        settings.date_order,
        settings.year_start,
        settings.week_start,
        is_week_column=get_calendar_part(roles.date[-1]) == "week",
    )
    dates, marks = parse_date_column(selection, roles, rules)
    # An exposure table's single column of years is fiscal only if its name says so.
    is_exposure = roles.kind is TableKind.EXPOSURE_TABLE
    if not is_exposure or len(roles.date) > 1 or FISCAL.occurs_in(roles.date[0]):
        dates = shift_fiscal_dates(selection, roles.date, dates, settings)
    if not roles.is_event_log and selection.excluded_rows[ExclusionReason.EMPTY_ROW]:
        years = find_provisional_years(selection.table)
        marks = {text: FOOTNOTED for text, day in dates.days.items() if day.year in years} | marks
    create_day_table(selection.db, "days", dates.days_by_format, marks)
    if roles.reported:
        report_days = parse_report_dates(selection, roles.reported, [*dates.days_by_format], rules)
        create_day_table(selection.db, "report_days", report_days, {})
    return dates


def _match_filters(
    selection: RowSelection, roles: ColumnRoles, dates: ParsedDates
) -> dict[str, FilterMatches]:
    date_format = dates.date_format if roles.date else None
    matches = {}
    for i, (name, rule) in enumerate(roles.filter.items()):
        exclude_non_numeric_values(selection, f"filter{i}", name, rule)
        matches[name] = match_filter_values(selection, f"filter{i}", rule, date_format)
    return matches


def _find_ambiguous_date(dates: ParsedDates) -> str:
    _, *alternatives = dates.days_by_format.values() or [{}]
    for alternative in alternatives:
        for text, day in dates.days.items():
            if alternative[text] != day:
                return text
    return ""
