"""The verify, reproduce and prune commands, and the comparison with the previous run."""

import gzip
import hashlib
import json
import shutil
import tarfile

import pandas as pd
import pytest
from support import ROOT, extract_text, list_days, make_event_log

from eventrate.archive.reproduction import rebuild_results
from eventrate.archive.run import Run
from eventrate.files import hash_json

DAYS = list_days("2016-01-01", "2020-12-31", 3)


@pytest.fixture
def published_project(project):
    (project.directory / "log.csv").write_text(make_event_log(DAYS))
    project.configure(source="log.csv", columns={"id": "id"})
    project.run()
    return project


def edit_file(path, edit):
    path.chmod(0o644)
    path.write_text(edit(path.read_text()))


def test_verify_lists_each_damaged_file(published_project):
    assert "every file matches" in published_project.run_cli("verify")
    (snapshot,) = (published_project.resources / "snapshots").glob("*.gz")
    assert gzip.decompress(snapshot.read_bytes()) == make_event_log(DAYS).encode()
    assert snapshot.stem == hashlib.sha256(make_event_log(DAYS).encode()).hexdigest()
    edit_file(published_project.latest / "tables/counts.csv", lambda text: text + "\n")
    (published_project.latest / "figures/counts.png").unlink()
    (published_project.latest / "extra").touch()
    snapshot.unlink()
    output = published_project.run_cli("verify", "results/job/latest", code=1)
    for defect in (
        "tables/counts.csv differs",
        "counts.png is missing",
        "extra is not in",
        snapshot.name,
    ):
        assert defect in output
    published_project.run("--config", "interval=0.8")
    assert published_project.read_json("summary")["changes"]["damaged"]
    edit_file(published_project.latest / "manifest.json", lambda text: text.replace("2200", "2201"))
    assert "manifest.json differs" in published_project.run_cli("verify", "job", code=1)


def test_reproduce_compares_bytes_or_values_by_environment(published_project):
    (published_project.directory / "log.csv").unlink()
    assert "byte for byte" in published_project.run_cli("reproduce", "--cores", "2")

    def edit_manifest(**fields):
        manifest = published_project.read_json("manifest") | fields
        del manifest["checksum"]
        edit_file(
            published_project.latest / "manifest.json",
            lambda _: json.dumps(manifest | {"checksum": hash_json(manifest)}),
        )

    edit_manifest(versions=published_project.read_json("manifest")["versions"] | {"numpy": "1.0"})
    output = published_project.run_cli("reproduce")
    assert "numpy: 1.0 then" in output and "numbers in every table match" in output
    edit_manifest(as_of="2021-01-05")
    assert "tables/posterior.csv differs in column shape" in published_project.run_cli(
        "reproduce", code=1
    )


def test_reproduce_separates_other_code_from_damage(project):
    with tarfile.open(ROOT / "tests/stored/format-1.tar.xz") as archive:
        archive.extractall(project.directory, filter="tar")
    # With this `as_of`, the last year is provisional, as though other code had judged it so.
    manifest = project.read_json("manifest") | {"as_of": "2021-01-05"}
    del manifest["checksum"]
    manifest["checksum"] = hash_json(manifest)
    edit_file(project.latest / "manifest.json", lambda _: json.dumps(manifest))
    output = project.run_cli("reproduce", code=3)
    assert "install eventrate 0.1.0 at git commit 089efcadf34d" in output
    assert "tables/" not in output
    damaged = shutil.copytree(project.results, project.results.with_name("copy"), symlinks=True)
    edit_file(
        damaged / "runs" / project.latest.name / "tables/counts.csv", lambda text: text + "\n"
    )
    output = project.run_cli("reproduce", code=1)
    assert "tables/counts.csv differs" in output and "install eventrate 0.1.0" in output


def test_changes_decompose_the_estimate_by_cause(published_project):
    rows = make_event_log(DAYS).splitlines()
    rows[5] = "4,2017-07-07,here"
    del rows[9:12]
    rows += [
        "a,2018-02-02,here",
        "b,2018-02-03,here",
        *(f"n{d},{d},here" for d in list_days("2021-01-01", "2021-12-31")),
    ]
    (published_project.directory / "log.csv").write_text("\n".join(rows))
    published_project.configure(
        source="log.csv", columns={"id": "id"}, prior={"shape": 100, "rate": 1}
    )
    published_project.run()
    changes = published_project.read_json("summary")["changes"]
    old_shape = len(DAYS) + 0.5
    assert changes["events"] == {"new": 365, "late": 2, "removed": 3, "redated": 1}
    assert [row["period"] for row in changes["periods"]] == ["2016", "2017", "2018", "2021"]
    assert [setting["key"] for setting in changes["config"]] == ["prior"]
    assert {effect["cause"]: effect["change"] for effect in changes["effects"]} == pytest.approx(
        {
            "late": 2 / 5,
            "removed": -3 / 5,
            "periods": (old_shape + 364) / 6 - (old_shape - 1) / 5,
            "prior": (old_shape + 463.5) / 7 - (old_shape + 364) / 6,
        }
    )
    effects = {effect["cause"]: effect["change"] for effect in changes["headline_effects"]}
    old, new = (Run(run).summary["estimate"]["mean"] for run in published_project.runs)
    assert list(effects)[:2] == ["past", "periods"]
    assert sum(effects.values()) == pytest.approx(new - old)
    assert changes["files"] == [{"source": "log.csv", "change": "changed"}]
    assert not list(published_project.results.glob("runs/**/*.parquet"))
    index = (published_project.results / "index.html").read_text()
    assert all(run.name in index for run in published_project.runs) and index.count("<circle") == 2


def test_runs_with_another_unit_or_filter_are_not_compared(published_project):
    (published_project.directory / "people.csv").write_text("population\n1000\n")
    published_project.run("--config", "exposure={source: people.csv}")
    changes = published_project.read_json("summary")["changes"]
    assert (changes["effects"], changes["headline_effects"]) == ([], [])
    assert not changes["same_unit"]
    assert "so they are not compared" in published_project.read_report_text()
    published_project.run("--config", "filter={place: here}")
    assert (published_project.results / "index.html").read_text().count("<circle") == 1


def test_edited_query_is_a_changed_setting(project, feed):
    for where, days in (("all", DAYS), ("recent", DAYS[300:])):
        feed.body = make_event_log(days).encode()
        project.configure(source=f"{feed.url}?$where={where}")
        project.run()
    changes = project.read_json("summary")["changes"]
    assert ([setting["key"] for setting in changes["config"]], changes["events"]) == (
        ["source"],
        None,
    )
    assert "in a part of the URL that is not published" in project.read_report_text()


def test_renamed_filter_value_stops_the_run(project):
    text = make_event_log(DAYS).replace("here", "Fatal")
    project.configure(source="log.csv", filter={"place": ["Fatal", "K"]})
    (project.directory / "log.csv").write_text(text + "last,2020-12-31,K\n")
    project.run()
    (project.directory / "log.csv").write_text(
        text.replace("Fatal", "Killed") + "last,2020-12-31,K\n"
    )
    assert "filter" in project.run_expecting_error()
    assert [failure["cause"] for failure in project.status["failures"]] == ["source_changed"]
    assert len(project.runs) == 1


def test_damage_does_not_block_later_runs(published_project):
    first = published_project.latest
    (snapshot,) = published_project.resources.glob("snapshots/*.gz")
    snapshot.chmod(0o644)
    snapshot.write_bytes(snapshot.read_bytes()[:100])
    edit_file(first / "manifest.json", lambda text: text[:50])
    published_project.run()
    assert published_project.latest != first and Run(published_project.latest).verify() == []
    assert (
        first.name
        in extract_text((published_project.results / "index.html").read_text()).partition(
            "Damaged"
        )[2]
    )
    output = published_project.run_cli("verify", "--all", code=1)
    assert "manifest.json differs" in output and "every file matches" in output


def test_boston_ids_match_despite_padding(project, feed, real_data):
    project.configure(source=feed.url, columns={"date": "shooting_date", "id": "incident_num"})
    for year in (2022, 2025):
        feed.body = (real_data / f"events/boston-shootings-{year}.csv").read_bytes()
        project.run()
    events = project.read_json("summary")["changes"]["events"]
    # As raw text, 7 numbers vanish and 10 arrive late. One of each is the same number, padded.
    assert (events["removed"], events["late"]) == (6, 9)


def test_only_prune_deletes_from_the_archive(published_project):
    (published_project.directory / "log.csv").write_text(make_event_log(DAYS[1:]))
    published_project.run()
    published_project.run("--delete-all-output")
    assert "Would delete" in published_project.run_cli("prune", "job", "--keep", "1")
    assert published_project.run_cli("verify", "--all").count("every file matches") == 2
    newest = published_project.latest
    for snapshot in published_project.resources.glob("snapshots/*"):
        snapshot.touch()  # as a fresh clone has them
    published_project.run_cli("prune", "results/job", "--keep", "1", "--yes")
    assert published_project.runs == [newest] and sorted(
        path.suffix for path in published_project.resources.glob("snapshots/*")
    ) == [".gz", ".history", ".json", ".ledger"]
    assert "every file matches" in published_project.run_cli("verify")
    published_project.run()
    assert published_project.runs == [newest]


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/stored").glob("*.tar.xz")), ids=lambda path: path.name
)
def test_runs_stored_by_a_release_still_open(project, stored):
    with tarfile.open(stored) as archive:
        archive.extractall(project.directory, filter="tar")
    assert "every file matches" in project.run_cli("verify")
    # Later releases may refine other models, but the constant rate is exact.
    rebuilt = rebuild_results(Run(project.latest), thread_count=1)
    for name in ("counts", "posterior", "updates", "sensitivity", "checks", "draws"):
        pd.testing.assert_frame_equal(
            rebuilt.all_tables[name], project.read_table(name), check_dtype=False
        )
    first = project.latest
    (project.directory / "log.csv").write_text(
        (project.directory / "log.csv").read_text() + "late,2019-05-05\n"
    )
    project.run()
    changes = project.read_json("summary")["changes"]
    assert (changes["previous"], changes["events"]["late"]) == (first.name, 1)


def test_verify_rejects_a_newer_format(published_project):
    edit_file(
        published_project.latest / "manifest.json",
        lambda text: text.replace('"format": 2', '"format": 99'),
    )
    assert "newer eventrate" in published_project.run_cli("verify", code=1)
