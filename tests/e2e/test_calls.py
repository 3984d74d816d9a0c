"""Calls are counted exactly, in the right phase, whatever happens to the program."""
import os
import shutil
import signal
from pathlib import Path

import pytest

import calls
import cuda
import harness
import tolerance

CLOCK_SOURCES = "/sys/devices/system/clocksource/clocksource0/available_clocksource"


def on_real_driver(folder, program):
    """Returns the report, having checked that the output is what it is without gpuprof."""
    prefix, driver = cuda.private_dev_prefix(), cuda.real_driver()
    alone = harness.run([*prefix, *cuda.assignments(driver), program])
    assert cuda.preloaded([program], folder, driver, prefix).stdout == alone.stdout
    return harness.report(folder)


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_nvidias_runtime_on_nvidias_driver(tmp_path, runtime):
    report = on_real_driver(tmp_path, cuda.nvcc_program("calls/managed.cu", runtime))
    init, = harness.rows(report["calls"], name="cuInit")
    assert (init["count"], init["errors"], init["result"]) == (1, 1, 100)
    stack = harness.rows(report["sites"], name="cuInit")[0]["stack"]
    assert stack[0] == "_start" and stack.index("main") < stack.index("cudaSetDevice")
    assert calls.count(report, "cuGetProcAddress") > 100
    for name in ("cudaSetDevice", "cudaMallocManaged"):
        assert harness.total(report["calls"], "errors", name=name) == (runtime == "shared")
    for name in ("cudaGetErrorString", "cudaGetLastError", "cudaCreateChannelDesc"):
        assert calls.count(report, name) == (runtime == "shared")
        assert harness.total(report["calls"], "errors", name=name) == 0
    assert report["managed"]["allocations"] == 0


def test_a_stripped_program_still_shows_its_calls(tmp_path):
    stripped = shutil.copy(cuda.nvcc_program("calls/managed.cu", "static"), tmp_path / "stripped")
    harness.run([cuda.tool("strip"), stripped])
    report = on_real_driver(tmp_path, stripped)
    assert harness.total(report["calls"], "errors", name="cuInit") == 1
    site, = harness.rows(report["sites"], name="cuInit")
    assert any(frame.startswith("stripped+0x") for frame in site["stack"])


def test_counts_and_errors_are_exact_across_threads(tmp_path):
    output, report = calls.record(tmp_path, [calls.driver(), "threads"],
                                  fail="cuLaunchKernel=719@7,cuStreamQuery=600")
    assert calls.by_phase(report, "cuLaunchKernel").keys() == {"steady"}
    assert calls.count(report, "cuLaunchKernel") == calls.count(report, "cuStreamQuery") == 120000
    assert harness.total(report["calls"], "errors", name="cuLaunchKernel") == int(output) == 120000 // 7
    assert harness.rows(report["calls"], name="cuLaunchKernel")[0]["result"] == 719
    assert harness.total(report["calls"], "errors", name="cuStreamQuery") == 0, "not ready is no failure"
    assert report["lost"]["calls"] == 0


def test_ten_million_calls_take_little_room(tmp_path):
    _, report = calls.record(tmp_path, [calls.driver(), "many", 10_000_000], env={"GPUPROF_FREQ": 0})
    assert calls.count(report, "cuCtxGetCurrent") == 10_000_000
    assert sum(path.stat().st_size for path in tmp_path.glob("umon.out*")) < 1_000_000
    assert report["overhead"]["hooks_ns"] > 0


def test_times_are_exact_for_folded_calls_too(tmp_path):
    _, report = calls.record(tmp_path, [calls.driver(), "phases"], cost="cuCtxGetCurrent=20us")
    for row in harness.rows(report["calls"], name="cuCtxGetCurrent"):
        phase, = harness.rows(report["phases"], phase=row["phase"])
        assert row["count"] * 19_500 <= row["wall_ns"] <= phase["wall_ns"]
        assert row["wall_ns"] / row["count"] <= row["max_ns"] <= row["wall_ns"]


def test_an_unknown_entry_point_keeps_its_arguments(tmp_path):
    _, report = calls.record(tmp_path, [calls.driver(), "future"])
    for name in ("cuFutureEntryPoint", "cuLaunchKernel", "cuCtxGetCurrent"):
        assert calls.count(report, name) == 512


def without_cycle_counter():
    if not Path(CLOCK_SOURCES).exists():
        return []
    return [*cuda.mount_namespace_prefix(), "sh", "-c",
            f'mount --bind /dev/null {CLOCK_SOURCES} && exec "$@"', "sh"]


@pytest.mark.parametrize("prefix", [list, without_cycle_counter])
@tolerance.retried
def test_phases_agree_with_the_programs_clock(tmp_path, prefix):
    output, report = calls.record(tmp_path, [calls.driver(), "phases"], prefix=prefix())
    clock = {label: int(time) for label, time in map(str.split, output.splitlines())}
    for phase in ("init", "steady", "teardown"):
        start = harness.rows(report["processes"][0]["phases"], phase=phase)[0]["start_ns"]
        tolerance.between(clock[f"before-{phase}"] - 20_000, start, clock[f"after-{phase}"] + 20_000,
                          f"the start of {phase}")
    assert calls.by_phase(report, "cuCtxGetCurrent") == {"init": 200, "steady": 3007, "teardown": 50}
    assert calls.by_phase(report, "cuLaunchKernel") == {"steady": 1001}
    assert calls.by_phase(report, "cuCtxSynchronize") == {"steady": 1}


@pytest.mark.parametrize("scene, name, expected", [
    ("bystander", "cuCtxGetCurrent", {"init": 100, "steady": 500, "teardown": 400}),
    ("without_work", "cuCtxGetCurrent", {"init": 10, "teardown": 20}),
    ("profiled", "cuLaunchKernel", {"init": 10, "steady": 20, "teardown": 40}),
])
def test_no_fold_lies_across_a_bound(tmp_path, scene, name, expected):
    assert calls.by_phase(calls.record(tmp_path, [calls.driver(), scene])[1], name) == expected


@pytest.mark.parametrize("link", ["static", "shared"])
def test_set_up_inside_the_first_launch_is_init(tmp_path, link):
    _, report = calls.record(tmp_path, [calls.runtime(link), "lazy"], sleep="cuInit=20ms")
    for name in ("cuInit", "cuDevicePrimaryCtxRetain"):
        assert calls.by_phase(report, name) == {"init": 1}
    assert calls.by_phase(report, "cuLaunchKernel") == {"steady": 10}
    assert calls.count(report, "cudaLaunchKernel") == (10 if link == "shared" else 0)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV])
def test_every_finished_call_survives(tmp_path, number):
    _, report = calls.record(tmp_path, [calls.driver(), "killed", int(number)], status=-number)
    assert (calls.count(report, "cuLaunchKernel"), calls.count(report, "cuCtxGetCurrent")) == (12345, 1000)
    assert report["complete"] and report["in_progress"] == []


def test_a_hung_call_is_named_live_and_after_the_kill(tmp_path):
    with calls.running(tmp_path, [calls.runtime("shared"), "lazy"], hang="cuCtxSynchronize") as process:
        assert "hanging" in process.stderr.readline()
        live = calls.report_when(tmp_path,
                                 lambda now: harness.rows(now["in_progress"], call="cuCtxSynchronize"))
    for report in (live, calls.report_when(tmp_path, lambda report: not report["runs"][0]["live"])):
        inside, = report["in_progress"]
        assert (inside["call"], inside["outer_call"]) == ("cuCtxSynchronize", "cudaDeviceSynchronize")
        assert calls.count(report, "cuLaunchKernel") == 10 and calls.count(report, "cuCtxSynchronize") == 0


def test_calls_follow_fork_and_exec(tmp_path):
    _, report = calls.record(tmp_path, [calls.driver(), "forked"])
    parent, child = (harness.report(tmp_path, "--process", process["pid"]) for process in report["processes"])
    assert (calls.count(parent, "cuCtxGetCurrent"), calls.count(child, "cuCtxGetCurrent")) == (310, 70)
    assert (calls.count(parent, "cuFutureEntryPoint"), calls.count(child, "cuFutureEntryPoint")) == (0, 1)


def test_calls_are_in_the_file_of_their_cpu(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2:
        pytest.skip("only one CPU is allowed here")
    calls.record(tmp_path, [calls.driver(), "moved", *cpus])
    reports = [harness.report(tmp_path / f"umon.out.{cpu}") for cpu in cpus]
    assert [calls.count(report, "cuCtxGetCurrent") for report in reports] == [1000, 3000]


def test_signal_handlers_spoil_no_count(tmp_path):
    output, report = calls.record(tmp_path, [calls.driver(), "interrupted"])
    counts = calls.count(report, "cuCtxGetCurrent"), harness.total(report["ioctls"], "count")
    assert counts == tuple(map(int, output.split()))


@pytest.mark.parametrize("level", ["user", "timer"])
def test_slow_calls_have_their_sites_and_show_in_samples(tmp_path, level):
    _, report = calls.record(tmp_path, [calls.driver(), "slow"], env=cuda.need_level(level),
                             sleep="cuCtxSynchronize=1ms", cost="cuStreamSynchronize=100ms")
    sites = harness.rows(report["sites"], name="cuCtxSynchronize")
    assert sorted((site["stack"].count("wait_deep_down"), site["count"]) for site in sites) == [(3, 3),
                                                                                                (101, 3)]
    assert all(site["stack"][0] == "_start" and site["stack"][-1] == "wait_deep_down" for site in sites)
    assert harness.total(report["functions"], "total_percent", name="cuStreamSynchronize") > 50


def collector_of(process):
    """The collector's parent is a child of the program."""
    def children(pid):
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return [int(child) for path in lists for child in path.read_text().split()]

    found = [pid for stub in children(process.pid) for pid in children(stub)]
    return found[0] if found else pytest.skip("this kernel does not list a process's children")


def test_a_full_ring_loses_no_count(tmp_path):
    with calls.running(tmp_path, [calls.driver(), "unattended"]) as process:
        assert process.stdout.readline() == "started\n"
        collector = collector_of(process)
        os.kill(collector, signal.SIGSTOP)
        try:
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
        finally:
            os.kill(collector, signal.SIGCONT)
        process.communicate("\n")
    report = harness.report(tmp_path)
    assert {harness.total(report["ioctls"], "count", name=hex(0x7700000 + i)) for i in range(300)} == {200}
    assert calls.count(report, "cuCtxGetCurrent") == 2000
    assert calls.count(report, "cuMemAlloc") == calls.count(report, "cuMemFree") == 1000
    # Of the 2,000 allocations and frees, a few can fit in room that was too small for what filled the ring.
    assert report["lost"]["calls"] == 0 and report["lost"]["details"] >= 1990
    assert {"calls-pooled", "memory-incomplete"} <= calls.notes(report)
