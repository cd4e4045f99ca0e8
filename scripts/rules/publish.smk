# From the finished report to an immutable run, its alerts and the index pages.

lazy from eventrate.archive.index_pages import write_index, write_overview


rule compare_with_previous:
    """Compare with the latest run, and stop if the source's past has shrunk or doubled."""
    input:
        **paths.STAGE_RESULTS,
        vintage=paths.COUNTS / "vintage.json",
        event_index=paths.COUNTS / "event_index.parquet",
    output:
        changes=paths.RUN / "changes.pickle",
    log:
        paths.RUN / "compare_with_previous.log",
    localrule: True
    run:
        with plan.start_job(wildcards, log, Cause.SOURCE_CHANGED) as cache:
            jobs.compare_with_previous(cache, input, output)


rule publish:
    """Add an immutable run with its manifest, and then point `latest` at it."""
    input:
        **paths.STAGE_RESULTS,
        snapshots=plan.find_current(paths.DOWNLOAD / "snapshot.json"),
        vintage=paths.COUNTS / "vintage.json",
        event_index=paths.COUNTS / "event_index.parquet",
        report=paths.RUN / "report.pickle",
    output:
        run=paths.RUN / "published.json",
    log:
        paths.RUN / "publish.log",
    localrule: True
    run:
        with plan.start_job(wildcards, log, Cause.PUBLISH) as cache:
            jobs.publish_run(cache, input, output)


rule deliver_alerts:
    """Run `alert.command` for each pending alert."""
    input:
        run=paths.RUN / "published.json",
        trigger=plan.trigger_if_alerts_pending,
    output:
        run=paths.RUN / "delivered.json",
    log:
        paths.RUN / "deliver_alerts.log",
    localrule: True
    run:
        with plan.start_job(wildcards, log, Cause.ALERT_DELIVERY) as cache:
            jobs.deliver_pending_alerts(cache, input, output)


rule write_index:
    """List every run of an analysis."""
    input:
        plan.find_current(paths.RUN / "published.json"),
    output:
        paths.ARCHIVE / "index.html",
    log:
        paths.WORK / "write_index.log",
    localrule: True
    run:
        with plan.start_job(wildcards, log, Cause.PUBLISH) as cache:
            write_index(cache.archive)


rule write_overview:
    """List every analysis. The page is written again at exit, with any failures."""
    input:
        plan.find_for_every_analysis(paths.RUN / "delivered.json", paths.ARCHIVE / "index.html"),
    output:
        paths.RESULTS / "index.html",
    log:
        paths.LOGS / "write_overview.log",
    localrule: True
    run:
        write_overview(plan.invocation.results_directory)


rule provide_latest_file:
    """Let a user or another rule ask for one file of the newest run."""
    input:
        plan.find_current(*paths.ALL_OUTPUTS),
        plan.trigger_if_run_is_due,
    output:
        paths.ARCHIVE / "latest/{file}",
    log:
        paths.WORK / "latest-{file}.log",
    wildcard_constraints:
        name=plan.names_with_checkout,
    localrule: True
    run:
        with plan.start_job(wildcards, log, Cause.TARGET) as cache:
            jobs.provide_latest_file(cache, wildcards)


rule fail_analysis:
    """Stand in for an analysis that cannot start, so that the others run and the exit code tells."""
    output:
        paths.STARTUP_FAILURE,
    log:
        paths.LOGS / "{name}.log",
    localrule: True
    run:
        plan.raise_startup_failure(wildcards)
