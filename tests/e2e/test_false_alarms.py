"""A healthy program gets a clean report, and a sick one beside it does not."""
import pytest

import calls
import cuda
import harness

MIB = 1 << 20


def healthy():
    return cuda.program("calls/healthy.c")


def findings(report):
    return {finding["id"] for finding in report["findings"]} & {"failed-calls", "leaks", "pool-grows"}


def answers(report):
    return {row["name"]: row["expected"] for row in report["calls"] if row["expected"]}


def test_answers_are_no_errors(tmp_path):
    _, report = calls.record(tmp_path, [healthy(), "questions"], devices=2)
    assert answers(report) == {"cuCtxGetDevice": 1000, "cuPointerGetAttribute": 1, "cuCtxEnablePeerAccess": 1}
    assert (report["errors"], report["expected"], findings(report)) == (0, 1002, set())
    harness.gpuprof("check", tmp_path, "errors == 0", "calls.cuCtxGetDevice.expected == 1000",
                    "calls.cuMemAlloc.expected == 0")


def test_nvidias_answers_before_cuinit_are_no_errors(tmp_path):
    cuda.preloaded([healthy(), "early_questions"], tmp_path, cuda.real_driver(), cuda.private_dev_prefix())
    report = harness.report(tmp_path)
    assert answers(report) == {"cuCtxGetCurrent": 1, "cuCtxGetDevice": 1, "cuPointerGetAttribute": 1}
    assert report["errors"] == 0


@pytest.mark.parametrize("result, errors", [(4, 0), (709, 0), (1, 1), (700, 1)])
def test_a_free_may_come_too_late_but_not_fail(tmp_path, result, errors):
    output, report = calls.record(tmp_path, [healthy(), "one_free"], fail=f"cuMemFree={result}")
    assert (int(output), report["errors"], report["expected"]) == (result, errors, 1 - errors)
    assert findings(report) == ({"failed-calls", "leaks"} if errors else set())


def test_an_old_recording_has_no_figure_for_expected_results():
    done = harness.gpuprof("check", harness.ROOT / "tests/fixtures/format-1.0/standin",
                           "calls.cuCtxGetDevice.expected == 0", status=2)
    assert "not measured" in done.stdout + done.stderr


def test_memory_ends_with_its_own_context(tmp_path):
    _, report = calls.record(tmp_path, [healthy(), "contexts"], devices=3)
    leaked = {row["size_bytes"] // MIB: row["leaked"] for row in report["allocations"]}
    assert leaked == {1: 0, 2: 1, 4: 1, 8: 0, 16: 1, 32: 0}


@pytest.mark.parametrize("link", ["static", "shared"])
def test_a_device_reset_frees_what_the_runtime_allocated(tmp_path, link):
    _, report = calls.record(tmp_path, [calls.runtime(link), "reset"])
    assert (report["device"]["bytes"], report["device"]["leaked_bytes"]) == (3 * MIB, 2 * MIB)


@pytest.mark.parametrize("kind, refills, found", [("settles", 4, set()), ("grows", 40, {"pool-grows"})])
def test_a_pool_is_cached_and_only_its_growth_is_found(tmp_path, kind, refills, found):
    _, report = calls.record(tmp_path, [healthy(), "pool", kind])
    assert (report["device"]["leaked_bytes"], findings(report)) == (refills * 8 * MIB, {"leaks"})
    (tmp_path / "rules").write_text("caching-allocator pool_refill\n")
    report = harness.report(tmp_path, "--activities", tmp_path / "rules")
    assert (report["device"]["leaked_bytes"], report["device"]["cached_bytes"]) == (0, refills * 8 * MIB)
    assert findings(report) == found
