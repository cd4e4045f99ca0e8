# The rate over time, and what is forecast from it.

lazy from eventrate.analysis.backtest import run_backtest
lazy from eventrate.analysis.before_after import compare_before_after
lazy from eventrate.analysis.forecast import forecast_counts
lazy from eventrate.analysis.moving import fit_moving_rate
lazy from eventrate.analysis.projection import project_year


rule fit_moving_rate:
    """Fit the time model: trend, temporary fluctuation, season, holidays and noise."""
    input:
        counts=paths.COUNTS / "counts.pickle",
    output:
        paths.MODEL / "moving.pickle",
    log:
        paths.MODEL / "fit_moving_rate.log",
    localrule: True
    params:
        prior=plan.get_setting("prior"),
        interval_probability=plan.get_setting("interval"),
    run:
        with plan.start_job(wildcards, log):
            save_result(fit_moving_rate(**load_results(input), **params), output[0])


rule forecast_counts:
    """Forecast the counts of the coming periods, under each model."""
    input:
        counts=paths.COUNTS / "counts.pickle",
        posterior=paths.MODEL / "posterior.pickle",
        moving=paths.MODEL / "moving.pickle",
    output:
        paths.MODEL / "forecasts.pickle",
    log:
        paths.MODEL / "forecast_counts.log",
    localrule: True
    params:
        forecast_settings=plan.get_setting("forecast"),
        interval_probability=plan.get_setting("interval"),
    run:
        with plan.start_job(wildcards, log):
            save_result(forecast_counts(**load_results(input), **params), output[0])


rule project_year:
    """Project the total of a year that is still running."""
    input:
        counts=paths.COUNTS / "counts.pickle",
        moving=paths.MODEL / "moving.pickle",
    output:
        paths.MODEL / "projection.pickle",
    log:
        paths.MODEL / "project_year.log",
    localrule: True
    params:
        forecast_settings=plan.get_setting("forecast"),
        settle_days=plan.get_setting("settle_days"),
        interval_probability=plan.get_setting("interval"),
    run:
        with plan.start_job(wildcards, log):
            save_result(project_year(**load_results(input), **params), output[0])


rule run_backtest:
    """Predict each period from the earlier ones, and test the latest for an anomaly."""
    input:
        counts=paths.COUNTS / "counts.pickle",
        moving=paths.MODEL / "moving.pickle",
    output:
        paths.MODEL / "backtest.pickle",
    log:
        paths.MODEL / "run_backtest.log",
    localrule: True
    params:
        prior=plan.get_setting("prior"),
        forecast_settings=plan.get_setting("forecast"),
        alert_settings=plan.get_setting("alert"),
        interval_probability=plan.get_setting("interval"),
    run:
        with plan.start_job(wildcards, log):
            save_result(run_backtest(**load_results(input), **params), output[0])


rule compare_before_after:
    """Compare what followed a date with what the earlier data forecast."""
    input:
        counts=paths.COUNTS / "counts.pickle",
        checks=paths.MODEL / "checks.pickle",
    output:
        paths.MODEL / "before_after.pickle",
    log:
        paths.MODEL / "compare_before_after.log",
    localrule: True
    params:
        prior=plan.get_setting("prior"),
        intervention=plan.get_setting("before_after"),
        suppress_below=plan.get_setting("suppress_below"),
        interval_probability=plan.get_setting("interval"),
        seed=plan.get_setting("seed"),
    run:
        with plan.start_job(wildcards, log):
            save_result(compare_before_after(**load_results(input), **params), output[0])
