"""NVTX ranges, from programs that are built with NVIDIA's nvtx3 headers."""
import signal
import statistics

import pytest

import calls
import cuda
import harness


@pytest.fixture(scope="module")
def program():
    probe = harness.run(["cc", *cuda.include_flags(), "-E", "-"], input="#include <nvtx3/nvToolsExt.h>",
                        status=None)
    if probe.returncode != 0:
        pytest.skip("the nvtx3 headers are not among the CUDA headers")
    return cuda.program("calls/ranges.c")


def counts(report):
    ranges = report["ranges"]
    return {row["name"]: harness.total(ranges, "count", name=row["name"]) for row in ranges}


def test_ranges_of_every_form(tmp_path, program):
    output, report = calls.record(tmp_path, [program, "forms"])
    assert output == harness.run([program, "forms"], env=cuda.standin()).stdout
    assert counts(report) == {"größe € 😀": 1, "solver:sweep": 1, "handed over": 1, "left open": 1,
                              "solver:plain": 1,
                              "plain": 2, "[unnamed range]": 1}
    for name in ("solver:sweep", "handed over"):
        assert harness.total(report["ranges"], "wall_ns", name=name) >= 30e6
    assert not report["processes"][0]["used_cuda"]


def test_a_range_defines_steady_exactly(tmp_path, program):
    assert counts(calls.record(tmp_path, [program, "training"])[1]) == {"train": 1, "step": 20000}
    report = harness.report(tmp_path, "--steady-range", "train")
    assert calls.by_phase(report, "cuLaunchKernel") == {"init": 5, "steady": 40000, "teardown": 7}


def test_open_ranges_survive_a_kill(tmp_path, program):
    _, report = calls.record(tmp_path, [program, "training", "killed"], status=-signal.SIGKILL)
    assert counts(report) == {"train": 1, "step": 20000}


def test_what_passes_a_limit_is_counted(tmp_path, program):
    _, report = calls.record(tmp_path, [program, "excess"])
    assert counts(report) == {"nested": 64} and report["lost"]["details"] >= 36
    assert "ranges-dropped" in calls.notes(report)


@pytest.mark.parametrize("form, summed", [
    ("aten::mm, seq = N, op_id = N", "aten::mm"),
    ("aten::mm, op_id = N, sizes = [[8, 64]], input_op_ids = [(N,0)]", "aten::mm, sizes = [[8, 64]]"),
    ("step N", "step *"),
    ("free H of rankN", "free * of rank*"),
])
def test_a_flood_of_numbered_names_is_one_row(tmp_path, program, form, summed):
    _, report = calls.record(tmp_path, [program, "flood", form])
    assert counts(report) == {"before": 2, summed: 20000, "step": 30} and calls.count(report, "cuInit") == 1
    harness.gpuprof("check", tmp_path, "ranges.step.count == 30", "ranges.count == 20032")


@pytest.mark.parametrize("form, rest", [("load W.jpg", "load *"), ("W", "[further ranges]"),
                                        ("W" * 40, "[further ranges]"), ("W N", "[further ranges]")])
def test_a_flood_of_words_spares_the_other_names(tmp_path, program, form, rest):
    _, report = calls.record(tmp_path, [program, "flood", form])
    assert harness.total(report["ranges"], "count") == 20032 and calls.count(report, "cuInit") == 1
    assert harness.total(report["ranges"], "count", name=rest) > 5000
    harness.gpuprof("check", tmp_path, "ranges.step.count == 30", "ranges.before.count == 2")
    assert "too many" in harness.gpuprof("check", tmp_path, "ranges.*g*.count < 20000", status=2).stderr


def test_fast_and_slow_ranges_have_true_percentiles(tmp_path, program):
    output, report = calls.record(tmp_path, [program, "timed"])
    timings = [line.split() for line in output.splitlines()]
    assert len(report["ranges"]) == 3
    for row in report["ranges"]:
        least, most = (sorted(int(timing[side]) for timing in timings if timing[0] == row["phase"])
                       for side in (1, 2))
        assert row["count"] == len(least) and not row["interpolated"]
        for key, figure in (("mean_ns", statistics.mean), ("median_ns", statistics.median),
                            ("p99_ns", lambda times: times[-1 - len(times) // 100])):
            assert 0.98 * figure(least) <= row[key] <= 1.02 * figure(most), (key, row)


def test_a_range_holds_the_calls_of_every_thread(tmp_path, program):
    calls.record(tmp_path, [program, "passes", "100"])
    for names, launches, waits in (("forward", 300, 0), ("backward", 500, 0), ("*ward", 800, 0),
                                   ("step", 800, 100), ("step,forward", 800, 100)):
        report = harness.report(tmp_path, "--range", names)
        assert calls.by_phase(report, "cuLaunchKernel") == {"steady": launches}
        assert calls.count(report, "cuCtxSynchronize") == waits
    assert counts(report) == {"step": 100, "forward": 100, "backward": 100}
    harness.gpuprof("check", tmp_path, "--range", "forward", "calls.cuCtxSynchronize.count == 0")


def test_counts_in_very_frequent_ranges_are_marked_as_estimates(tmp_path, program):
    calls.record(tmp_path, [program, "passes", "3000"])
    for name, launches, waits in (("forward", 9000, 0), ("backward", 15000, 0), ("step", 24000, 3000)):
        report = harness.report(tmp_path, "--range", name)
        assert counts(report)[name] == 3000 and "range-estimated" in calls.notes(report)
        assert harness.rows(report["calls"], name="cuLaunchKernel")[0]["interpolated"]
        assert calls.count(report, "cuLaunchKernel") == pytest.approx(launches, rel=0.01)
        assert calls.count(report, "cuCtxSynchronize") == pytest.approx(waits, rel=0.01)
    check = ["check", tmp_path, "--range", "forward"]
    assert "estimates" in harness.gpuprof(*check, "calls.cuLaunchKernel.count < 10000", status=2).stderr
    harness.gpuprof(*check, "calls.cuMemAlloc.count == 0", "ranges.forward.median < 1s")


def test_another_tools_claim_stands(tmp_path, program):
    _, report = calls.record(tmp_path, [program, "training"],
                             env={"NVTX_INJECTION64_PATH": tmp_path / "other.so"})
    assert report["ranges"] == [] and calls.count(report, "cuLaunchKernel") == 40012
    assert "another tool" in harness.gpuprof("check", tmp_path, "ranges.count == 0", status=2).stderr
