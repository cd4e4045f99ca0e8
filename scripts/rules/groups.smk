# Comparisons between groups.

lazy from eventrate.analysis.groups.rates import compare_groups


rule compare_groups:
    """Compare the groups' rates with partial pooling, and find rising or unusual groups."""
    input:
        counts=paths.COUNTS / "counts.pickle",
        moving=paths.MODEL / "moving.pickle",
        backtest=paths.MODEL / "backtest.pickle",
    output:
        paths.MODEL / "groups.pickle",
    log:
        paths.MODEL / "compare_groups.log",
    localrule: True
    params:
        group_prior=plan.get_setting("group_prior"),
        reference=plan.get_setting("reference"),
        standard=plan.get_setting("standard"),
        suppress_below=plan.get_setting("suppress_below"),
        alert_settings=plan.get_setting("alert"),
        interval_probability=plan.get_setting("interval"),
        seed=plan.get_setting("seed"),
    run:
        with plan.start_job(wildcards, log):
            save_result(compare_groups(**load_results(input), **params), output[0])
