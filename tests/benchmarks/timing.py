"""Timing calls, and printing the timings, for the benchmarks."""

import time
from statistics import median, quantiles


def time_call(function, *arguments, **options):
    """Call a function, and return the seconds that it took and its result."""
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def print_timings(title, seconds, more=""):
    """Print one line with the median and the 95th percentile of some durations, followed by `more`."""
    p95 = quantiles(seconds, n=20, method="inclusive")[-1]
    print(
        f"{title:52} median {1000 * median(seconds):7.1f} ms   p95 {1000 * p95:7.1f} ms   n {len(seconds):3} {more}",
        flush=True,
    )
