"""The inputs of one aggregation, and the properties that are inferred from them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from eventrate.aggregation.codes import AggregationCode
from eventrate.aggregation.exposure import infer_is_population
from eventrate.calendar import Calendar, DayArray, infer_frequency
from eventrate.config import AggregationSettings
from eventrate.errors import MAX_GROUPS, ConfigError, validate_limit
from eventrate.ingest.parsed_rows import ParsedRows
from eventrate.ingest.parsing.parquet_output import UNKNOWN_LABEL

# A column with this many labels, and nearly one for each event, identifies individuals.
MIN_IDENTIFIER_COUNT = 50
MAX_LABELS_PER_EVENT = 0.9
MIN_REPORT_DATES = 4  # fewer dates can look weekly or monthly by coincidence
TEXT_SORT_RANK = 99  # numeric labels are ranked by digit count, so they precede all others


@dataclass
class AggregationInputs:
    """The rows to aggregate, under one date format.

    Args:
        rows: The events or counts. Aggregation excludes rows from it in place.
        exposure_rows: A separate exposure table, if there is one.
        settings: The aggregation settings.
        calendar: The periods of the output.
    """

    rows: ParsedRows
    exposure_rows: ParsedRows | None
    settings: AggregationSettings
    calendar: Calendar
    # The period that one date of each source stands for. None if that source has no dates.
    frequency: Calendar | None = field(init=False, default=None)
    exposure_frequency: Calendar | None = field(init=False, default=None)
    report_days: DayArray = field(init=False)  # distinct and sorted, before any row is excluded

    def __post_init__(self) -> None:
        self.frequency = self.rows.infer_calendar(self.calendar)
        if self.exposure_rows:
            self.exposure_frequency = self.exposure_rows.infer_calendar(self.calendar)
        self.report_days = np.empty(0, np.int64)
        if self.settings.columns.reported:
            dates = self.rows.query("DISTINCT reported", "WHERE reported IS NOT NULL ORDER BY 1")
            self.report_days = dates.reported.to_numpy(np.int64)

    @property
    def report_frequency(self) -> Calendar:
        """The period that one report date stands for."""
        if len(self.report_days) < MIN_REPORT_DATES:
            return self.calendar.with_frequency("day")
        return self.calendar.with_frequency(infer_frequency(self.report_days))

    @property
    def has_row_exposure(self) -> bool:
        """Whether each row of `rows` carries its exposure."""
        return bool(self.settings.columns.exposure or self.settings.exposure.per_row)

    @property
    def has_exposure(self) -> bool:
        return self.has_row_exposure or self.exposure_rows is not None

    @cached_property
    def is_population(self) -> bool:
        """Whether the exposure is to be multiplied by time."""
        if not (self.frequency and self.has_exposure):
            return False
        if self.exposure_rows:
            return infer_is_population(self.exposure_rows, self.exposure_frequency, self.settings)
        return infer_is_population(self.rows, self.frequency, self.settings)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """Each group's `name`, lower-case `group_key` and `group_index` in the count matrix.

        It is computed on first use, which must follow the filter and the window.
        """
        names: dict[str, str] = {}
        if self.settings.columns.group:
            names = self.rows.get_display_names("group_name", "groups")
        if self.exposure_rows:
            names = self.exposure_rows.get_display_names("group_name", "groups") | names
            validate_limit(MAX_GROUPS, len(names), "groups", "Check `columns.group`.")
        else:
            self._validate_group_count(len(names))
        names = names or {UNKNOWN_LABEL: UNKNOWN_LABEL}
        keys = sorted(names, key=lambda key: (len(key) if key.isdigit() else TEXT_SORT_RANK, key))
        return pd.DataFrame(
            {"group_key": keys, "name": map(names.get, keys), "group_index": range(len(keys))}
        )

    def _validate_group_count(self, group_count: int) -> None:
        if not self.rows.is_log or group_count < MIN_IDENTIFIER_COUNT:
            return
        labelled_count = self.rows.count_rows(f"group_name != '{UNKNOWN_LABEL}'")
        if group_count > MAX_LABELS_PER_EVENT * labelled_count:
            raise ConfigError(
                "columns.group: most groups have only an event or two, so the column seems "
                "to name individuals. Reports do not list them.",
                AggregationCode.GROUPS_IDENTIFY_INDIVIDUALS,
            )

    def build_group_join(self) -> str:
        """Register the view `groups`, and return the SQL join that adds `group_index` to rows."""
        self.rows.db.register("groups", self.groups[["group_key", "group_index"]])
        return "JOIN groups ON lower(group_name) = group_key"

    def build_exposure_sql(self, column: str) -> str:
        """Return the SQL for one row's exposure: `exposure.per_row` if set, otherwise `column`."""
        return str(self.settings.exposure.per_row or f"coalesce({column}, 0)")
