"""The choice of complementary counts to suppress."""

import itertools

import numpy as np

from eventrate.aggregation.suppression import select_suppressed

THRESHOLD = 4
LARGE_COUNT = 1000.0
ENUMERATION_LIMIT = 25


def test_select_suppressed_leaves_small_counts_ambiguous_given_the_rule():
    """Each small count varies among the tables that have the same published form."""
    names = np.array(list("abcde"))
    tables_by_publication = {}
    for counts in itertools.product(range(ENUMERATION_LIMIT), repeat=3):
        count = np.array([*counts, LARGE_COUNT])
        is_suppressed = select_suppressed(count, names, THRESHOLD)
        assert is_suppressed[count < THRESHOLD].all()
        publication = (*np.where(is_suppressed, -1, count), count.sum())
        tables_by_publication.setdefault(publication, []).append(count)
    # The enumeration includes every equivalent table only if the suppressed sum is small.
    equivalence_classes = [
        np.array(tables)
        for (*_, published_large_count, total), tables in tables_by_publication.items()
        if published_large_count > 0 and total < LARGE_COUNT + ENUMERATION_LIMIT
    ]
    assert len(equivalence_classes) > 100
    for tables in equivalence_classes:
        is_small = (tables < THRESHOLD).any(axis=0)
        assert (np.ptp(tables, axis=0)[is_small] > 0).all(), tables
