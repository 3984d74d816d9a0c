"""The figures of ranges, --range, and the edges of --from and --to, in made recordings."""
import csv
import json
import random
import statistics

import pytest

import harness
import umon
from umon import MS, RANGE


def add_ranges(recording, thread, name, start, lengths):
    for length in lengths:
        recording.call(thread, name, start, start + length, RANGE)
        start += length


def by_name(report, table, key):
    return {row["name"]: harness.total(report[table], key, name=row["name"]) for row in report[table]}


def steps(directory, lengths=(10, 20, 30, 100)):
    """Three steps of 1 ms in init come first."""
    recording, thread = umon.cuda_run()
    add_ranges(recording, thread, "step", 20, [1, 1, 1])
    add_ranges(recording, thread, "step", 100, lengths)
    add_ranges(recording, thread, "stop", 800, [40, 50])
    return recording.write(directory)


def test_percentiles_keep_their_bound(tmp_path):
    draw = random.Random(1)
    lengths = sorted(round(draw.lognormvariate(-2, 0.5), 6) for _ in range(5000))
    recording, thread = umon.cuda_run()
    add_ranges(recording, thread, "step", 100, lengths)
    [row] = harness.report(recording.write(tmp_path))["ranges"]
    assert row["mean_ns"] == pytest.approx(statistics.mean(lengths) * MS, abs=1)
    assert row["median_ns"] == pytest.approx(statistics.median(lengths) * MS, rel=0.004)
    assert row["p99_ns"] == pytest.approx(lengths[4949] * MS, rel=0.004)


def test_every_form_has_the_figures(tmp_path):
    steps(tmp_path)
    table = harness.gpuprof("export", tmp_path, "--format", "csv", "--table", "ranges", "-o", "-").stdout
    assert list(csv.reader(table.splitlines()))[:2] == [
        ["name", "phase", "count", "wall_ns", "max_ns", "interpolated", "mean_ns", "median_ns", "p99_ns"],
        ["step", "steady", "4", "160000000", "100000000", "false", "40000000", "25000000", "100000000"]]
    assert "4 40.0 ms 25.0 ms 100 ms 100 ms steady step" in " ".join(
        harness.gpuprof("report", tmp_path).stdout.split())


def test_rules_and_comparisons_pool_the_rows(tmp_path):
    before, after = steps(tmp_path / "before"), steps(tmp_path / "after", (12, 24, 36, 100))
    harness.gpuprof("check", before, "steady.ranges.step.median == 25ms", "ranges.step.median == 10ms",
                    "ranges.st?p.median == 20ms", "steady.ranges.*.median == 35ms",
                    "ranges.st?p.p99 == 100ms",
                    "init.ranges.step.p99 == 1ms", "steady.ranges.step.mean == 40ms",
                    "ranges.step.mean > 23.2ms", "ranges.step.mean < 23.3ms")
    harness.gpuprof("check", before, "init.ranges.stop.median < 1s", status=2)
    study = json.loads(harness.gpuprof("compare", before, after, "--json").stdout)
    [row] = harness.rows(study["rows"], section="range", name="step", metric="median_ns")
    assert [value["median"] for value in row["cells"]] == [10 * MS, 12 * MS]


@pytest.mark.parametrize("folded, median, p99",
                         [(10, 2 * MS, 2 * MS), (500, None, 2 * MS), (9000, None, None)])
def test_a_fold_of_format_1_0_leaves_null_what_it_could_change(tmp_path, folded, median, p99):
    recording, thread = umon.cuda_run()
    add_ranges(recording, thread, "step", 100, [2] * 50)
    recording.call(thread, "step", 300, 900, RANGE, count=folded, wall=folded / 100)
    [row] = harness.report(recording.write(tmp_path))["ranges"]
    assert (row["median_ns"], row["p99_ns"]) == (median, p99)
    assert row["mean_ns"] == round(row["wall_ns"] / row["count"])
    harness.gpuprof("check", tmp_path, "ranges.step.median < 1s", status=0 if median else 2)


def test_each_rank_has_its_figures(tmp_path):
    for rank, length in enumerate((10, 30, 11)):
        recording, thread = umon.cuda_run(umon.Recording(host=f"node{rank}"), rank=rank, rank_count=3)
        add_ranges(recording, thread, "step", 100, [length, length, 90])
        recording.write(tmp_path / f"rank-{rank}")
    rows = harness.report(tmp_path)["ranks"]["ranges"]
    assert [(row["rank"], row["host"], row["count"], row["median_ns"]) for row in rows] == [
        (0, "node0", 3, 10 * MS), (1, "node1", 3, 30 * MS), (2, "node2", 3, 11 * MS)]
    text = harness.gpuprof("report", tmp_path).stdout.split("slowest rank\n")[1]
    assert [line.split()[0] for line in text.split("\n\n")[0].splitlines()] == ["Rank", "0", "1"]
    harness.gpuprof("check", tmp_path, "ranges.step.median == 30ms", "ranks.ranges.step.median == 30ms")
    assert harness.report(tmp_path, "--range", "step")["wall_ns"] == 150 * MS
    harness.gpuprof("check", tmp_path, "--rank", "2", "ranges.step.median == 11ms")


@pytest.fixture
def passes(tmp_path):
    """Two steps, each with a backward pass of 100 ms whose work is on another thread; and a bystander."""
    recording = umon.Recording()
    process = recording.process(first_call=10, first_work=50, last_work=950, last_code=980, end=1000)
    main, other = recording.thread(process), recording.thread(process, tid=101, name="autograd")
    bystander = recording.thread(recording.process(pid=200, command="loader", end=900), tid=200)
    recording.counter(main, recording.event("task-clock", umon.EVENT_TIME), 0, 1000, 1000 * MS)
    for start in (100, 500):
        recording.call(main, "step", start, start + 300, RANGE)
        recording.call(main, "backward", start + 100, start + 200, RANGE)
        recording.call(other, "MmBackward", start + 110, start + 120, RANGE)
        recording.call(other, "cuLaunchKernel", start + 110, start + 190, umon.LAUNCH, count=40, wall=1)
        recording.ioctl(other, start + 130, start + 131, 1, 0x2a)
        recording.call(main, "cuMemcpy", start + 10, start + 20, umon.COPY)
        recording.memory(main, "allocate", start + 50, 4096)
        for thread, time, function in ((main, 50, "forward"), (other, 150, "mm"), (bystander, 150, "decode")):
            recording.sample(thread, start + time, recording.stack(function))
    recording.call(other, "cuEventSynchronize", 290, 620, umon.WAIT)
    return recording.write(tmp_path)


def test_a_range_selects_its_time_on_every_thread_of_its_process(passes):
    report = harness.report(passes, "--range", "back*")
    assert report["wall_ns"] == 200 * MS and [row["pid"] for row in report["processes"]] == [100]
    assert by_name(report, "calls", "count") == {"cuLaunchKernel": 80, "cuEventSynchronize": 1}
    assert by_name(report, "calls", "wall_ns")["cuEventSynchronize"] == 30 * MS
    assert by_name(report, "ranges", "count") == {"backward": 2, "MmBackward": 2}
    assert by_name(report, "functions", "self_percent") == {"mm": 100}
    assert harness.total(report["ioctls"], "count") == 2 and report["allocations"] == []
    assert not any(row["interpolated"] for row in report["calls"])
    assert report["cpu_ns"] is None and [note["id"] for note in report["notes"]] == ["range-counters"]
    assert harness.report(passes, "--range", "step,backward")["wall_ns"] == 600 * MS


def test_a_range_combines_with_the_other_filters(passes):
    report = harness.report(passes, "--range", "backward", "--thread", "autograd", "--from", "400ms")
    assert report["wall_ns"] == 100 * MS and by_name(report, "calls", "count")["cuLaunchKernel"] == 40
    report = harness.report(passes, "--steady-range", "back*")
    assert harness.total(report["phases"], "wall_ns", phase="steady") == 500 * MS


def test_every_command_takes_a_range(passes):
    assert harness.gpuprof("export", passes, "--range", "backward", "--format", "folded", "-o", "-"
                           ).stdout.count("\n") == 1
    harness.gpuprof("check", passes, "--range", "backward", "calls.cuMemcpy.count == 0")
    assert "--range" in harness.gpuprof(
        "check", passes, "--range", "step", "findings.count == 0", status=2).stderr
    study = json.loads(harness.gpuprof("compare", passes, passes, "--range", "backward", "--json").stdout)
    assert {row["name"] for row in harness.rows(study["rows"], section="call")} == {
        "cuLaunchKernel", "cuEventSynchronize"}
    assert "no finished NVTX range 'bakward'" in harness.gpuprof(
        "report", passes, "--range", "bakward", status=2).stderr


def test_one_long_range_has_counters(tmp_path):
    recording, thread = umon.cuda_run()
    recording.call(thread, "train", 100, 500, RANGE)
    recording.counter(thread, recording.event("task-clock", umon.EVENT_TIME), 0, 1000, 500 * MS)
    report = harness.report(recording.write(tmp_path), "--range", "train")
    [steady] = harness.rows(report["phases"], phase="steady")
    assert (steady["cpu_ns"], steady["interpolated"]) == (200 * MS, True)


def test_samples_in_folded_ranges_are_not_guessed(tmp_path):
    recording, thread = umon.cuda_run()
    recording.call(thread, "tiny", 100, 101, RANGE)
    recording.call(thread, "tiny", 200, 800, RANGE, count=1000, wall=50)
    recording.sample(thread, 100.5, recording.stack("inside"))
    recording.sample(thread, 500, recording.stack("perhaps"))
    recording.call(thread, "cuMemcpy", 300, 305, umon.COPY)
    report = harness.report(recording.write(tmp_path), "--range", "tiny")
    assert report["wall_ns"] == 51 * MS and report["calls"] == []
    assert by_name(report, "functions", "self_percent") == {"inside": 100}
    assert "1,000 of the 1,001" in harness.gpuprof(
        "check", tmp_path, "--range", "tiny", "functions.inside.self > 50%", status=2).stderr


@pytest.mark.parametrize("options, wall", [(["--from", "300ms"], 300), (["--to", "300ms"], 280),
                                           (["--from", "200ms", "--to", "250ms"], 50),
                                           (["--from", "600ms"], 0)])
def test_what_spans_an_edge_is_clipped(tmp_path, options, wall):
    recording, thread = umon.cuda_run()
    recording.call(thread, "train", 20, 600, RANGE)
    recording.call(thread, "cuCtxSynchronize", 20, 600, umon.WAIT)
    recording.ioctl(thread, 20, 600, 1, 0x2a)
    report = harness.report(recording.write(tmp_path), *options)
    phase = "steady" if "--from" in options else "init"
    for table in ("ranges", "calls", "ioctls"):
        assert [(row["phase"], row["count"], row["wall_ns"], row["max_ns"]) for row in report[table]] == (
            [(phase, 1, wall * MS, wall * MS)] if wall else [])
