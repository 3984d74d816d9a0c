"""The bounds of steady, in programs that poll, capture, hang and launch others."""
import re
from pathlib import Path

import pytest

import calls
import cuda
import harness
import tolerance
import traces
from umon import MS

# These take a stream, or sound like work, but run nothing and wait for nothing.
NO_WORK = re.compile(r"""cu(da)?(
    Stream(Get|Set|Copy|Create|Destroy|IsCapturing|BeginCapture|EndCapture|UpdateCapture|AttachMem)\w*
    | \w*(EventRecord|RecordEvent|WaitEvent)\w*  # ordering, which a watchdog does too
    | Graphics(Un)?[mM]apResources | GL(Un)?[mM]apBufferObjectAsync
    | (MemAlloc|Malloc|MemFree|Free)\w*Async | Device(Unr|R)egisterAsyncNotification
    | Graph\w*Node\w*
)""", re.VERBOSE)


def program():
    driver = cuda.program("calls/timed_driver.c", "-shared", "-fPIC", link="none")
    return cuda.program("calls/phases.c", driver, "-Wl,--no-as-needed", "-lcuda", link="none")


def phase_of(process, name):
    return harness.rows(process["phases"], phase=name)[0]


def walls(report):
    return {row["phase"]: row["wall_ns"] or 0 for row in report["phases"]}


@pytest.mark.parametrize("scene", [
    "polls", "polls_once_late", "polls_two_streams", "polls_on_a_thread", "polls_on", "watched",
    "watched_with_events", "waits_for_two_streams", "waits_again", "waits_at_exit", "works_at_exit",
    "runs_into_exit", "captures", "writes_a_value"])
@tolerance.retried
def test_steady_agrees_with_the_programs_clock(tmp_path, scene):
    output, report = calls.record(tmp_path, [program(), scene])
    clock = {label: int(time) for label, time in map(str.split, output.splitlines())}
    for phase in ("steady", "teardown"):
        start_ns = phase_of(report["processes"][0], phase)["start_ns"]
        tolerance.between(clock[f"before-{phase}"] - 20_000, start_ns, clock[f"after-{phase}"] + 20_000,
                          f"the start of {phase}")
    if scene == "captures":
        assert calls.by_phase(report, "cuLaunchKernel") == {"init": 10, "steady": 1, "teardown": 10}


@pytest.mark.parametrize("where, how, phase", [
    *(("wait", how, "steady") for how in ("kill", "term", "exit", "_exit")),
    ("init", "kill", "init"), ("init", "exit", "init"),
    ("thread", "term", "steady"), ("thread", "exit", "steady"),
    ("poll", "kill", "steady"), ("poll", "_exit", "steady"), ("elsewhere", "kill", "steady"),
    ("teardown", "kill", "teardown")])
def test_a_hang_stays_in_the_phase_it_had_reached(tmp_path, where, how, phase):
    status = {"kill": -9, "term": -15, "exit": 0, "_exit": 1}[how]
    _, report = calls.record(tmp_path, [program(), "hangs", where, how], status, hang="cuModuleLoadData")
    times = walls(report)
    assert times[phase] > 300 * MS and times[phase] == max(times.values())


@pytest.mark.parametrize("command, hang, phase", [
    (lambda: [calls.runtime("shared"), "lazy"], "cuInit", "init"),
    (lambda: [calls.runtime("static"), "lazy"], "cuInit", "init"),
    (lambda: [calls.runtime("shared"), "lazy"], "cuLaunchKernel", "steady"),
    (lambda: [program(), "hangs", "teardown", "kill"], "cuDevicePrimaryCtxRelease", "teardown")])
def test_a_hang_inside_the_first_or_last_call(tmp_path, command, hang, phase):
    with calls.running(tmp_path, command(), hang=hang) as process:
        assert "hanging" in process.stderr.readline()
        report = calls.report_when(tmp_path, lambda report: any(
            row["call"] == hang and row["wall_ns"] > 200 * MS for row in report["in_progress"]))
    assert walls(report)[phase] > 200 * MS


def test_a_launcher_sets_no_phase(tmp_path):
    _, report = calls.record(tmp_path, [program(), "launches_workers"])
    launcher, *workers = report["processes"]
    assert [process["launcher"] for process in report["processes"]] == [True, False, False]
    assert walls(report)["teardown"] <= sum(phase_of(worker, "teardown")["wall_ns"] for worker in workers)
    for worker in workers:
        assert phase_of(launcher, "steady")["end_ns"] > phase_of(worker, "steady")["end_ns"]
    life_ns = phase_of(launcher, "exit")["end_ns"] - phase_of(launcher, "startup")["start_ns"]
    assert 199 * MS <= sum(walls(report).values()) == report["wall_ns"] <= life_ns
    assert not harness.rows(report["findings"], id="several-processes")
    assert "phases (launcher)" in harness.gpuprof("report", "--top", "5", tmp_path).stdout


@pytest.mark.parametrize("link", ["static", "shared"])
def test_lazy_loading_is_init_for_the_first_kernel_and_a_finding_for_the_rest(tmp_path, link):
    _, report = calls.record(tmp_path, [calls.runtime(link), "kernels"], sleep="cuModuleGetFunction=20ms")
    finding, = harness.rows(report["findings"], id="setup-in-steady")
    assert "first use. CUDA_MODULE_LOADING=EAGER" in finding["message"] and "Make" not in finding["message"]
    assert calls.by_phase(report, "cuModuleLoadData") == {"init": 1}
    assert calls.by_phase(report, "cuModuleGetFunction") == {"init": 1, "steady": 1}


@pytest.mark.parametrize("name", ["nccl-a100", "train-v100"])
@tolerance.retried
def test_the_watchdog_of_a_real_job_does_not_prolong_steady(tmp_path, name):
    rows = harness.rows(traces.rows(traces.path(name)), kind="call")
    last_wait, = harness.rows(rows, name="cudaDeviceSynchronize")
    end_ns = int(last_wait["start_ns"]) + int(last_wait["wall_ns"])
    late_queries = [row for row in rows if int(row["start_ns"]) > end_ns]
    assert late_queries and {row["name"] for row in late_queries} == {"cudaEventQuery"}
    traces.record(traces.path(name), tmp_path)
    report = harness.report(tmp_path)
    assert calls.by_phase(report, "cudaDeviceSynchronize") == {"steady": 1}
    tolerance.near(calls.count(report, "cudaEventQuery", phase="teardown"), len(late_queries), 0.5,
                   "the count of queries in teardown")


def test_every_entry_point_that_submits_or_waits_has_a_class():
    folder = Path(harness.run([harness.ROOT / "scripts/find-cuda-headers"]).stdout.strip())
    headers = [path for path in folder.glob("cuda*.h") if "device" not in path.name]
    text = re.sub(r"(?s)/\*.*?\*/", "", "".join(path.read_text(errors="replace") for path in headers))
    declared = re.findall(r"CUDA(?:RT)?API\s+(cu(?:da)?[A-Z]\w+)\s*\(([^;{]*);", text)
    suspects = {re.sub(r"(_v\d)?(_pt..)?$", "", name) for name, parameters in declared
                if re.search(r"(CUstream|cudaStream_t)\s+\w", parameters)
                or re.search("Async|Launch|Memcpy|Memset|Synchronize|Query|Wait|Flush", name)}
    assert {"cuStreamWriteValue32", "cudaGraphUpload", "cuCtxSynchronize"} <= suspects
    sources = [harness.ROOT / "preload/hooks/calls" / name for name in ("classes.c", "patterns.c")]
    natures = harness.compiled("calls/natures.c", *sources, f"-I{harness.ROOT}/preload/hooks",
                               f"-I{harness.ROOT}/include", f"-DCHANGED={sources[0].stat().st_mtime_ns}")
    classed = set(harness.run([natures, *suspects]).stdout.split())
    assert classed == {name for name in suspects if not NO_WORK.fullmatch(name)}
