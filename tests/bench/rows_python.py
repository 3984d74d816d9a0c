"""What Python frames cost, beside py-spy."""
import os
from pathlib import Path

from lab import Lab, Run, installed
from profilers import DEFAULT_HZ, Gpuprof, Peer, Profiler
from rows_samples import python as script
from sheet import Missing, Sheet, ratio

DEPTH = 10
MILLISECONDS = 2000
TOOLS = Path(os.environ.get("GPUPROF_TOOLS")
             or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuprof")


def py_spy(lab: Lab) -> Peer:
    """It may fail in waiting for its child, after it has written the stacks."""
    return Peer(lab, "py-spy", ["sh", "-c", '"$@" || test -s stacks.txt', "sh",
                                installed(str(TOOLS / "py-spy/bin/py-spy")), "record", "--native",
                                "--rate", DEFAULT_HZ, "--format", "raw", "--output", "stacks.txt", "--"])


def python(lab: Lab, sheet: Sheet) -> None:
    """a Python script's pace under each profiler, and the profiler's own CPU time"""
    runs: dict[str, list[Run]] = {}

    def round_ns(label: str, profiler: Profiler, **variables: object) -> float:
        runs.setdefault(label, []).append(profiler.record(script(MILLISECONDS, DEPTH), variables))
        return runs[label][-1].printed["round_ns"]

    def own_cpu_ns(label: str) -> list[float]:
        return [run.cpu_ns - run.printed["cpu_ns"] for run in runs[label]]

    bare, _, ours = sheet.in_turn("ns", lab.repeats(7), {
        "one round, with no profiler": lambda: round_ns("bare", Profiler(lab)),
        "gpuprof --no-python": lambda: round_ns("native", Gpuprof(lab), GPUPROF_PYTHON=0),
        "gpuprof": lambda: round_ns("ours", Gpuprof(lab))})
    peer = sheet.optional("py-spy --native", "ns", lambda: [round_ns("peer", py_spy(lab))])
    sheet.figure("CPU time beside the script: gpuprof --no-python", "ns", own_cpu_ns("native"))
    our_cpu = sheet.figure("CPU time beside the script: gpuprof", "ns", own_cpu_ns("ours"))
    peer_cpu = peer and sheet.figure("CPU time beside the script: py-spy --native", "ns", own_cpu_ns("peer"))
    sheet.at_most("the script's time, against no profiler", ratio(ours, bare), 1.02)
    sheet.at_most("CPU time, against py-spy", ratio(our_cpu, peer_cpu), 1)


def pytorch(lab: Lab, sheet: Sheet) -> None:
    """the collector beside the job of `make check-torch` (stand-in driver)"""
    interpreter = lab.build / "tests/torch/bin/python"
    if not interpreter.exists():
        raise Missing("PyTorch is not installed: run scripts/bootstrap check-torch")
    job = [interpreter, Path(__file__).resolve().parents[1] / "torch/train.py"]
    reports = [lab.report(Gpuprof(lab).record(job)) for _ in lab.repeats(3)]
    sheet.figure("CPU time, of the job's", "%",
                 (100 * report["overhead"]["collector_cpu_ns"] / report["cpu_ns"] for report in reports))
    peak = sheet.figure("peak memory", "bytes",
                        (report["overhead"]["collector_peak_bytes"] for report in reports))
    sheet.at_most("peak memory", peak, 45 << 20)
