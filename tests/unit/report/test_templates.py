"""Every attribute that a template reads exists, even in a branch that no test renders.

mypy does not see templates, so a renamed field would otherwise fail only in a user's report.
Table rows have no declared type, and their columns are not checked.
"""

from functools import cached_property
from types import ModuleType, NoneType, SimpleNamespace
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import pytest
from jinja2 import nodes

from eventrate.analysis.changes import Changes
from eventrate.analysis.completeness.counts import PeriodCounts
from eventrate.analysis.posterior import ConstantRate
from eventrate.analysis.stages import STAGES, AnalysisResults
from eventrate.config import Settings
from eventrate.download.snapshot import Snapshot
from eventrate.report.context import ReportContext
from eventrate.report.summary_schema import RunSummary
from eventrate.report.templating import get_jinja_environment
from eventrate.report.text import check_sentences, forecast_sentences, time_sentences
from eventrate.report.text.answer import Sentence

ENVIRONMENT = get_jinja_environment()
TEMPLATE_NAMES = ENVIRONMENT.list_templates(extensions=["html"])


def unwrap_optional(annotation):
    if isinstance(annotation, TypeAliasType):
        return unwrap_optional(annotation.__value__)
    if get_origin(annotation) is not Union:
        return annotation
    members = set(get_args(annotation)) - {NoneType}
    return unwrap_optional(members.pop()) if len(members) == 1 else None


def get_attribute_type(owner, name):
    """Return the attribute's type, or None if it is unknown. Raise if there is no attribute."""
    if isinstance(owner, ModuleType):
        getattr(owner, name)
        return None
    if not isinstance(owner, type) or owner in (Any, SimpleNamespace):
        return None
    field_types = get_type_hints(owner)
    if name in field_types:
        return unwrap_optional(field_types[name])
    member = getattr(owner, name)
    if isinstance(member, property):
        return unwrap_optional(get_type_hints(member.fget)["return"])
    if isinstance(member, cached_property):
        return unwrap_optional(get_type_hints(member.func)["return"])
    return None


VARIABLE_TYPES = {
    **{name: get_attribute_type(AnalysisResults, name) for name in STAGES},
    "answer": list[Sentence],
    "changes": Changes,
    "check_sentences": check_sentences,
    "constant_rate": ConstantRate,
    "context": ReportContext,
    "counts": PeriodCounts,
    "forecast_sentences": forecast_sentences,
    "runs": list[RunSummary],
    "settings": Settings,
    "snapshots": list[Snapshot],
    "summary": RunSummary,
    "time_sentences": time_sentences,
}
# Keys that archive/index_pages.py adds to each summary in `runs`.
INDEX_KEYS = {"run", "filter"}


def get_item_type(annotation):
    return get_args(annotation)[0] if get_origin(annotation) is list else None


def infer_type(node, variable_types):
    match node:
        case nodes.Name():
            return variable_types.get(node.name)
        case nodes.Getattr(node=nodes.Name(name="run")) if node.attr in INDEX_KEYS:
            return None
        case nodes.Getattr():
            return get_attribute_type(infer_type(node.node, variable_types), node.attr)
        case nodes.Getitem(arg=nodes.Slice()) | nodes.Filter(name="reverse"):
            return infer_type(node.node, variable_types)
        case nodes.Getitem():
            return get_item_type(infer_type(node.node, variable_types))
    return None


def find_missing_attributes(source):
    """Return the line and name of each missing attribute. Variables are bound in source order."""
    variable_types = dict(VARIABLE_TYPES)
    missing = []
    for node in ENVIRONMENT.parse(source).find_all((nodes.Assign, nodes.For, nodes.Getattr)):
        try:
            match node:
                case nodes.Assign(target=nodes.Name(name=name)):
                    variable_types[name] = infer_type(node.node, variable_types)
                case nodes.For(target=nodes.Name(name=name)):
                    variable_types[name] = get_item_type(infer_type(node.iter, variable_types))
                case nodes.Getattr():
                    infer_type(node, variable_types)
        except AttributeError as error:
            missing.append((node.lineno, error.name))
    return missing


@pytest.mark.parametrize("template_name", TEMPLATE_NAMES)
def test_template_reads_only_existing_attributes(template_name):
    source, _, _ = ENVIRONMENT.loader.get_source(ENVIRONMENT, template_name)
    assert find_missing_attributes(source) == []


@pytest.mark.parametrize(
    "source",
    [
        "{{ moving.change_point.typo }}",
        "{{ summary.newest.typo }}",
        "{{ time_sentences.typo(context) }}",
        "{% set timeline = context.counts.timeline %}{{ timeline.typo }}",
        "{% for revision in changes.periods[1:] %}{{ revision.typo }}{% endfor %}",
    ],
)
def test_find_missing_attributes_detects_a_typo(source):
    assert find_missing_attributes(source) == [(1, "typo")]


def test_table_heading_keeps_a_leading_angle_bracket():
    macros = ENVIRONMENT.from_string(
        '{% from "macros.html" import table %}{% call table(["A", "<5 years"]) %}{% endcall %}'
    )
    assert '<th scope="col">&lt;5 years</th>' in macros.render()
