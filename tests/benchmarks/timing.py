import time
from statistics import median, quantiles


def time_call(function, *arguments, **options):
    started = time.perf_counter()
    result = function(*arguments, **options)
    return time.perf_counter() - started, result


def print_timings(title, seconds, more=""):
    p95 = quantiles(seconds, n=20, method="inclusive")[-1]
    print(
        f"{title:52} median {1000 * median(seconds):7.1f} ms   p95 {1000 * p95:7.1f} ms   n {len(seconds):3} {more}",
        flush=True,
    )
