"""A download is the whole dataset or an error. The mock servers follow each portal's docs."""

import base64
import csv
import io
import json
import random
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from support import list_days

from eventrate import analyse, urls
from eventrate.download import http, pagination, portals
from eventrate.download.errors import DownloadError, DownloadErrorCode
from eventrate.download.http import HttpClient

DAYS = list_days("2016-01-01", "2020-12-31")
RECORDS = [{"n": index, "date": str(day), "note": 'a "b",\nc'} for index, day in enumerate(DAYS)]
PAGE_SIZE = 500
ARCGIS_PATH = "/arcgis/rest/services/Events/FeatureServer/0/query"


def build_url(feed, path):
    return feed.url.replace("/events.csv", path)


def parse_query(request):
    return dict(parse_qsl(urlsplit(request.path).query))


def encode_csv(records):
    text = io.StringIO()
    csv.writer(text).writerows([RECORDS[0], *(record.values() for record in records)])
    return text.getvalue().encode()


def create_response(document, headers=None):
    body = document if isinstance(document, bytes) else json.dumps(document).encode()
    return 200, headers or {}, body


def count_events(url, **config):
    return analyse(url, **config).counts.total_count


@pytest.fixture
def client(tmp_path):
    return HttpClient("the source", 5, None, tmp_path)


def download_body(client, url):
    response = pagination.download_dataset(client, url).response
    with response.body:
        return b"".join(response.iter_chunks())


def capture_error_code(client, url):
    with pytest.raises(DownloadError) as error:
        download_body(client, url)
    return error.value.code


class SocrataServer:
    """Returns 1,000 rows by default, in no stable order unless one is requested."""

    def __init__(self, max_page_size=PAGE_SIZE):
        self.max_page_size = max_page_size
        self.records = list(RECORDS)

    def __call__(self, request):
        query = parse_query(request)
        first_date = query.get("$where", "")[-11:-1]
        records = [record for record in self.records if record["date"] >= first_date]
        if not query.get("$order", "").endswith(":id"):
            random.Random(request.path).shuffle(records)
        page_size = min(int(query.get("$limit", 1000)), self.max_page_size)
        records = records[int(query.get("$offset", 0)) :][:page_size]
        document = records
        path = urlsplit(request.path).path
        if path.endswith(".csv"):
            document = encode_csv(records)
        elif path.endswith(".geojson"):
            features = [{"type": "Feature", "properties": record} for record in records]
            document = {"type": "FeatureCollection", "features": features, "crs": {"type": "name"}}
        request.answer(*create_response(document))


class ArcGisServer:
    """Flags every page but the last, and describes its fields beside the features."""

    def __init__(self):
        self.records = list(RECORDS)

    def __call__(self, request):
        query = parse_query(request)
        is_geojson = query["f"] == "geojson"
        records = list(self.records)
        if not is_geojson and not query.get("orderByFields", "").endswith("n"):
            random.Random(request.path).shuffle(records)
        remaining = records[int(query.get("resultOffset", 0)) :]
        records = remaining[: min(int(query.get("resultRecordCount", PAGE_SIZE)), PAGE_SIZE)]
        flag = {"exceededTransferLimit": True} if len(remaining) > len(records) else {}
        if is_geojson:
            document = {"features": [{"properties": x} for x in records], "properties": flag}
        else:
            features = [{"attributes": record} for record in records]
            fields = [{"name": name} for name in RECORDS[0]]
            document = {"objectIdFieldName": "n", "fields": fields, "features": features, **flag}
        request.answer(*create_response(document))


# Each takes a page's records and its next link, which is None on the last page.
LINK_STYLES = {
    "json-api": lambda records, link: create_response(
        {"data": records, "links": {"next": link}, "meta": {"generated": time.time()}}
    ),
    "ogc": lambda records, link: create_response(
        {
            "features": records,
            "numberMatched": len(RECORDS),
            "links": [{"rel": "next" if link else "self", "href": link or "self"}],
        }
    ),
    "odata": lambda records, link: create_response({"value": records, "@odata.nextLink": link}),
    "hal": lambda records, link: create_response(
        {"_embedded": {"events": records}, "_links": {"next": {"href": link}}}
    ),
    "count-is-page-size": lambda records, link: create_response(
        {"count": len(records), "next": link, "results": records}
    ),
    "header": lambda records, link: create_response(
        records, link and {"Link": f'</first>; rel="first", <{link}>; rel="next"'}
    ),
}


class LinkServer:
    def __init__(self, create_page=LINK_STYLES["json-api"], base_url=""):
        self.create_page = create_page
        self.base_url = base_url
        self.records = list(RECORDS)

    def __call__(self, request):
        offset = int(parse_query(request).get("offset", 0))
        end = offset + PAGE_SIZE
        link = f"{self.base_url}?offset={end}" if end < len(self.records) else None
        request.answer(*self.create_page(self.records[offset:end], link))


class CkanServer:
    """Always links to offset + limit, even past the last record."""

    def __init__(self):
        self.records = list(RECORDS)

    def __call__(self, request):
        query = parse_query(request)
        offset = int(query.get("offset", 0))
        end = offset + int(query["limit"])
        link = f"/api/3/action/datastore_search?{urlencode(query | {'offset': end})}"
        result = {"records": self.records[offset:end], "limit": end - offset}
        result["_links"] = {"next": link}
        if query.get("include_total") != "false":
            result["total"] = len(self.records)
        request.answer(*create_response({"success": True, "result": result}))


@pytest.mark.parametrize(
    ("resource", "max_page_size", "expected_count"),
    [
        ("abcd-1234.csv", 50_000, len(DAYS)),
        ("abcd-1234.csv?%24limit=1200&$$app_token=x", PAGE_SIZE, len(DAYS)),
        ("abcd-1234.csv?$where=date >= '2018-01-01'&$order=date DESC", PAGE_SIZE, 365 + 365 + 366),
        ("abcd-1234.json", PAGE_SIZE, len(DAYS)),
        ("abcd-1234", PAGE_SIZE, len(DAYS)),
    ],
)
def test_socrata_returns_every_record(feed, resource, max_page_size, expected_count):
    feed.respond = SocrataServer(max_page_size)
    assert count_events(build_url(feed, f"/resource/{resource}")) == expected_count


def test_socrata_grouped_query_is_ordered_by_group():
    url = "https://example.org/resource/a-b.csv?$select=y,count(*)&$group=y"
    parameters = urls.parse_query(portals.SOCRATA.build_page_url(url, 7))
    assert (parameters["$order"], parameters["$offset"]) == ("y", "7")


def test_static_file_at_socrata_path_is_accepted_unless_one_page_long(feed, client):
    url = build_url(feed, "/resource/abcd-1234.csv")
    feed.body = encode_csv(RECORDS)
    assert count_events(url) == len(DAYS)
    feed.body = encode_csv(RECORDS[:1000])
    assert capture_error_code(client, url) == DownloadErrorCode.INCONSISTENT_PAGES


@pytest.mark.parametrize(
    ("server", "path", "date_column"),
    [
        (SocrataServer(), "/resource/abcd-1234.geojson", "properties.date"),
        (ArcGisServer(), f"{ARCGIS_PATH}?f=json&resultRecordCount=1", "attributes.date"),
        (ArcGisServer(), f"{ARCGIS_PATH}?f=geojson", "properties.date"),
        (CkanServer(), "/api/3/action/datastore_search?limit=500", "date"),
    ],
)
def test_merged_file_keeps_column_names_of_single_page(feed, server, path, date_column):
    feed.respond = server
    assert count_events(build_url(feed, path), columns={"date": date_column}) == len(DAYS)


def test_redirect_to_portal_is_paginated(feed):
    feed.script = [(302, {"Location": "/resource/a-b.csv"}, b"")]
    feed.respond = SocrataServer()
    assert count_events(feed.url) == len(DAYS)


@pytest.mark.parametrize("style", LINK_STYLES)
@pytest.mark.parametrize("is_absolute", [False, True])
def test_next_links_are_followed_and_envelopes_dropped(feed, client, style, is_absolute):
    feed.respond = LinkServer(LINK_STYLES[style], feed.url if is_absolute else "")
    assert json.loads(download_body(client, feed.url + "?page=1")) == RECORDS


def test_relative_link_resolves_against_redirect_target(feed, client):
    feed.script = [(302, {"Location": "/v2/events"}, b"")]
    feed.respond = LinkServer(base_url="events;v=2")
    assert json.loads(download_body(client, feed.url)) == RECORDS
    assert feed.gets[-1][0] == "/v2/events;v=2?offset=1500"


def test_csv_pages_merge_under_one_header(feed, client):
    feed.respond = LinkServer(
        lambda records, link: create_response(
            encode_csv(records).rstrip(), link and {"Link": f"<{link}>; rel=next"}
        )
    )
    rows = csv.DictReader(io.StringIO(download_body(client, feed.url).decode()))
    assert [row | {"n": int(row["n"])} for row in rows] == RECORDS


@pytest.mark.parametrize(
    ("query", "expected_request_count"),
    [
        ("limit=500", 4),
        ("limit=500&include_total=false", 5),
        ("limit=1827&include_total=false", 2),
        ("limit=5000", 1),
    ],
)
def test_ckan_ends_at_total_or_empty_page(feed, query, expected_request_count):
    feed.respond = CkanServer()
    assert count_events(f"{feed.url}?{query}") == len(DAYS)
    assert len(feed.gets) == expected_request_count


def test_equal_records_on_several_pages_are_kept(feed, client):
    feed.respond = LinkServer()
    feed.respond.records = [{"date": str(day)} for day in DAYS[:400] for _ in range(3)]
    assert json.loads(download_body(client, feed.url)) == feed.respond.records


@pytest.mark.parametrize("change", ["insert", "delete"])
@pytest.mark.parametrize(
    ("server_type", "path"),
    [
        (SocrataServer, "/resource/abcd-1234.csv"),
        (ArcGisServer, f"{ARCGIS_PATH}?f=json"),
        (CkanServer, "/api/3/action/datastore_search?limit=500"),
    ],
)
def test_dataset_change_between_pages_is_rejected(feed, client, server_type, path, change):
    server = server_type()

    def respond(request):
        if len(feed.gets) == 3:
            server.records[:1] = [RECORDS[0] | {"n": -1}, RECORDS[0]] if change == "insert" else []
        server(request)

    feed.respond = respond
    assert capture_error_code(client, build_url(feed, path)) == DownloadErrorCode.INCONSISTENT_PAGES


def create_page(start, stop, link=None, **metadata):
    return create_response({"data": RECORDS[start:stop], "next": link, **metadata})


NEXT_HEADER = {"Link": "<?p=2>; rel=next"}
INVALID_SEQUENCES = {
    "cycle": ("pagination_loop", create_page(0, 5, "?p=2"), create_page(5, 9, "events.csv")),
    "repeat": ("pagination_loop", create_page(0, 5, "?p=2"), create_page(0, 5, "?p=3")),
    "endless": ("pagination_loop", *(create_page(0, 0, f"?p={index}") for index in range(30))),
    "overlap": ("inconsistent_pages", create_page(0, 5, "?p=2"), create_page(4, 9)),
    "above-total": ("inconsistent_pages", create_page(0, 5, "?p=2", total=8), create_page(5, 9)),
    "below-total": ("truncated", create_page(0, 5, "?p=2", total=10), create_page(5, 9)),
    "lost-link": ("truncated", create_page(0, 5, "?p=2"), create_page(5, 9, has_more=True)),
    "error": ("error_response", create_page(0, 5, "?p=2"), create_response({"error": "quota"})),
    "no-records": ("invalid_page", create_page(0, 5, "?p=2"), create_response({"note": "quota"})),
    "binary": ("invalid_page", create_response(b"PAR1\0\0", NEXT_HEADER)),
    "other-header": (
        "inconsistent_pages",
        create_response(b"a,b\n1,2\n", NEXT_HEADER),
        create_response(b"b,a\n3,4\n"),
    ),
    "http-error": ("http_status", create_page(0, 5, "?p=2"), (404, {}, b"")),
    "not-first-page": ("page_in_url", create_page(5, 9, previous="?p=1")),
}


@pytest.mark.parametrize("name", INVALID_SEQUENCES)
def test_invalid_page_sequence_is_rejected(feed, client, name):
    expected_code, *feed.script = INVALID_SEQUENCES[name]
    assert capture_error_code(client, feed.url) == expected_code


@pytest.mark.parametrize("is_redirect", [False, True])
@pytest.mark.parametrize("replacement", [("127.0.0.1", "localhost"), ("http:", "https:")])
def test_next_page_on_other_origin_is_not_requested(feed, client, replacement, is_redirect):
    target = feed.url.replace(*replacement)
    feed.script = [create_page(0, 5, "?p=2" if is_redirect else target)]
    feed.script.append((302, {"Location": target}, b""))
    assert capture_error_code(client, feed.url) == DownloadErrorCode.CROSS_ORIGIN
    assert len(feed.gets) == (2 if is_redirect else 1)


def test_origin_includes_port():
    origin = urls.get_origin("https://example.org/a")
    assert origin == urls.get_origin("https://EXAMPLE.org:443/b")
    assert origin != urls.get_origin("https://example.org:8443/a")


def test_credentials_are_sent_for_every_page(feed, client):
    feed.respond = LinkServer(base_url=feed.url)
    download_body(client, feed.url.replace("//", "//user:secret@") + "?api_key=abc")
    expected_authorization = "Basic " + base64.b64encode(b"user:secret").decode()
    assert [authorization for _, authorization in feed.gets] == [expected_authorization] * 4
    assert all("api_key=abc" in path for path, _ in feed.gets)


def test_credentials_are_not_sent_to_redirected_host(feed, client):
    other_url = feed.url.replace("127.0.0.1", "localhost")
    feed.script = [(302, {"Location": other_url}, b"")]
    feed.respond = LinkServer(base_url=other_url)
    url = feed.url.replace("//", "//user:secret@") + "?api_key=abc"
    assert json.loads(download_body(client, url)) == RECORDS
    assert not any(authorization or "abc" in path for path, authorization in feed.gets[1:])


def test_size_limit_applies_to_sum_of_pages(feed, client, monkeypatch):
    monkeypatch.setattr(http, "MAX_BYTES", 60_000)
    feed.respond = LinkServer()
    assert capture_error_code(client, feed.url) == DownloadErrorCode.TOO_LARGE
    assert len(feed.gets) > 1


@pytest.mark.parametrize(
    ("links", "has_version"),
    [("<?p=2>; rel=next", False), ("<?p=1>; rel=first", False), ("</>; rel=license", True)],
)
def test_etag_is_version_only_without_pagination(feed, client, links, has_version):
    feed.script = [create_response(RECORDS[:5], {"ETag": '"1"', "Link": links})]
    feed.script.append(create_response(RECORDS[5:9], {"ETag": '"2"'}))
    dataset = pagination.download_dataset(client, feed.url)
    dataset.response.body.close()
    assert (dataset.version is not None) == has_version


@pytest.mark.parametrize(
    ("document", "headers"),
    [
        ({"result": {"records": RECORDS, "total": 5000}}, {}),
        ({"result": {"records": RECORDS, "records_truncated": True}}, {}),
        ({"result": {"records": RECORDS, "limit": len(RECORDS), "include_total": False}}, {}),
        ({"metadata": {"skip": 0, "top": len(RECORDS), "count": 0}, "Disasters": RECORDS}, {}),
        ({"metadata": {"top": 5000, "count": 9000}, "Disasters": RECORDS}, {}),
        ({"meta": {"pagination": {"total_pages": 2}}, "data": RECORDS}, {}),
        ({"data": RECORDS, "nextPageToken": "abc"}, {}),
        ({"data": RECORDS, "next": 2}, {}),
        ({"properties": {"exceededTransferLimit": True}, "features": []}, {}),
        (RECORDS, {"Content-Range": "0-1826/5000"}),
        (RECORDS, {"X-Total-Count": "5000"}),
        (RECORDS[:100], {"X-WP-Total": "5000"}),
        (RECORDS[:100], {"Content-Range": "0-99/*"}),
        ({"metadata": {"resultset": {"count": 5000}}, "results": RECORDS[:25]}, {}),
        ({"hits": {"total": {"value": 5000}, "hits": RECORDS[:10]}}, {}),
        ({"response": {"numFound": 5000, "docs": RECORDS[:10]}}, {}),
        ({"page_metadata": {"hasNext": True}, "results": RECORDS[:100]}, {}),
        ({"done": False, "records": RECORDS[:200]}, {}),
        ({"offset": "itr1/rec2", "records": RECORDS[:100]}, {}),
        ({"message": "data truncated", "epidata": RECORDS[:1000]}, {}),
    ],
)
def test_partial_response_without_next_link_is_rejected(feed, client, document, headers):
    feed.respond = lambda request: request.answer(*create_response(document, headers))
    assert capture_error_code(client, feed.url) == DownloadErrorCode.TRUNCATED


@pytest.mark.parametrize(
    ("query", "metadata"),
    [
        ("", {"top": 5000, "count": 0}),
        ("page=1", {"total": 1827, "limit": 1827}),
        ("start=2016", {}),
    ],
)
def test_complete_response_is_unchanged(feed, client, query, metadata):
    feed.body = json.dumps({"metadata": metadata, "Disasters": RECORDS}, indent=1).encode()
    assert download_body(client, f"{feed.url}?{query}") == feed.body


@pytest.mark.parametrize(
    "query",
    ["offset=10", "offset=0", "%24skip=5", "page=1", "page[number]=2", "cursor=a", "q=x+OFFSET+5"],
)
def test_page_position_in_url_is_rejected(feed, client, query):
    feed.body = encode_csv(RECORDS)
    assert capture_error_code(client, f"{feed.url}?{query}") == DownloadErrorCode.PAGE_IN_URL


@pytest.mark.parametrize(
    ("path", "is_redirect"),
    [
        ("/a.csv?limit=1000", False),
        ("/a.csv?limit=1000", True),
        ("/a.csv?resultRecordCount=1000", False),
        ("/a.csv?q=SELECT+*+FROM+t+LIMIT+1000", False),
        ("/resource/abcd-1234.csv?$query=SELECT date", False),
        ("/resource/alias", False),
    ],
)
def test_row_count_equal_to_url_limit_is_rejected(feed, path, is_redirect):
    feed.body = encode_csv(RECORDS[:1000])
    if is_redirect:
        feed.script = [(302, {"Location": path}, b"")]
    with pytest.raises(DownloadError) as error:
        count_events(feed.url if is_redirect else build_url(feed, path))
    assert error.value.code == DownloadErrorCode.ROW_LIMIT_REACHED
    feed.body = encode_csv(RECORDS[:731])
    assert count_events(build_url(feed, path)) == 731


def test_complete_response_of_typical_page_size_is_accepted(feed, client):
    document = {"totalSize": 1000, "done": True, "offset": 0, "next": None, "data": RECORDS[:1000]}
    feed.body = json.dumps(document).encode()
    assert download_body(client, feed.url) == feed.body
