"""Programs that run under a false clock, or have given up a system call or the cycle counter."""
import json
import sys
import time
from pathlib import Path

import pytest

import calls
import cuda
import harness

LEVELS = pytest.mark.parametrize("level", ["system", "timer"])


def limits():
    driver = cuda.program("guest/clockless_driver.c", "-shared", "-fPIC", link="none")
    return cuda.program("guest/limits.c", driver, link="none")


def filtered(how):
    if harness.run([limits(), how, "true"], status=None).returncode:
        pytest.skip("seccomp filters are not available here")
    return [limits(), how]


def assert_whole(folder, command, level, prefix=(), env=None):
    start_ns = time.monotonic_ns()
    _, report = calls.record(folder, command, status=3, prefix=prefix,
                             env={"GPUPROF_SAMPLER": level, "GPUPROF_FREQ": 1000, **(env or {})})
    took_ns = time.monotonic_ns() - start_ns
    assert report["complete"] and calls.count(report, "cuMemAlloc") == 200
    assert 200 * 200_000 <= harness.total(report["calls"], "wall_ns", name="cuMemAlloc") < took_ns
    assert 0 < harness.total(report["phases"], "wall_ns", phase="exit") < took_ns
    assert all("work" in site["stack"] for site in harness.rows(report["sites"], name="cuMemAlloc"))
    # 100 ms of CPU time, and a kernel may tick only 100 times a second.
    assert report["samples"] >= 8 and harness.total(report["functions"], "total_percent", name="work") > 40


@LEVELS
@pytest.mark.parametrize("how", ["filter", "filter-without-libc", "cycles", "cycles-by-syscall"])
def test_a_program_that_limits_itself_runs_on(tmp_path, how, level):
    if harness.run([limits(), how], status=None).returncode != 3:
        pytest.skip("this kernel has no such limit")
    if how == "filter-without-libc" and "Seccomp:\t2" in Path("/proc/self/status").read_text():
        pytest.skip("a filter that is added to another without libc goes unseen")
    assert_whole(tmp_path, [limits(), how], level)


@LEVELS
def test_a_filter_over_the_collector_too(tmp_path, level):
    assert_whole(tmp_path, [limits()], level, prefix=filtered("filter"))


def test_a_filter_on_top_of_the_one_that_the_collector_has_tried(tmp_path):
    assert_whole(tmp_path, [*filtered("filter"), limits()], "timer", prefix=filtered("harmless-filter"))


@LEVELS
def test_python_frames_are_read_under_a_filter(tmp_path, level):
    script = ("import ctypes\n"
              "def start(): ctypes.CDLL('libcuda.so.1').cuInit(0); sum(range(5_000_000))\nstart()")
    _, report = calls.record(tmp_path, [sys.executable, "-c", script], prefix=filtered("filter"),
                             env={"GPUPROF_SAMPLER": level})
    assert report["complete"] and "start" in harness.rows(report["sites"], name="cuInit")[0]["stack"]


@pytest.fixture(scope="module")
def faketime():
    return next(Path("/usr/lib").glob("**/faketime/libfaketime.so.1"), None) or pytest.skip(
        "libfaketime is not installed")


@LEVELS
@pytest.mark.parametrize("order, setting", [(1, "+15d"), (-1, "-15d")])
def test_a_false_clock_changes_no_figure(tmp_path, faketime, level, order, setting):
    preloads = ":".join(map(str, [harness.LIBRARY, faketime][::order]))
    assert_whole(tmp_path, [limits()], level, env={"LD_PRELOAD": preloads, "FAKETIME": setting})


@pytest.mark.unsanitized("libfaketime is preloaded into gpuprof itself, where it hangs beside ASan")
def test_a_stopped_clock_reaches_the_command_alone(tmp_path, faketime):
    env = {"LD_PRELOAD": faketime, "FAKETIME": "2001-02-03 04:05:06"}
    command = ["sh", "-c", "date +%Y >year; sleep 0.05"]
    done = harness.gpuprof("stat", "--json", "--", *command, cwd=tmp_path, env=env)
    assert (tmp_path / "year").read_text() == "2001\n"
    assert 5e7 < json.loads(done.stdout)["passes"][0]["wall_ns"] < 6e10
