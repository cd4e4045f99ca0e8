"""What is made again after a change, and that no run is published that its config did not make."""

import os
import shutil

import pytest
from support import ROOT, list_days, make_event_log

DAYS = list_days("2017-01-01", "2020-12-31", 2)
LOG = make_event_log(DAYS).replace("here", "CA") + make_event_log(DAYS[::5]).partition("\n")[
    2
].replace("here", "OR")


@pytest.fixture
def published(project):
    (project.directory / "log.csv").write_text(LOG)
    project.configure(source="log.csv", filter={"place": "CA"})
    project.run()
    return project


def read_posterior_shape(project):
    return project.read_table("posterior")["shape"].iloc[-1]


def test_only_affected_rules_rerun(project):
    for year in (2018, 2019, 2020):
        days = list_days(f"{year}-01-01", f"{year}-12-31")
        (project.directory / f"{year}.csv").write_text(make_event_log(days))
    (project.directory / "people.csv").write_text("population\n1000\n")
    config = {"source": "20*.csv", "exposure": {"source": "people.csv"}}
    project.configure(**config)
    project.run()
    (project.directory / "2018.csv").touch()
    assert project.run_and_list_rules() == set()
    config["exposure"]["unit"] = "resident"
    project.configure(**config, title="Reworded", events="falls")
    rules = project.run_and_list_rules()
    assert "write_report" in rules and not rules & {
        "download",
        "parse",
        "aggregate",
        "update_posterior",
    }
    assert (
        "per resident a year" in project.read_report_text()
        and "falls" in project.read_report_text()
    )
    project.configure(**config, prior={"mean": 0.3, "weight": 1})
    rules = project.run_and_list_rules()
    assert {"check_prior", "update_posterior", "write_report"} <= rules and not rules & {
        "download",
        "parse",
        "aggregate",
    }
    # The same size and modification time, but other content.
    path = project.directory / "2019.csv"
    stat = path.stat()
    path.write_text(path.read_text().replace("2019-06-01", "2018-06-01"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert project.run("--rerun-triggers", "mtime").count("rule parse:") == 1
    assert list(project.read_table("counts")["count"]) == [366, 364, 366]
    assert len(list(project.resources.rglob("posterior.pickle"))) == 1
    shutil.copy(path, project.directory / "2019 (1).csv")
    assert project.run_expecting_failure() == ["read_data"]


def test_restored_backup_cannot_keep_old_filter(published):
    backup = published.directory / "backup"
    for name in ("results", "resources"):
        shutil.copytree(published.directory / name, backup / name, symlinks=True)
    published.configure(source="log.csv", filter={"place": "OR"})
    published.run()
    for name in ("results", "resources"):
        shutil.rmtree(published.directory / name)
        shutil.copytree(backup / name, published.directory / name, symlinks=True)
    published.configure(source="log.csv", filter={"place": "OR"}, title="Oregon")
    published.run()
    assert published.read_json("manifest")["config"]["filter"] == {"place": ["OR"]}
    assert read_posterior_shape(published) == len(DAYS[::5]) + 0.5


def test_touch_cannot_keep_old_prior(published):
    config = {"source": "log.csv", "filter": {"place": "CA"}, "prior": {"shape": 9, "rate": 1}}
    published.configure(**config)
    published.run("--touch")
    published.configure(**config, title="After the touch")
    published.run()
    assert read_posterior_shape(published) == len(DAYS) + 9


def test_lost_or_edited_work_files_are_rebuilt(published):
    published.find_work_file("posterior.pickle").unlink()
    published.run("--config", "title=Lost")
    assert read_posterior_shape(published) == len(DAYS) + 0.5
    indexes = [published.results / "index.html", published.results.parent / "index.html"]
    for index in indexes:
        index.unlink()
    published.run("--config", "title=Lost")
    assert all(index.exists() for index in indexes) and len(published.runs) == 2
    published.find_work_file("posterior.pickle").write_bytes(b"edited")
    assert published.run_expecting_failure("--config", "title=Edited") == ["analysis"]
    published.run("--config", "title=Edited")
    assert read_posterior_shape(published) == len(DAYS) + 0.5


def test_earlier_config_makes_new_run(published):
    published.run("--config", "filter={place: OR}")
    published.run()
    assert (len(published.runs), read_posterior_shape(published)) == (3, len(DAYS) + 0.5)


def test_edited_code_reruns_however_it_is_imported(project):
    for name in ("scripts", "profiles"):
        shutil.copytree(ROOT / name, project.directory / name)
    project.environment["PYTHONPATH"] = str(project.directory / "scripts")
    shutil.copy(ROOT / "Snakefile", project.directory)
    analysis_directory = project.directory / "scripts/eventrate/analysis"
    with (analysis_directory / "posterior.py").open("a") as module:
        module.write("\nfrom .offset import OFFSET\n")
    (project.directory / "log.csv").write_text(LOG)
    project.configure(source="log.csv")
    for offset in (1, 2):
        (analysis_directory / "offset.py").write_text(f"OFFSET = {offset}\n")
        assert "update_posterior" in project.run_and_list_rules()
    assert project.read_json("summary")["changes"]["code_changed"]


def test_two_config_files_with_sources_are_rejected(project):
    for name in "ab":
        (project.directory / f"{name}.csv").write_text(LOG)
        (project.directory / f"{name}.yaml").write_text(f"source: {name}.csv\ntitle: {name}\n")
    assert "each set `source`" in project.run_expecting_error("--configfile", "a.yaml", "b.yaml")
    assert not (project.directory / "results").exists()
