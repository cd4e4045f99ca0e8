# Periods whose reports are still arriving.

lazy from eventrate.analysis.nowcast import nowcast_periods


rule nowcast_periods:
    """Estimate the final counts of the unfinished periods."""
    input:
        counts=paths.COUNTS / "counts.pickle",
        projection=paths.MODEL / "projection.pickle",
    output:
        paths.MODEL / "nowcast.pickle",
    log:
        paths.MODEL / "nowcast_periods.log",
    localrule: True
    params:
        interval_probability=plan.get_setting("interval"),
    run:
        with plan.start_job(wildcards, log):
            save_result(nowcast_periods(**load_results(input), **params), output[0])
