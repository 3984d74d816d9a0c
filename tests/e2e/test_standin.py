"""The stand-in driver and the example workload do what other tests rely on."""
import ctypes
import re
import resource
import subprocess

import pytest

import cuda
import harness


def cpu_seconds(command, env):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    harness.run(command, env=env)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@pytest.mark.parametrize("options", ["--mode device", "--mode uvm", "--mode uvm --prefetch"])
def test_workload_computes_its_sums(options):
    done = harness.run([cuda.WORKLOAD, *options.split(), "--iterations=7", "--size=5K"], env=cuda.standin())
    assert re.fullmatch(r"workload: 7 iterations over 5120 bytes .* \(not a GPU\): correct\n", done.stdout)


@pytest.mark.parametrize("option", ["--mode=host", "--size=1T", "--size=0", "--iterations=-1", "extra"])
def test_workload_refuses_bad_options(option):
    assert "bad value" in harness.run([cuda.WORKLOAD, option], env=cuda.standin(), status=2).stderr


def test_workload_kernel_is_valid_ptx(tmp_path):
    ptx = re.search(rb"\.version [^\0]*", cuda.WORKLOAD.read_bytes()).group()
    (tmp_path / "kernel.ptx").write_bytes(ptx)
    harness.run([cuda.nvcc(), "-cubin", "-arch=sm_75", "kernel.ptx"], cwd=tmp_path)
    assert b"stream_add" in (tmp_path / "kernel.cubin").read_bytes()


def test_workload_loads_against_nvidias_driver():
    done = harness.run([*cuda.private_dev_prefix(), cuda.WORKLOAD], status=1,
                       env={**cuda.real_driver(), "LD_BIND_NOW": 1})
    assert "CUDA_ERROR_NO_DEVICE" in done.stderr


@pytest.mark.parametrize("link", ["static", "shared"])
def test_runtime_passes_on_real_and_injected_failures(link):
    program = cuda.program("standin/runtime_calls.c", link=link)
    done = harness.run([program], env=cuda.standin(fail="cuMemAllocManaged=2@2"))
    assert done.stdout == "0 101 0 2 0 2 0 1\n"


def test_contexts_and_questions_get_the_documented_results():
    done = harness.run([cuda.program("standin/contexts.c", "-lcudart")], env=cuda.standin(devices=2))
    assert done.stdout == "all as documented\n"


def test_tally_counts_each_call_of_the_runtime_and_the_driver(tmp_path):
    program = cuda.program("standin/runtime_calls.c", link="shared")
    for _ in range(2):
        harness.run([program], env=cuda.standin(tally=tmp_path / "tally"))
    counts = cuda.tally(tmp_path / "tally")
    assert [counts[name] for name in ("cudaMallocManaged", "cuMemAllocManaged", "cuInit")] == [8, 8, 2]


def test_costs_are_spent_as_cpu_time():
    env = cuda.standin(cost="cuInit=50ms,cuLaunchKernel=500us")
    assert cpu_seconds([cuda.WORKLOAD, "--size=4K", "--iterations=100"], env) >= 0.099


def test_an_ioctl_can_hang():
    command = [*cuda.standin_ioctls_prefix(), cuda.WORKLOAD, "--mode=uvm", "--prefetch"]
    env = harness.environment(cuda.standin(hang="UVM_MIGRATE", reserve_mb=2))
    with subprocess.Popen(map(str, command), env=env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.readline() == "stand-in: hanging in UVM_MIGRATE\n"
        finally:
            process.kill()


@pytest.mark.parametrize("version, flags, symbol", [
    (11080, 0, "cuMemPrefetchAsync"), (11080, 2, "cuMemPrefetchAsync_ptsz"),
    (13000, 0, "cuMemPrefetchAsync_v2"), (13000, 2, "cuMemPrefetchAsync_v2_ptsz")])
def test_one_name_has_several_signatures(version, flags, symbol):
    driver, found = ctypes.CDLL(harness.STANDIN / "libcuda.so.1"), ctypes.c_void_p()
    driver.cuGetProcAddress_v2(b"cuMemPrefetchAsync", ctypes.byref(found), version,
                               ctypes.c_uint64(flags), None)
    assert found.value == ctypes.cast(driver[symbol], ctypes.c_void_p).value


def test_filter_leaves_only_the_timer_level():
    probe = cuda.reachable(harness.compiled("standin/sampler_levels.c"))
    assert harness.run([*cuda.normal_user_prefix(), *cuda.perf_refused_prefix(), probe]).stdout == "timer\n"
