"""Write a DataFrame as Parquet, so that it is parsed by the same code as any other source."""

from pathlib import Path

import pandas as pd

from eventrate.errors import DataError
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.sql import connect


def _convert_periods(column: pd.Series) -> pd.Series:
    """Relabel fiscal years and quarters, which pandas names by the year in which they end."""
    rule = column.dt.freq.rule_code
    start = column.dt.start_time
    if rule[0] in "WD":
        return start
    if rule[0] == "Q" and rule != "Q-DEC":
        if (start.dt.month.dropna() % 3 != 1).any():
            message = f"The DataFrame's quarters ({rule}) do not line up with the calendar's."
            raise DataError(message, ParseCode.INVALID_DATAFRAME)
        return start.dt.to_period("Q")
    if rule[0] == "Y" and rule != "Y-DEC":
        return start.dt.strftime("%Y/") + column.dt.end_time.dt.strftime("%Y")
    return column


def _convert_column(column: pd.Series) -> pd.Series:
    """Keep numbers and naive timestamps. The rest becomes text, which preserves local dates."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = _convert_periods(column)
    if column.dtype.kind in "iufb" or (column.dtype.kind == "M" and column.dt.tz is None):
        return column
    codes, values = pd.factorize(column.astype("string[python]"))
    texts = [text.encode(errors="replace").decode() for text in values]  # drops lone surrogates
    return pd.Series(pd.array(texts, dtype="string").take(codes, allow_fill=True))


def write_dataframe(frame: pd.DataFrame, path: Path, threads: int) -> None:
    """Write a DataFrame as a Parquet file.

    Args:
        frame: Named index levels become columns. An unnamed index of dates becomes `date`.
        path: The file to write.
        threads: The number of threads that DuckDB may use.
    """
    if frame.columns.nlevels > 1:
        message = "The DataFrame has several levels of column names. Flatten them."
        raise DataError(message, ParseCode.INVALID_DATAFRAME)
    if frame.index.name is None and isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.rename_axis("date")
    if index_names := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(index_names)
    names = [str(name) for name in frame.columns]
    if not names or len({name.lower() for name in names}) < len(names):
        message = "The DataFrame needs columns, each with a name of its own."
        raise DataError(message, ParseCode.INVALID_DATAFRAME)
    columns = {name: _convert_column(frame.iloc[:, i]).array for i, name in enumerate(names)}
    with connect(path.parent, threads) as db:
        db.execute("SET preserve_insertion_order = true; RESET memory_limit")
        db.from_df(pd.DataFrame(columns, copy=False)).write_parquet(str(path))
