"""The portals that are paginated by offset, and the URL parameters that select part of a dataset.

Portals that give a link to the next page, such as CKAN and OData services, need no entry here.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from eventrate import urls
from eventrate.download.page import Page

type Parameters = Mapping[str, str]

# Without an extension, only a dataset identifier distinguishes Socrata's path from any other.
SOCRATA_PATH_PATTERN = re.compile(
    r"/(resource|api/id)/([\w-]+\.(csv|json|geojson)|[a-z\d]{4}-[a-z\d]{4})/?$"
)
SOCRATA_LIKE_PATH_PATTERN = re.compile(r"/(resource|api/id)/[\w.-]+/?$")
SOCRATA_DEFAULT_LIMIT = 1000
SOCRATA_PAGE_SIZE = 50_000  # the maximum that every version of the API allows
SOCRATA_AGGREGATE_PATTERN = re.compile(
    r"^\s*distinct\b|\b(count|sum|min|max|avg)\s*\(", re.IGNORECASE
)
ARCGIS_AGGREGATE_PARAMETERS = ("outstatistics", "groupbyfieldsforstatistics")

LIMIT_PARAMETER_PATTERN = re.compile(
    r"[$_]?(limit|rows|top|size|count|num|length|take|max|page_?size|page\[(size|limit)\]"
    r"|(per|max)_?(page|rows|results|records|features)|resultrecordcount)"
)
OFFSET_PARAMETER_PATTERN = re.compile(
    r"[$_]?(offset|skip|resultoffset|start_?(index|row|record)|page\[offset\])"
)
PAGE_PARAMETER_PATTERN = re.compile(r"[$_]?(page([-_]?(number|num|no|index))?|page\[number\])")
CURSOR_PARAMETER_PATTERN = re.compile(r"[$_]?(cursor|skiptoken|page_?token)")
MAX_START_OFFSET = 999  # a larger `start` or `from` may be a year or a timestamp
SQL_LIMIT_PATTERN = re.compile(r"\b(?:limit|top)\s+(\d+)", re.IGNORECASE)
SQL_OFFSET_PATTERN = re.compile(r"\boffset\s+(\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Portal:
    """How to request a portal's records from an offset, in a stable order."""

    offset_parameter: str
    # Takes the URL's parameters and any unpaginated response. A value of None removes a parameter.
    build_parameters: Callable[[Parameters, Page | None], dict[str, str | None]]
    # A portal is recognized by its URL, or by the flag that it sets when more records follow.
    matches_url: Callable[[str], bool] | None = None
    more_records_flag: str | None = None
    modified_header: str | None = None  # changes when any record of the dataset does
    page_sizes: tuple[int, ...] = ()

    def build_page_url(self, url: str, offset: int, initial_page: Page | None = None) -> str:
        parameters = self.build_parameters(urls.parse_query(url), initial_page)
        return urls.update_query(url, parameters | {self.offset_parameter: str(offset)})

    def flags_more_records(self, page: Page) -> bool:
        return bool(self.more_records_flag and page.get_metadata([self.more_records_flag]))


def _is_pageable_socrata_url(url: str) -> bool:
    """A `$query` excludes other parameters, and aggregated rows have no `:id` to order by."""
    parameters = urls.parse_query(url)
    is_aggregated = SOCRATA_AGGREGATE_PATTERN.search(parameters.get("$select", ""))
    has_sort_key = "$group" in parameters or not is_aggregated
    is_socrata = bool(SOCRATA_PATH_PATTERN.search(urlsplit(url).path))
    return is_socrata and has_sort_key and "$query" not in parameters


def _build_socrata_parameters(parameters: Parameters, _: Page | None) -> dict[str, str | None]:
    sort_keys = filter(None, [parameters.get("$order"), parameters.get("$group", ":id")])
    return {"$order": ",".join(sort_keys), "$limit": str(SOCRATA_PAGE_SIZE)}


def _build_arcgis_parameters(parameters: Parameters, page: Page | None) -> dict[str, str | None]:
    """Break ties by object ID. Without `resultRecordCount`, a page has the layer's maximum size."""
    sort_keys = [key for key in parameters.get("orderbyfields", "").split(",") if key.strip()]
    sorted_fields = {key.split()[0].lower() for key in sort_keys}
    is_distinct = parameters.get("returndistinctvalues", "").lower() == "true"
    if page and not is_distinct and not any(map(parameters.get, ARCGIS_AGGREGATE_PARAMETERS)):
        id_fields = map(str, page.get_metadata(["objectidfieldname"]))
        sort_keys += [field for field in id_fields if field.lower() not in sorted_fields]
    return {"orderByFields": ",".join(sort_keys) or None, "resultRecordCount": None}


# https://dev.socrata.com/docs/paging.html
SOCRATA = Portal(
    offset_parameter="$offset",
    build_parameters=_build_socrata_parameters,
    matches_url=_is_pageable_socrata_url,
    modified_header="X-SODA2-Truth-Last-Modified",
    page_sizes=(SOCRATA_DEFAULT_LIMIT, SOCRATA_PAGE_SIZE),
)
# "Query (Feature Service/Layer)" in the ArcGIS REST API reference
ARCGIS = Portal(
    offset_parameter="resultOffset",
    build_parameters=_build_arcgis_parameters,
    more_records_flag="exceededtransferlimit",
)
PORTALS = (SOCRATA, ARCGIS)


def find_portal(url: str, page: Page | None = None) -> Portal | None:
    """Return the portal that `url`, or its response `page`, shows to need pagination by offset."""
    for portal in PORTALS:
        if portal.matches_url and portal.matches_url(url):
            return portal
        if page and portal.flags_more_records(page):
            return portal
    return None


def get_page_positions(url: str) -> list[int]:
    """Return each offset, page number or cursor in `url`, counted so that 0 is the start."""
    parameters = urls.parse_query(url)
    positions = list(map(int, SQL_OFFSET_PATTERN.findall(" ".join(parameters.values()))))
    for name, value in parameters.items():
        if CURSOR_PARAMETER_PATTERN.fullmatch(name):
            positions.append(0 if value in ("", "*", "0") else 1)
        elif not value.isdecimal():
            continue
        elif PAGE_PARAMETER_PATTERN.fullmatch(name):
            positions.append(max(int(value) - 1, 0))
        elif OFFSET_PARAMETER_PATTERN.fullmatch(name) or (
            name in ("start", "from") and int(value) <= MAX_START_OFFSET
        ):
            positions.append(int(value))
    return positions


def get_row_limits(url: str) -> list[int]:
    """Return the row counts at which `url` itself would truncate a response."""
    if find_portal(url):
        return []
    parameters = urls.parse_query(url)
    limits = [
        int(value)
        for name, value in parameters.items()
        if LIMIT_PARAMETER_PATTERN.fullmatch(name) and value.isdecimal()
    ]
    limits += map(int, SQL_LIMIT_PATTERN.findall(" ".join(parameters.values())))
    if not limits and SOCRATA_LIKE_PATH_PATTERN.search(urlsplit(url).path):
        return [SOCRATA_DEFAULT_LIMIT]
    return limits
