"""The figures of steps, their filters and their findings, in made recordings."""
import json
import re

import pytest

import harness
import umon
from umon import MS

WITHDRAWN = 1


def add_steps(recording, thread, lengths, start=100, **figures):
    for length in lengths:
        start = recording.steps(thread, start, [length], **figures)
    return start


def made(directory, lengths, **figures):
    recording, thread = umon.cuda_run()
    add_steps(recording, thread, lengths, **figures)
    return recording.write(directory)


@pytest.fixture
def job(tmp_path):
    """Steps 0 and 1 take 100 and 50 ms, step 2 allocates, step 12 sleeps, and the 39 others take 10 ms."""
    recording, thread = umon.cuda_run()
    end = add_steps(recording, thread, [100, 50, *[10] * 10, 60, *[10] * 30])
    recording.call(thread, "cuMemAlloc", 251, 252, umon.ALLOCATION)
    recording.call(thread, "cuLaunchKernel", 100, end - 2, umon.LAUNCH, count=3 * 43, wall=1)
    recording.wait(thread, 351, 401, "io", recording.stack("main", "save"))
    for time in (120, 255, 265, 415, 800):
        recording.sample(thread, time, recording.stack("main", f"at_{time}"))
    return recording.write(tmp_path / "job")


def test_steady_is_divided(job):
    steps = harness.report(job)["steps"]
    assert (steps["source"], steps["count"], steps["warmup_count"], steps["launches"]) == ("calls", 43, 3, 3)
    times = {"before": 50, "warmup": 160, "wall": 450, "outside": 240, "median": 10, "p99": 60, "max": 60}
    assert {key: steps[f"{key}_ns"] / MS for key in times} == times
    [slow] = steps["slow"]
    assert (slow["index"], slow["start_ns"], slow["wall_ns"]) == (12, umon.clock(350), 60 * MS)
    assert slow["cause"] == "waited (io) for 50.0 ms in main \u2192 save"
    assert slow["stack"] == ["main", "save"]
    text = harness.gpuprof("report", job).stdout
    assert "Median 10.0 ms, p99 60.0 ms" in text and slow["cause"] in text


@pytest.mark.parametrize("lengths, warmup_count, drift", [
    ([10] * 20, 0, 0), ([3, 7, *[10] * 18], 0, 0), ([2, 40, *[10] * 18], 2, 0), ([90, 40, 20], 1, None),
    ([10] * 10 + [11] * 10 + [12] * 10, 0, 20)])
def test_warm_up_and_drift(lengths, warmup_count, drift, tmp_path):
    steps = harness.report(made(tmp_path, lengths))["steps"]
    assert (steps["warmup_count"], steps["drift_percent"]) == (warmup_count, pytest.approx(drift))


@pytest.mark.parametrize("options, count, wall, functions", [
    (["--steps=3-12"], 10, 150, {"at_265"}), (["--steps=0"], 1, 100, {"at_120"}),
    (["--steps=13-"], 30, 300, {"at_415"}), (["--after-warmup"], 40, 450, {"at_265", "at_415"}),
    (["--after-warmup", "--steps=0-3"], 1, 10, {"at_265"}),
    (["--steps=2-99", "--to=260ms"], 1, 10, {"at_255"})])
def test_filters_narrow_every_table(job, options, count, wall, functions):
    report = harness.report(job, *options)
    assert (report["steps"]["count"], report["wall_ns"]) == (count, wall * MS)
    assert harness.total(report["calls"], "count", name="cuLaunchKernel") == 3 * count
    assert {row["name"] for row in report["functions"]} == {"main", *functions}


def test_a_process_without_steps_follows_the_one_with_them(tmp_path):
    recording, thread = umon.cuda_run()
    worker = recording.thread(recording.process(pid=101, last_code=990, end=1000), tid=101)
    add_steps(recording, thread, [10] * 20)
    for time in (105, 155, 400):
        recording.sample(worker, time, recording.stack(f"at_{time}"))
    report = harness.report(recording.write(tmp_path), "--steps=5")
    assert [row["name"] for row in report["functions"]] == ["at_155"]


@pytest.mark.parametrize("options, message", [
    (["--steps=43"], "has steps 0 to 42"), (["--steps=5-2"], "no range of steps"),
    (["--steps="], "no range of steps"), (["--steps=1,2"], "no range of steps"),
    (["--steps=0-1", "--after-warmup"], "all in the warm-up"),
    (["--steps-range=step"], "no finished NVTX range 'step'")])
def test_a_wrong_filter_is_refused(job, options, message):
    assert message in harness.gpuprof("report", *options, job, status=2).stderr


def test_no_steps_are_null_and_pass_no_rule(tmp_path):
    assert harness.report(made(tmp_path, []))["steps"] is None
    assert "no steps were found" in harness.gpuprof("report", "--after-warmup", tmp_path, status=2).stderr
    for rule in ("steps.median < 1s", "steps.slow.count == 0", "findings.sync-every-step == 0"):
        done = harness.gpuprof("check", tmp_path, rule, status=2)
        assert "not measured" in done.stdout + done.stderr


def test_folds_withdrawals_and_a_second_loop(tmp_path):
    recording, thread = umon.cuda_run()
    add_steps(recording, thread, [1] * 30)
    recording.steps(thread, 100, [], flags=WITHDRAWN)
    end = recording.steps(thread, add_steps(recording, thread, [5] * 4), [4] * 60 + [6] * 40)
    add_steps(recording, thread, [2] * 50, end, loop=1)
    steps = harness.report(recording.write(tmp_path))["steps"]
    assert (steps["count"], steps["median_ns"], steps["p99_ns"]) == (104, 4 * MS, 6 * MS)
    part = harness.report(tmp_path, "--steps=10-19")["steps"]
    assert (part["count"], part["interpolated"], steps["interpolated"]) == (10, True, False)


def test_ranges_can_be_the_steps(tmp_path):
    recording, thread = umon.cuda_run()
    add_steps(recording, thread, [1] * 100)
    for start, end in ((40, 140), (150, 170), (180, 200), (210, 230), (240, 300), (310, 330)):
        recording.call(thread, "iteration", start, end, umon.RANGE)
    steps = harness.report(recording.write(tmp_path), "--steps-range=iter*")["steps"]
    assert (steps["source"], steps["count"], steps["warmup_count"], steps["launches"]) == ("nvtx", 6, 1, None)
    assert (steps["median_ns"], [slow["index"] for slow in steps["slow"]]) == (20 * MS, [4])
    assert harness.report(tmp_path, "--steps-range=iteration", "--steps=1-2")["wall_ns"] == 50 * MS


def test_check_and_compare(job, tmp_path):
    slower = made(tmp_path / "slower", [15] * 40)
    harness.gpuprof("check", job, "steps.median < 20ms", "steps.count == 43", "steps.slow.count == 1")
    failed = harness.gpuprof("check", job, "steps.p99 < 20ms", status=1)
    assert "step 12 took 60.0 ms: waited" in failed.stdout
    harness.gpuprof("check", "--baseline", job, slower, "steps.median <= 1.6x")
    harness.gpuprof("check", "--baseline", job, slower, "steps.median <= 1.4x", status=1)
    text = harness.gpuprof("compare", job, slower).stdout
    assert re.search(r"steps +median +10.0 ms +15.0 ms", text) and "The median step takes 10.0 ms in" in text


def test_missed_steps_pass_no_rule(tmp_path):
    recording, thread = umon.cuda_run()
    add_steps(recording, thread, [10] * 20)
    recording.note("steps-missed", "steps are missing")
    done = harness.gpuprof("check", recording.write(tmp_path), "steps.count <= 20", status=2)
    assert "steps are missing" in done.stdout + done.stderr


def test_the_trace_and_the_page_have_a_lane(job):
    trace = json.loads(harness.gpuprof("export", "--format=trace", "--steps=2-12", job).stdout)
    slices = [event for event in trace["traceEvents"] if event.get("cat") == "step"]
    assert [each["name"] for each in slices] == ["step 2 (warm-up)", *(f"step {i}" for i in range(3, 13))]
    assert (slices[-1]["ts"], slices[-1]["dur"]) == (350_000, 60_000) and "save" in json.dumps(slices[-1])
    assert "step 2 (warm-up)" in harness.gpuprof("export", "--format=html", "-o", "-", job).stdout


@pytest.mark.parametrize("waits, stall, fires", [
    (1, 1.5, False), (1, 2.5, True), (4, 0.4, False), (4, 0.6, True)])
def test_a_synchronisation_is_blamed_only_if_it_costs(waits, stall, fires, tmp_path):
    recording, thread = umon.cuda_run()
    end = add_steps(recording, thread, [10] * 50, waits=waits, stall=stall)
    recording.call(thread, "cuCtxSynchronize", 100, end, umon.WAIT, count=50 * waits, wall=200)
    findings = harness.report(recording.write(tmp_path))["findings"]
    assert bool(harness.rows(findings, id="sync-every-step")) == fires
