"""A scheduled run never loses the last good result, and never reveals a secret."""

import os
import re
import shutil
import signal
import subprocess
import time
from datetime import date, timedelta

import pytest
import yaml
from support import (
    BIN_DIRECTORY,
    ROOT,
    extract_text,
    is_running,
    list_days,
    make_event_log,
    make_yearly_table,
    send_slowly,
    wait_until,
)

from eventrate.archive.archive import Archive
from eventrate.archive.run import Run

DAYS = list_days("2016-01-01", "2020-12-31", 3)


@pytest.fixture
def published(project, feed):
    feed.body = make_event_log(DAYS).encode()
    project.configure(source=feed.url, timeout_seconds=0.3)
    project.run()
    return project


@pytest.mark.parametrize("etag", [True, False])
def test_only_new_bytes_make_new_run(project, feed, etag):
    feed.etag = etag
    feed.body = make_event_log(DAYS).encode()
    project.configure(source=feed.url)
    project.run()
    downloads = len(feed.gets)
    assert project.run_and_list_rules() == set()
    assert len(feed.gets) == downloads + (not etag)
    project.run("--forceall")
    assert len(project.runs) == 1
    feed.body += b"9999,2018-05-05,here\n"
    project.run()
    assert (len(project.runs), project.read_json("summary")["data"]["count"]) == (2, len(DAYS) + 1)
    assert len(feed.gets) == downloads + 2 + (not etag)


def test_failing_source_leaves_latest_unchanged(published, feed):
    valid_body = feed.body
    latest = published.latest
    responses = [
        (404, valid_body + b"9999,2018-05-05,here\n", "download"),
        (200, valid_body + valid_body.partition(b"\n")[2], "source_changed"),
        (200, valid_body.replace(b"date", b"when"), "read_data"),
        (200, make_event_log(DAYS[200:]).encode(), "source_changed"),
    ]
    for feed.status, feed.body, expected_cause in responses:
        assert published.run_expecting_failure() == [expected_cause]
        assert published.latest == latest
    assert published.run_expecting_failure() == ["source_changed"]
    published.run("--config", "offline=true")
    assert published.runs == [latest]
    published.run("--config", "accept_shrinkage=true")
    assert published.read_json("summary")["changes"]["events"]["removed"] == 200
    assert published.run_and_list_rules() == set()


def test_elapsed_time_alone_completes_period(project):
    """The two time zones are always a day or two apart."""
    project.environment["TZ"] = "<-12>12"
    today = date.fromisoformat(project.call(["date", "+%F"]).strip())
    end = date(today.year - 2, 12, 31)
    (project.directory / "log.csv").write_text(
        make_event_log(list_days(f"{end.year - 1}-01-01", str(end)))
    )
    project.configure(source="log.csv", settle_days=(today + timedelta(1) - end).days)
    project.run()
    assert list(project.read_table("counts").status) == ["used", "provisional"]
    project.environment["TZ"] = "<+14>-14"
    project.run()
    assert list(project.read_table("counts").status) == ["used", "used"]
    assert project.run_and_list_rules() == set()


def test_run_recovers_from_kill_in_each_rule(published, feed):
    feed.body += b"9999,2018-05-05,here\n"
    published.cores = "2"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    for rule in (
        "download",
        "parse",
        "aggregate",
        "fit_moving_rate",
        "draw_figures",
        "write_report",
        "publish",
    ):
        with subprocess.Popen(
            published.build_command(), cwd=published.directory, start_new_session=True, **pipes
        ) as run:
            assert any(line.startswith(f"localrule {rule}:") for line in run.stdout), rule
            time.sleep(0.02)
            os.killpg(run.pid, signal.SIGKILL)
        assert run.returncode == -signal.SIGKILL
        assert Run(published.latest).verify() == []
        assert published.status["ok"] is None
    published.run()
    assert published.read_json("summary")["data"]["count"] == len(DAYS) + 1
    assert len(published.runs) == 2


def test_run_recovers_from_full_disk(published, feed, tmp_path_factory):
    """On a small file system of the test's own, which fills at a different point each time."""
    disk = tmp_path_factory.mktemp("disk")
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", disk], capture_output=True
    ).returncode:
        pytest.skip("this user may not mount a file system")
    try:
        shutil.copytree(published.directory, disk / "project", symlinks=True)
        published.directory = disk / "project"
        for number, spare in enumerate([0, 30_000, 150_000, 400_000], 1):
            feed.body += f"9{number},2018-05-05,here\n".encode()
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - spare))
            assert published.run_expecting_failure()[0] == "disk_full"
            for page in published.results.parent.glob("**/index.html"):
                assert "Failed" in page.read_text()
            assert Run(published.latest).verify() == []
            (disk / "filler").unlink()
        published.run()
        assert published.read_json("summary")["data"]["count"] == len(DAYS) + number
    finally:
        subprocess.run(["umount", disk], check=True)


def test_read_only_archive_gives_one_error(published, program):
    """Without its power to ignore permissions, root is like any user."""
    user = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    options = ["results/job/latest/report.html", "--config", "title=Reworded"]
    published.call([*user, *published.build_command(*options)])
    published.results.chmod(0o555)
    (message,) = re.findall(
        "eventrate: .*", published.call([*user, *published.build_command()], code=1)
    )
    assert re.match("eventrate: error: .*results/job.*permission denied", message)


def test_slow_download_ends_on_sigterm(project, feed):
    feed.respond = lambda request: send_slowly(request, feed)
    project.configure(source=feed.url, timeout_seconds=100)
    with subprocess.Popen(
        project.build_command(), cwd=project.directory, stderr=subprocess.DEVNULL
    ) as run:
        while not feed.gets and run.poll() is None:
            time.sleep(0.05)
        run.terminate()
        try:
            assert run.wait(timeout=30)
        finally:
            run.kill()
    assert not list(project.resources.glob("snapshots/*"))


def test_concurrent_run_is_rejected(project, feed):
    feed.body = make_event_log(DAYS).encode()
    feed.stall = True
    project.configure(source=feed.url, timeout_seconds=60)
    with subprocess.Popen(
        project.build_command(), cwd=project.directory, stderr=subprocess.DEVNULL
    ) as first:
        while not feed.gets and first.poll() is None:
            time.sleep(0.05)
        try:
            assert "Another run is already working" in project.run_expecting_error()
        finally:
            feed.released.set()
    assert (first.returncode, len(project.runs)) == (0, 1)


def test_secrets_reach_no_output_or_file(project, feed):
    feed.body = make_event_log(DAYS).encode()
    url = feed.url.replace("//", "//ann:SECRET1@") + "?token=SECRET2&more=${MORE}"
    url = url.replace("/events", "/$KEY/events")
    project.environment |= {"MORE": "SECRET3+&", "KEY": "SECRET5 é"}
    project.configure(source=url, alert={"command": "true SECRET4"})
    output = project.run() + project.run("--report", "snakemake.html")
    sent = "/SECRET5%20%C3%A9/events.csv?token=SECRET2&more=SECRET3%2B%26"
    assert feed.gets == [(sent, "Basic YW5uOlNFQ1JFVDE=")]
    feed.status = 403
    output += project.run("--config", f"source={url}", code=1)
    assert "SECRET" not in output
    files = [
        path
        for path in project.directory.rglob("*")
        if path.is_file() and path.name != "config.yaml"
    ]
    assert [path for path in files if re.search(rb"SECRET\d", path.read_bytes())] == []


def test_pending_alert_survives_new_data_and_failed_analysis(project):
    table = project.directory / "counts.csv"
    history = "year,n\n" + "".join(f"{year},{50 + year % 5}\n" for year in range(2005, 2020))
    command = 'test -e ready && echo "$EVENTRATE_PERIOD: $EVENTRATE_MESSAGE" >> sent'
    project.configure(source="counts.csv", columns={"count": "n"}, alert={"command": command})
    table.write_text(history + "2020,120\n")
    assert "alert.command exited with 1" in project.run_expecting_error()
    assert [failure["cause"] for failure in project.status["failures"]] == ["alert_delivery"]
    assert all("exited with 1" in page for page in read_index_pages(project))

    table.write_text(history + "2020,120\n2021,52\n2022,250\n2023,51\n")
    assert "2 alerts are pending" in project.run_expecting_error()
    assert [alert["period"] for alert in project.read_json("summary")["alerts"]] == ["2022"]
    assert "250 is unusually high" in project.read_report_text("</header>")
    assert "250 is unusually high" in read_index_pages(project)[1]

    (project.directory / "ready").touch()
    valid_table = table.read_text()
    table.write_text(valid_table.replace("year,n", "year,PRIVATE"))
    assert "PRIVATE" in project.run_expecting_error()
    sent = (project.directory / "sent").read_text()
    assert re.findall(r"(\d+): (\d+) is unusually high", sent) == [("2020", "120"), ("2022", "250")]
    assert [failure["cause"] for failure in project.status["failures"]] == ["read_data"]
    assert "PRIVATE" in (project.directory / project.status["log"]).read_text()
    assert "PRIVATE" not in str(project.status)
    for page in read_index_pages(project):
        assert project.status["log"] in page and "PRIVATE" not in page

    table.write_text(valid_table)
    project.run("--config", "alert={timeout_seconds: 5}")
    assert (len(project.runs), (project.directory / "sent").read_text()) == (2, sent)
    assert not any("ended with an error" in page for page in read_index_pages(project))


def read_index_pages(project):
    return [
        extract_text((path / "index.html").read_text())
        for path in (project.results, project.results.parent)
    ]


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGINT])
def test_stop_signal_ends_alert_command(project, stop_signal):
    make_yearly_table([50, 52, 49, 51, 50, 200]).to_csv(
        project.directory / "counts.csv", index=False
    )
    pid_file = project.directory / "pid"
    command = "sleep 100 & echo $! > pid.partial; mv pid.partial pid; wait"
    project.configure(source="counts.csv", columns={"count": "n"}, alert={"command": command})
    with subprocess.Popen(
        project.build_command(), cwd=project.directory, stderr=subprocess.DEVNULL
    ) as run:
        try:
            wait_until(pid_file.exists, timeout_seconds=100)
            run.send_signal(stop_signal)
            assert run.wait(timeout=30)
        finally:
            run.kill()
    wait_until(lambda: not is_running(int(pid_file.read_text())))
    assert [failure["cause"] for failure in project.status["failures"]] == ["stopped"]
    assert [alert.period for alert in Archive(project.results).outbox.list_pending()] == ["2015"]


def read_recipes(language):
    return re.findall(
        rf"```{language}\n(.*?)```", (ROOT / "docs/scheduling.md").read_text(), re.DOTALL
    )


def test_cron_recipe_runs_in_bare_environment(project):
    (project.directory / ".venv").symlink_to(BIN_DIRECTORY.parent)
    (project.directory / "log.csv").write_text(make_event_log(DAYS))
    project.configure(source="log.csv")
    command = (
        read_recipes("crontab")[0]
        .split(maxsplit=5)[5]
        .replace("/srv/rates", str(project.directory))
    )
    project.environment = {
        "HOME": str(project.directory),
        "LOGNAME": "user",
        "PATH": "/usr/bin:/bin",
        "SHELL": "/bin/sh",
    }
    project.call(["/bin/sh", "-c", command])
    assert project.read_json("summary")["data"]["count"] == len(DAYS)


def test_github_recipe_keeps_rows_out_of_git(project, program):
    (project.directory / "log.csv").write_text(make_event_log(DAYS).replace("here", "PRIVATE"))
    project.configure(source="log.csv", columns={"id": "id"})
    project.run()
    git = program("git")
    step = yaml.safe_load(read_recipes("yaml")[-1])["jobs"]["report"]["steps"][-1]
    setup = f"""git init -q -b main . && git init -q --bare -b main remote.git
        cp {ROOT}/.gitignore .
        git remote add origin remote.git && git config push.autoSetupRemote true
        git -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m Start"""
    for script in (setup, step["run"], step["run"]):
        project.call(["bash", "-e", "-c", script])
    project.call([git, "clone", "-q", "-c", "core.autocrlf=true", "remote.git", "clone"])
    project.directory /= "clone"
    assert project.call([git, "rev-list", "--count", "HEAD"]) == "2\n"
    files = project.call([git, "ls-files"]).split()
    assert not [name for name in files if re.search("snapshots|work|ledger|parquet", name)]
    assert b"\r\n" in (project.latest / "tables/counts.csv").read_bytes()
    (project.latest / ".DS_Store").touch()
    assert "every file matches" in project.run_cli("verify")
    # The next job has no snapshots, and still notices a source that has shrunk.
    project.configure(source="log.csv", columns={"id": "id"})
    (project.directory / "log.csv").write_text(make_event_log(DAYS[200:]))
    assert project.run_expecting_failure() == ["source_changed"]


def test_systemd_and_github_recipes_pass_linters(project, program):
    (project.directory / ".venv").symlink_to(BIN_DIRECTORY.parent)
    units = [project.directory / name for name in ("eventrate.service", "eventrate.timer")]
    for unit, text in zip(units, read_recipes("ini"), strict=True):
        unit.write_text(text.replace("/srv/rates", str(project.directory)))
    assert project.call([program("systemd-analyze"), "verify", *units]) == ""
    (project.directory / "workflow.yml").write_text(read_recipes("yaml")[-1])
    assert project.call([program("actionlint"), "workflow.yml"]) == ""
