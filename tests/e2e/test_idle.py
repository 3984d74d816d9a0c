"""The GPU's idle time and its causes, in every command."""
import json
import re

import pytest

import calls
import cuda
import harness
import tolerance
from umon import MS, RUN_IDLE, RUN_WAITS, Recording, cuda_run

EXACT_PROCESS = 1 | 256


def loops():
    return cuda.program("idle/loops.c")


def messages(report):
    return {finding["id"]: finding["message"] for finding in report["findings"]}


def blamed(report, function):
    return sum(cause["wall_ns"] for cause in report["gpu_idle"]["causes"] if function in cause["stack"])


@pytest.mark.parametrize("kind, function, level", [
    ("work", "prepare_batch", None), ("sleep", "read_batch", None), ("work", "prepare_batch", "timer"),
    ("sleep", "read_batch", "timer")])
@tolerance.retried
def test_30_ms_after_each_wait_are_found_under_their_function(tmp_path, kind, function, level):
    output, report = calls.record(tmp_path, [loops(), "starved", kind, 12, 30_000, 10_000],
                                  env=level and cuda.need_level(level))
    planted_ns = int(output)
    tolerance.between(planted_ns, report["gpu_idle"]["wall_ns"], 1.1 * planted_ns, "the idle time")
    tolerance.near(blamed(report, function), planted_ns, planted_ns / 10, "its function's part")
    assert function in messages(report)["gpu-starves"]


def test_work_beside_the_gpu_is_no_starvation(tmp_path):
    _, report = calls.record(tmp_path, [loops(), "starved", "work", 12, 0, 20_000])
    assert "gpu-starves" not in messages(report) and report["gpu_idle"]["percent"] < 20


@tolerance.retried
def test_brief_gaps_keep_their_total_and_cause_in_little_room(tmp_path):
    """The gaps that stand for the others last 9 ms together, and need enough samples."""
    output, report = calls.record(tmp_path, [loops(), "starved", "work", 25_000, 20, 0],
                                  env={**cuda.need_level("user"), "GPUPROF_FREQ": 4999})
    assert int(output) <= report["gpu_idle"]["wall_ns"] and report["gpu_idle"]["percent"] < 100
    tolerance.near(blamed(report, "prepare_batch"), int(output), int(output) / 4, "its function's part")
    assert report["overhead"]["file_bytes"] < 25_000 * 4


def test_a_gpu_that_another_process_feeds_is_not_idle(tmp_path):
    output, report = calls.record(tmp_path, [loops(), "shared", "sleep", 5, 30_000, 0])
    own = harness.report(tmp_path, "--process", report["processes"][0]["pid"])
    assert blamed(report, "read_batch") == 0 and own["gpu_idle"]["wall_ns"] >= int(output)


def starved(directory, gap_ms=30, exact=False):
    """From 100 ms on, eight steps of 100 ms. Each begins with a gap, two thirds running and then asleep."""
    run, thread = cuda_run(Recording(flags=RUN_WAITS | RUN_IDLE), flags=EXACT_PROCESS if exact else 1)
    for start in range(100, 900, 100):
        run.idle(thread, start, start + gap_ms)
        run.idle(thread, start, start + gap_ms + 9, exact=True)
        run.wait(thread, start + gap_ms * 2 // 3, start + gap_ms, "sleep", run.stack("main", "load"))
        run.wait(thread, start + 70, start + 90, "lock", run.stack("main", "join"))
        run.call(thread, "odd" if start % 200 else "even", start + 10, start + 100, kind=10)
        for time in [*range(gap_ms * 2 // 3), *range(gap_ms + 10, 70)]:
            run.sample(thread, start + time + 0.5, run.stack("main", "prepare" if time < gap_ms else "feed"))
    run.idle(thread, 950, 980)
    return run.write(directory)


def causes(report):
    return {(cause["function"], cause["reason"]): cause["wall_ns"] / MS
            for cause in report["gpu_idle"]["causes"]}


def test_the_report_gives_the_cost_and_the_function(tmp_path):
    report = harness.report(starved(tmp_path))
    assert (report["gpu_idle"]["wall_ns"], report["gpu_idle"]["exact"]) == (240 * MS, False)
    assert causes(report) == {("prepare", "running"): 160, ("load", "sleep"): 80}
    assert messages(report)["gpu-starves"].startswith(
        "The GPU starves: it had no work for at least 240 ms, 27% of steady. For 67% of that, the host was "
        "running in prepare.")
    assert "At least 240 ms (26.7% of steady)" in harness.gpuprof("report", tmp_path).stdout


@pytest.mark.parametrize("options, running, asleep", [
    (["--from", "310ms", "--to", "425ms"], 30, 15), (["--range", "odd"], 40, 40),
    (["--steady-end", "215ms"], 35, 10)])
def test_filters_cut_the_gaps(tmp_path, options, running, asleep):
    report = harness.report(starved(tmp_path), *options)
    assert causes(report) == {("prepare", "running"): running, ("load", "sleep"): asleep}
    steady_ns = harness.total(report["phases"], "wall_ns", phase="steady")
    assert report["gpu_idle"]["percent"] == pytest.approx(100 * (running + asleep) * MS / steady_ns)


def test_a_gap_that_does_not_recur_is_no_finding(tmp_path):
    run, thread = cuda_run(Recording(flags=RUN_IDLE))
    for start, end in ((60, 560), (600, 610), (700, 710), (800, 810)):
        run.idle(thread, start, end)
    report = harness.report(run.write(tmp_path))
    assert (report["gpu_idle"]["wall_ns"], report["gpu_idle"]["recurring_ns"]) == (530 * MS, 30 * MS)
    assert "gpu-starves" not in messages(report) and harness.total(report["gpu_idle"]["causes"], "wall_ns",
                                                                   reason=None) == 530 * MS


def test_more_gaps_than_memory_holds_keep_their_total(tmp_path):
    run, thread = cuda_run(Recording(flags=RUN_IDLE))
    for number in range(300_000):
        run.idle(thread, 60 + number * 0.003, 60.001 + number * 0.003)
    assert harness.report(run.write(tmp_path))["gpu_idle"]["wall_ns"] == 296_667_000


@pytest.mark.parametrize("rule, of_bound, of_exact", [
    ("gpu_idle.percent < 20%", 1, 1), ("gpu_idle.percent < 40%", 2, 0), ("gpu_idle.wall > 200ms", 0, 0),
    ("gpu_idle.wall > 400ms", 2, 1), ("gpu_idle.wall == 240ms", 2, 1), ("gpu_idle.percent <= 1x", 2, 0),
    ("gpu_idle.certain_percent < 40%", 0, 0), ("gpu_idle.causes.load < 50ms", 1, 1),
    ("findings.gpu-starves == 0", 1, 1)])
def test_a_lower_bound_passes_no_upper_limit(tmp_path, rule, of_bound, of_exact):
    for exact, status in ((False, of_bound), (True, of_exact)):
        folder = starved(tmp_path / str(exact), exact=exact)
        done = harness.gpuprof("check", folder, "--baseline", folder, rule, status=status)
        assert status != 1 or "load" in done.stdout or "prepare" in done.stdout


@pytest.mark.parametrize("options", [[], ["--phase", "init"], ["--cpu", "0"]])
def test_what_was_not_measured_is_null(tmp_path, options):
    folder = starved(tmp_path) if options else harness.ROOT / "tests/fixtures/format-1.0/standin"
    assert harness.report(folder, *options)["gpu_idle"] is None
    for rule in ("gpu_idle.certain_percent < 20%", "findings.gpu-starves == 0"):
        assert "not measured" in harness.gpuprof("check", folder, *options, rule, status=2).stderr


def test_compare_shows_the_total_and_its_causes(tmp_path):
    text = harness.gpuprof("compare", starved(tmp_path / "a"), starved(tmp_path / "b", 15)).stdout
    assert re.search(r"GPU idle, at least +wall +240 ms +120 ms", text)
    assert re.search(r"idle +prepare running +wall +160 ms +80.0 ms", text)


def test_the_trace_has_each_gap(tmp_path):
    trace = json.loads(harness.gpuprof("export", "--format", "trace", starved(tmp_path)).stdout)
    gaps = harness.rows(trace["traceEvents"], ph="X", name="GPU idle")
    assert [gap["dur"] for gap in gaps] == [30_000] * 8
