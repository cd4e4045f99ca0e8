"""Whole runs of the workflow: the results that it must give, and the ways to call it."""

import re
import shutil
import socket

import pandas as pd
import pytest
from support import BIN_DIRECTORY, ROOT, extract_text, list_days, make_event_log, make_yearly_table

import eventrate
from eventrate.archive.run import Run


def read_posterior(project):
    return project.read_table("posterior").set_index("distribution").loc["posterior"]


def assert_seven_year_results(project):
    posterior = read_posterior(project)
    assert list(posterior[["shape", "rate"]]) == [6994, 7.005]
    assert list(posterior[["mean", "sd", "lower", "upper"]]) == pytest.approx(
        [998.43, 11.94, 978.87, 1018.15], abs=0.005
    )
    assert project.read_json("summary")["checks"] == {
        "passed": True,
        "failed": [],
        "borderline": ["trend", "lag1"],
    }
    summary = project.read_json("summary")
    assert not summary["moving"]["changed"]
    forecast = project.read_table("forecast").query("model == 'constant'").iloc[0]
    assert (forecast.lower, forecast.upper) == (943, 1054)
    assert (summary["newest"]["observed"], summary["newest"]["within"]) == (1054, True)


def assert_decade_results(project):
    assert list(read_posterior(project)[["shape", "rate", "mean"]]) == pytest.approx(
        [9336, 9.005, 1036.76], abs=0.005
    )
    assert {"dispersion", "trend"} <= set(project.read_json("summary")["checks"]["failed"])
    with_excluded = project.read_json("summary")["constant"]["including"]
    assert with_excluded["mean"] == pytest.approx(10433 / 10.005)


def test_default_job_follows_post_releases_over_http(project, feed, real_data):
    project.name = "shootings"

    def serve(name):
        feed.body = (real_data / f"fatal-force/{name}.csv").read_bytes()
        project.run("--config", f"source={feed.url}")

    serve("v1-2022-05")
    assert_seven_year_results(project)
    serve("v2-2024-04")
    assert list(read_posterior(project)[["shape", "rate"]]) == [8161, 8.005]
    assert list(project.read_table("counts").status[-3:]) == ["excluded", "used", "partial"]
    projection = project.read_json("summary")["projection"]
    assert projection["lower"] < 1175 < projection["upper"]
    serve("export-2024-12")
    assert_decade_results(project)
    published = [path for path in project.results.rglob("*") if path.is_file()]
    assert not [path for path in published if path.suffix in (".gz", ".parquet", ".pickle")]
    assert not any(b"Person " in path.read_bytes() for path in published)


def test_default_job_runs_offline_and_makes_snakemake_report(project):
    project.name = "shootings"
    project.cores = "all"
    assert "offline copy" in project.run("--config", "offline=true")
    assert_decade_results(project)
    assert "offline copy" in project.read_report_text("</header>")
    assert project.read_json("manifest")["offline_copy"]
    assert "Nothing to be done" in project.run("--config", "offline=true")
    for name in {path.stem for path in (project.latest / "figures").iterdir()}:
        assert all(
            (project.latest / f).exists()
            for f in (f"figures/{name}.svg", f"figures/{name}.png", f"tables/{name}.csv")
        )
    project.run("--report", "snakemake.html", "--config", "offline=true")
    snakemake_report = (project.directory / "snakemake.html").read_text()
    assert "posterior_density.svg" in snakemake_report
    assert "groups_funnel.svg" not in snakemake_report
    assert all(path.stat().st_size for path in project.resources.rglob("[!.]*"))


def test_offline_copy_is_used_only_for_unreachable_host(project, feed):
    (project.directory / "copy.csv").write_text("period,count\n2019,5\n2020,7\n")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/events.csv"
        project.configure(source=url, offline_copies={url: "copy.csv"})
        assert "offline copy" in project.run()
        assert read_posterior(project)["shape"] == 12.5
        assert "cannot be reached" in project.run_expecting_error("--config", f"source={url}?other")
    project.configure(source=feed.url, offline_copies={feed.url: "copy.csv"})
    project.run("--config", "offline=true")
    assert not feed.gets
    feed.status = 404
    assert "HTTP 404" in project.run_expecting_error()
    feed.status = 200
    feed.body = make_event_log(list_days("2019-01-01", "2020-12-31")).encode()
    project.run()
    assert "offline copy" not in project.run("--config", "offline=true")
    assert (read_posterior(project)["shape"], project.read_json("manifest")["offline_copy"]) == (
        731.5,
        False,
    )


def test_invalid_setting_stops_before_any_job(project):
    project.configure(source="log.csv", prior={"shape": 3, "beta": 200})
    assert "prior: `beta`" in project.run_expecting_error()
    assert not project.results.exists()


def test_run_command_wording_and_status(project):
    make_yearly_table([50, 61, 44, 55]).to_csv(project.directory / "log.csv", index=False)
    project.configure(source="log.csv", columns={"count": "n"})

    # Snakemake would take either of these for the workflow's profile.
    for name in ("default", "profiles/default"):
        (project.directory / name).mkdir(parents=True)

    def run_and_read_lines(*options, code=0):
        output = project.run_cli("run", "--configfile", "config.yaml", *options, code=code)
        return [line for line in output.splitlines() if not line.endswith(" ...")]

    answer, where = run_and_read_lines()
    assert answer == f"eventrate: {project.read_json('summary')['answer']}"
    assert where.endswith(f"New run {project.latest.name}. Report: results/job/latest/report.html")
    assert project.status | {"checked": ""} == {
        "checked": "",
        "ok": True,
        "new": True,
        "run": project.latest.name,
    }
    assert "Nothing new" in run_and_read_lines()[1]
    assert (project.status["ok"], project.status["new"]) == (True, False)
    (error,) = run_and_read_lines("--config", "columns={date: when}", code=1)
    assert error.startswith("eventrate: error: log.csv has no column 'when'")
    assert project.status["ok"] is False
    assert run_and_read_lines("--directory", "other")[1].endswith(
        "other/results/job/latest/report.html"
    )
    assert "Nothing new" in run_and_read_lines("results/job/latest/report.html")[1]
    assert "did you mean interval" in run_and_read_lines("--config", "intervall=0.5", code=1)[0]
    assert project.status["ok"] is False
    assert any("Building DAG" in line for line in run_and_read_lines("--verbose", "--dry-run"))
    assert "MissingRuleException" in "".join(run_and_read_lines("--", "no/such/file", code=1))


def test_help_and_version(project):
    assert len(project.run_cli("run", "--help").splitlines()) <= 24
    assert project.run_cli("--version") == f"eventrate {eventrate.__version__}\n"


def test_snakefile_passes_linter(project):
    assert "Congratulations" in project.run("--lint", "--config", "offline=true")


def test_latest_file_target_never_alters_stored_runs(project):
    make_yearly_table([50, 52, 49, 51]).to_csv(project.directory / "counts.csv", index=False)
    project.configure(source="counts.csv", columns={"count": "n"})
    project.run()
    first = project.latest
    target = "results/job/latest/tables/posterior.csv"
    project.configure(source="counts.csv", columns={"count": "n"}, prior={"shape": 8, "rate": 1})
    project.run(target, "--rerun-triggers", "mtime")
    assert read_posterior(project)["shape"] == 210
    assert "Nothing to be done" in project.run(target)
    assert project.run_expecting_failure("results/job/latest/tables/groups.csv") == ["target"]
    project.run("results/job/latest/report.html", "--delete-all-output")
    assert [Run(run).verify() for run in (first, project.latest)] == [[], []]
    project.run(target)
    assert len(project.runs) == 2
    assert Run((project.results / "latest").resolve()).verify() == []


def test_module_runs_under_host_config_and_prefix(project):
    """The host has a config of its own, and none of our profile, so each job is a process."""
    for name, counts in (("ours", [50, 52, 49]), ("hosts", [1, 2, 3])):
        make_yearly_table(counts).to_csv(project.directory / f"{name}.csv", index=False)
    (project.directory / "host.yaml").write_text("source: hosts.csv\ncolumns: {count: n}\n")
    (project.directory / "Snakefile").write_text(
        f"""
module rates:
    snakefile: "{ROOT / "Snakefile"}"
    config: {{"name": "job", "source": "ours.csv", "columns": {{"count": "n"}}}}
    prefix: "out"

use rule * from rates as rates_*

rule copy:
    input: "out/results/job/latest/tables/counts.csv"
    output: "copy.csv"
    default_target: True
    shell: "cp {{input}} {{output}}"
"""
    )
    command = [BIN_DIRECTORY / "snakemake", "--cores", "2", "--configfile", "host.yaml"]
    project.call([*command, "--until", "rates_update_posterior"])
    project.call([*command, "--force-use-threads", "--logger", "eventrate"])
    assert list(pd.read_csv(project.directory / "copy.csv")["count"]) == [50, 52, 49]
    assert "Nothing to be done" in project.call(command)


def test_failed_analysis_does_not_stop_others(project, feed):
    days = list_days("2015-01-01", "2020-12-31")
    surge = [day for day in days if day.year == 2020]
    feed.body = (
        make_event_log(days) + make_event_log(surge).partition("\n")[2].replace("here", "there")
    ).encode()
    analyses = {
        "calm": {"filter": {"place": "here"}},
        "surging": {},
        "wrong-column": {"columns": {"date": "when"}},
        "wrong-file": {"source": "absent.csv"},
    }
    project.configure(source=feed.url, analyses=analyses)
    errors = re.findall("eventrate: error: (.*?):", project.run(code=1))
    assert (errors, len(feed.gets)) == (["wrong-column", "wrong-file"], 1)
    index = (project.directory / "results/index.html").read_text()
    order = re.findall('<section id="(.*?)"', index)
    assert order == ["wrong-column", "wrong-file", "surging", "calm"]
    for project.name, total in (("calm", len(days)), ("surging", len(days) + 366)):
        assert project.read_json("summary")["data"]["count"] == total
        assert project.read_json("summary")["answer"] in extract_text(index)
    assert [alert["period"] for alert in project.read_json("summary")["alerts"]] == ["2020"]
    for name in ("results/calm", "resources/calm"):
        shutil.rmtree(project.directory / name)
    assert "every file matches" in project.run_cli("verify", "surging")


def test_snakemake_report_describes_last_run_after_source_changes(project):
    table_path = project.directory / "counts.csv"
    make_yearly_table([50, 52, 49]).to_csv(table_path, index=False)
    project.configure(source="counts.csv", columns={"count": "n"})
    assert "Run the workflow first" in project.run_expecting_error("--report", "snakemake.html")
    project.run()
    status = project.status
    make_yearly_table([50, 52, 49, 51]).to_csv(table_path, index=False)
    project.run("--report", "snakemake.html")
    assert "posterior_density.svg" in (project.directory / "snakemake.html").read_text()
    assert project.status == status


def test_documented_custom_rule_reruns_when_its_params_change(project):
    section = (ROOT / "docs/python.md").read_text().partition("## Your own rule")[2]
    blocks = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    config, snakefile, script, command = blocks[:4]
    (project.directory / "eventrate").symlink_to(ROOT)
    (project.directory / "config.yaml").write_text(config)
    (project.directory / "Snakefile").write_text(snakefile)
    (project.directory / "plot_target.py").write_text(script)
    make_yearly_table([50, 52, 49, 51]).to_csv(project.directory / "falls.csv", index=False)
    project.name = "falls"
    project.environment["PATH"] = f"{BIN_DIRECTORY}:{project.environment['PATH']}"

    def run_and_read_figure():
        project.call(["sh", "-c", command])
        return (project.directory / "figures/target.png").read_bytes()

    first_figure = run_and_read_figure()
    (project.directory / "config.yaml").write_text(config.replace("target: 40", "target: 45"))
    assert run_and_read_figure() != first_figure
    assert len(project.runs) == 1


def test_result_rule_without_stage_entry_stops_run(project):
    (project.directory / "Snakefile").write_text(
        f"""
include: "{ROOT / "Snakefile"}"

rule forgotten:
    output: paths.MODEL / "forgotten.pickle"
    shell: "false"
"""
    )
    command = [BIN_DIRECTORY / "snakemake", "--cores", "1", "--config", "offline=true", "--", "all"]
    assert "result forgotten has no entry" in project.call(command, code=1)
