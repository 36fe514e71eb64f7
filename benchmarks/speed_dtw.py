"""The DTW kernels, compared with dtaidistance, tslearn, aeon, librosa and dtw-python."""

import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.peak import measure_peak_rate
from benchmarks.peer_process import PeerJob
from benchmarks.timing import Row, format_duration, make_comparison_row, measure_interleaved, restrict_to_cores
from recognizer import dtw

N_VALUES = 26
PEER_QUERY_COUNT = 2  # a peer's search time is linear in the queries, so it is measured on these and scaled
SHORT_JOB_REPEAT_COUNT = 200
type Sequences = list[NDArray[np.float64]]

measure_cpu_times = partial(measure_interleaved, clock=time.process_time)


def make_sequences(count: int, min_length: int, max_length: int, rng: np.random.Generator) -> Sequences:
    return [rng.normal(size=(length, N_VALUES)) for length in rng.integers(min_length, max_length + 1, count)]


def make_random_walks(count: int, length: int, rng: np.random.Generator) -> NDArray[np.float64]:
    walks = rng.normal(size=(count, length)).cumsum(axis=1)
    return (walks - walks.mean(axis=1, keepdims=True)) / walks.std(axis=1, keepdims=True)


def make_peer_job(function_name: str, *args: object) -> PeerJob:
    return PeerJob(f"dtw_libraries:{function_name}", *args)


def make_band_options(radius: int | None) -> dict[str, Any]:
    return {} if radius is None else {"window": "band", "radius": radius}


def format_band(radius: int | None) -> str:
    return "" if radius is None else f", band {radius}"


def compare_with_fastest(workload: str, time_s: float, peer_times: Mapping[str, float]) -> Row:
    fastest, *slower = sorted(peer_times, key=peer_times.__getitem__)
    row = make_comparison_row(workload, "Python", time_s, fastest, peer_times[fastest])
    return row._replace(
        baseline=", ".join([row.baseline, *(f"{name} {format_duration(peer_times[name])}" for name in slower)])
    )


def time_distance_matrices(rng: np.random.Generator) -> Iterator[Row]:
    queries, templates = make_sequences(48, 30, 80, rng), make_sequences(512, 30, 80, rng)
    cell_count, job = sum(map(len, queries)) * sum(map(len, templates)), partial(dtw.distances, queries, templates)
    norms = "sqeuclidean", "l1", "cosine"
    peer_job = make_peer_job("compute_distances", queries, templates)
    peer_s, time_s, *norm_times = measure_cpu_times(
        peer_job, job, *(partial(job, norm=n) for n in norms), min_round_count=7
    )
    yield make_comparison_row("distances, 48 by 512 of 30 to 80 slices, l2", "Python", time_s, "dtaidistance", peer_s)
    rate, peak = cell_count * N_VALUES / time_s / 1e9, measure_peak_rate() / 1e9
    yield Row("↳ multiply-adds a second", "", f"{rate:.0f} G", f"one core's peak {peak:.0f} G", f"{rate / peak:.0%}")
    for norm, norm_s in zip(norms, norm_times, strict=True):
        yield make_comparison_row(f"↳ {norm}", "Python", norm_s, "dtaidistance", peer_s)
    for window, radius in (("band", 15), ("band", 2), ("sakoe-chiba", 15)):
        options = {"window": window, "radius": radius}
        fraction = sum(dtw.count_cells(len(q), len(t), **options) for q in queries for t in templates) / cell_count
        window_s, full_s = measure_cpu_times(partial(job, **options), job)
        yield make_comparison_row(
            f"↳ {window} {radius}: {fraction:.0%} of the cells", "Python", window_s, "no window", full_s
        )
    times = measure_cpu_times(*(partial(job, rule=name) for name in dtw.STEP_RULES), min_round_count=1)
    rule_times = dict(zip(dtw.STEP_RULES, times, strict=True))
    slowest = max(rule_times, key=rule_times.__getitem__)
    yield make_comparison_row(
        f"↳ the slowest rule, {slowest}", "Python", rule_times[slowest], "basic", rule_times["basic"]
    )
    subset = templates[:256]
    symmetric_s, full_s = measure_cpu_times(
        partial(dtw.distances, subset), partial(dtw.distances, subset, subset.copy())
    )
    yield make_comparison_row("distances, 256 against each other", "Python", symmetric_s, "as two lists", full_s)
    for n_queries, n_templates, lengths in ((1, 500, (30, 80)), (10, 40, (10, 30)), (2, 128, (300, 800))):
        inputs = make_sequences(n_queries, *lengths, rng), make_sequences(n_templates, *lengths, rng)
        workload = f"distances, {n_queries} by {n_templates} of {lengths[0]} to {lengths[1]} slices"
        jobs = partial(dtw.distances, *inputs), make_peer_job("compute_distances", *inputs)
        time_s, peer_s = measure_cpu_times(*jobs, repeat_count=1 if lengths[0] > 100 else 10)
        yield make_comparison_row(workload, "Python", time_s, "dtaidistance", peer_s)


def time_pair_distance(length: int, radius: int | None, rng: np.random.Generator) -> Row:
    query, template = make_random_walks(2, length, rng)
    peer_jobs = [make_peer_job("compute_pair_distance", query, template, radius, pruning) for pruning in (True, False)]
    job = partial(dtw.distances, [query], [template], norm="sqeuclidean", **make_band_options(radius))
    assert np.isclose(job()[0, 0] * 2 * length, peer_jobs[0]() ** 2)
    time_s, *peer_times = measure_cpu_times(
        job, *peer_jobs, repeat_count=SHORT_JOB_REPEAT_COUNT if length <= 100 else 1
    )
    workload = f"distances, one pair of {length:,} numbers{format_band(radius)}"
    return make_comparison_row(workload, "Python", time_s, "dtaidistance", min(peer_times))


def time_nearest(radius: int | None, rng: np.random.Generator) -> Row:
    length = 128
    queries, templates = make_random_walks(100, length, rng), make_random_walks(5000, length, rng)
    inputs = queries[:PEER_QUERY_COUNT], templates, radius
    peer_jobs = {
        "dtaidistance": make_peer_job("search_with_dtaidistance", *inputs, True),
        "dtaidistance without LB_Keogh": make_peer_job("search_with_dtaidistance", *inputs, False),
        "tslearn": make_peer_job("search_with_tslearn", *inputs),
        "aeon": make_peer_job("search_with_aeon", *inputs),
    }
    job = partial(dtw.nearest, queries, templates, norm="sqeuclidean", **make_band_options(radius))
    assert job().indices[:PEER_QUERY_COUNT, 0].tolist() == peer_jobs["dtaidistance"]()
    time_s, *times = measure_cpu_times(job, *peer_jobs.values(), min_round_count=1)
    scaled = {name: peer_s * len(queries) / PEER_QUERY_COUNT for name, peer_s in zip(peer_jobs, times, strict=True)}
    return compare_with_fastest(f"nearest, 100 in 5,000 of {length} numbers{format_band(radius)}", time_s, scaled)


def time_alignment(length: int, rng: np.random.Generator) -> Row:
    query, template = make_sequences(2, length, length, rng)
    peer_jobs = {
        "librosa": make_peer_job("align_with_librosa", query, template),
        "dtw-python": make_peer_job("align_with_dtw_python", query, template),
        "dtaidistance": make_peer_job("align_with_dtaidistance", query, template),
    }
    assert np.array_equal(dtw.align(query, template).path, peer_jobs["librosa"]()[::-1])
    time_s, *times = measure_cpu_times(
        lambda: dtw.align(query, template).path,
        *peer_jobs.values(),
        budget_s=3,
        repeat_count=SHORT_JOB_REPEAT_COUNT if length <= 100 else 1,
    )
    workload = f"align with its path, {length:,} slices"
    return compare_with_fastest(workload, time_s, dict(zip(peer_jobs, times, strict=True)))


def time_two_cores(rng: np.random.Generator) -> Row:
    queries, templates = make_sequences(48, 30, 80, rng), make_sequences(512, 30, 80, rng)
    with restrict_to_cores(2):
        two_s, one_s = measure_interleaved(
            *(partial(dtw.distances, queries, templates, workers=n) for n in (2, 1)), budget_s=3
        )
    return make_comparison_row("distances, 48 by 512, on two cores", "Python", two_s, "one core", one_s)


def generate_rows(_: Path) -> Iterator[Row]:
    rng = np.random.default_rng()
    with restrict_to_cores(1):
        yield from time_distance_matrices(rng)
        yield from (time_pair_distance(*case, rng) for case in ((100, None), (1000, None), (5000, None), (20_000, 200)))
        yield from (time_nearest(radius, rng) for radius in (12, None))
        yield from (time_alignment(length, rng) for length in (50, 2000))
    yield time_two_cores(rng)
