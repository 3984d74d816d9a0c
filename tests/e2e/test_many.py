"""What bounds the collector's memory loses nothing. `make soak` measures the bounds."""
import re

import pytest

import cuda
import harness
import many
import tolerance
from harness import rows, total

THREADS = 6000


@pytest.mark.parametrize("level", ["user", "timer"])
@tolerance.retried
def test_short_threads_are_merged_and_a_long_one_is_not(tmp_path, level):
    report = many.record(tmp_path, "threads", THREADS, cuda.need_level(level))
    merged_count = int(re.match(r"\d+", many.notes(report)["threads-merged"])[0])
    names = list({row["tid"]: row["name"] for row in report["threads"]}.values())
    assert many.launches(report) == THREADS
    assert sum(name.startswith("request-") for name in names) + merged_count == THREADS + 1
    assert names.count("[short threads]") <= merged_count and names.count("stays") == 1
    # A seat is free once the collector has seen its thread end, and a sanitized one may see them all at once.
    if not harness.SANITIZED:
        tolerance.between(0, names.count("[short threads]") / merged_count, 0.99, "the seats for each thread")
    # A seat's wall time is that of its threads, without the time between them.
    own, seats = (sum(row["running_ns"] or 0 for row in report["threads"] if row["name"].startswith(name))
                  for name in ("request-", "[short"))
    tolerance.between(0, seats / merged_count, 10 * own / (THREADS - merged_count) + 1e6,
                      "a thread's running time")
    stays = rows(report["threads"], name="stays")
    assert sum(row["blocked_ns"] or 0 for row in stays) <= sum(row["wall_ns"] or 0 for row in stays)
    its_calls = harness.report(tmp_path, "--thread", "stays")["calls"]
    assert total(its_calls, "count", name="cuCtxSynchronize") == 1
    harness.gpuprof("check", tmp_path, f"calls.cuLaunchKernel.count == {THREADS}")
    for words in (["threads.count < 100000"], ["--thread", "stays", "calls.cuLaunchKernel.count == 0"]):
        done = harness.gpuprof("check", *words[:-1], tmp_path, words[-1], status=2)
        assert "[short threads]" in " ".join((done.stdout + done.stderr).split())


def test_a_stack_that_is_held_outlasts_those_that_are_forgotten(tmp_path):
    report = many.record(tmp_path, "stacks", 8000, cuda.need_level("user"))
    assert report["complete"] and not many.notes(report).keys() & {"damaged", "memory-incomplete"}
    folded = harness.gpuprof("export", "--format", "folded", tmp_path).stdout.splitlines()
    deep = [line for line in folded if ";spin" in line]
    assert len(deep) > 4000
    assert {len(re.findall(r";(?:left|right)\b", line)) for line in deep if ";main;" in line} == {49}
    (site,) = report["allocations"]
    assert report["device"]["leaked_bytes"] == 4096 and site["stack"][-1] == "hold_memory"


def test_a_million_quick_pairs_are_exact(tmp_path):
    pinned = many.record(tmp_path, "allocations", 1_000_000)["pinned"]
    assert (pinned["allocations"], pinned["peak_bytes"], pinned["leaked_bytes"]) == (1_000_000, 4096, 0)


def test_the_gpus_time_of_too_many_kernels_is_summed(tmp_path):
    report = many.record(tmp_path, "traced kernels", 14_000)
    assert many.launches(report) == 14_000 and "kernels-incomplete" in many.notes(report)
    assert rows(report["kernels"], name="[further kernels]")
    times = [row["gpu_ns"] for row in report["kernels"] if row["gpu_ns"]]
    assert sum(times) == 14_000 * min(times)
