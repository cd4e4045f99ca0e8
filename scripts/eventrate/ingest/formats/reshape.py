"""Reshape a presentation table into long format, with one row for each count."""

import re
from collections import Counter
from dataclasses import replace

from eventrate.errors import ConfigError, DataError
from eventrate.ingest.formats.delimited import NumberedRows
from eventrate.ingest.formats.header import find_period_columns, is_value, split_packed_names
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.issues import AmbiguousInputError, SuggestedSetting
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.sql import quote_literal
from eventrate.ingest.word_lists import normalize_name

# The two columns that `unpivot_periods` creates.
WIDE_DATE = "(column name)"
WIDE_VALUE = "(cell)"
# If this fraction of a column's values has a blank below, the values seem to label blocks of rows.
MIN_BLOCK_LABEL_FRACTION = 0.7
MAX_SUGGESTED_MEASURES = 20  # keeps the message readable


def split_packed_column(table: TextTable) -> TextTable:
    r"""Append a column for each name that is packed into the first, as in `sex,unit,geo\time`.

    Args:
        table: Returned unchanged if its first column is not packed.
    """
    names = split_packed_names(table.header[0])
    if not names:
        return table
    column_count = len(table.header)
    new_columns = ", ".join(
        f"split_part(c0, ',', {i + 1}) AS c{column_count + i}" for i in range(len(names))
    )

    def read_rows() -> NumberedRows:
        for row_number, fields in table.iterate_rows():
            padded_parts = fields[0].split(",") + [""] * len(names)
            yield row_number, fields[:column_count] + padded_parts[: len(names)]

    relation = f"(SELECT *, {new_columns} FROM {table.relation})"
    return replace(table, header=table.header + names, relation=relation, read_rows=read_rows)


def forward_fill(table: TextTable, names: list[str]) -> TextTable:
    """Replace each blank in the named columns by the value above, in rows that have a digit."""
    indices = [table.get_column_index(name) for name in names if table.has_column(name)]
    if not indices:
        return table
    all_columns = ", ".join(f"c{i}" for i in range(len(table.header)))
    has_digit = rf"regexp_matches(concat({all_columns}), '\d')"
    filled_columns = ", ".join(
        f"""if({has_digit},
            last_value(normalize_text(c{i}) IGNORE NULLS) OVER (ORDER BY row_position),
            c{i}) AS c{i}"""
        for i in indices
    )
    relation = f"""(SELECT * EXCLUDE (row_position) REPLACE ({filled_columns})
        FROM (SELECT *, row_number() OVER () AS row_position FROM {table.relation})
        ORDER BY row_position)"""

    def read_rows() -> NumberedRows:
        last_values = dict.fromkeys(indices, "")
        for row_number, fields in table.iterate_rows():
            last_values = {i: fields[i] or last_values[i] for i in indices}
            yield row_number, [last_values.get(i, field) for i, field in enumerate(fields)]

    return replace(table, relation=relation, read_rows=read_rows)


def _find_block_label_columns(table: TextTable) -> list[str]:
    """Return the columns that have a value only in the first row of each block."""
    data_rows = [fields for fields in table.sample if any(map(is_value, fields))]
    names = []
    for column_index, name in enumerate(table.header):
        values = [fields[column_index] for fields in data_rows]
        filled_indices = [i for i, value in enumerate(values) if value]
        block_count = sum(values[i + 1 : i + 2] == [""] for i in filled_indices)
        is_mostly_blocks = block_count >= MIN_BLOCK_LABEL_FRACTION * len(filled_indices)
        if block_count > 1 and filled_indices[0] == 0 and is_mostly_blocks:
            names.append(name)
        elif len(filled_indices) == len(values):
            break  # block labels precede the first column that has no blanks
    return names


def validate_no_block_labels(table: TextTable, used_columns: list[str]) -> None:
    """Ask for `fill_down` if one of `used_columns` seems to label blocks of rows."""
    names = _find_block_label_columns(table)
    used_keys = set(map(normalize_name, used_columns))
    for name in names:
        if normalize_name(name) not in used_keys:
            continue
        raise AmbiguousInputError(
            f"{table.display_name}: the column {name!r} is filled only in the first of several "
            "rows.",
            [
                SuggestedSetting(
                    "fill_down", list(filter(None, names)), "a blank means the same as above"
                ),
                SuggestedSetting("fill_down", [], "a blank is a blank"),
            ],
            code=ParseCode.FILL_DOWN_UNSPECIFIED,
            is_likely=True,
            column=name,
        )


def _select_measure(
    table: TextTable, periods: dict[int, tuple[str, str]], measure: str | None, setting: str
) -> dict[int, tuple[str, str]]:
    """Of several columns for each period, such as cases_2019 and deaths_2019, keep one."""
    measures = list(dict.fromkeys(remark.strip(" _-()") for _, remark in periods.values()))
    if len(measures) == 1:
        message = f"{table.display_name} has more than one column for the same period."
        raise DataError(message, ParseCode.DUPLICATE_PERIOD_COLUMN)
    selected = {
        i: (date_text, "")
        for i, (date_text, remark) in periods.items()
        if normalize_name(remark.strip("()*")) == normalize_name(measure or "")
    }
    if not selected:
        measures = [name for name in measures[:MAX_SUGGESTED_MEASURES] if name]
        raise AmbiguousInputError(
            f"{table.display_name} has more than one column for each period.",
            [SuggestedSetting(setting, name, "to count those") for name in measures],
            code=ParseCode.AMBIGUOUS_MEASURE,
            values=measures,
        )
    return selected


def _select_period_columns(table: TextTable, measure: str | None, setting: str) -> dict[int, str]:
    periods = find_period_columns(table.header)
    if not periods:
        raise ConfigError(
            f"wide: {table.display_name} has no periods as column names. {table.column_listing}",
            ParseCode.NO_PERIOD_COLUMNS,
        )
    if max(Counter(date_text for date_text, _ in periods.values()).values()) > 1:
        periods = _select_measure(table, periods, measure, setting)
    for i in range(min(periods), max(periods)):
        if table.header[i] == f"column {i + 1}" and any(map(is_value, table.get_sample_values(i))):
            raise DataError(
                f"{table.display_name}: column {i + 1} holds numbers but has no name, as if the "
                "header took two rows. Give each column of counts its period in one row.",
                ParseCode.MULTIROW_HEADER,
            )
    return {i: f"{date_text} {remark}".strip() for i, (date_text, remark) in periods.items()}


def unpivot_periods(table: TextTable, measure: str | None, setting: str) -> TextTable:
    """Turn the columns that are named for periods into rows of WIDE_DATE and WIDE_VALUE.

    Args:
        table: A table in wide format.
        measure: Selects among several columns for one period: "deaths" selects deaths_2019.
        setting: The config key that sets `measure`, for error messages.
    """
    periods = _select_period_columns(table, measure, setting)

    def is_label_column(index: int) -> bool:
        # A numeric column after the first period is derived from the periods, such as a total.
        if index < min(periods):
            return True
        values = table.get_sample_values(index)
        return not any(re.search(r"\d", value) for value in values)

    label_indices = [i for i in range(len(table.header)) if i not in periods and is_label_column(i)]
    date_index = len(label_indices)
    value_index = date_index + 1
    label_columns = "".join(f"c{old} AS c{new}, " for new, old in enumerate(label_indices))
    dates = f"[{', '.join(map(quote_literal, periods.values()))}]"
    values = f"[{', '.join(f'c{i}' for i in periods)}]"
    # A heading or a note has no value under any period, and becomes one row with no date.
    has_values = f"trim(array_to_string({values}, '')) != ''"
    relation = f"""(SELECT {label_columns}
        unnest(if({has_values}, {dates}, [NULL])) AS c{date_index},
        unnest(if({has_values}, {values}, [NULL])) AS c{value_index}
        FROM {table.relation} AS wide)"""

    def read_rows() -> NumberedRows:
        for row_number, fields in table.iterate_rows():
            if any(fields[i] for i in periods):
                labels = [fields[i] for i in label_indices]
                for i, date_text in periods.items():
                    yield row_number, [*labels, date_text, fields[i]]

    is_numeric = table.numeric_indices >= set(periods)
    return replace(
        table,
        header=[*(table.header[i] for i in label_indices), WIDE_DATE, WIDE_VALUE],
        relation=relation,
        read_rows=read_rows,
        numeric_indices=frozenset([value_index] if is_numeric else []),
        timezones={},
    )
