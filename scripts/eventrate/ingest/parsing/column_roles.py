"""Map the config's columns to a file's, and find its date columns if the config names none."""

import re
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from eventrate.config import ParseSettings
from eventrate.config.data_settings import Filter
from eventrate.config.field_types import as_list
from eventrate.errors import ConfigError
from eventrate.ingest.formats.header import find_period_columns
from eventrate.ingest.formats.reshape import WIDE_DATE, WIDE_VALUE
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.dates import DateRules, infer_date_format, strip_time
from eventrate.ingest.word_lists import CALENDAR_PARTS, get_calendar_part, normalize_name

# The sets of columns that can make up a date, in order of preference.
DATE_PART_COMBINATIONS = (
    ["year", "month", "day"],
    ["year", "month"],
    ["year", "quarter"],
    ["year", "week"],
    ["year"],
    ["quarter"],
    ["month"],
    ["week"],
)
MAX_DATE_PART_NAME_LENGTH = 9  # admits `trimestre`, but not compounds such as `Geburtsjahr`
# A column that the config does not name seems to hold dates if these limits are met.
DATE_SAMPLE_SIZE = 500
MIN_VALID_DATE_FRACTION = 0.9
PLAUSIBLE_YEARS = range(1900, 2101)


class SourceRole(StrEnum):
    """What a file supplies to an analysis."""

    EVENTS = auto()
    EXPOSURE = auto()
    OFFLINE_COPY = "offline copy"  # bundled counts, in the columns `period` and `count`


class TableKind(StrEnum):
    """What one row of a file stands for."""

    EVENT_LOG = "log"
    COUNT_TABLE = "table"
    EXPOSURE_TABLE = "exposure"


def find_default_date_columns(table: TextTable) -> list[str]:
    """Return `date` or `period`, or else the columns that are named for the parts of a date."""
    for name in ("date", "period"):
        if table.has_column(name):
            return [name]
    names_by_part: dict[str, str] = {}
    for name in table.header:
        part = get_calendar_part(name)
        is_short = len(name) <= MAX_DATE_PART_NAME_LENGTH
        if part and is_short and CALENDAR_PARTS[part].matches_all(name):
            names_by_part.setdefault(part, name)
    for parts in DATE_PART_COMBINATIONS:
        if all(part in names_by_part for part in parts):
            return [names_by_part[part] for part in parts]
    return []


def _holds_dates(values: list[str]) -> bool:
    texts = dict.fromkeys(map(strip_time, values[:DATE_SAMPLE_SIZE]), 1)
    dates = infer_date_format(texts, DateRules())
    return (
        len(dates.days) > max(1, MIN_VALID_DATE_FRACTION * len(texts))
        and dates.date_format != "serial"
        and all(day.year in PLAUSIBLE_YEARS for day in dates.days.values())
    )


@dataclass(frozen=True)
class ColumnRoles:
    """The name of the column that has each role in one file.

    Args:
        kind: What a row stands for.
        date: The date's columns. None means to find them, and [] that the table is undated.
        id: Identifies an event that has several rows.
        count: The number of events in a row.
        exposure: The exposure of a row.
        group: The columns whose values, joined, name a group.
        stratum: The column to standardise by.
        reported: The date on which an event was reported.
        filter: The rules that a row must match, by column.
        shared_filter: The events' rules, which apply to an exposure table that has the column.
        is_wide: Whether the periods are column names.
    """

    kind: TableKind
    date: list[str] | None
    id: str | None = None
    count: str | None = None
    exposure: str | None = None
    group: list[str] = field(default_factory=list)
    stratum: str | None = None
    reported: str | None = None
    filter: Filter = field(default_factory=dict)
    shared_filter: Filter = field(default_factory=dict)
    is_wide: bool = False

    @classmethod
    def from_settings(cls, settings: ParseSettings, role: SourceRole) -> ColumnRoles:
        if role is SourceRole.EXPOSURE:
            return cls._from_exposure_settings(settings)
        columns = settings.columns
        roles = cls(
            TableKind.COUNT_TABLE,
            columns.date,
            exposure=columns.exposure,
            group=columns.groups,
            stratum=columns.stratum,
            reported=columns.reported,
            filter=settings.filter,
        )
        if role is SourceRole.OFFLINE_COPY:
            return replace(roles, date=["period"], count="count")
        if columns.count or settings.wide:
            return replace(roles, count=columns.count, is_wide=settings.wide)
        date = columns.date or ["date"]
        return replace(roles, kind=TableKind.EVENT_LOG, date=date, id=columns.id)

    @classmethod
    def _from_exposure_settings(cls, settings: ParseSettings) -> ColumnRoles:
        event_columns = settings.columns
        exposure_columns = settings.exposure.columns
        group = event_columns.groups and (as_list(exposure_columns.group) or event_columns.groups)
        stratum = event_columns.stratum and (exposure_columns.stratum or event_columns.stratum)
        # The two tables may name their columns differently.
        pairs = zip([event_columns.stratum, *event_columns.groups], [stratum, *group], strict=False)
        exposure_names = {
            normalize_name(event_name): exposure_name
            for event_name, exposure_name in pairs
            if event_name and exposure_name
        }
        return cls(
            TableKind.EXPOSURE_TABLE,
            exposure_columns.date,
            exposure=exposure_columns.value,
            group=group,
            stratum=stratum,
            filter=settings.exposure.filter,
            shared_filter={
                exposure_names.get(normalize_name(name), name): rule
                for name, rule in settings.filter.items()
            },
            is_wide=settings.exposure.wide,
        )

    @property
    def is_event_log(self) -> bool:
        return self.kind is TableKind.EVENT_LOG

    @property
    def text_columns(self) -> dict[str, str]:
        """The names of the columns that are used as text, by their SQL alias in the scan."""
        names = {
            "id": self.id,
            "stratum": self.stratum,
            **{f"group{i}": name for i, name in enumerate(self.group)},
            **{f"filter{i}": name for i, name in enumerate(self.filter)},
        }
        return {alias: name for alias, name in names.items() if name}

    @property
    def value_column(self) -> str | None:
        """A count table's count, or an exposure table's exposure."""
        return self.count or self.exposure

    @property
    def expected_columns(self) -> list[str]:
        """Every column that the file must have."""
        numeric_columns = [] if self.is_wide else [self.count, self.exposure]
        names = [*(self.date or []), *numeric_columns, self.reported, *self.text_columns.values()]
        return [name for name in names if name]

    def resolve_columns(self, table: TextTable) -> ColumnRoles:
        """Return the roles in `table`, which is in long format. Raise if a column is absent."""
        # A filter on the state narrows the population too; one on severity cannot.
        # A trailing space keeps both rules if the exposure table has one for the same column.
        shared_filter = {
            f"{name} " if name in self.filter else name: rule
            for name, rule in self.shared_filter.items()
            if table.has_column(name)
        }
        roles = replace(self, filter=shared_filter | self.filter, is_wide=False)
        if self.is_wide:
            # Under column names such as Jan or Q1, the year is in a column of its own.
            needs_year = table.sample and not re.search(r"\d\d", table.sample[0][-2])
            date = self.date or (find_default_date_columns(table) if needs_year else [])
            roles = replace(roles, date=[*date, WIDE_DATE])
            if self.kind is TableKind.COUNT_TABLE:
                roles = replace(roles, count=WIDE_VALUE)
            else:
                roles = replace(roles, exposure=WIDE_VALUE)
        elif self.date is None:
            roles = replace(roles, date=find_default_date_columns(table))
        for name in roles.expected_columns:
            table.get_column_index(name)
        if self.date is None and not roles.date:
            roles._validate_no_unused_dates(table)
        return roles

    def _validate_no_unused_dates(self, table: TextTable) -> None:
        is_exposure = self.kind is TableKind.EXPOSURE_TABLE
        setting = "exposure.columns.date" if is_exposure else "columns.date"
        for i, name in enumerate(table.header):
            if name not in self.expected_columns and _holds_dates(table.get_sample_values(i)):
                raise AmbiguousInputError(
                    f"{table.display_name} was given no dates, but {name!r} seems to hold some.",
                    [
                        SuggestedSetting(setting, name, "to use them"),
                        SuggestedSetting(setting, [], "to add up all its rows"),
                    ],
                    code=ParseCode.UNUSED_DATE_COLUMN,
                    column=name,
                )

    def validate_dates_or_exposure(self, table: TextTable, settings: ParseSettings) -> None:
        """Raise if nothing gives the rate a denominator."""
        if self.date or self.exposure or settings.exposure.per_row or settings.exposure.source:
            return
        message = (
            f"{table.display_name} needs dates or an exposure. Set columns.date, "
            f"columns.exposure or exposure.per_row. {table.column_listing}"
        )
        if find_period_columns(table.header):
            message += " If the periods are its columns, set `wide: true`."
        raise ConfigError(message, ParseCode.NO_DATE_OR_EXPOSURE)
