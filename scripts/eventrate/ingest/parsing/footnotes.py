"""Read the notes in and below a table for provisional years and for a second table's caption."""

import re

from eventrate.errors import DataError
from eventrate.ingest.formats.header import is_note
from eventrate.ingest.formats.text_table import TextTable
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.word_lists import PROVISIONAL_PATTERN

CAPTION = r"(?i)(table|tabelle|tableau|tabla|tabel+a?|cuadro|quadro|figure|表)\W{0,2}[A-Z]?\d"
HEADING = r"\D+: \D+"  # such as "Region: North"; a caption only after a blank row


def _list_provisional_years(note: str) -> list[int]:
    """Return the last year in each sentence that has a word such as "provisional"."""
    years = []
    for sentence in re.split(r"[.;] ", note):
        if re.search(PROVISIONAL_PATTERN, sentence):
            years += re.findall(r"\b(?:19|20)\d\d\b", sentence)[-1:]
    return list(map(int, years))


def find_provisional_years(table: TextTable) -> set[int]:
    """Return the years that a note calls provisional. Raise if data follow a second caption."""
    if not table.file:
        return set()
    years: set[int] = set()
    caption_row_number = None
    has_seen_data = False
    follows_blank_row = False
    for row_number, fields in table.file.read_rows():
        text = " ".join(filter(None, fields))
        if not text:
            follows_blank_row = True
            continue
        is_caption = re.match(CAPTION, text) or (follows_blank_row and re.fullmatch(HEADING, text))
        follows_blank_row = False
        is_prose = is_note(fields)
        if not is_prose and sum(map(bool, fields)) > 1:
            if caption_row_number:
                raise DataError(
                    f"{table.display_name}, row {caption_row_number}: a second table seems to "
                    "start here. Save each table in a file of its own.",
                    ParseCode.MULTIPLE_TABLES,
                )
            has_seen_data = True
        elif has_seen_data and is_caption:
            caption_row_number = caption_row_number or row_number
        if is_prose:
            years.update(_list_provisional_years(text))
    return years
