"""What interception adds to a call, and whether its counts and times are right."""
import json
from collections.abc import Callable, Mapping
from typing import Any

import profilers
from lab import Lab, Run, Words, size_bytes
from profilers import Gpuprof, Profiler
from sheet import Figure, Sheet, ratio

CALLS = 1_000_000
ROUNDS = 15


def repeat(profiler: Profiler, operation: str, count: int, prefix: Words = (),
           variables: Mapping[str, object] | None = None) -> Run:
    return profiler.record([profiler.lab.program("calls"), operation, count], variables, prefix)


def each_ns(profiler: Profiler, operation: str, count: int = CALLS, prefix: Words = ()) -> float:
    return repeat(profiler, operation, count, prefix).printed["each_ns"]


def added(profiler: Profiler, operation: str, count: int = CALLS, prefix: Words = ()) -> Callable[[], float]:
    bare = Profiler(profiler.lab)
    return lambda: each_ns(profiler, operation, count, prefix) - each_ns(bare, operation, count, prefix)


def total(rows: Any, key: str, name: str) -> int:
    return sum(row[key] for row in rows if row["name"] == name)


def call(lab: Lab, sheet: Sheet) -> None:
    """added to one cheap CUDA call (stand-in driver)"""
    floor, peer, *ours = sheet.in_turn("ns", lab.repeats(ROUNDS), {
        "floor: two cycle-counter reads": lambda: each_ns(Profiler(lab), "cycles"),
        "uftrace, cuCtxGetCurrent": added(profilers.uftrace(lab), "query"),
        "gpuprof, cuCtxGetCurrent": added(Gpuprof(lab), "query"),
        "gpuprof, cuCtxGetCurrent from cuGetProcAddress": added(Gpuprof(lab), "query-by-pointer"),
        "gpuprof, cuLaunchKernel": added(Gpuprof(lab), "launch"),
    })
    dearest = max(filter(None, ours), key=lambda figure: figure.median)
    sheet.at_most("a query, against the floor", ratio(ours[0], floor), 1.25)
    sheet.at_most("the dearest, against the floor", ratio(dearest, floor), 2)
    sheet.at_most("the dearest, against uftrace", ratio(dearest, peer), 1 / 3)


def ioctl(lab: Lab, sheet: Sheet) -> None:
    """added to an ioctl on no GPU device (FIONREAD on a pipe)"""
    sheet.in_turn("ns", lab.repeats(3), {"Nsight Systems": added(profilers.nsys(lab, False), "pipe-ioctl")})
    peer, ours = sheet.in_turn("ns", lab.repeats(2 * ROUNDS + 1), {
        profiler.name: added(profiler, "pipe-ioctl", CALLS // 4)
        for profiler in (profilers.uftrace(lab), Gpuprof(lab))})
    sheet.at_most("against uftrace", ratio(ours, peer), 1 / 4)


def gpu_ioctl(lab: Lab, sheet: Sheet) -> None:
    """added to a GPU ioctl in a CUDA call, decoded, with its CPU time (stand-in node)"""
    node = lab.with_gpu_node()
    # These two stop at every ioctl alike, and need the real /dev.
    sheet.in_turn("ns", lab.repeats(3), {f"{peer.name}, on a pipe": added(peer, "pipe-ioctl", 5000)
                                         for peer in (profilers.perf_trace(lab), profilers.strace(lab))})
    floor, quick = sheet.in_turn("ns", lab.repeats(ROUNDS), {
        "floor: two reads of the thread CPU clock, in a loop": lambda: each_ns(Profiler(lab), "cpu-clock",
                                                                               50_000),
        "gpuprof, short requests back to back": added(Gpuprof(lab), "in-call-quick-gpu-ioctl", 100_000, node),
    })
    inside, outside = ([repeat(Gpuprof(lab), operation, 2000, node) for _ in lab.repeats(ROUNDS)]
                       for operation in ("in-call-slow-gpu-ioctl", "slow-gpu-ioctl"))
    sheet.figure("floor: the two reads around a request of 8 us", "ns",
                 (run.printed["floor_ns"] for run in inside))
    sheet.figure("gpuprof, requests of 8 us", "ns", (run.printed["added_ns"] for run in inside))
    sheet.figure("gpuprof, the same outside any CUDA call", "ns",
                 (run.printed["added_ns"] for run in outside))
    decoded = sum(row["count"] for row in lab.report(inside[0])["ioctls"]
                  if row["detail"] == "NV2080_CTRL_CMD_GPU_GET_INFO_V2" and row["cpu_ns"])
    sheet.at_least("of 2,000 requests, named and with CPU time", Figure([decoded], ""), 2000)
    sheet.at_most("short requests, against the floor", ratio(quick, floor), 1.3)
    sheet.at_most("requests of 8 us, against their floor",
                  Figure([run.printed["added_ns"] / run.printed["floor_ns"] for run in inside], "x"), 1.3)


def many_calls(lab: Lab, sheet: Sheet) -> None:
    """100 million cheap calls (stand-in driver)"""
    def uftrace_bytes() -> list[float]:
        run = repeat(profilers.uftrace(lab), "query", CALLS)
        return [size_bytes(run.folder, "uftrace.data/*") / CALLS]

    def nsys_count() -> list[float]:
        nsys = profilers.nsys(lab, samples=False)
        return [nsys.query(repeat(nsys, "pipe-ioctl", CALLS), "select count(*) from OSRT_API call "
                           "join StringIds name on name.id = call.nameId where name.value = 'ioctl'")]

    count = 100_000_000
    sheet.optional("uftrace, for each of a million calls", "bytes", uftrace_bytes)
    sheet.optional("Nsight Systems, ioctls kept of a million", "", nsys_count)
    runs = [repeat(Gpuprof(lab), "query", count) for _ in lab.repeats(3)]
    counted = sheet.figure("gpuprof, calls counted", "",
                           (total(lab.report(run)["calls"], "count", "cuCtxGetCurrent") for run in runs))
    size = sheet.figure("gpuprof, whole recording", "bytes",
                        (size_bytes(run.folder, "umon.out*") for run in runs))
    sheet.at_most("largest error of the count", Figure([max(abs(n - count) for n in counted.values)], ""), 0)
    sheet.at_most("size of the recording", size, 10e6)


def kernels(lab: Lab, sheet: Sheet) -> None:
    """launches among 500 different kernels (stand-in driver)"""
    floor, ours = sheet.in_turn("ns", lab.repeats(ROUNDS), {
        "floor: two cycle-counter reads": lambda: each_ns(Profiler(lab), "cycles"),
        "gpuprof, added to a launch": added(Gpuprof(lab), "launch-many"),
    })
    sheet.at_most("against the floor", ratio(ours, floor), 2)
    count, names = 10_000_000, [f"void bench::kernel<{number}>(float*)" for number in range(500)]
    # A recording grows with time, and a real launch takes microseconds.
    run = repeat(Gpuprof(lab), "launch-many", count, variables={"STANDIN_COST": "cuLaunchKernel=2us"})
    table = lab.report(run)["kernels"]
    error = max(abs(total(table, "count", name) - count // len(names)) for name in names)
    sheet.at_most("ten million of 2 us: largest error of a kernel's count", Figure([error], ""), 0)
    sheet.at_most("ten million of 2 us: size of the recording",
                  Figure([size_bytes(run.folder, "umon.out*")], "bytes"), 5e6)


def gpu_trace(lab: Lab, sheet: Sheet) -> None:
    """10 million launches among 500 kernels with --gpu trace (stand-ins for the driver and for CUPTI)"""
    count = 10_000_000
    run = repeat(Gpuprof(lab), "launch-many", count, variables={
        "GPUPROF_GPU": "trace", "GPUPROF_CUPTI": lab.build / "tests/standin/tools/libcupti.so.12",
        "STANDIN_COST": "cuLaunchKernel=2us"})
    report = lab.report(run)
    timed = Figure([sum(row["count"] or 0 for row in report["streams"])], "")
    sheet.figure("the collector's memory", "bytes", [report["overhead"]["collector_peak_bytes"]])
    sheet.at_least("launches timed", timed, count)
    sheet.at_most("size of the recording", Figure([size_bytes(run.folder, "umon.out*")], "bytes"), 5e6)


def steps(lab: Lab, sheet: Sheet) -> None:
    """ten million steps of one launch and one wait, 2 us each (stand-in driver)"""
    count = 10_000_000
    run = repeat(Gpuprof(lab), "tiny-step", count, variables={"STANDIN_COST": "cuLaunchKernel=2us"})
    report = lab.report(run)
    sheet.figure("the collector's CPU time, for each step", "ns",
                 [report["overhead"]["collector_cpu_ns"] / count])
    sheet.figure("the collector's peak memory", "bytes", [report["overhead"]["collector_peak_bytes"]])
    sheet.at_most("error of the count", Figure([abs(report["steps"]["count"] - count)], ""), 1)
    sheet.at_most("size of the recording", Figure([size_bytes(run.folder, "umon.out*")], "bytes"), 5e6)


def time_error_percent(lab: Lab, prefix: Words) -> list[float]:
    """Against the program's own CLOCK_MONOTONIC, which also sees the loop and the hook between the calls."""
    runs = [repeat(Gpuprof(lab), "query", 5000, prefix, {"STANDIN_COST": "cuCtxGetCurrent=50us"})
            for _ in lab.repeats(3)]
    return [100 * abs(total(lab.report(run)["calls"], "wall_ns",
                            "cuCtxGetCurrent") / run.printed["total_ns"] - 1)
            for run in runs]


def exact(lab: Lab, sheet: Sheet) -> None:
    """total times of aggregated calls, and slow calls one by one (stand-in driver)"""
    error = sheet.figure("error of the total time of 5,000 calls of 50 us", "%", time_error_percent(lab, ()))
    run = repeat(Gpuprof(lab), "query", 2000, variables={"STANDIN_COST": "cuCtxGetCurrent=150us"})
    events = json.loads(lab.gpuprof("export", "--format", "trace", run.folder).stdout)["traceEvents"]
    kept = sum(event.get("ph") == "X" and event["name"] == "cuCtxGetCurrent" for event in events)
    sheet.at_most("error of the total time", error, 1)
    sheet.at_least("of 2,000 calls of 150 us, spans in the trace", Figure([kept], ""), 2000)


def clock(lab: Lab, sheet: Sheet) -> None:
    """without a usable cycle counter, on CLOCK_MONOTONIC (stand-in driver)"""
    hidden = lab.without_cycle_counter()
    sheet.in_turn("ns", lab.repeats(5), {"added to a call": added(Gpuprof(lab), "query", prefix=hidden)})
    error = sheet.figure("error of the total time of 5,000 calls of 50 us", "%",
                         time_error_percent(lab, hidden))
    sheet.at_most("error of the total time", error, 1)
