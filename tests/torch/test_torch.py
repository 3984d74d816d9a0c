"""PyTorch's CUDA build trains on the stand-in, and gpuprof tells the truth about it: `make check-torch`."""
import os
import re
import statistics
from pathlib import Path
from types import SimpleNamespace

import pytest

import calls
import cuda
import gpu
import harness
import turns

STEPS = 300
TRAIN = [harness.BUILD / "tests/torch/bin/python", Path(__file__).with_name("train.py"), f"--steps={STEPS}"]
ROUNDS = int(os.environ.get("ROUNDS") or 12)
MOST_SLOWDOWN = 0.02
LEAST_CPU_SHARE = 0.8

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    """The folder with bin/ and lib/: the build, or an unpacked archive."""
    if not os.environ.get("ARCHIVE"):
        return harness.BUILD
    folder = tmp_path_factory.mktemp("unpacked")
    harness.run(["tar", "-xf", os.environ["ARCHIVE"], "--strip-components=1", "-C", folder])
    return folder


@pytest.fixture
def say(capsys):
    def line(text):
        with capsys.disabled():
            print(f"\non the stand-in driver (not a GPU): {text}")
    return line


def report_in(folder, product):
    return harness.report(folder, analyzer=product / "bin/gpuprof")


@pytest.fixture(scope="module", params=["best-level", "user", "timer", "gpu-worker"])
def job(request, product, tmp_path_factory):
    folder, variant = tmp_path_factory.mktemp("job"), request.param
    env = {"LD_PRELOAD": product / "lib/libgpuprof.so", "STANDIN_TALLY": folder / "tally",
           **(cuda.need_level(variant) if variant in cuda.LEVELS else {})}
    done = harness.run([*TRAIN, *(["--gpu-worker"] if variant == "gpu-worker" else [])], folder, env,
                       timeout=500)
    return SimpleNamespace(variant=variant, folder=folder, done=done, report=report_in(folder, product),
                           tally=cuda.tally(folder / "tally"))


def test_the_job_trains_undisturbed(job):
    assert job.done.stdout.startswith(f"{STEPS} steps on stand-in driver (not a GPU)")
    assert re.fullmatch(r"gpuprof: recorded python .*\n", job.done.stderr)


def test_every_count_equals_the_stand_ins_own(job):
    assert job.tally["cudaLaunchKernel"] > 50 * STEPS and job.tally["cudaHostAlloc"]
    assert calls.counts(job.report) == job.tally


def test_every_launch_has_its_kernel_and_its_stack(job):
    kernels = job.report["kernels"]
    assert harness.total(kernels, "count") == job.tally["cuLaunchKernel"] + job.tally["cuLaunchKernelEx"]
    assert not [row["name"] for row in kernels if row["name"].startswith(("_Z", "[")) or not row["stack"]]
    assert harness.total(job.report["copies"], "count", direction="host-to-device", pinned=True) >= STEPS


def test_steps_are_found_without_the_ranges(job, product, say):
    steps = job.report["steps"]
    own_ns = 1e9 * float(job.done.stdout.split()[-1])
    marked = harness.report(job.folder, "--steps-range=step", analyzer=product / "bin/gpuprof")["steps"]
    say(f"the median step is {steps['median_ns'] / 1e6:.2f} ms, and {own_ns / 1e6:.2f} by the job's clock")
    assert steps["count"] == marked["count"] == STEPS and steps["warmup_count"] >= 1
    assert steps["median_ns"] == pytest.approx(own_ns, rel=0.05)


def traced(product):
    """A preload takes the place of the CUPTI that PyTorch links."""
    return {"LD_PRELOAD": f"{product}/lib/libgpuprof.so {gpu.CUPTI}", "GPUPROF_GPU": "trace"}


def test_every_launch_and_copy_gets_its_time_on_the_gpu(product, tmp_path):
    harness.run([*TRAIN[:2], "--steps=20"], tmp_path, traced(product), timeout=500)
    report = report_in(tmp_path, product)
    rows = [row for row in report["kernels"] + report["copies"] if row.get("bytes", 1)]
    assert len(rows) > 20 and all(row["gpu_ns"] == 1000 * row["count"] for row in rows)
    assert not gpu.notes(report)


def test_pytorchs_own_profiler_gets_cupti(product, tmp_path):
    """Its teardown would wait until exit for a callback that the stand-in does not make."""
    done = harness.run([TRAIN[0], Path(__file__).with_name("own_profiler.py")], tmp_path,
                       {**traced(product), "TEARDOWN_CUPTI": 0})
    assert done.stdout == "9\n"
    assert "gave way" in gpu.notes(report_in(tmp_path, product))["gpu-trace-incomplete"]


def test_every_range_is_counted(job):
    for name in ("step", "forward", "backward", "optimiser"):
        assert harness.total(job.report["ranges"], "count", name=name, phase="steady") == STEPS
    assert harness.total(job.report["ranges"], "count", name="collate") == STEPS + 20


def test_a_range_holds_the_autograd_threads_launches(job):
    forward, backward, optimiser, step = (
        calls.by_phase(harness.report(job.folder, "--range", name), "cudaLaunchKernel")["steady"]
        for name in ("forward", "backward", "optimiser", "step"))
    assert backward > forward > 0 and backward % STEPS == 0 and forward + backward + optimiser == step


@pytest.mark.parametrize("shapes, name",
                         [(False, "aten::linear"), (True, "aten::linear, sizes = [[8, 64], [10, 64], [10]]")])
def test_numbered_operations_are_summed(tmp_path, product, shapes, name):
    harness.run([TRAIN[0], Path(__file__).with_name("operations.py"), str(shapes)], tmp_path,
                {"LD_PRELOAD": product / "lib/libgpuprof.so"}, timeout=500)
    harness.gpuprof("check", tmp_path, "ranges.step.count == 50", 'ranges."iteration *".count == 1100',
                    f'ranges."{name}".count == 1150', "ranges.aten::*.p99 < 1s")


def test_nothing_is_lost(job):
    assert job.report["complete"] and job.report["lost"] == {"samples": 0, "calls": 0, "details": 0}
    assert not any(process["calls_missed"] for process in job.report["processes"])


def test_stacks_are_whole(job, say):
    report = job.report
    whole = report["complete_stacks"] / report["samples"]
    say(f"{job.variant}, {report['sampler']} sampler: {report['call_count']:,} calls of {len(job.tally)} "
        f"names; {whole:.2%} of {report['samples']:,} stacks are whole")
    assert whole >= 0.99
    assert {site["stack"][0] for site in report["sites"]} <= {"_start", "clone", "clone3"}


def test_the_report_is_clean(job, product):
    true_findings = {"slow-startup", "slow-import", "garbage-collection"}
    if job.variant == "gpu-worker":
        true_findings |= {"several-processes", "waiting"}  # for the spawned worker to import torch
    assert {finding["id"] for finding in job.report["findings"]} <= true_findings
    for kind in ("device", "pinned"):
        assert job.report[kind]["leaked_bytes"] == 0 < job.report[kind]["cached_bytes"]
    harness.run([product / "bin/gpuprof", "check", job.folder, "errors == 0"])


def training_seconds(job):
    marks = re.search(r"from (\S+) to (\S+)", (job.folder / "stdout").read_text())
    return job.seconds(*map(float, marks.groups()))


def summary(slowdowns):
    low, high = turns.median_bounds(slowdowns)
    return f"{statistics.median(slowdowns):+.1%} ({low:+.1%} to {high:+.1%})"


@pytest.mark.timeout(120 * ROUNDS)
def test_the_job_is_hardly_slower(product, tmp_path_factory, say):
    assert ROUNDS >= 6, "a verdict takes ROUNDS=6 or more"
    whole, training, shares = [], [], []
    for index in range(ROUNDS):
        plain, profiled = (turns.Job(TRAIN, tmp_path_factory.mktemp("timed"), env)
                           for env in ({}, {"LD_PRELOAD": product / "lib/libgpuprof.so"}))
        turns.run([plain, profiled] if index % 2 else [profiled, plain])
        shares.append(plain.cpu_seconds / plain.seconds())
        if statistics.median(shares) < LEAST_CPU_SHARE:
            pytest.skip(f"no verdict: the machine is busy, and gave the job {shares[-1]:.0%} of a CPU")
        whole.append(profiled.seconds() / plain.seconds() - 1)
        training.append(training_seconds(profiled) / training_seconds(plain) - 1)
    report = report_in(profiled.folder, product)
    assert report["samples"] and report["call_count"]
    say(f"the job of {plain.seconds():.1f} s takes {summary(whole)} longer, and its "
        f"{training_seconds(plain):.1f} s of steps {summary(training)}; medians of {ROUNDS} rounds with 95% "
        f"bounds, {report['sampler']} sampler, load {os.getloadavg()[0]:.1f}")
    low, high = turns.median_bounds(whole)
    if low <= MOST_SLOWDOWN < high:
        pytest.skip(f"no verdict: {summary(whole)} may be on either side of {MOST_SLOWDOWN:.0%}. "
                    "Use a quieter machine, or more ROUNDS")
    assert high <= MOST_SLOWDOWN
