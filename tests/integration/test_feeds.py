"""HTTP retries, URL variables and redaction, and checks for duplicated rows."""

import gzip
import json
import random
import time
from base64 import urlsafe_b64encode
from contextlib import nullcontext
from email.utils import formatdate

import numpy as np
import pandas as pd
import pytest
from support import list_days, make_event_log, send_slowly

from eventrate import Problem, analyse, urls
from eventrate.archive import source_checks
from eventrate.download.errors import DownloadError, DownloadErrorCode
from eventrate.files import hash_json

DAYS = list_days("2016-01-01", "2020-12-31")
BODY = make_event_log(DAYS).encode()
TRUNCATED_GZIP = gzip.compress(BODY)[:-900]
HEX_TOKEN = "9fceb02d0ae598e95dc970b74767f19372d61af8"
UUID = "f4129802-22aa-4437-b9f9-8a8f3b7b2a53"


def count_events(source, **config):
    return analyse(source, timeout_seconds=0.3, **config).counts.total_count


def capture_error(url):
    with pytest.raises(DownloadError) as error:
        count_events(url)
    return error.value


@pytest.mark.parametrize(
    ("response", "expected_code"),
    [
        ((206, {}, BODY[:9000]), DownloadErrorCode.HTTP_STATUS),
        ((200, {"Content-Encoding": "gzip"}, TRUNCATED_GZIP), DownloadErrorCode.INCOMPLETE_BODY),
        ((200, {}, TRUNCATED_GZIP), DownloadErrorCode.INCOMPLETE_BODY),
        ((200, {"Content-Length": len(BODY)}, BODY[:9000]), DownloadErrorCode.INCOMPLETE_BODY),
        ((408, {}, b""), DownloadErrorCode.HTTP_STATUS),
        ((500, {"Retry-After": "soon"}, b""), DownloadErrorCode.HTTP_STATUS),
    ],
    ids=["206", "gzip-encoding", "gzip-file", "content-length", "408", "500"],
)
def test_transient_error_gets_three_attempts(feed, response, expected_code):
    feed.script = [response] * 4 + [(200, {"Content-Encoding": "gzip"}, gzip.compress(BODY))]
    assert capture_error(feed.url).code == expected_code
    assert len(feed.gets) == 3
    assert count_events(feed.url) == len(DAYS)


@pytest.mark.parametrize(
    ("response", "expected_code"),
    [
        ((204, {}, b""), DownloadErrorCode.HTTP_STATUS),
        ((404, {}, b""), DownloadErrorCode.HTTP_STATUS),
        ((200, {}, b'{"error": {"code": 499}}'), DownloadErrorCode.ERROR_RESPONSE),
        ((200, {"Content-Length": 10**12}, b""), DownloadErrorCode.TOO_LARGE),
        ((429, {"Retry-After": 3600}, b""), DownloadErrorCode.RETRY_AFTER_TOO_LONG),
        ((202, {"Retry-After": 3600}, b"{}"), DownloadErrorCode.EXPORT_PENDING),
    ],
    ids=["204", "404", "error-object", "size", "429", "202"],
)
def test_permanent_error_is_not_retried(feed, response, expected_code):
    feed.script = [response]
    assert capture_error(feed.url).code == expected_code
    assert len(feed.gets) == 1


@pytest.mark.parametrize("body", [b"<!DOCTYPE html><p>Sign in", b""])
def test_web_page_or_empty_body_is_rejected(feed, body):
    feed.script = [(200, {}, body)]
    feed.body = BODY
    with pytest.raises(Problem):
        count_events(feed.url)
    assert len(feed.gets) == 1


def test_pending_export_is_polled_beyond_three_attempts(feed):
    feed.script = [(202, {}, b'{"status": "Pending"}')] * 3
    feed.body = BODY
    assert count_events(feed.url) == len(DAYS)


def test_user_agent_includes_contact(feed):
    feed.body = BODY
    count_events(feed.url, contact="desk@example.org")
    assert feed.agents[0].startswith("eventrate/")
    assert feed.agents[0].endswith("(desk@example.org)")


@pytest.mark.parametrize("is_date", [False, True])
def test_retry_after_delays_next_attempt(feed, is_date):
    available_time = int(time.time()) + 2
    headers = {"Retry-After": formatdate(available_time, usegmt=True) if is_date else 2}

    def respond(request):
        if time.time() < available_time:
            return request.answer(429, headers, b"")
        return request.answer(200, {}, BODY)

    feed.respond = respond
    assert count_events(feed.url) == len(DAYS)
    assert len(feed.gets) == 2


def test_low_throughput_stops_download(feed):
    feed.respond = lambda request: send_slowly(request, feed)
    assert capture_error(feed.url).code == DownloadErrorCode.TOO_SLOW


def test_steady_transfer_may_outlast_throughput_window(feed):
    chunk = b"date\n" + b"2020-06-01\n" * 100
    feed.respond = lambda request: send_slowly(request, feed, chunk, 100)
    assert count_events(feed.url, window={"start": 2020, "end": 2020}) == 10_000


def test_unresponsive_server_times_out(feed):
    feed.stall = True
    assert capture_error(feed.url).code == DownloadErrorCode.TIMEOUT


def test_expand_variables_encodes_values_and_skips_parameter_names(monkeypatch):
    monkeypatch.setenv("KEY", "a+b/c d")
    monkeypatch.setenv("limit", "never")
    template = "https://u:${KEY}@h/x?$limit=5&$$app_token=$KEY&$where=a=$b"
    encoded = "a%2Bb%2Fc%20d"
    expected = f"https://u:{encoded}@h/x?$limit=5&$$app_token={encoded}&$where=a=$b"
    assert urls.expand_variables(template) == expected


@pytest.mark.parametrize("variable", ["${not_set}", "$NOT_SET"])
def test_unset_variable_stops_before_any_request(feed, variable):
    with pytest.raises(Problem, match=variable.strip("${}")):
        count_events(f"{feed.url}?key={variable}")
    assert not feed.gets


def test_identity_includes_variables_except_credentials(monkeypatch):
    def get_identity(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return urls.get_identity("https://example.org/a.csv?state=${ST}&token=${T}")

    assert get_identity(ST="CA", T="old") == get_identity(T="new") != get_identity(ST="OR")


def test_redirect_target_is_masked_if_url_has_secret(feed, monkeypatch):
    monkeypatch.setenv("KEY", "SE CRET")
    feed.script = [(302, {"Location": "/files/SE-CRET.csv"}, b"")]
    feed.body = BODY
    (snapshot,) = analyse(feed.url + "?key=${KEY}").snapshots
    assert snapshot.final_url == feed.url.replace("events.csv", "***")


@pytest.mark.parametrize("suffix", ["?k=${KEY}", f"/{UUID}"])
def test_error_omits_secret_that_server_echoes(feed, monkeypatch, suffix):
    monkeypatch.setenv("KEY", UUID)
    feed.body = f"Invalid key {UUID}, please register".encode()
    error = capture_error(feed.url + suffix)
    assert error.code == DownloadErrorCode.ERROR_RESPONSE
    assert UUID not in str(error)


@pytest.mark.parametrize("token", [HEX_TOKEN, HEX_TOKEN.upper(), "1" * 40, UUID, UUID.upper()])
@pytest.mark.parametrize(
    "template",
    [
        "https://example.org/{}/a.csv",
        "https://example.org/export_{}.csv",
        "https://raw.githubusercontent.com/owner/repository/main/{}/a.csv",
        "https://raw.githubusercontent.com.example.org/owner/repository/{}/a.csv",
        "https://example.org/github.com/owner/repository/raw/{}/a.csv",
    ],
)
def test_redact_url_masks_path_token(template, token):
    expected = template.replace("export_", "").format("***")
    assert urls.redact_url(template.format(token)) == expected
    assert urls.redact_url(expected) == expected


@pytest.mark.parametrize(
    "url",
    [
        f"https://raw.githubusercontent.com/owner/repository/{HEX_TOKEN}/a.csv",
        f"https://github.com/owner/repository/raw/{HEX_TOKEN}/a.csv",
        f"https://gitlab.com/group/subgroup/repository/-/raw/{HEX_TOKEN}/a.csv",
    ],
)
def test_redact_url_keeps_public_commit(url):
    assert urls.redact_url(url) == url


@pytest.mark.parametrize("byte_count", [16, 24, 32])
def test_redact_url_masks_random_base64url_tokens(byte_count):
    rng = random.Random(byte_count)
    tokens = [urlsafe_b64encode(rng.randbytes(byte_count)).decode().strip("=") for _ in range(500)]
    redacted = [urls.redact_url(f"https://example.org/d/{token}/a.csv") for token in tokens]
    assert redacted.count("https://example.org/d/***/a.csv") >= 0.97 * len(tokens)


@pytest.mark.parametrize(
    "file_name",
    [
        "fatal-police-shootings-data",
        "NYPD_Shooting_Incident_Data_2022",
        "DisasterDeclarationsSummaries",
    ],
)
def test_redact_url_keeps_descriptive_file_name(file_name):
    url = f"https://example.org/v2/{file_name}.csv"
    assert urls.redact_url(url) == url


def test_sources_that_differ_only_in_masked_token_stay_distinct(feed):
    bodies = {f"/{UUID}": make_event_log(DAYS[:366]), f"/{HEX_TOKEN}": make_event_log(DAYS[366:])}
    feed.respond = lambda request: request.answer(200, {}, bodies[request.path].encode())
    analysis = analyse([feed.url.replace("/events.csv", path) for path in bodies])
    assert analysis.counts.total_count == len(DAYS)
    assert len({snapshot.key for snapshot in analysis.snapshots}) == 2


def test_archive_with_unmasked_token_keeps_shrinkage_check(project, feed):
    feed.body = BODY
    project.configure(source=feed.url.replace("events", UUID))
    project.run()
    for path in project.latest.rglob("*"):
        assert not path.is_file() or UUID.encode() not in path.read_bytes(), path

    # Release 0.2 stored the token in the manifest.
    manifest_path = project.latest / "manifest.json"
    manifest = json.loads(manifest_path.read_text().replace("***", UUID))
    assert UUID in manifest["config"]["source"][0]
    del manifest["checksum"]
    manifest_path.chmod(0o644)
    manifest_path.write_text(json.dumps(manifest | {"checksum": hash_json(manifest)}))
    feed.body = make_event_log(DAYS[400:]).encode()
    assert "has shrunk" in project.run_expecting_error()


@pytest.mark.parametrize(
    ("frequency", "new_counts", "is_rejected"),
    [
        ("Y", [50, 61, 60, 30], False),
        ("Y", [100, 120, 110, 40], True),
        ("Y", [50, 121, 55, 20], True),
        ("Y", [50, 60, 55, 41], True),
        ("W", [50, 61, 60, 58], False),
        ("W", [50, 120, 110, 20], True),
    ],
)
def test_growth_check_distinguishes_repeated_rows_from_late_reports(
    frequency, new_counts, is_rejected
):
    starts = pd.period_range("2019-12-12", periods=4, freq=frequency).start_time
    periods = pd.DataFrame(
        {"period": starts.astype(str), "time": starts.year + starts.day_of_year / 366}
    )
    periods = periods.assign(count_old=[50, 60, 55, 20], count=new_counts, status_old="used")
    with pytest.raises(Problem) if is_rejected else nullcontext() as error:
        source_checks.validate_settled_counts(periods)
    assert not is_rejected or error.value.code.is_growth


def test_first_run_rejects_duplicated_event_log():
    events = pd.DataFrame({"date": pd.to_datetime(np.random.default_rng(0).choice(DAYS, 2000))})
    assert count_events(events) == 2000
    for duplicates in (events, events[events.date >= "2020"]):
        with pytest.raises(Problem) as error:
            count_events(pd.concat([events, duplicates]))
        assert error.value.code == source_checks.SourceChangeCode.ROWS_DOUBLED
    assert count_events(pd.concat([events, events]), accept_growth=True) == 4000
