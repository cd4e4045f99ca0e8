"""The options with which a file is opened, shared by the readers of all formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from eventrate.errors import ConfigError, format_values
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.word_lists import normalize_name

type Tables = dict[str, TextTable]  # by sheet or zip member; the key is "" for other formats


@dataclass(frozen=True)
class TableSource:
    """How to open a file.

    Args:
        display_name: What messages call the file.
        temporary_directory: Receives decompressed and converted copies.
        expected_columns: Names that help to find the header and the sheet.
        sheet: The sheet or zip member to read, or None for any.
        encoding: A Python codec, or None for UTF-8.
        quoted: Whether a quotation mark in delimited text encloses a field.
    """

    display_name: str
    temporary_directory: Path
    expected_columns: Sequence[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    quoted: bool = True

    def create_temporary_path(self) -> Path:
        return Path(mkdtemp(dir=self.temporary_directory)) / "data"

    def select_sheets(self, names: list[str]) -> list[str]:
        """Return those of the sheets or zip members that `sheet` names, or all if it is unset."""
        selected = [
            name
            for name in names
            if not self.sheet or normalize_name(self.sheet) == normalize_name(name)
        ]
        if not selected:
            raise ConfigError(
                f"sheet: {self.display_name} has no such table as {self.sheet!r}. "
                f"It has {format_values(names)}.",
                ParseCode.SHEET_NOT_FOUND,
            )
        return selected
