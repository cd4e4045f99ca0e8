# How often does this happen, how sure are we, and has it changed?
#
# These rules are the Gamma-Poisson analysis; scripts/rules/ has the others. The wildcards in each
# directory are digests of the data, settings and code behind it (eventrate/workflow/paths.py).

from eventrate.archive.status import Cause
from eventrate.config import AggregationSettings, ParseSettings
from eventrate.workflow import paths
from eventrate.workflow.plan import create_plan
from eventrate.workflow.result_files import load_results, save_result

# A run with nothing to do never imports the numerical libraries.
lazy from eventrate.analysis.checks import check_posterior
lazy from eventrate.analysis.draws import draw_from_posterior
lazy from eventrate.analysis.posterior import update_posterior
lazy from eventrate.analysis.prior import check_prior
lazy from eventrate.workflow import jobs

plan = create_plan(workflow, config, default_config="config/config.yaml")


wildcard_constraints:
    **plan.wildcard_constraints,


rule all:
    """List each stage's result too, so that one that failed or was lost is due again."""
    input:
        plan.find_for_every_analysis(*paths.ALL_OUTPUTS),
        paths.RESULTS / "index.html",


rule download:
    """Store a snapshot of one source, named by its SHA-256."""
    output:
        snapshot=paths.DOWNLOAD / "snapshot.json",
    log:
        paths.DOWNLOAD / "download.log",
    localrule: True
    run:
        with plan.start_job(wildcards, log, Cause.DOWNLOAD) as cache:
            jobs.download_source(cache, wildcards, output)


rule parse:
    """Parse the rows of one snapshot, and account for those that cannot be counted."""
    input:
        snapshot=plan.find_snapshot,
    output:
        table=paths.PARSED / "table.pickle",
        rows=paths.PARSED / "rows.parquet",
    log:
        paths.PARSED / "parse.log",
    threads: plan.get_parse_threads
    params:
        settings=plan.get_settings(ParseSettings),
    run:
        with plan.start_job(wildcards, log, Cause.READ_DATA) as cache:
            jobs.parse_snapshot(cache, input, output, params, threads)


rule aggregate:
    """Count by period, and decide which periods are complete enough to use."""
    input:
        tables=plan.find_current(paths.PARSED / "table.pickle"),
        rows=plan.find_current(paths.PARSED / "rows.parquet"),
    output:
        counts=paths.COUNTS / "counts.pickle",
        vintage=paths.COUNTS / "vintage.json",
        event_index=paths.COUNTS / "event_index.parquet",
    log:
        paths.COUNTS / "aggregate.log",
    localrule: True
    threads: 8
    params:
        settings=plan.get_settings(AggregationSettings),
    run:
        with plan.start_job(wildcards, log, Cause.READ_DATA) as cache:
            jobs.aggregate_tables(cache, input, output, params, threads)


rule check_prior:
    """Prior predictive check: could the prior have produced these counts?"""
    input:
        counts=paths.COUNTS / "counts.pickle",
    output:
        paths.MODEL / "prior.pickle",
    log:
        paths.MODEL / "check_prior.log",
    localrule: True
    params:
        prior=plan.get_setting("prior"),
        interval_probability=plan.get_setting("interval"),
        seed=plan.get_setting("seed"),
    run:
        with plan.start_job(wildcards, log):
            save_result(check_prior(**load_results(input), **params), output[0])


rule update_posterior:
    """Compute Gamma(shape + total count, rate + total exposure)."""
    input:
        counts=paths.COUNTS / "counts.pickle",
    output:
        paths.MODEL / "posterior.pickle",
    log:
        paths.MODEL / "update_posterior.log",
    localrule: True
    params:
        prior=plan.get_setting("prior"),
        interval_probability=plan.get_setting("interval"),
    run:
        with plan.start_job(wildcards, log):
            save_result(update_posterior(**load_results(input), **params), output[0])


rule draw_from_posterior:
    """Take seeded draws, and summarise them as R's `posterior` package does."""
    input:
        posterior=paths.MODEL / "posterior.pickle",
    output:
        paths.MODEL / "draws.pickle",
    log:
        paths.MODEL / "draw_from_posterior.log",
    localrule: True
    params:
        seed=plan.get_setting("seed"),
    run:
        with plan.start_job(wildcards, log):
            save_result(draw_from_posterior(**load_results(input), **params), output[0])


rule check_posterior:
    """Posterior predictive check: does one constant rate describe the series?"""
    input:
        counts=paths.COUNTS / "counts.pickle",
        posterior=paths.MODEL / "posterior.pickle",
    output:
        paths.MODEL / "checks.pickle",
    log:
        paths.MODEL / "check_posterior.log",
    localrule: True
    params:
        interval_probability=plan.get_setting("interval"),
        seed=plan.get_setting("seed"),
    run:
        with plan.start_job(wildcards, log):
            save_result(check_posterior(**load_results(input), **params), output[0])


rule draw_figures:
    """Draw each figure whose table exists, as SVG and PNG."""
    input:
        **paths.STAGE_RESULTS,
    output:
        figures=paths.FIGURES / "figures.pickle",
        images=report(
            directory(paths.IMAGES),
            patterns=["{figure}.svg"],
            category="Figures",
            subcategory="{name}",
        ),
    log:
        paths.FIGURES / "draw_figures.log",
    localrule: True
    threads: 4
    run:
        with plan.start_job(wildcards, log) as cache:
            jobs.draw_figures(cache, input, output, threads)


rule write_report:
    """Write the self-contained page and the summary."""
    input:
        **paths.STAGE_RESULTS,
        vintage=paths.COUNTS / "vintage.json",
        figures=paths.FIGURES / "figures.pickle",
        changes=paths.RUN / "changes.pickle",
    output:
        report=paths.RUN / "report.pickle",
        page=report(paths.RUN / "report.html", category="Report", subcategory="{name}"),
    log:
        paths.RUN / "write_report.log",
    localrule: True
    run:
        with plan.start_job(wildcards, log) as cache:
            jobs.write_report(cache, input, output)


include: "scripts/rules/dynamic.smk"
include: "scripts/rules/groups.smk"
include: "scripts/rules/nowcast.smk"
include: "scripts/rules/publish.smk"
