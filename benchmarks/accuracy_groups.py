"""Print the figures in docs/groups.md: accuracy_groups.py DATA_DIRECTORY [BENCHMARK ...]."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eventrate import Analysis, analyse
from eventrate.models.hierarchical.controls import estimate_treatment_effect
from eventrate.models.hierarchical.overdispersion import Dispersion
from eventrate.models.hierarchical.pooling import fit_pooled_rates

POST_EXPORT = "fatal-force/export-2024-12.csv"
SEED = 2200
INTERVAL_PROBABILITY = 0.9
REPLICATE_COUNT = 100
SITE_COUNT = 300
METRES_PER_DEGREE = 111_000


def print_row(*values: object) -> None:
    print("|", " | ".join(map(str, values)), "|", flush=True)


def format_mean_percentages(results: list[Any]) -> list[str]:
    return [f"{fraction:.1%}" for fraction in np.mean(results, axis=0)]


def analyse_matrix(counts: np.ndarray) -> Analysis:
    """Analyse groups by years. The groups' names sort in row order."""
    group_index, year_index = np.indices(counts.shape).reshape(2, -1)
    names = [f"g{index:05}" for index in group_index]
    frame = pd.DataFrame({"g": names, "year": 2000 + year_index, "n": counts.ravel()})
    return analyse(frame, columns={"group": "g", "count": "n"})


def draw_counts(rng: np.random.Generator, mean: np.ndarray, dispersion: float) -> np.ndarray:
    if dispersion == 1:
        return rng.poisson(mean)
    return rng.negative_binomial(mean / (dispersion - 1), 1 / dispersion)


def measure_pooling(_: Path, rng: np.random.Generator) -> None:
    """Print the coverage, and the pooled squared error over the raw one."""
    for group_count, replicate_count in ((10, 500), (51, 200), (3_000, 10)):
        for mean_rate in (0.5, 50):
            results = []
            for _replicate in range(replicate_count):
                exposure = rng.lognormal(0, 1, group_count)
                true_rate = rng.gamma(3, mean_rate / 3, group_count)
                count = rng.poisson(true_rate * exposure).astype(float)
                pooled = fit_pooled_rates(count, exposure)
                mean, lower, upper = pooled.summarise_posteriors(INTERVAL_PROBABILITY)
                coverage = np.mean((lower <= true_rate) & (true_rate <= upper))
                pooled_error = np.mean((mean - true_rate) ** 2)
                raw_error = np.mean((count / exposure - true_rate) ** 2)
                results.append((coverage, pooled_error, raw_error))
            coverage, pooled_error, raw_error = np.mean(results, axis=0)
            error_ratio = pooled_error / raw_error
            print_row(f"{group_count:,}", mean_rate, f"{coverage:.1%}", f"{error_ratio:.2f}")


def measure_outliers(data_directory: Path, rng: np.random.Generator) -> None:
    """Print the coverage of one outlier's rate, and the estimate for the largest city."""
    for variation in (1e-4, 0.1):
        results = []
        for _ in range(500):
            true_rate = np.append(30, rng.gamma(variation**-2, 10 * variation**2, 199))
            pooled = fit_pooled_rates(rng.poisson(true_rate).astype(float), np.ones(200))
            lower, upper = next(pooled.iterate_posteriors())[0].interval(INTERVAL_PROBABILITY)
            results.append([lower <= 30 <= upper])
        print_row(f"30 among 199 that vary by {variation:.0%}", *format_mean_percentages(results))
    table = analyse(data_directory / POST_EXPORT, columns={"group": "city"}).tables["groups"]
    print(table.iloc[0, :7].to_dict())


def measure_overdispersion(data_directory: Path, rng: np.random.Generator) -> None:
    """Print the homogeneity test's type I error when incidents have several victims."""
    victims = pd.read_csv(data_directory / "events/nypd-shootings-2022.csv")
    incident_index = pd.factorize(victims.INCIDENT_KEY)[0]
    columns = {"date": "OCCUR_DATE", "group": "g"}
    for period in ("year", "month"):
        results = []
        for _ in range(REPLICATE_COUNT):
            randomised = victims.assign(g=rng.integers(10, size=len(victims))[incident_index])
            groups = analyse(randomised, columns=columns, period=period).groups
            results.append([groups and groups.differ])
        print_row(f"Incidents assigned at random, by {period}", *format_mean_percentages(results))


def measure_trends(_: Path, rng: np.random.Generator) -> None:
    """Simulate 40 groups of about 20 events a year for 8 years, of which 4 grow by 15% a year."""
    is_growing = np.arange(40) < 4
    growth = np.where(is_growing, 0.15, 0)
    for dispersion in (1, 3):
        results = []
        for _replicate in range(REPLICATE_COUNT):
            rates = rng.gamma(5, 4, (40, 1)) * (1 + growth[:, None]) ** (np.arange(8) - 3.5)
            groups = analyse_matrix(draw_counts(rng, rates, dispersion)).groups
            assert groups and groups.trends and groups.newest
            table = groups.tables["groups"].sort_values("group")
            true_values = {"": rates.mean(axis=1), "current_": rates[:, -1], "growth_": growth}
            is_covered = np.array(
                [
                    (table[f"{prefix}lower"] <= value) & (value <= table[f"{prefix}upper"])
                    for prefix, value in true_values.items()
                ]
            )
            is_reported = table.group.isin(groups.trends.rising).to_numpy()
            growing_coverage = is_covered[-1, is_growing].mean()
            power = is_reported[is_growing].mean()
            false_discovery_rate = is_reported[~is_growing].sum() / max(is_reported.sum(), 1)
            has_anomaly = bool(groups.newest.unusual)
            coverages = is_covered.mean(axis=1)
            results.append([*coverages, growing_coverage, power, false_discovery_rate, has_anomaly])
        print_row(dispersion, *format_mean_percentages(results))


def measure_forecasts(data_directory: Path, _: np.random.Generator) -> None:
    """Print the scores of rolling-origin forecasts of the states, one year ahead."""
    events = pd.read_csv(data_directory / POST_EXPORT)
    counts = pd.crosstab(events.state, events.date.str[:4]).to_numpy()
    results = []
    for year_count in range(3, 10):
        groups = analyse_matrix(counts[:, :year_count]).groups
        assert groups and groups.trends and groups.trends.forecast
        forecast = groups.trends.forecast
        observed = counts[:, year_count]
        lower, upper = forecast.interval(INTERVAL_PROBABILITY)
        results.append([forecast.crps(observed), (lower <= observed) & (observed <= upper)])
    print_row("51 states: CRPS and coverage", *np.mean(results, axis=(0, 2)).round(3))


def estimate_truncated_effect(
    counts: np.ndarray, is_treated: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Omit the sites with no event before the treatment, as an event log does."""
    is_listed = counts[:, 0] > 0
    count = counts[is_listed].astype(float)
    return estimate_treatment_effect(
        count,
        np.ones_like(count),
        is_treated[is_listed],
        Dispersion.from_poisson(len(count)),
        is_truncated=True,
        interval_probability=INTERVAL_PROBABILITY,
        rng=rng,
    ).ratio


def measure_treatments(_: Path, rng: np.random.Generator) -> None:
    """Print the coverage and the geometric mean estimate when the 20 highest sites are treated."""
    per_site = (SITE_COUNT, 1)
    per_side = (SITE_COUNT, 2)
    scenarios: dict[str, Callable[[], np.ndarray]] = {
        "Gamma, shape 2, mean 5": lambda: rng.gamma(2, 2.5, per_site),
        "Gamma, shape 1, mean 1": lambda: rng.gamma(1, 1, per_site),
        "lognormal, sd 1, median 1": lambda: rng.lognormal(0, 1, per_site),
        "all 3": lambda: np.full(per_site, 3.0),
        "Gamma, mean 10, moving by 25%": lambda: (
            rng.gamma(2, 5, per_site) * rng.gamma(16, 1 / 16, per_side)
        ),
        "Gamma, mean 20, moving by 58%": lambda: (
            rng.gamma(4, 5, per_site) * rng.gamma(3, 1 / 3, per_side)
        ),
    }
    for name, draw_rates in scenarios.items():
        summaries = []
        for true_ratio in (1, 0.7):
            results = []
            for _replicate in range(REPLICATE_COUNT):
                rates = draw_rates() * np.array([1, 0.9])
                before = rng.poisson(rates[:, 0])
                is_treated = np.isin(np.arange(SITE_COUNT), np.argsort(-before)[:20])
                after = rng.poisson(rates[:, 1] * np.where(is_treated, true_ratio, 1))
                counts = np.column_stack([before, after])
                median, lower, upper = estimate_truncated_effect(counts, is_treated, rng)
                results.append((lower <= true_ratio <= upper, np.log(median)))
            coverage, mean_log_ratio = np.mean(results, axis=0)
            summaries.append(f"{coverage:.0%}, {np.exp(mean_log_ratio):.2f}")
        print_row(name, *summaries)


def measure_placebos(data_directory: Path, rng: np.random.Generator) -> None:
    """Print the estimates when the 30 grid squares with most crashes are labelled as treated."""
    crashes = pd.read_csv(data_directory / "events/basel-crashes.csv", sep=";")
    coordinates = crashes["Geo Point"].str.split(",", expand=True).astype(float)
    year = crashes.Unfalljahr
    designs = ((2011, 2014, 2016), (2011, 2017, 2023), (2018, 2021, 2023))
    for squares_per_degree in (500, 1000, 3000):
        grid_index = (coordinates * squares_per_degree).round()
        site = grid_index[0] * 1e6 + grid_index[1]
        summaries = []
        for first_year, treatment_year, last_year in designs:
            is_included = year.between(first_year, last_year)
            counts = pd.crosstab(site[is_included], year[is_included] >= treatment_year).to_numpy()
            highest_sites = np.argsort(-counts[:, 0], kind="stable")[:30]
            is_treated = np.isin(np.arange(len(counts)), highest_sites)
            median, lower, upper = estimate_truncated_effect(counts, is_treated, rng)
            summaries.append(f"{median:.2f} ({lower:.2f} to {upper:.2f})")
        print_row(f"{METRES_PER_DEGREE / squares_per_degree:.0f} m", *summaries)


BENCHMARKS = {
    "pooling": measure_pooling,
    "outliers": measure_outliers,
    "overdispersion": measure_overdispersion,
    "trends": measure_trends,
    "forecasts": measure_forecasts,
    "treatments": measure_treatments,
    "placebos": measure_placebos,
}

if __name__ == "__main__":
    for benchmark_name in sys.argv[2:] or BENCHMARKS:
        BENCHMARKS[benchmark_name](Path(sys.argv[1]), np.random.default_rng(SEED))
