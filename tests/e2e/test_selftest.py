"""`gpuprof selftest` on the stand-in driver, with planted faults to show that each check can fail."""
import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import time

import pytest

import cuda
import gpu
import harness

PROGRAMS = harness.PROGRAMS / "selftest"
JOBS = "libexec/gpuprof/selftest"
EXACT = ["result", "calls", "kernels", "copies", "ioctls", "memory", "stacks", "report"]
TOLERANCES = ["times", "phases", "steps", "samples", "idle", "overhead"]


def selftest(*arguments, gpuprof=harness.GPUPROF, prefix=(), env=None, **options):
    """The finished process, with marks: {(part, check): (mark, reason)}."""
    variables = cuda.assignments({**cuda.standin(), **(env or {})})
    done = harness.run([*prefix, *variables, gpuprof, "selftest", *arguments], timeout=110, **options)
    lines = re.findall(r"^(pass|fail|skip)  (.{11})  (.{8})  (.+)$", done.stdout, re.MULTILINE)
    done.marks = {(part.strip(), check.strip()): (mark, reason) for mark, part, check, reason in lines}
    return done


def failures(done, part):
    return {check: reason for (name, check), (mark, reason) in done.marks.items()
            if name == part and mark == "fail"}


def write_script(path, text):
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(0o755)


@pytest.fixture
def copy(tmp_path):
    """An installation that a test may damage."""
    for part in ("bin", "lib", "libexec"):
        shutil.copytree(harness.BUILD / part, tmp_path / "copy" / part, symlinks=True)
    return tmp_path / "copy"


def with_fault(copy, fault, plain="exec echo {}"):
    """Makes the workload run a shell command first. By default, its run without gpuprof takes no time."""
    real = (copy / JOBS / "workload").rename(copy / JOBS / "real")
    write_script(copy / JOBS / "workload",
                 f'#!/bin/sh\nif [ "$LD_PRELOAD" ]; then {fault}; else {plain}; fi\nexec {real} "$@"\n')
    return copy / "bin/gpuprof"


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("healthy")
    settings = {"GPUPROF_FREQ": 0, "GPUPROF_OUTPUT": folder / "elsewhere", "TMPDIR": folder}
    done = selftest("--managed", "-o", "kept.tar.gz", *cuda.LEVELS, cwd=folder, env=settings, status=None,
                    prefix=cuda.standin_ioctls_prefix())
    done.folder = folder
    return done


@pytest.mark.parametrize("level", cuda.LEVELS)
def test_a_healthy_gpuprof_passes_at_each_level_that_is_allowed(healthy, level):
    marks = {check: mark for (part, check), (mark, _) in healthy.marks.items() if part == level}
    if level not in cuda.levels():
        assert marks == {"": "skip"}
        return
    assert sorted(marks) == sorted(EXACT + TOLERANCES)
    # The overhead's limits are for an idle machine.
    assert set(failures(healthy, level)) <= {"overhead"}, healthy.stdout
    assert "skip" not in marks.values()


def test_the_status_and_the_last_line_agree_with_the_marks(healthy):
    counts = [[mark for mark, _ in healthy.marks.values()].count(name) for name in ("pass", "fail", "skip")]
    assert healthy.stdout.endswith("{} passed, {} failed, {} skipped on stand-in driver (not a GPU)\n"
                                   .format(*counts))
    assert healthy.returncode == bool(counts[1])


def test_the_archive_has_the_log_and_recordings_that_open(healthy, tmp_path):
    assert os.listdir(healthy.folder) == ["kept.tar.gz"]
    harness.run(["tar", "-xzf", healthy.folder / "kept.tar.gz"], cwd=tmp_path)
    assert (tmp_path / "gpuprof-selftest/selftest.log").read_text() == healthy.stdout
    assert harness.report(tmp_path / "gpuprof-selftest/timer-1")["managed"]["allocations"] == 1


def test_a_normal_user_without_perf_gets_the_timer_level_and_no_managed_memory():
    """Nor does it need a program from PATH. A managed allocation would fail."""
    env = {**cuda.standin(fail="cuMemAllocManaged=801"), "LD_LIBRARY_PATH": cuda.reachable(harness.STANDIN),
           "PATH": "/nonexistent", "CUDA_HOME": "/nonexistent", "TMPDIR": cuda.scratch_folder()}
    done = selftest(gpuprof=cuda.reachable(harness.GPUPROF), env=env, status=None,
                    prefix=[*cuda.perf_refused_prefix(), *cuda.normal_user_prefix()])
    skipped = {part: reason for (part, check), (mark, reason) in done.marks.items() if not check}
    assert sorted(skipped) == ["cupy", "jax", "kernel", "nvcc", "nvcc-shared", "python", "pytorch", "status",
                               "system", "trace", "user"]
    assert "not allowed here" in skipped["user"] and "seccomp" in skipped["user"]
    assert "python3 is not in PATH" in skipped["jax"] and "nvcc is not in PATH" in skipped["nvcc"]
    assert done.marks["timer", "ioctls"] == ("skip", "this driver does not open /dev/nvidiactl")
    assert done.marks["timer", "memory"] == ("pass", "96.0 KiB allocated and freed")


@pytest.fixture(scope="module")
def liar(tmp_path_factory):
    """The self-test under another name, where `gpuprof report` alters the figures."""
    folder = tmp_path_factory.mktemp("liar")
    for part in ("lib", "libexec"):
        (folder / part).symlink_to(harness.BUILD / part)
    (folder / "bin").mkdir()
    shutil.copy(harness.GPUPROF, folder / "bin/honest")
    write_script(folder / "bin/gpuprof", (PROGRAMS / "lying_gpuprof.py").read_text())
    return folder / "bin/honest"


@pytest.fixture(scope="module")
def lied_to(liar):
    return selftest("timer", gpuprof=liar, prefix=cuda.standin_ioctls_prefix(), status=1)


def test_the_gpus_side_passes_and_its_wrong_figures_fail(liar):
    checks = [("status", "gauges"), ("trace", "work"), ("trace", "idle"), ("trace", "paging")]
    for gpuprof, mark in ((harness.GPUPROF, "pass"), (liar, "fail")):
        done = selftest("--managed", "status", "trace", gpuprof=gpuprof, env=gpu.standin("status"),
                        status=None)
        assert [done.marks[check][0] for check in checks] == [mark] * 4, done.stdout


@pytest.mark.parametrize("check, reason", [
    ("idle", "expected the GPU to be idle for"), ("idle", "of it in compute_on_cpu, saw 0"),
    ("calls", r"expected 100,000 of cuCtxGetCurrent in steady, saw 99,999"),
    ("calls", r"expected \d of cuMemsetD8 in steady, saw 0"),
    ("calls", r"expected no cuInvented, saw 1"),
    ("calls", r"expected 1 refusals of cuGetProcAddress in init, saw 0"),
    ("kernels", r"expected count \d+ for stream_add, saw 0"),
    ("copies", r"expected bytes 32768 for device-to-host, saw 0"),
    ("times", r"in cuLaunchKernel, saw"),
    ("phases", r"expected steady to begin"),
    ("phases", r"expected teardown to take"),
    ("phases", r"expected a time for exit, saw no figure"),
    ("steps", r"expected \d+ steps, saw \d+"),
    ("steps", r"expected a median step of"),
    ("ioctls", r"expected \d+ ioctls in cuInit, saw"),
    ("ioctls", r"expected a successful NV_ESC_RM_ALLOC of NV01_DEVICE_0, saw 0"),
    ("ioctls", r"expected a successful UVM_INITIALIZE, saw 0"),
    ("ioctls", r"to have a known name"),
    ("ioctls", r"to have a known detail"),
    ("ioctls", r"at most a quarter"),
    ("ioctls", r"expected a known status from NV_ESC_RM_ALLOC, saw status 0xc1d00001"),
    ("memory", r"expected 65,536 device bytes at the peak, saw 32,768"),
    ("memory", r"expected 0 pinned bytes leaked, saw no figure"),
    ("samples", r"expected the timer level, saw user"),
    ("samples", r"in compute_on_cpu, saw"),
    ("stacks", r"expected cuInit to be called from main and open_device"),
    ("stacks", r"expected libcuda in the stacks"),
    ("report", r"expected a complete recording"),
    ("report", r"expected 0 lost samples, saw 3"),
    ("report", r"expected 0 errors, saw 1"),
    ("report", r"expected no leaks finding, saw 'invented'"),
])
def test_a_wrong_figure_fails_its_check(lied_to, check, reason):
    assert re.search(reason, failures(lied_to, "timer")[check])


def test_only_tolerances_are_measured_again_and_only_twice(lied_to):
    again = re.findall(r"^Measuring timer again, for (\w+): expected", lied_to.stdout, re.MULTILINE)
    assert len(again) == 2 and set(again) <= set(TOLERANCES)


def test_slow_calls_and_a_driver_without_unwind_tables_fail(copy, tmp_path):
    harness.run([cuda.tool("objcopy"), "-R", ".eh_frame", "-R", ".eh_frame_hdr",
                 harness.STANDIN / "libcuda.so.1", tmp_path / "libcuda.so.1"])
    gpuprof = with_fault(copy, "export STANDIN_COST=cuCtxGetCurrent=2us,cuLaunchKernel=100us", plain="true")
    done = selftest("timer", gpuprof=gpuprof, env={"LD_LIBRARY_PATH": tmp_path}, status=1)
    failed = failures(done, "timer")
    assert "ns added to a call" in failed["overhead"] and "expected a launch to take" in failed["overhead"]
    assert "expected main in 99%" in failed["stacks"] and "stacks to be whole" in failed["stacks"]
    assert "calls" not in failed


@pytest.mark.parametrize("fault, reason", [
    ("kill -SEGV $$", "but it ended by signal 11"),
    ("export STANDIN_FAIL=cuMemAlloc=2", "cuMemAlloc failed with 2"),
    ("export STANDIN_HANG=cuModuleLoadData", r"was still running after .*\(inside cuModuleLoadData\)"),
])
def test_a_job_that_breaks_only_under_gpuprof_fails(copy, fault, reason):
    done = selftest("--time-limit=4s", "timer", gpuprof=with_fault(copy, fault), status=1)
    assert re.search(reason, failures(done, "timer")["result"])


def test_a_part_for_which_no_time_is_left_is_skipped(copy):
    done = selftest("--time-limit=1s", "timer", gpuprof=with_fault(copy, "true"), status=2)
    assert done.marks["timer", ""][1].startswith("no time is left")


def test_a_library_that_records_nothing_fails(copy):
    harness.run(["cc", "-shared", "-xc", "/dev/null", "-o", copy / "lib/libgpuprof.so"])
    done = selftest("timer", gpuprof=with_fault(copy, "exec echo {}"), status=1)
    assert failures(done, "timer") == {"report": "expected a recording, saw none"}


def test_a_framework_is_profiled_and_one_that_is_broken_is_skipped(tmp_path):
    (tmp_path / "torch.py").write_text("raise ImportError('no kernel image')")
    env = {"PYTHONPATH": f"{PROGRAMS}:{tmp_path}", "PYTHONDONTWRITEBYTECODE": 1}
    done = selftest("cupy", "pytorch", env=env)
    assert done.marks.pop(("pytorch", "")) == (
        "skip", "without gpuprof, python3 ended with status 1: ImportError: no kernel image")
    assert {check: mark for (_, check), (mark, _) in done.marks.items()} == dict.fromkeys(
        ["result", "calls", "kernels", "phases", "stacks", "report"], "pass")
    assert done.marks["cupy", "result"][1] == "sum 838656000, as without gpuprof"


@pytest.mark.parametrize("renames, mark", [(False, "pass"), (True, "fail")])
def test_pythons_frames_and_waits_are_checked(tmp_path, renames, mark):
    write_script(tmp_path / "python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    if renames:
        write_script(tmp_path / "python3", '#!/bin/sh\nsed "s/start_cuda/other/; s/wait_for_data/idle/" '
                                           f'"$1" | {sys.executable} -\n')
    done = selftest("python", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, status=int(mark == "fail"))
    assert [done.marks["python", check][0] for check in ("frames", "waits")] == [mark, mark], done.stdout


def test_a_framework_that_goes_unseen_or_computes_otherwise_fails():
    env = {"PYTHONPATH": PROGRAMS, "PYTHONDONTWRITEBYTECODE": 1, "MOCK_CUPY_FAULTY": 1}
    failed = failures(selftest("cupy", env=env, status=1), "cupy")
    assert failed["result"] == "expected 'sum 838656000', as without gpuprof, saw 'sum 0'"
    assert failed["calls"] == "expected at least 100 launches in steady, saw 0"


def test_nvccs_job_is_built_and_profiled():
    """The stand-in's shared runtime takes the place of NVIDIA's, and its kernels compute nothing."""
    done = selftest("nvcc-shared", env={"CUDA_HOME": cuda.nvcc().parents[1]})
    assert [mark for mark, _ in done.marks.values()] == ["pass"] * 6
    assert done.marks["nvcc-shared", "calls"][1].startswith("100 launches")


def test_the_archive_stays_under_16_mb(copy, tmp_path):
    fault = 'head -c 9000000 /dev/urandom | tee "$GPUPROF_OUTPUT.1" >"$GPUPROF_OUTPUT.2"; exit 1'
    done = selftest("-o", tmp_path / "kept.tar.gz", "timer", gpuprof=with_fault(copy, fault), status=1)
    assert done.stdout.count("Left out of the archive") == 1
    assert 9e6 < (tmp_path / "kept.tar.gz").stat().st_size < 16e6
    with tarfile.open(tmp_path / "kept.tar.gz") as archive:
        assert b"Left out of the archive" in archive.extractfile("gpuprof-selftest/selftest.log").read()


@pytest.mark.parametrize("env, said", [
    (cuda.standin(fail="cuInit=100"), "There is no GPU here, so nothing was checked: cuInit failed with 100"),
    (cuda.standin(fail="cuDevicePrimaryCtxRetain=46"), "The workload fails even without gpuprof"),
])
def test_without_a_working_gpu_nothing_is_checked(env, said):
    done = selftest(env=env, status=2)
    assert done.stdout.startswith(said) and not done.marks


def test_a_missing_driver_is_no_gpu(tmp_path):
    (tmp_path / "libcuda.so.1").touch()
    assert "NVIDIA's driver cannot be loaded" in selftest(env={"LD_LIBRARY_PATH": tmp_path}, status=2).stdout


def test_nvidias_driver_without_a_device_is_no_gpu():
    done = selftest(prefix=cuda.private_dev_prefix(), env=cuda.real_driver(), status=2)
    assert done.stdout.startswith("There is no GPU here") and "CUDA_ERROR_NO_DEVICE" in done.stdout


def test_nvidias_assembler_accepts_the_kernel(tmp_path):
    header = (harness.ROOT / "analyzer/selftest/jobs/kernel.h").read_text()
    (tmp_path / "kernel.ptx").write_text("\n".join(re.findall(r'"(.*)\\n"', header)) + "\n")
    harness.run([cuda.nvcc().with_name("ptxas"), "-arch=sm_90", "--warning-as-error", "kernel.ptx"], tmp_path)


def test_an_interrupt_leaves_nothing_behind(tmp_path):
    env = harness.environment({**cuda.standin(hang="cuInit"), "TMPDIR": tmp_path})
    command = [harness.GPUPROF, "selftest", "-o", "kept.tar.gz"]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as process:
        while process.poll() is None and not any(map(os.path.getsize, tmp_path.glob("*/*/plain-1.err"))):
            time.sleep(0.01)
        process.terminate()
    assert process.returncode == -signal.SIGTERM and not os.listdir(tmp_path)


@pytest.mark.parametrize("arguments, said", [
    (["tensorflow"], "'tensorflow' is not a part"),
    (["--time-limit", "5"], "--time-limit takes a time"),
    (["-o", "-"], "-o takes the name of a file"),
    (["-o", "/nonexistent/kept.tar.gz"], "/nonexistent/kept.tar.gz"),
])
def test_bad_arguments_cost_no_run(arguments, said):
    done = selftest(*arguments, status=2)
    assert said in done.stderr and not done.stdout
