"""Download every page of a dataset into one file, or raise a DownloadError."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import IO

from eventrate import urls
from eventrate.download import portals
from eventrate.download.errors import DownloadError, DownloadErrorCode
from eventrate.download.http import HttpClient, Response
from eventrate.download.page import Page, parse_link_header
from eventrate.download.portals import Portal

MAX_OVERLAP_RECORDS = 100  # several, because records with few columns are often equal
MAX_PAGES = 100_000  # ends a server that generates pages for ever
MAX_EMPTY_PAGES = 20  # consecutive; a server that filters after paginating can send a few
PAGINATION_RELATIONS = {"first", "prev", "next", "last"}
EXPORT_ADVICE = (
    "Use the portal's export of the whole dataset, or list narrower queries under `source`."
)


@dataclass(frozen=True)
class Dataset:
    response: Response  # the first page's, with the body of the whole dataset
    version: str | None  # changes whenever the data do; None if the server gives no such value
    row_limits: list[int]  # row counts that would show that the URL truncated the dataset


def download_dataset(client: HttpClient, url: str) -> Dataset:
    """Return the whole dataset. A response that is not paginated is returned byte for byte.

    Args:
        client: Sends the requests.
        url: The source's URL, with its environment variables expanded.
    """
    _validate_start_position(client, url)
    if portal := portals.find_portal(url):
        response = _merge_pages(client, OffsetPaginator(client, portal, url))
        return Dataset(response, _get_version(portal, response.headers), [])

    page = _fetch_page(client, url)
    response = page.response
    with ExitStack() as cleanup:
        cleanup.enter_context(response.body)
        _validate_start_position(client, response.url, page)
        # One page's ETag does not cover the others, so a merged dataset has no version.
        if portal := portals.find_portal(response.url, page):
            merged = _merge_pages(client, OffsetPaginator(client, portal, response.url, page))
            return Dataset(replace(response, body=merged.body), None, [])

        row_limits = portals.get_row_limits(url) + portals.get_row_limits(response.url)
        is_ckan = page.has_unconditional_next_link
        if page.next_link and not (is_ckan and page.total == page.record_count):
            merged = _merge_pages(client, LinkPaginator(client, url, page))
            # OData's `$top` limits the sum of all pages, but CKAN's `limit` is a page size.
            return Dataset(merged, None, [] if is_ckan else row_limits)

        _validate_single_page(client, url, page)
        cleanup.pop_all()
        return Dataset(response, _get_version(None, response.headers), row_limits)


def fetch_version(client: HttpClient, url: str) -> str | None:
    """Return the current value of `Dataset.version`, from a HEAD request."""
    portal = portals.find_portal(url)
    headers = client.get_headers(portal.build_page_url(url, 0) if portal else url)
    return _get_version(portal, headers)


def _get_version(portal: Portal | None, headers: Mapping[str, str]) -> str | None:
    # A full first page keeps its ETag when a second page appears.
    if "ETag" not in headers or PAGINATION_RELATIONS & parse_link_header(headers).keys():
        return None
    # Never a bare ETag: release 0.2 stored that, even for a snapshot of only the first page.
    if not portal:
        return f"{headers['ETag']} total={headers.get('X-Total-Count')}"
    if portal.modified_header and portal.modified_header in headers:
        return f"{headers['ETag']} {headers[portal.modified_header]}"
    return None


def _create_truncation_error(client: HttpClient, evidence: str) -> DownloadError:
    return DownloadError(
        DownloadErrorCode.TRUNCATED,
        f"{client.display_name} was cut short: {evidence}. {EXPORT_ADVICE}",
    )


def _create_inconsistency_error(client: HttpClient, evidence: str) -> DownloadError:
    return DownloadError(
        DownloadErrorCode.INCONSISTENT_PAGES,
        f"The pages of {client.display_name} do not join up: {evidence}. The dataset changed "
        "during the download, or the server does not keep its records in order. Run again. If "
        "this recurs, use the portal's export of the whole dataset.",
    )


def _create_position_error(client: HttpClient) -> DownloadError:
    return DownloadError(
        DownloadErrorCode.PAGE_IN_URL,
        f"source: {client.display_name} requests one page of a dataset. Remove the offset, page "
        "number or cursor from the URL, or use the portal's export of the whole dataset.",
    )


def _validate_start_position(client: HttpClient, url: str, page: Page | None = None) -> None:
    if any(portals.get_page_positions(url)) or (page and page.previous_link):
        raise _create_position_error(client)


def _validate_single_page(client: HttpClient, url: str, page: Page) -> None:
    if page.indicates_more_records and not (page.has_unconditional_next_link and page.next_link):
        raise _create_truncation_error(client, "the response says that more records follow")
    if page.total is not None and page.total > page.record_count:
        raise _create_truncation_error(client, "it has fewer records than its stated total")
    if page.total is not None and page.total == page.record_count:
        return
    if page.appears_partial:
        raise _create_truncation_error(client, "its size and its metadata show a single page")
    if portals.get_page_positions(url) or portals.get_page_positions(page.response.url):
        raise _create_position_error(client)


def _fetch_page(client: HttpClient, url: str, first_page: Page | None = None) -> Page:
    records_path = first_page.records_path if first_page else None
    page = Page(client.get(url), client.display_name, records_path)
    if page.is_error:
        page.response.body.close()
        raise DownloadError(
            DownloadErrorCode.ERROR_RESPONSE,
            f"{client.display_name} answered with an error in place of data.",
        )
    return page


type PageRecords = tuple[Page, list[bytes]]  # a page, and those of its records that are new


@dataclass(frozen=True)
class OffsetPaginator:
    """Requests pages that overlap, so that an insertion, deletion or reordering is detected."""

    client: HttpClient
    portal: Portal
    url: str
    initial_page: Page | None = None  # the unpaginated response, whose order may differ

    def __iter__(self) -> Iterator[PageRecords]:
        first_page = self._fetch_from(0)
        page = first_page
        with first_page.response.body:
            new_records = page.content.records
            yield page, new_records
        overlap_size = min(MAX_OVERLAP_RECORDS, max(len(new_records) // 2, 1))
        record_count = len(new_records)
        while self._has_next_page(page, new_records):
            overlap = page.content.records[-overlap_size:]
            is_second_page = page is first_page
            page = self._fetch_from(record_count - len(overlap), first_page)
            with page.response.body:
                records = page.content.records
                if is_second_page and records == new_records and self._is_static_file(page):
                    break
                if records[: len(overlap)] != overlap:
                    raise _create_inconsistency_error(self.client, "their overlap differs")
                if self._get_modified_time(page) != self._get_modified_time(first_page):
                    raise _create_inconsistency_error(self.client, "their update times differ")
                new_records = records[len(overlap) :]
                record_count += len(new_records)
                yield page, new_records
        if page.indicates_more_records:
            raise _create_truncation_error(self.client, "the server omits the remaining records")

    def _fetch_from(self, offset: int, first_page: Page | None = None) -> Page:
        page_url = self.portal.build_page_url(self.url, offset, self.initial_page)
        return _fetch_page(self.client, page_url, first_page)

    def _has_next_page(self, page: Page, new_records: list[bytes]) -> bool:
        """Without a flag, only a page with nothing new is the last: a server may cap the size."""
        if self.portal.more_records_flag and not self.portal.flags_more_records(page):
            return False
        return bool(new_records)

    def _get_modified_time(self, page: Page) -> str | None:
        return page.response.headers.get(self.portal.modified_header or "")

    def _is_static_file(self, page: Page) -> bool:
        """Whether a response that ignores the offset is a plain file at a portal-like path."""
        is_portal = self._get_modified_time(page) or self.portal.more_records_flag
        return not (
            is_portal or page.appears_partial or page.record_count in self.portal.page_sizes
        )


@dataclass(frozen=True)
class LinkPaginator:
    """Follows next links, within the origin that served the first page."""

    client: HttpClient
    url: str
    first_page: Page

    def __iter__(self) -> Iterator[PageRecords]:
        page = self.first_page
        client = replace(self.client, required_origin=urls.get_origin(page.response.url))
        duplicate_detector = DuplicateDetector(client)
        visited_urls = {urls.copy_credentials(self.url, page.response.url)}
        record_count = 0
        empty_page_count = 0
        while True:
            with page.response.body:
                records = page.content.records
                duplicate_detector.add_page(page)
                yield page, records
            record_count += len(records)
            empty_page_count = 0 if records else empty_page_count + 1
            is_total_reached = record_count == page.total
            if not (link := page.next_link):
                if page.indicates_more_records:
                    raise _create_truncation_error(client, "a page lacks its next link")
                break
            if page.has_unconditional_next_link and (is_total_reached or not records):
                break
            if is_total_reached and not records:
                break
            next_url = urls.resolve_link(page.response.url, link)
            client.validate_origin(next_url)
            next_url = urls.copy_credentials(self.url, next_url)
            if next_url in visited_urls or empty_page_count > MAX_EMPTY_PAGES:
                raise _create_loop_error(client)
            visited_urls.add(next_url)
            page = _fetch_page(client, next_url, self.first_page)
        duplicate_detector.validate_no_overlap()


def _create_loop_error(client: HttpClient) -> DownloadError:
    return DownloadError(
        DownloadErrorCode.PAGINATION_LOOP,
        f"The pages of {client.display_name} repeat or never end. {EXPORT_ADVICE}",
    )


class DuplicateDetector:
    """Distinguishes pages that repeat or overlap from a dataset that has equal records."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self._page_hashes: set[int] = set()
        self._record_hashes: set[int] = set()
        self._has_duplicates_within_page = False
        self._has_duplicates_across_pages = False

    def add_page(self, page: Page) -> None:
        records = page.content.records
        record_hashes = set(map(hash, records))
        page_hash = hash(tuple(records))
        # A run of equal records can fill two pages. The stated total then bounds the download.
        may_repeat = not records or (len(record_hashes) == 1 and page.total is not None)
        if page_hash in self._page_hashes and not may_repeat:
            raise _create_loop_error(self._client)
        self._has_duplicates_within_page |= len(record_hashes) < len(records)
        self._has_duplicates_across_pages |= not self._record_hashes.isdisjoint(record_hashes)
        self._page_hashes.add(page_hash)
        self._record_hashes |= record_hashes

    def validate_no_overlap(self) -> None:
        if self._has_duplicates_across_pages and not self._has_duplicates_within_page:
            raise _create_inconsistency_error(self._client, "a record is on two pages")


def _merge_pages(client: HttpClient, paginator: OffsetPaginator | LinkPaginator) -> Response:
    with ExitStack() as cleanup:
        body = cleanup.enter_context(client.create_temporary_file())
        first_page = _write_pages(client, iter(paginator), body)
        cleanup.pop_all()
    return replace(first_page.response, body=body)


def _write_pages(client: HttpClient, pages: Iterator[PageRecords], output: IO[bytes]) -> Page:
    """Write one CSV table or JSON array, and return the first page.

    Envelopes are dropped: their timestamps and links would make every snapshot differ.
    """
    first_page, records = next(pages)
    csv_header = first_page.content.csv_header
    separator = b"" if csv_header else b",\n"
    total = first_page.total
    record_count = len(records)
    # Beside a next link, a `total` that the first page already reaches counts only that page.
    if total == record_count and first_page.next_link:
        total = None
    output.write((csv_header or b"[") + separator.join(records))
    for page_number, (page, records) in enumerate(pages, start=2):
        if page_number > MAX_PAGES:
            raise _create_loop_error(client)
        if page.content.csv_header != csv_header:
            raise _create_inconsistency_error(client, "their columns or formats differ")
        if total is not None and page.total not in (None, total):
            raise _create_inconsistency_error(client, "their stated totals differ")
        if records:
            output.write((separator if record_count else b"") + separator.join(records))
        record_count += len(records)
        if total is not None and record_count > total:
            raise _create_inconsistency_error(client, "they exceed the stated total")
        client.validate_size(output.tell())
    if total is not None and record_count < total:
        raise _create_truncation_error(client, "its pages have fewer records than the stated total")
    if not csv_header:
        output.write(b"]\n")
    return first_page
