"""Validate the columns that are used as text: ids, groups, strata and filtered columns."""

from collections.abc import Sequence

from eventrate.errors import ConfigError
from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.formats.delimited import ENCODING_HINT
from eventrate.ingest.issues import AmbiguousInputError
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.parsing.column_roles import ColumnRoles, TableKind
from eventrate.ingest.parsing.parquet_output import UNKNOWN_LABEL
from eventrate.ingest.parsing.personal_data import EMAIL_PATTERN, suggest_exemption
from eventrate.ingest.parsing.row_selection import RowSelection
from eventrate.ingest.parsing.scan import IS_ROUNDED_ID_SQL
from eventrate.ingest.sql import quote_literal


def validate_labels_not_personal(
    selection: RowSelection, roles: ColumnRoles, not_personal: Sequence[str]
) -> None:
    """Raise if a group or stratum column is personal, since all of its labels are published."""
    columns = [(f"group{i}", "columns.group", name) for i, name in enumerate(roles.group)]
    if roles.stratum:
        columns.append(("stratum", "columns.stratum", roles.stratum))
    for alias, setting, name in columns:
        if selection.personal.is_exempt(name):
            continue
        has_emails = selection.count_rows(
            f"regexp_matches({alias}, {quote_literal(EMAIL_PATTERN)})"
        )
        # An exposure table's labels join those of the events, and a census calls them NAME.
        has_names = name in selection.personal and roles.kind is not TableKind.EXPOSURE_TABLE
        if has_emails or has_names:
            content = "email addresses" if has_emails else "people's names"
            raise AmbiguousInputError(
                f"{setting}: the column {name!r} of {selection.table.display_name} seems to hold "
                f"{content}, and reports do not list individuals. Choose another column.",
                [suggest_exemption(name, not_personal)],
                code=ParseCode.PERSONAL_COLUMN,
                column=name,
            )


def _validate_distinct_group_names(selection: RowSelection, column_count: int) -> None:
    """The labels `A, B` and `C` would join into the same name as `A` and `B, C`."""
    if column_count < 2:
        return
    aliases = [f"group{i}" for i in range(column_count)]
    labels = ", ".join(
        f"lower(coalesce(normalize_text({alias}), '{UNKNOWN_LABEL}'))" for alias in aliases
    )
    collisions = selection.fetch_all(
        f"""SELECT 1 FROM (SELECT DISTINCT [{labels}] AS labels
            FROM (SELECT DISTINCT {", ".join(aliases)} FROM {selection.sql} WHERE matches_filter))
        GROUP BY array_to_string(labels, ', ') HAVING count(*) > 1"""
    )
    if collisions:
        raise ConfigError(
            f"columns.group: in {selection.table.display_name}, different groups would get one "
            "name, because their values hold commas. Group by a column of codes, or remove the "
            "commas.",
            ParseCode.GROUP_NAME_COLLISION,
        )


def validate_text_columns(selection: RowSelection, roles: ColumnRoles) -> None:
    """Exclude or report undecodable text and rounded ids. Raise if group names collide."""
    for alias, name in roles.text_columns.items():
        selection.exclude_invalid_rows(
            ExclusionReason.INVALID_ENCODING,
            f"contains({alias}, '\ufffd')",
            {alias: name},
            f"is not UTF-8. {ENCODING_HINT}",
        )
    _validate_distinct_group_names(selection, len(roles.group))
    if roles.id:
        selection.exclude_invalid_rows(
            ExclusionReason.ROUNDED_ID,
            IS_ROUNDED_ID_SQL,
            {"id": roles.id},
            "was rounded by a spreadsheet, so different events would share it",
        )
