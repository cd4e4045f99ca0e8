"""Description of the `filter` setting in English."""

from collections.abc import Mapping

from eventrate.config.data_settings import FilterBounds, FilterRule
from eventrate.report.text.formatting import format_filter_value, join_words


def _describe_rule(rule: FilterRule) -> str:
    if not isinstance(rule, FilterBounds):
        return join_words(map(format_filter_value, rule), conjunction="or")
    clauses = []
    if rule.excluded:
        clauses.append(f"not {_describe_rule(rule.excluded)}")
    if rule.min is not None:
        clauses.append(f"at least {rule.min:.12g}")
    if rule.max is not None:
        clauses.append(f"at most {rule.max:.12g}")
    return " and ".join(clauses)


def describe_filter(rules: Mapping[str, FilterRule]) -> str:
    """Return a clause such as: “state” is “CA” and “age” is at most 17.

    Args:
        rules: The rule for each filtered column, by column name.
    """
    clauses = [f"“{column}” is {_describe_rule(rule)}" for column, rule in rules.items()]
    return join_words(clauses, max_items=len(clauses))
