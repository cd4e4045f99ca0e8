"""Write and read published CSV tables, with labels escaped against formula injection."""

from io import BytesIO

import pandas as pd

# A spreadsheet evaluates a field with this prefix. Matching apostrophes keeps escaping reversible.
FORMULA_PREFIX = r"'*[=+\-@\t\r]"
LABEL_COLUMNS = ["period", "group"]  # the columns that can hold users' text
FLOAT_FORMAT = "%.13g"  # omits the last digits, which hold rounding error


def to_csv(table: pd.DataFrame) -> bytes:
    """Return UTF-8 CSV in which an apostrophe precedes each label that looks like a formula.

    Args:
        table: Its index is not written.
    """
    escaped = {
        column: table[column].astype(str).str.replace(f"^(?={FORMULA_PREFIX})", "'", regex=True)
        for column in table.columns.intersection(LABEL_COLUMNS)
    }
    table = table.assign(**escaped)
    return table.to_csv(index=False, float_format=FLOAT_FORMAT, lineterminator="\n").encode()


def from_csv(content: bytes) -> pd.DataFrame:
    """Return the table with its labels unescaped.

    Args:
        content: The result of `to_csv`.
    """
    dtypes = dict.fromkeys(LABEL_COLUMNS, str)
    # Only an empty field is missing: NA is a label, for Namibia or North America.
    table = pd.read_csv(BytesIO(content), dtype=dtypes, keep_default_na=False, na_values=[""])
    for column in table.columns.intersection(LABEL_COLUMNS):
        table[column] = table[column].str.replace(f"^'(?={FORMULA_PREFIX})", "", regex=True)
    return table
