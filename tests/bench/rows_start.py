"""What it costs to start and finish, for the first process, each child and each CPU."""
import functools
import os
import re
import time

import profilers
from lab import Failed, Lab, Run, installed
from profilers import Gpuprof, Peer, Profiler
from rows_calls import repeat
from rows_samples import NODE_CPUS, overhead_ns, stacks
from sheet import Figure, Missing, Sheet, ratio

CHILDREN = 1000
# The kernel switches its perf hooks off a second after the last event has closed.
COOLING_SECONDS = 1.3
# Prints the mappings of the collector, which is the child of the shell's stub.
COLLECTOR_MAPS = ("for child in $(cat /proc/$$/task/$$/children); do "
                  "for collector in $(cat /proc/$child/task/$child/children); do cat /proc/$collector/maps; "
                  "done; done 2>/dev/null; true")


def start(lab: Lab, sheet: Sheet) -> None:
    """start and finish around /bin/true, until the profiler's last process has ended"""
    def around_true(profiler: Profiler, pause_seconds: float) -> float:
        time.sleep(pause_seconds)
        return profiler.record(["/bin/true"]).all_ns

    def measure(rounds: int, *tools: Profiler, label: str = "",
                pause_seconds: float = 0) -> list[Figure | None]:
        return sheet.in_turn("ns", lab.repeats(rounds), {
            tool.name + label: functools.partial(around_true, tool, pause_seconds) for tool in tools})

    record = Peer(lab, "gpuprof record", [lab.build / "bin/gpuprof", "record", "--"])
    measure(3, Profiler(lab), profilers.nsys(lab), profilers.perf(lab))
    peer, lightest, preloaded, launched = measure(31, profilers.uftrace(lab), profilers.Gperftools(lab),
                                                  Gpuprof(lab), record)
    cold_peer, cold = measure(5, profilers.uftrace(lab), Gpuprof(lab), pause_seconds=COOLING_SECONDS,
                              label=", as the machine's first user of perf events")
    sheet.at_most("LD_PRELOAD, against gperftools", ratio(preloaded, lightest), 1)
    sheet.at_most("gpuprof record, against uftrace", ratio(launched, peer), 1)
    sheet.at_most("as the first user, against uftrace", ratio(cold, cold_peer), 1)


def children(lab: Lab, sheet: Sheet) -> None:
    """added to each child process: fork, exec of /bin/true, and wait"""
    def each_ns(profiler: Profiler, *cpus: int) -> float:
        return profiler.record([lab.program("children"), CHILDREN, *cpus]).printed["each_ns"]

    def for_each_cpu(key: str) -> list[float]:
        try:
            pairs = [[lab.run([lab.program("children"), 200, cpus]).printed[key]
                      for cpus in (1, NODE_CPUS)]
                     for _ in lab.repeats(5)]
        except Failed as failure:
            raise Missing(str(failure)) from failure
        return [(many - one) / (NODE_CPUS - 1) for one, many in pairs]

    added = sheet.figure(f"gpuprof, on these {os.cpu_count()} CPUs", "ns",
                         (each_ns(Gpuprof(lab)) - each_ns(Profiler(lab)) for _ in lab.repeats(7)))
    sheet.optional("each further CPU's event adds to a child", "ns", lambda: for_each_cpu("each_ns"))
    sheet.optional("each further CPU's event and ring add to the start", "ns",
                   lambda: for_each_cpu("open_ns"))
    sheet.at_most("for each child", added, 1e6)


def rings(lab: Lab, sheet: Sheet) -> None:
    """locked memory for a CPU that the program may use, and for one outside its affinity"""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise Missing("two CPUs are needed")
    run = Gpuprof(lab).record(["sh", "-c", COLLECTOR_MAPS], prefix=[installed("taskset"), "-c", cpus[0]])
    sizes = sorted(int(end, 16) - int(start, 16) - os.sysconf("SC_PAGESIZE")
                   for start, end in re.findall(r"^(\w+)-(\w+) .*\[perf_event\]", run.stdout, re.M))
    if len(sizes) < len(cpus):
        raise Missing("the collector has no rings here, or its mappings cannot be read")
    busy = sheet.figure("the program's CPU", "bytes", sizes[-1:])
    idle = sheet.figure("each idle CPU", "bytes", sizes[-len(cpus):-1])
    sheet.at_most("an idle CPU's ring, against a full one", ratio(idle, busy), 1 / 4)


def stated_cost(lab: Lab, sheet: Sheet) -> None:
    """the cost that a report states, against the cost as measured from outside"""
    def stated_ns(run: Run) -> float:
        return float(lab.report(run)["overhead"]["collector_cpu_ns"])

    def hooks_share() -> float:
        count = 10_000_000
        run = repeat(Gpuprof(lab), "query", count)
        added_ns = run.printed["each_ns"] - repeat(Profiler(lab), "query", count).printed["each_ns"]
        return float(100 * lab.report(run)["overhead"]["hooks_ns"] / (added_ns * count))

    loop = stacks(lab, "loop", 2000)
    idle_ns = overhead_ns(lab.run(loop))
    runs = [Gpuprof(lab).record(loop) for _ in lab.repeats(3)]
    sheet.figure("CPU time of a sampled loop: stated, of measured", "%",
                 (100 * stated_ns(run) / (overhead_ns(run) - idle_ns) for run in runs))
    sheet.figure("time in hooks: stated, of measured (stand-in driver)", "%",
                 (hooks_share() for _ in lab.repeats(3)))
    says_so = ["gpuprof's own cost" in lab.gpuprof("report", run.folder).stdout for run in runs]
    sheet.at_least("reports that state their cost", Figure([100 * sum(says_so) / len(runs)], "%"), 100)
