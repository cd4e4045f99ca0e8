"""Rendering of report.html."""

from collections.abc import Mapping
from typing import Any

from eventrate import provenance
from eventrate.analysis.changes import Changes
from eventrate.analysis.nowcast import DelaySource
from eventrate.download.snapshot import Snapshot
from eventrate.models.predictive_checks import Verdict
from eventrate.report.context import ReportContext
from eventrate.report.rendered_figure import RenderedFigure
from eventrate.report.templating import render_template
from eventrate.report.text import (
    answer,
    before_after_sentences,
    check_sentences,
    forecast_sentences,
    recent_sentences,
    time_sentences,
)

# Replaced by the run's name at publication. User text is HTML-escaped, so it cannot contain this.
RUN_NAME_PLACEHOLDER = "<!--run-->"


def render_report(
    context: ReportContext,
    figures: dict[str, RenderedFigure],
    snapshots: list[Snapshot],
    summary: Mapping[str, Any],
    changes: Changes | None,
) -> str:
    """Return the report as one self-contained HTML page.

    Each stage's result is a template variable with the stage's name.

    Args:
        context: The results and settings.
        figures: The figures to embed, by name. Any that is absent is omitted from the page.
        snapshots: The input files.
        summary: The contents of summary.json. An archived run's has the key `changes`.
        changes: The differences from the previous run, if there is one.
    """
    results = context.results
    return render_template(
        "report.html",
        **results.get_stage_results(),
        context=context,
        settings=context.settings,
        counts=results.counts,
        constant_rate=results.posterior.constant,
        lead=results.lead,
        period_noun=context.period_noun,
        figures=figures,
        snapshots=snapshots,
        summary=summary,
        changes=changes,
        is_archived="changes" in summary,
        run_name=RUN_NAME_PLACEHOLDER,
        environment=provenance.get_environment(),
        answer=answer.build_answer(context),
        before_after_sentences=before_after_sentences,
        recent_sentences=recent_sentences,
        check_sentences=check_sentences,
        forecast_sentences=forecast_sentences,
        time_sentences=time_sentences,
        DelaySource=DelaySource,
        Verdict=Verdict,
    )
