"""Records tests/programs/bounds/many.c."""
import cuda
import gpu
import harness

SETTINGS = {"stacks": {"GPUPROF_FREQ": 10000}}


def record(folder, kind, count, env=None):
    folder.mkdir(exist_ok=True)
    standin = gpu.standin("trace") if kind == "traced kernels" else cuda.standin()
    harness.gpuprof("record", "-o", folder, "--", cuda.program("bounds/many.c"), kind.split()[-1], count,
                    env={**standin, **SETTINGS.get(kind, {}), **(env or {})}, timeout=900)
    return harness.report(folder)


def notes(report):
    return {note["id"]: note["message"] for note in report["notes"]}


def launches(report):
    return harness.total(report["calls"], "count", name="cuLaunchKernel")
