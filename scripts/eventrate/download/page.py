"""Parse one response: its records, and what it states about the rest of the dataset."""

import codecs
import csv
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from eventrate.download.errors import DownloadError, DownloadErrorCode
from eventrate.download.http import Response

type JsonPath = tuple[str, ...]

MAX_PARSED_BYTES = 500 * 10**6  # a page is parsed in memory
SNIFF_BYTES = 512
RECORD_KEYS = ("records", "results", "features", "rows", "data", "value", "items")
NON_RECORD_KEYS = ("fields", "links", "columns")

# The keys below are in the form that `_normalize_key` returns.
METADATA_OBJECT_KEYS = {
    *("meta", "metadata", "info", "links", "page", "paging", "pagination"),
    *("properties", "result", "results"),
}
NEXT_LINK_KEYS = ("odatanextlink", "nextlink", "nexturl", "nextpageurl", "next")
PREVIOUS_LINK_KEYS = ("prev", "previous")
TRUNCATION_FLAG_KEYS = (
    *("exceededtransferlimit", "recordstruncated", "truncated"),
    *("hasmore", "hasnext", "hasnextpage"),
)
CURSOR_KEYS = ("nextpage", "nextcursor", "nextpagetoken", "nexttoken", "nextoffset")
TOTAL_KEYS = (
    *("total", "totalcount", "totalrecords", "totalresults", "totalitems", "totalelements"),
    *("totalfeatures", "numbermatched", "nhits", "odatacount"),
)
PAGE_SIZE_KEYS = ("limit", "top", "pagesize", "perpage")
PAGE_COUNT_KEYS = ("pages", "totalpages", "pagecount")
# These match too much to stop a run alone, so they count only if the page has a typical size.
TOTAL_KEY_PATTERN = re.compile("total|found|count$|hits|matche")
CONTINUATION_KEY_PATTERN = re.compile("next|cursor|offset|scroll|continu|more|trunc")
COMPLETION_KEY_PATTERN = re.compile("^(is)?(done|last|complete)")
SMALL_PAGE_SIZES = (10, 20, 25, 30)
PAGE_SIZE_STEP = 50  # APIs' larger default page sizes are multiples of this

LINK_PATTERN = re.compile(r"<([^>]*)>([^<]*)")
RELATION_PATTERN = re.compile(r'\brel\s*=\s*("[^"]*"|[^\s;,]+)', re.IGNORECASE)
CONTENT_RANGE_PATTERN = re.compile(r"(\d+)-(\d+)/(\d+)")


def parse_link_header(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the targets of an RFC 8288 Link header, by relation.

    The parser in `requests` truncates a target at a semicolon, and misses rel="next last".
    """
    return {
        relation: target
        for target, parameters in LINK_PATTERN.findall(headers.get("Link", ""))
        for relations in RELATION_PATTERN.findall(parameters)
        for relation in relations.strip("\"'").lower().split()
    }


def _normalize_key(key: str) -> str:
    return re.sub("[^a-z]", "", key.lower())


def _iter_record_lists(value: Any, path: JsonPath = ()) -> Iterator[tuple[JsonPath, list[Any]]]:
    if isinstance(value, dict):
        for key, child in value.items():
            if key not in NON_RECORD_KEYS:
                yield from _iter_record_lists(child, (*path, key))
    elif isinstance(value, list) and (not value or isinstance(value[0], dict)):
        yield path, value


def _iter_metadata(value: Any, records_path: JsonPath) -> Iterator[tuple[str, Any]]:
    """Yield the members of the objects that enclose the records or are named as metadata."""
    if isinstance(value, dict):
        yield from ((_normalize_key(key), child) for key, child in value.items())
        for key, child in value.items():
            if key in records_path or _normalize_key(key) in METADATA_OBJECT_KEYS:
                yield from _iter_metadata(child, records_path)


def _iter_scalars(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Yield every scalar outside a list, with its key. `{"total": {"value": 9}}` is `total`."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _iter_scalars(child, key if name == "value" else _normalize_key(name))
    elif not isinstance(value, list):
        yield key, value


def _suggests_more_records(key: str, value: Any, record_count: int) -> bool:
    if isinstance(value, bool):
        pattern = CONTINUATION_KEY_PATTERN if value else COMPLETION_KEY_PATTERN
        return bool(pattern.search(key))
    if str(value).isdecimal():
        return bool(TOTAL_KEY_PATTERN.search(key)) and int(value) > record_count
    if not (value and isinstance(value, str)):
        return False
    return bool(CONTINUATION_KEY_PATTERN.search(key)) or "truncated" in value.lower()


def _split_csv_rows(content: bytes) -> list[bytes]:
    """A quoted field may hold a line break, so the parser determines where each row ends."""
    lines = content.splitlines(keepends=True)
    reader = csv.reader(line.decode("latin-1") for line in lines)
    boundaries = [0, *(reader.line_num for _ in reader)]
    rows = (b"".join(lines[start:stop]).rstrip(b"\r\n") for start, stop in pairwise(boundaries))
    return [row + b"\n" for row in rows if row]


@dataclass(frozen=True)
class PageContent:
    csv_header: bytes | None  # None for JSON
    records: list[bytes]


@dataclass(frozen=True)
class Page:
    """A response, parsed on demand, so that a large plain file is never held in memory."""

    response: Response
    display_name: str
    # The first page's path, because a short last page can hold a longer list of something else.
    expected_records_path: JsonPath | None = None

    @cached_property
    def _first_byte(self) -> bytes:
        return self.response.read_prefix(SNIFF_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()[:1]

    @cached_property
    def _envelope(self) -> dict[str, Any]:
        """The JSON object around the records. Empty for any other format."""
        if self._first_byte == b"{":
            with suppress(ValueError, RecursionError):
                return json.loads(self.response.read_prefix(MAX_PARSED_BYTES))
        return {}

    @cached_property
    def records_path(self) -> JsonPath | None:
        if self.expected_records_path:
            return self.expected_records_path
        lists = dict(_iter_record_lists(self._envelope))
        return max(
            lists,
            key=lambda path: (bool(lists[path]), path[-1] in RECORD_KEYS, len(lists[path])),
            default=None,
        )

    @cached_property
    def _enveloped_records(self) -> list[Any] | None:
        value: Any = self._envelope
        for key in self.records_path or ():
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, list) else None

    @cached_property
    def content(self) -> PageContent:
        try:
            return self._parse_content()
        except ValueError, RecursionError, csv.Error:
            raise DownloadError(
                DownloadErrorCode.INVALID_PAGE,
                f"{self.display_name} is paginated, but a page is not a CSV or JSON table.",
            ) from None

    def _parse_content(self) -> PageContent:
        records = self._enveloped_records
        if records is None:
            body = self.response.read_prefix(MAX_PARSED_BYTES + 1)
            if self.records_path or not body.strip() or len(body) > MAX_PARSED_BYTES:
                raise ValueError("no records")
            if self._first_byte == b"[":
                records = json.loads(body)
            elif self._first_byte == b"{":
                records = [json.loads(line) for line in body.splitlines() if line.strip()]
            elif self._first_byte == b"<" or b"\0" in body:
                raise ValueError("markup or a binary format")
            else:
                header, *rows = _split_csv_rows(body)
                return PageContent(header, rows)
        if not all(isinstance(record, dict) for record in records):
            raise ValueError("a record is not an object")
        return PageContent(None, [json.dumps(record).encode() for record in records])

    @property
    def record_count(self) -> int:
        records = self._enveloped_records
        return len(self.content.records if records is None else records)

    @cached_property
    def _metadata(self) -> list[tuple[str, Any]]:
        return list(_iter_metadata(self._envelope, self.records_path or ()))

    def get_metadata(self, keys: Sequence[str]) -> list[Any]:
        """Return the non-empty values that the envelope has for `keys`, in the order of `keys`."""
        return [value for key in keys for name, value in self._metadata if name == key and value]

    def _get_integers(self, keys: Sequence[str]) -> list[int]:
        if self._enveloped_records is None:
            return []
        return [int(value) for value in self.get_metadata(keys) if str(value).isdecimal()]

    def _get_link(self, relations: Sequence[str], keys: Sequence[str]) -> str | None:
        header_links = parse_link_header(self.response.headers)
        targets: list[Any] = [header_links.get(relation) for relation in relations]
        targets += self.get_metadata(keys)
        for links in self.get_metadata(["links"]):
            if isinstance(links, list):
                targets += [x for x in links if isinstance(x, dict) and x.get("rel") in relations]
        for target in targets:
            url = target.get("href") if isinstance(target, dict) else target
            if url and isinstance(url, str):
                return url
        return None

    @property
    def next_link(self) -> str | None:
        return self._get_link(["next"], NEXT_LINK_KEYS)

    @property
    def previous_link(self) -> str | None:
        return self._get_link(PREVIOUS_LINK_KEYS, PREVIOUS_LINK_KEYS)

    @property
    def has_unconditional_next_link(self) -> bool:
        """CKAN's `result._links.next` is always offset + limit, even past the last record."""
        result = self._envelope.get("result")
        return isinstance(result, dict) and "_links" in result and "records" in result

    @property
    def is_error(self) -> bool:
        return bool(self._envelope.get("error"))

    @property
    def total(self) -> int | None:
        """The number of records in the whole dataset, if the response states it exactly."""
        if self.get_metadata(["totalwasestimated"]):
            return None
        header = self.response.headers.get("X-Total-Count", "")
        if header.isdecimal():
            return int(header)
        # `count` is the dataset's size in some APIs, and the page's size in others.
        counts = [count for count in self._get_integers(["count"]) if count > self.record_count]
        return next(iter(self._get_integers(TOTAL_KEYS) + counts), None)

    @property
    def indicates_more_records(self) -> bool:
        """Whether a flag, a cursor or a link says that records follow this page."""
        if any(flag is True for flag in self.get_metadata(TRUNCATION_FLAG_KEYS)):
            return True
        # A `next` that is not a link is a page number or a cursor, unless it is {"href": null}.
        cursors = self.get_metadata(CURSOR_KEYS + NEXT_LINK_KEYS)
        return bool(self.next_link) or any(
            not isinstance(cursor, dict) or any(cursor.values()) for cursor in cursors
        )

    def _is_full_page_with_hint(self) -> bool:
        """Whether the page has a typical size, and any header or envelope key suggests more."""
        headers = self.response.headers
        scalars = [
            (_normalize_key(name), value)
            for name, value in headers.items()
            if re.search("total|next|cursor", name, re.IGNORECASE)
        ]
        has_open_range = headers.get("Content-Range", "").endswith("/*")
        if self._enveloped_records is not None:
            scalars += _iter_scalars(self._envelope)
        if not (scalars or has_open_range):
            return False  # without counting the records of a plain file
        count = self.record_count
        if not count or (count % PAGE_SIZE_STEP and count not in SMALL_PAGE_SIZES):
            return False
        return has_open_range or any(_suggests_more_records(*item, count) for item in scalars)

    @property
    def appears_partial(self) -> bool:
        """Whether a stated page size, page count or range shows that this is one page of many."""
        match = CONTENT_RANGE_PATTERN.search(self.response.headers.get("Content-Range", ""))
        if match and int(match[2]) - int(match[1]) + 1 < int(match[3]):
            return True
        if self._is_full_page_with_hint():
            return True
        return any(count > 1 for count in self._get_integers(PAGE_COUNT_KEYS)) or any(
            size == self.record_count for size in self._get_integers(PAGE_SIZE_KEYS)
        )
