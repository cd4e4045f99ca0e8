"""The checks for totals seldom reject a table of independent areas."""

import numpy as np
from count_table_builders import (
    COLUMNS,
    format_counts,
    simulate_counts,
    sum_by_year,
)
from counting import count_files

from eventrate.ingest.issues import AmbiguousInputError


def test_independent_areas_are_seldom_ambiguous():
    rng = np.random.default_rng(0)
    error_count = 0
    for seed in range(25):
        means = rng.lognormal(rng.uniform(0, 7), rng.uniform(0, 1), rng.integers(2, 15))
        counts = simulate_counts(
            seed, **{f"area {index}": mean for index, mean in enumerate(means)}
        )
        try:
            assert count_files(format_counts(counts), columns=COLUMNS).counts == sum_by_year(counts)
        except AmbiguousInputError:
            error_count += 1
    assert error_count <= 1
