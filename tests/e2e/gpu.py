"""What the tests of --gpu share: the stand-ins for NVML and CUPTI, NVIDIA's own libraries, and small jobs."""
import functools
import json
from pathlib import Path

import pytest

import cuda
import harness

TOOLS = harness.STANDIN / "tools"
NVML, CUPTI = TOOLS / "libnvidia-ml.so.1", TOOLS / "libcupti.so.12"


@functools.cache
def headers(kind):
    found = harness.run([harness.ROOT / "scripts/find-cuda-headers", f"--{kind}"], status=None).stdout.strip()
    return Path(found or pytest.skip(f"{kind.upper()}'s headers are absent: run `scripts/bootstrap test`"))


def standin(sources, **settings):
    """The environment that records these sources from their stand-ins."""
    headers("nvml"), headers("cupti")
    return {**cuda.standin(**settings), "GPUPROF_GPU": sources, "GPUPROF_NVML": NVML, "GPUPROF_CUPTI": CUPTI}


def scenes(own_profiler=False):
    cupti = ["-DOWN_PROFILER", CUPTI, f"-Wl,-rpath,{TOOLS}"] if own_profiler else []
    return cuda.program("gpu/scenes.c", "-fno-optimize-sibling-calls", "-idirafter", headers("cupti"), *cupti)


def record(folder, env, *scene, own_profiler=False, **options):
    """The report, what the scene printed, and its stderr."""
    done = harness.preloaded([scenes(own_profiler), *scene], folder, env, **options)
    return harness.report(folder), json.loads(done.stdout), done.stderr


def notes(report):
    return {note["id"]: note["message"] for note in report["notes"] if note["id"].startswith("gpu-")}


def verdict(folder, rule):
    """check's status and output."""
    done = harness.gpuprof("check", folder, rule, status=None)
    return done.returncode, done.stdout + done.stderr


def doctor(env):
    checks = json.loads(harness.gpuprof("doctor", "--json", env=env).stdout)["checks"]
    return {check["id"]: (check["ok"], check["message"]) for check in checks}


def real(pattern):
    """NVIDIA's own libraries of this name, from the toolkit and from what bootstrap has installed."""
    roots = [Path("/usr/local/cuda"), *cuda.TOOLS.glob("*/targets/*-linux")]
    found = sorted({path.resolve() for root in roots for path in root.glob(pattern)})
    return found or pytest.skip(f"NVIDIA's {pattern} is absent: run `scripts/bootstrap --only ci`")
