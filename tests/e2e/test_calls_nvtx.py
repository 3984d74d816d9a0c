"""NVTX ranges, from programs that are built with NVIDIA's nvtx3 headers."""
import signal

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
    assert harness.total(report["ranges"], "count") == 20064 and report["lost"]["details"] >= 36
    assert harness.total(report["ranges"], "count", name="[further ranges]") > 0
    assert {"ranges-unnamed", "ranges-dropped"} <= calls.notes(report) and calls.count(report, "cuInit") == 1


def test_another_tools_claim_stands(tmp_path, program):
    _, report = calls.record(tmp_path, [program, "training"],
                             env={"NVTX_INJECTION64_PATH": tmp_path / "other.so"})
    assert report["ranges"] == [] and calls.count(report, "cuLaunchKernel") == 40012
    assert "another tool" in harness.gpuprof("check", tmp_path, "ranges.count == 0", status=2).stderr
