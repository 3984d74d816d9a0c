"""What a sample costs, how much of its stack it holds, and how many one collector can take."""
import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path

import profilers
from lab import Failed, Lab, Run, Words
from profilers import Gperftools, Gpuprof, Profiler
from sheet import Figure, Missing, Sheet, ratio

NODE_CPUS = 256
DEEP_LEVELS = 64
ROOT_FRAMES = r"_start;__libc_start_main;[^;]+;main"


def stacks(lab: Lab, *arguments: object) -> Words:
    return [lab.program("stacks"), *arguments]


def python(milliseconds: int, depth: int) -> Words:
    return [sys.executable, "-B", Path(__file__).resolve().with_name("mixed.py"), milliseconds, depth]


def overhead_ns(run: Run) -> float:
    """The CPU time of every process, less the time in which the loop ran undisturbed."""
    return run.cpu_ns - run.printed["useful_ns"]


def ns_for_each_sample(profiler: Profiler) -> float:
    """A short run is taken from a long one, which leaves out starting and finishing. So are the interruptions
    that the loop meets without a profiler, such as the kernel's tick."""
    short, long, bare_short, bare_long = (tool.record(stacks(tool.lab, "loop", milliseconds))
                                          for tool in (profiler, Profiler(profiler.lab))
                                          for milliseconds in (50, 2050))
    samples = profiler.sample_count(long) - profiler.sample_count(short)
    if samples <= 0:
        raise Missing("it took no samples")
    bare_ns = overhead_ns(bare_long) - overhead_ns(bare_short)
    return (overhead_ns(long) - overhead_ns(short) - bare_ns) / samples


def sample(lab: Lab, sheet: Sheet) -> None:
    """CPU time for one 30-frame sample, in the program and the profiler together"""
    def cost(profiler: Profiler) -> Callable[[], float]:
        return lambda: ns_for_each_sample(profiler)

    sheet.in_turn("ns", lab.repeats(3),
                  {peer.name: cost(peer) for peer in (Gperftools(lab), profilers.nsys(lab))})
    peer, figure = sheet.in_turn("ns", lab.repeats(7), {
        "perf record --call-graph dwarf, before any unwinding": cost(profilers.perf(lab)),
        "gpuprof, unwound, named and written": cost(Gpuprof(lab)),
    })
    runs = [Gpuprof(lab).record(["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=300"])
            for _ in lab.repeats(5)]
    fixed = sheet.figure("gpuprof's collector, for a brief run with kernel frames", "ns",
                         (lab.report(run)["overhead"]["collector_cpu_ns"] for run in runs))
    sheet.at_most("against perf", ratio(figure, peer), 0.8)
    sheet.at_most("the collector's fixed cost", fixed, 25e6)


def paused(lab: Lab, sheet: Sheet) -> None:
    """CPU time added to each second of a busy thread while sampling is paused"""
    def added_ns(profiler: Profiler, **variables: str) -> float:
        short, long = (profiler.record(stacks(lab, "loop", milliseconds), variables)
                       for milliseconds in (50, 2050))
        return (overhead_ns(long) - overhead_ns(short)) / 2

    sampling, resting = sheet.in_turn("ns", lab.repeats(5), {
        "gpuprof, sampling": lambda: added_ns(Gpuprof(lab)) - added_ns(Profiler(lab)),
        "gpuprof, paused": lambda: added_ns(Gpuprof(lab), GPUPROF_DELAY="1h") - added_ns(Profiler(lab)),
    })
    sheet.at_most("against sampling", ratio(resting, sampling), 0.2)


def whole_percent(profiler: Profiler, run: Run) -> float:
    samples = profiler.samples(run)
    if not samples.count:
        raise Missing("it took no samples")
    return 100 * samples.whole / samples.count


def peers_whole(lab: Lab, sheet: Sheet, what: str, command: Words) -> None:
    for peer in (profilers.perf(lab), Gperftools(lab), profilers.nsys(lab)):
        sheet.optional(f"{peer.name}, {what}", "%", lambda: [whole_percent(peer, peer.record(command))])


def invented(folded: str, shape: str, kib: int) -> int:
    """Samples in a leaf whose stack is neither the true one, nor labelled as cut and a true end of it."""
    count = 0
    for line in folded.splitlines():
        found = re.match(r"(.*?)(left|right)_leaf\b.* (\d+)$", line)
        if not found:
            continue
        callers, side, samples = found.groups()
        middle = ["untouched", "deep"] if shape == "untouched" else [shape]
        truth = ";".join(["main", *middle, f"{side}_caller", *[f"level_{kib}"] * DEEP_LEVELS, ""])
        inner = re.sub(rf"^{ROOT_FRAMES}", "main", callers)
        is_cut = callers.startswith("[cut];") and truth.endswith(callers.removeprefix("[cut]"))
        count += 0 if inner == truth or is_cut else int(samples)
    return count


def our_whole(lab: Lab, sheet: Sheet, kib: int) -> None:
    wrong = 0
    figures = {}
    for shape, label in (("deep", "one chain of callers"),
                         ("untouched", "below 128 KiB that were never touched"),
                         ("swapping", "outer callers swapped 5 times a second")):
        runs = [Gpuprof(lab).record(stacks(lab, shape, 2000, kib)) for _ in lab.repeats(3)]
        figures[label] = sheet.figure(f"gpuprof, {label}", "%",
                                      (whole_percent(Gpuprof(lab), run) for run in runs))
        for run in runs:
            wrong += invented(lab.gpuprof("export", "--format", "folded", run.folder).stdout, shape, kib)
    for label, figure in figures.items():
        sheet.at_least(label, figure, 99)
    sheet.at_most("stacks that are wrong and not labelled as cut", Figure([wrong], ""), 0)


def stacks_48(lab: Lab, sheet: Sheet) -> None:
    """whole stacks without frame pointers, 48 KiB deep"""
    peers_whole(lab, sheet, "C", stacks(lab, "deep", 500, 48))
    deep_python = python(1000, 100)
    peer = profilers.perf(lab)
    sheet.optional(f"{peer.name}, Python", "%", lambda: [whole_percent(peer, peer.record(deep_python))])
    figure = sheet.figure("gpuprof, Python under 100 levels of __call__", "%",
                          (whole_percent(Gpuprof(lab), Gpuprof(lab).record(deep_python))
                           for _ in lab.repeats(3)))
    our_whole(lab, sheet, 48)
    sheet.at_least("Python", figure, 99)


def stacks_256(lab: Lab, sheet: Sheet) -> None:
    """whole stacks without frame pointers, 256 KiB deep"""
    peers_whole(lab, sheet, "C", stacks(lab, "deep", 500, 256))
    our_whole(lab, sheet, 256)


def bytes_for_each_sample(profiler: Profiler, command: Words, repeats: int) -> list[float]:
    recordings = [profiler.samples(profiler.record(command)) for _ in profiler.lab.repeats(repeats)]
    if not all(samples.count for samples in recordings):
        raise Missing("it took no samples")
    return [samples.file_bytes / samples.count for samples in recordings]


def disk(lab: Lab, sheet: Sheet) -> None:
    """disk for one sample: the whole recording of 3 s, over its samples"""
    for what, command, limit in (("30-frame loop", stacks(lab, "loop", 3000), 12),
                                 ("python3", python(3000, 15), 40)):
        for peer in (profilers.perf(lab), profilers.nsys(lab)):
            sheet.optional(f"{peer.name}, {what}", "bytes", lambda: bytes_for_each_sample(peer, command, 1))
        sheet.at_most(what, sheet.figure(f"gpuprof, {what}", "bytes",
                                         bytes_for_each_sample(Gpuprof(lab), command, 3)), limit)


def idle_percent(lab: Lab, level: str) -> float:
    """A short run is taken from a long one, which leaves out starting and finishing."""
    short, long = (lab.report(Gpuprof(lab).record(stacks(lab, "idlers", span), {"GPUPROF_SAMPLER": level}))
                   for span in (2000, 8000))
    if long["sampler"] != level:
        raise Missing(f"the {level} level is not allowed here")
    cpu_ns = long["overhead"]["collector_cpu_ns"] - short["overhead"]["collector_cpu_ns"]
    return float(100 * cpu_ns / (long["wall_ns"] - short["wall_ns"]))


def idle(lab: Lab, sheet: Sheet) -> None:
    """the collector's share of a CPU beside 200 idle threads"""
    for level in ("timer", "user"):
        figure = sheet.figure(f"{level} level", "%", (idle_percent(lab, level) for _ in lab.repeats(3)))
        sheet.at_most(f"{level} level", figure, 1)


def live_rate(lab: Lab) -> float:
    """Includes what a replay leaves out: waking up, and the copy out of the kernel's rings."""
    short, long = (lab.report(Gpuprof(lab).record(python(span, 15), {"GPUPROF_FREQ": 20_000}))
                   for span in (300, 2300))
    cpu_ns = long["overhead"]["collector_cpu_ns"] - short["overhead"]["collector_cpu_ns"]
    if cpu_ns <= 0 or long["samples"] < 20_000:
        raise Missing("the kernel gives too few samples a second here")
    return float(1e9 * (long["samples"] - short["samples"]) / cpu_ns)


def replay(lab: Lab, sheet: Sheet) -> None:
    """samples a second through one collector thread, replaying real ones into 256 files"""
    for what, command in (("30-frame loop", ()), ("python3", python(60_000, 15))):
        try:
            rounds = json.loads(lab.run([lab.program("replay"), *command]).stdout)["rounds"]
        except Failed as failure:
            raise Missing(str(failure)) from failure
        rate = sheet.figure(what, "", rounds)
        sheet.at_least(f"{what}, for {NODE_CPUS} busy CPUs", rate, NODE_CPUS * profilers.DEFAULT_HZ)
    sheet.optional("python3 live, for each CPU second of all the collector's threads", "",
                   lambda: [live_rate(lab) for _ in lab.repeats(3)])


def large_libraries() -> list[Path]:
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
    folders = [toolkit / "lib64", toolkit / "lib", *Path("/usr/lib").glob("*-linux-gnu")]
    found = {path.name: path for folder in folders for pattern in ("libcublas*.so.*", "libcudnn*.so.*")
             for path in folder.glob(pattern) if re.search(r"\.so\.\d+$", path.name)}
    if not found:
        raise Missing(f"neither cuBLAS nor cuDNN is under {toolkit} or /usr/lib")
    return [found[name] for name in sorted(found)]


def libraries(lab: Lab, sheet: Sheet) -> None:
    """samples lost while the collector reads cuBLAS and cuDNN"""
    paths = large_libraries()
    search = {"LD_LIBRARY_PATH": os.pathsep.join({str(path.parent) for path in paths})}
    sheet.figure(f"{len(paths)} libraries", "bytes", [sum(path.stat().st_size for path in paths)])
    reports = [lab.report(Gpuprof(lab).record(stacks(lab, "libraries", 100, *paths), search))
               for _ in lab.repeats(3)]
    sheet.figure("samples", "", (report["samples"] for report in reports))
    sheet.figure("libraries that had samples", "",
                 (len({row["module"] for row in report["functions"] if "libcu" in (row["module"] or "")})
                  for report in reports))
    sheet.figure("collector's peak memory", "bytes",
                 (report["overhead"]["collector_peak_bytes"] for report in reports))
    sheet.at_most("most samples lost in a run",
                  Figure([max(report["lost"]["samples"] for report in reports)], ""), 0)
