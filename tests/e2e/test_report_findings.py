"""Each finding where it must fire, and just beside that, where it must not."""
import pytest

import harness
import umon
from umon import Recording, cuda_run

GIB = 1 << 30


def init_of(length):
    recording, thread = cuda_run(first_work=10 + length)
    recording.call(thread, "cuInit", 10, 10 + length, umon.SETUP)
    return recording


def teardown_in_calls(length):
    recording, thread = cuda_run(last_work=500)
    recording.call(thread, "cuCtxDestroy", 500, 500 + length, umon.DESTROY)
    return recording


def exit_of(length):
    return cuda_run(last_work=500, last_code=1000 - length)[0]


def setup_in_steady(count):
    recording, thread = cuda_run()
    recording.call(thread, "cudaSetDevice", 100, 200, umon.SETUP, count=count)
    return recording


def managed(prefetched, fault_addresses=True):
    recording, thread = cuda_run(Recording(flags=4 if fault_addresses else 0))
    recording.memory(thread, "allocate", 20, GIB, amount=GIB)
    recording.counter(thread, recording.event("page-faults"), 50, 950, 4096)
    if fault_addresses:
        recording.memory(thread, "faults", 100, GIB, amount=4096, allocated=20)
    if prefetched:
        recording.memory(thread, "prefetch", 60, GIB, amount=GIB, allocated=20)
    return recording


def allocation(ending, status=0):
    recording, thread = cuda_run(status=status)
    site = recording.stack("main", "load_model")
    recording.memory(thread, "allocate", 20, GIB, amount=GIB, kind="device", site=site)
    recording.memory(thread, ending, 970, GIB, allocated=20, kind="device", site=site)
    return recording


def failure(passed_on):
    recording, thread = cuda_run()
    recording.call(thread, "cuMemAlloc", 20, 21, errors=1, result=2, outer="cudaMalloc")
    recording.call(thread, "cudaMalloc", 20, 21, errors=int(passed_on), result=2 * passed_on)
    return recording


def two_processes(ranked):
    recording, _ = cuda_run(rank=0 if ranked else None)
    return cuda_run(recording, pid=101, rank=1 if ranked else None)[0]


def samples(count):
    recording, thread = cuda_run()
    for time in range(count):
        recording.sample(thread, time, recording.stack("main"))
    return recording


@pytest.mark.parametrize("name, build, firing, quiet, figure", [
    ("init-dominates", init_of, 600, 290, "600 ms, 60% of the run (600 ms in cuInit)"),
    ("teardown-dominates", teardown_in_calls, 400, 100, "400 ms in cuCtxDestroy"),
    ("exit-dominates", exit_of, 400, 290, "400 ms, 40%"),
    ("setup-in-steady", setup_in_steady, 1, 100_000, "cudaSetDevice took 100 ms"),
    ("managed-faults", managed, False, True, "1.00 GiB of managed memory took 4,096 CPU page faults"),
    ("managed-faults", lambda prefetched: managed(prefetched, False), False, True, "was not measured"),
    ("leaks", allocation, "leak", "free", "1.00 GiB of it came from cudaMallocManaged in load_model"),
    ("failed-calls", failure, True, False, "1 CUDA call failed: cudaMalloc, with result 2"),
    ("several-processes", two_processes, False, True, "2 processes, for 80.0 ms"),
    ("few-samples", samples, 99, 100, "99 samples"),
])
def test_finding(tmp_path, name, build, firing, quiet, figure):
    finding, = harness.report(build(firing).write(tmp_path / "fires"))["findings"]
    assert finding["id"] == name and figure in finding["message"]
    assert figure in " ".join(harness.gpuprof("report", tmp_path / "fires").stdout.split())
    assert harness.report(build(quiet).write(tmp_path / "quiet"))["findings"] == []


def test_a_chosen_phase_does_not_dominate_itself(tmp_path):
    assert harness.report(init_of(100).write(tmp_path), "--phase", "init")["findings"] == []


def test_a_call_that_outlasts_its_phase_is_said_to_be_a_sum(tmp_path):
    recording, thread = cuda_run(init_of(600), pid=101, first_work=610)
    recording.call(thread, "cuInit", 10, 610, umon.SETUP)
    finding, = harness.rows(harness.report(recording.write(tmp_path))["findings"], id="init-dominates")
    assert "600 ms, 60% of the run (1.20 s in cuInit, summed over" in finding["message"]


def sampled(recording, thread, time, *functions):
    for _ in range(100):
        recording.sample(thread, time, recording.stack(*functions))


def gpus(count):
    return lambda recording, thread: [recording.ioctl(thread, 20, 21, 2, 37, "cuInit") for _ in range(count)]


@pytest.mark.parametrize("evidence, advice", [
    (lambda recording, thread: sampled(recording, thread, 20, "cuInit", "RmInitAdapter"), "persistenced"),
    (gpus(8), "set up 8 GPUs"),
    (gpus(1), "do more work in each"),
    (lambda recording, thread: recording.call(thread, "cuModuleLoad", 10, 615, 2), "Load fewer modules"),
])
def test_advice_on_init_follows_the_evidence(tmp_path, evidence, advice):
    recording, thread = cuda_run(first_work=620)
    recording.call(thread, "cuInit", 10, 610, umon.SETUP)
    evidence(recording, thread)
    finding, = harness.report(recording.write(tmp_path))["findings"]
    assert advice in finding["message"]
    assert ("persistenced" in finding["message"]) == (advice == "persistenced")


@pytest.mark.parametrize("stack, mostly, advice", [
    (["exit_mmap", "unmap_vmas"], "memory-release 100%", "huge pages"),
    (["exit_mmap", "uvm_mm_release"], "driver-teardown 100%", "the GPU's driver"),
    (["nvidia_close", "RmShutdownAdapter"], "driver-teardown 100%", "persistenced"),
    ([], "", "No sample shows why"),
])
def test_exit_is_explained_by_its_samples(tmp_path, stack, mostly, advice):
    recording, thread = cuda_run(last_work=500, last_code=600)
    if stack:
        sampled(recording, thread, 700, *stack)
    text = harness.gpuprof("report", recording.write(tmp_path)).stdout
    assert advice in " ".join(text.split())
    assert next(line for line in text.splitlines() if "x exit" in line).endswith(mostly)


def test_a_phase_without_an_activity_names_its_function(tmp_path):
    recording, thread = cuda_run()
    for _ in range(5):
        recording.sample(thread, 990, recording.stack("do_exit", "futex_cleanup", module="[kernel]",
                                                      kernel=True))
    assert "futex_cleanup 100%" in harness.gpuprof("report", recording.write(tmp_path)).stdout


@pytest.mark.parametrize("status, advice", [(0, "Free it once"), (9, "cut short")])
def test_a_killed_run_is_not_told_to_free_its_memory(tmp_path, status, advice):
    recording = allocation("leak", status)
    (finding,) = harness.rows(harness.report(recording.write(tmp_path))["findings"], id="leaks")
    assert advice in finding["message"]
