"""Counters for each thread and phase."""
import json
import os
from pathlib import Path

import pytest

import counting
import cuda
import harness
from harness import rows

PAGES = 8192


def counted(threads, event):
    return sum(row["counters"].get(event) or 0 for row in threads)


def per_thread(report, event, name):
    threads = rows(report["threads"], name=name)
    return sorted(counted(rows(threads, tid=tid), event) for tid in {row["tid"] for row in threads})


def phase_faults(folder, env, phase, who):
    harness.preloaded([cuda.program("sampler/phase_faults.c"), phase, who], folder, {**cuda.standin(), **env})
    threads = harness.report(folder)["threads"]
    return [row for row in threads if (row["tid"] == row["pid"]) == (who == "main")]


@pytest.mark.parametrize("level", cuda.LEVELS)
@pytest.mark.parametrize("phase", ["init", "steady", "teardown"])
def test_faults_of_the_calling_thread_are_in_their_phase(tmp_path, level, phase):
    (row,) = rows(phase_faults(tmp_path, cuda.need_level(level), phase, "main"), phase=phase)
    assert row["counters"]["page-faults"] == pytest.approx(PAGES, rel=0.02)
    assert phase != "teardown" or "page-faults" not in row["interpolated"]


@pytest.mark.parametrize("level", cuda.LEVELS)
@pytest.mark.parametrize("phase", ["startup", "steady", "teardown"])
def test_faults_of_a_worker_are_in_their_phase(tmp_path, level, phase):
    env = {**cuda.need_level(level), "PAUSE_MS": 200 if level == "timer" else None}
    threads = phase_faults(tmp_path, env, phase, "worker")
    assert counted(threads, "page-faults") == pytest.approx(PAGES, rel=0.02)
    (row,) = rows(threads, phase=phase)
    # The timer level polls a worker's counts, so a late poll leaves a split that it marks as an estimate.
    is_estimate = level == "timer" and "page-faults" in row["interpolated"]
    assert row["counters"]["page-faults"] == pytest.approx(PAGES, rel=0.25 if is_estimate else 0.02)


def assert_short_threads_are_counted(report, count):
    faults = per_thread(report, "page-faults", "short")
    assert len(faults) == count and 64 <= faults[0] and faults[count // 2] < 80
    assert per_thread(report, "task-clock", "short")[0] >= 300_000
    assert per_thread(report, "context-switches", "short")[count // 10] >= 3


@pytest.mark.parametrize("level", ["system", "user", "timer"])
def test_short_threads_have_their_totals(tmp_path, level):
    harness.preloaded([harness.compiled("sampler/short_threads.c"), 200], tmp_path, cuda.need_level(level))
    assert_short_threads_are_counted(harness.report(tmp_path), 200)


def test_threads_that_are_busy_at_the_exit_need_no_note(tmp_path):
    script = ("import mmap, os, threading\n"
              "flags = mmap.MAP_PRIVATE | mmap.MAP_POPULATE\n"
              "for _ in range(4): threading.Thread(target=mmap.mmap, args=(-1, 64 << 20, flags)).start()\n"
              "os._exit(0)")
    harness.preloaded(["/usr/bin/python3", "-c", script], tmp_path, cuda.need_level("user"))
    assert not rows(harness.report(tmp_path)["notes"], id="faults-cut-short")


def test_short_threads_without_the_library_have_time_and_switches(tmp_path):
    command = ["env", "-u", "LD_PRELOAD", harness.compiled("sampler/short_threads.c"), 200]
    harness.preloaded(command, tmp_path, cuda.need_level("user"))
    report = harness.report(tmp_path)
    times = per_thread(report, "task-clock", "short")
    assert len(times) == 200 and times[20] >= 250_000
    assert per_thread(report, "context-switches", "short")[20] >= 3


@pytest.mark.parametrize("level", ["user", "timer"])
def test_migrations_are_counted_without_privileges(level):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2 or (level == "timer" and not os.path.exists("/proc/self/sched")):
        pytest.skip("needs two CPUs, and at the timer level /proc/PID/sched")
    folder, _ = cuda.preloaded_as_normal_user([harness.compiled("sampler/two_cpus.c"), *cpus[:2], 20, 0],
                                              cuda.need_level(level, normal_user=True))
    threads = harness.report(folder)["threads"]
    assert 39 <= counted(threads, "cpu-migrations") <= 50
    assert counted(threads, "context-switches") >= 39


def test_further_event_is_counted_for_short_threads():
    env = {**cuda.need_level("user", normal_user=True), "GPUPROF_EVENTS": "minor-faults,faults,minor-faults"}
    folder, done = cuda.preloaded_as_normal_user([harness.compiled("sampler/short_threads.c"), 200], env)
    report = harness.report(folder)
    minor = per_thread(report, "minor-faults", "short")
    assert len(minor) == 200 and 64 <= minor[0] and minor[100] < 80
    assert_short_threads_are_counted(report, 200)
    assert "event" not in done.stderr


@pytest.mark.parametrize("who", ["main", "worker"])
def test_further_event_is_split_by_phase(tmp_path, who):
    env = {**cuda.need_level("user"), "GPUPROF_EVENTS": "minor-faults", "PAUSE_MS": 100}
    threads = phase_faults(tmp_path, env, "steady", who)
    assert counted(threads, "minor-faults") == pytest.approx(PAGES, rel=0.04)
    assert counted(rows(threads, phase="steady"), "minor-faults") == pytest.approx(PAGES, rel=0.1)


def test_unknown_and_unavailable_events_are_named_and_the_rest_is_recorded(tmp_path):
    env = {**cuda.need_level("user"), "GPUPROF_EVENTS": "no-such-event,software/config=9999/,minor-faults"}
    done = harness.preloaded([harness.compiled("sampler/busy.c"), 20, 0], tmp_path, env)
    report = harness.report(tmp_path)
    assert "unknown event 'no-such-event'" in done.stderr
    assert "'software/config=9999/' is unavailable" in done.stderr
    assert {"event-unknown", "event-unavailable"} <= {note["id"] for note in report["notes"]}
    assert counted(report["threads"], "minor-faults") > 0 and report["samples"] > 0


def test_event_at_the_timer_level_says_why_it_is_missing(tmp_path):
    done = cuda.preloaded([harness.compiled("sampler/busy.c"), 20, 0], tmp_path,
                          {"GPUPROF_EVENTS": "minor-faults"}, prefix=cuda.perf_refused_prefix())
    threads = harness.report(tmp_path)["threads"]
    assert "'minor-faults' is unavailable" in done.stderr
    assert counted(threads, "page-faults") > 0
    assert all(row["counters"].get("minor-faults") is None for row in threads)


def test_kernel_event_is_refused_rather_than_shown_as_zero():
    if cuda.levels(normal_user=True)[0] != "user":
        pytest.skip("needs a normal user at the user level")
    folder, done = cuda.preloaded_as_normal_user([harness.compiled("sampler/busy.c"), 5, 0],
                                                 {"GPUPROF_EVENTS": "minor-faults:k"})
    assert "'minor-faults:k' is unavailable" in done.stderr and "perf_event_paranoid" in done.stderr
    assert all("minor-faults:k" not in row["counters"] for row in harness.report(folder)["threads"])


def test_cycles_and_instructions_are_counted_where_there_is_a_pmu(tmp_path):
    checks = json.loads(harness.gpuprof("doctor", "--json").stdout)["checks"]
    if not rows(checks, id="hardware-counters", ok=True):
        pytest.skip("this machine has no hardware counters")
    harness.preloaded([harness.compiled("sampler/busy.c"), 50, 0], tmp_path)
    threads = harness.report(tmp_path)["threads"]
    assert counted(threads, "cycles") > 5_000_000 and counted(threads, "instructions") > 5_000_000


@pytest.mark.parametrize("level", ["user", "timer"])
def test_exec_from_a_second_thread_counts_each_part_once(tmp_path, level):
    command = [harness.compiled("sampler/exec_from_thread.c"), harness.compiled("sampler/busy.c"), 40, 0]
    harness.preloaded(command, tmp_path, cuda.need_level(level))
    assert 130e6 < harness.report(tmp_path)["cpu_ns"] < 170e6


def test_hybrid_processor_counts_on_the_type_of_core_that_it_has(tmp_path):
    """The msr PMU, whose event 0 is the time stamp counter, stands in for one type. The other is absent."""
    msr = Path("/sys/bus/event_source/devices/msr/type")
    if not msr.exists():
        pytest.skip("this machine has no msr PMU")
    core = {"cpus": "0", "format/event": "config:0-7"}
    pmus = {"cpu_core": {"type": msr.read_text().strip(), **core}, "cpu_atom": {"type": 4000, **core}}
    env = {**cuda.need_level("kernel"), **counting.sysfs(tmp_path, pmus), "GPUPROF_EVENTS": "cpu/event=0/"}
    harness.preloaded([harness.compiled("sampler/short_threads.c"), 40], tmp_path, env)
    report = harness.report(tmp_path)
    ticks, times = (per_thread(report, event, "short") for event in ("cpu/event=0/", "task-clock"))
    assert len(ticks) == 40 and ticks[0] > 0 and 0.5 < ticks[20] / times[20] < 8
    assert not any(row["scaled"] for row in report["threads"])


def test_further_event_stays_out_of_a_long_exit(tmp_path):
    env = {**cuda.need_level("user"), "GPUPROF_EVENTS": "minor-faults"}
    harness.preloaded([harness.compiled("sampler/leave_memory.c"), 128, "worker"], tmp_path, env)
    threads = harness.report(tmp_path)["threads"]
    assert counted(rows(threads, phase="exit"), "minor-faults") < 0.01 * counted(threads, "minor-faults")
