"""Every format and layout gives the counts of a clean CSV file, or an error with its cause."""

import gzip
import io
import json
import zipfile
from datetime import datetime

import duckdb
import openpyxl
import pytest
from counting import count_files
from sample_log import (
    DAYS,
    EVENT_LOG,
    MONTHLY_COUNTS,
    TABLE_COLUMNS,
    count_by_month,
    get_parse_error,
    insert_line,
    list_suggestions,
)

from eventrate.ingest.exclusions import ExclusionReason
from eventrate.ingest.parsing.codes import ParseCode
from eventrate.ingest.validation.codes import ValidationCode


def make_workbook(*sheets):
    workbook = openpyxl.Workbook()
    for index, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"tab{index}")
        for row in rows:
            sheet.append(row)
    return serialize_workbook(workbook)


def serialize_workbook(workbook):
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def make_zip(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return buffer.getvalue()


RECORDS = [{"date": str(day), "place": {"name": "here"}} for day in DAYS]
FILES_BY_LAYOUT = {
    "json": json.dumps(RECORDS, indent=1),
    "json lines": "\n".join(map(json.dumps, RECORDS)),
    "ckan": json.dumps({"result": {"fields": [{"id": "date"}], "records": RECORDS}}),
    "arcgis": json.dumps({"features": [{"attributes": record} for record in RECORDS]}),
    "zip": make_zip(README_txt="Made in 2021,\nby 3 of us", data_csv=EVENT_LOG),
    "numbered notes": EVENT_LOG
    + '"---"\n1. Small cells are hidden.\n2) See the act, as amended, of May\n',
    "a first field of many lines": EVENT_LOG.replace("here", '"' + "step 1\n" * 30 + '"', 1),
    "quotes at mixed line ends": EVENT_LOG.replace("here", '"a, b"').replace("\n", "\r\n", 50),
    "semicolons": EVENT_LOG.replace(",", ";"),
    "tabs": EVENT_LOG.replace(",", "\t"),
    "bom and crlf": "\ufeff" + EVENT_LOG.replace("\n", "\r\n"),
    "old mac": EVENT_LOG.replace("\n", "\r"),
    "mixed line ends": EVENT_LOG.replace("\n", "\r\n", 50),
    "title": 'Crashes, by "date", of all kinds\n\nDate:,2021-01-01,\n' + EVENT_LOG,
    "sep line": "sep=;\n" + EVENT_LOG.replace(",", ";"),
    "spaces and empty rows": insert_line(insert_line(EVENT_LOG, 5, "   "), 9, ",,") + "\n\n",
    "totals and notes": EVENT_LOG + ",Total,366\nSource: the council\n,Figures are provisional,\n",
    "repeated header": insert_line(EVENT_LOG, 100, "id,date,place"),
    "header case": EVENT_LOG.replace("id,date,place", "ID, DATE ,Place"),
    "padded": EVENT_LOG.replace(",", ", "),
    "windows-1252": EVENT_LOG.replace("here", "café", 3).encode("cp1252"),
    "quoted line break": EVENT_LOG.replace("here", '"a,\nb"', 3),
    "one column": "date\n" + "".join(f"{day:%b %d, %Y}\n" for day in DAYS),
    "gzip": gzip.compress(EVENT_LOG.encode()),
    "xlsx": make_workbook(
        [["About this file"]], [["Crashes"], [], ["id", "date"], *enumerate(DAYS)]
    ),
}


UNUSABLE_FILES = {
    "header only": ("id,date,place\n", ValidationCode.NO_DATA_ROWS),
    "blank": ("\n \n", ParseCode.HEADER_NOT_FOUND),
    "truncated gzip": (gzip.compress(EVENT_LOG.encode())[:200], ParseCode.DAMAGED_FILE),
    "truncated parquet": (b"PAR1 and no more", ParseCode.DAMAGED_FILE),
    "truncated zip": (b"PK\x03\x04 and no more", ParseCode.DAMAGED_FILE),
    "blank dates": (EVENT_LOG + "9,,\n" * 200, ParseCode.BLANK_DATES),
    "duplicate column": ("DATE,Date \n2020-01-01,2020-01-02\n", ParseCode.DUPLICATE_COLUMN),
}


@pytest.mark.parametrize("layout", FILES_BY_LAYOUT)
def test_layout_does_not_change_counts(layout):
    assert count_by_month(FILES_BY_LAYOUT[layout]) == MONTHLY_COUNTS


@pytest.mark.parametrize("sql_type", ["DATE", "TIMESTAMP", "TIMESTAMPTZ", "VARCHAR"])
def test_parquet_date_type_does_not_change_counts(tmp_path, sql_type):
    csv_path = tmp_path / "log.csv"
    csv_path.write_text(EVENT_LOG)
    parquet_path = tmp_path / "it's [1].parquet"
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'")
        relation = db.sql(f"SELECT id, date::{sql_type} AS Date FROM '{csv_path}'")
        relation.write_parquet(str(parquet_path))
    assert count_by_month(parquet_path) == MONTHLY_COUNTS


@pytest.mark.parametrize("case", UNUSABLE_FILES)
def test_unusable_file_raises_its_code(case):
    content, code = UNUSABLE_FILES[case]
    assert get_parse_error(content).code is code


def test_missing_column_message_lists_the_header():
    error = get_parse_error(EVENT_LOG.replace("date", "when"))
    assert error.code is ParseCode.COLUMN_NOT_FOUND
    assert "no column 'date'. Its columns are 'id', 'when', 'place'" in str(error)


def test_utf16_message_names_the_encoding_setting():
    error = get_parse_error(EVENT_LOG.encode("utf-16"))
    assert error.code is ParseCode.WRONG_ENCODING
    assert "encoding: utf-16" in str(error)


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp1252", "Zürich"), ("utf-16", "Zürich"), ("cp932", "東京")]
)
def test_encoding_setting_decodes_labels(encoding, label):
    content = EVENT_LOG.replace("here", label).encode(encoding)
    result = count_files(content, encoding=encoding, columns={"group": "place"})
    assert result.groups == {label: 366}


def test_two_matching_sheets_are_ambiguous():
    sheet = [["date"], [datetime(2020, 1, 1)]]
    error = get_parse_error(make_workbook(sheet, sheet))
    assert error.code is ParseCode.AMBIGUOUS_SHEET
    assert list_suggestions(error) == [("sheet", "tab0"), ("sheet", "tab1")]


def test_merged_labels_apply_to_each_row():
    workbook = openpyxl.Workbook()
    workbook.active.append(["year", "region", "town", "n"])
    workbook.active.append([2019, "N", "a", 1])
    workbook.active.append([None, None, "b", 2])
    workbook.active.append([None, "S", "c", 9])
    workbook.active.merge_cells("A2:A4")
    workbook.active.merge_cells("B2:B3")
    content = serialize_workbook(workbook)
    assert count_files(content, filter={"region": "N"}, columns=TABLE_COLUMNS).counts == {"2019": 3}


def test_unclosed_quote_is_reported_with_its_row():
    error = get_parse_error(insert_line(EVENT_LOG, 5, '7,2019-01-01,"open'))
    assert error.code is ParseCode.UNCLOSED_QUOTE
    assert "row 5:" in str(error)


def test_two_unpaired_quotes_do_not_merge_rows():
    text = insert_line(EVENT_LOG, 20, '7,2019-02-03,6 ft 2"')
    text = insert_line(text, 10, '7,2019-01-20,"big')
    error = get_parse_error(text)
    assert error.code is ParseCode.UNCLOSED_QUOTE
    assert "row 10:" in str(error)
    assert list_suggestions(error) == [("quoted", False)]
    assert sum(count_files(text, quoted=False).counts.values()) == 368


@pytest.mark.parametrize(
    ("row", "reason", "location"),
    [
        ("7,2019-02-30,here", ExclusionReason.INVALID_DATE, "row 6: '2019-02-30'"),
        ("7,soon,here", ExclusionReason.INVALID_DATE, "row 6: 'soon'"),
        ("7,2019,here", ExclusionReason.INVALID_DATE, "row 6: '2019'"),
        (
            "7,2019-02-03",
            ExclusionReason.MALFORMED_ROW,
            "row 6 has 2 fields where the header has 3",
        ),
        ("7,2019-02-03,here,there", ExclusionReason.MALFORMED_ROW, "row 6 has 4 fields"),
    ],
)
def test_invalid_row_is_reported_or_excluded(row, reason, location):
    text = "A title\n" + insert_line(EVENT_LOG, 5, row)
    error = get_parse_error(text)
    assert error.code is reason
    assert f"file0, {location}" in str(error)
    result = count_files(text, period="month", bad_rows="set_aside")
    assert result.counts == MONTHLY_COUNTS
    assert result.set_aside == {reason: 1}
