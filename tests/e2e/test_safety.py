"""Nothing is lost when the program, the collector or the disk fails, and the collector trusts no one."""
import os
import re
import signal
import socket
import stat
import time
from pathlib import Path

import pytest

import cuda
import guest
import harness

LEVELS = pytest.mark.parametrize("level", ["system", "timer"])


def run_ending(folder, *arguments, env=None, prefix=(), status=3):
    return cuda.preloaded([guest.program("ending"), *arguments], folder, {**cuda.standin(), **(env or {})},
                          prefix, status=status)


def waiting(folder, how="wait", *arguments, **options):
    return guest.Running([guest.program("ending"), how, *arguments], folder, **options)


def wait_until_written(folder):
    guest.eventually(lambda: guest.calls(harness.report(folder)) == 1000)


@LEVELS
@pytest.mark.parametrize("how, status", [("_exit", 3), ("quick_exit", 3), ("abort", -signal.SIGABRT),
                                         ("signal", -signal.SIGKILL), ("signal", -signal.SIGSEGV)])
def test_every_call_survives_the_end(tmp_path, how, status, level):
    run_ending(tmp_path, how, -status, env={"GPUPROF_SAMPLER": level}, status=int(status))
    report = guest.final_report(tmp_path)
    assert guest.calls(report) == 1000 and report["complete"]
    assert any("main" in site["stack"] for site in harness.rows(report["sites"], name="cuInit"))
    if status == 3:
        assert harness.total(report["phases"], "wall_ns", phase="exit") > 0


def test_a_hung_call_is_named_while_it_runs_and_after_a_kill(tmp_path):
    with waiting(tmp_path, "hang", env={"STANDIN_HANG": "cuCtxSynchronize"}) as running:
        guest.eventually(lambda: "cuCtxSynchronize" in harness.gpuprof("report", tmp_path).stdout)
        running.process.kill()
    guest.final_report(tmp_path)
    text = harness.gpuprof("report", tmp_path).stdout
    assert "cuCtxSynchronize" in text and "\033" not in text


@pytest.mark.parametrize("record", [False, True])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_the_program_outlives_its_collector(tmp_path, number, record):
    with waiting(tmp_path, "wait", "ls >/dev/null; ls >/dev/null", record=record) as running:
        wait_until_written(tmp_path)
        os.kill(running.collector, number)
        if number != signal.SIGSTOP:
            guest.eventually(lambda: not guest.collectors(tmp_path))
        status, stdout, lines = running.finish()
    assert (status, stdout) == (3, "done\n")
    assert len(lines) == 1 and "incomplete" in lines[0], lines
    report = guest.final_report(tmp_path)
    assert not report["complete"] and guest.calls(report) >= 1000
    assert not list(tmp_path.glob("umon.*/"))


def test_a_thread_that_crashes_during_our_wait_changes_nothing(tmp_path):
    with waiting(tmp_path, "late_crash") as running:
        os.kill(running.collector, signal.SIGSTOP)
        status, stdout, _ = running.finish()
    if "crashing" not in stdout:
        pytest.skip("the thread did not get to run during the wait")
    assert status == 3


def test_a_kernel_without_the_newer_system_calls(tmp_path):
    prefix = [harness.compiled("guest/older_kernel.c")]
    if harness.run([*prefix, "true"], status=None).returncode != 0:
        pytest.skip("seccomp filters are not available here")
    run_ending(tmp_path, "", f"'{guest.program('threads')}' one_is_cancelled &", prefix=prefix)
    report = guest.final_report(tmp_path)
    assert report["complete"] and guest.calls(report) == 1001
    assert all(row["ended"] for row in report["processes"])
    assert harness.total(report["phases"], "wall_ns", phase="exit") > 0


def test_a_child_that_uses_cuda_after_the_collectors_death_is_recorded_apart(tmp_path):
    with waiting(tmp_path, "wait", f"'{guest.program('ending')}'; true") as running:
        wait_until_written(tmp_path)
        os.kill(running.collector, signal.SIGKILL)
        guest.eventually(lambda: not guest.collectors(tmp_path))
        assert running.finish()[:2] == (3, "done\ndone\n")
    assert guest.calls(guest.final_report(tmp_path)) == 1000
    (apart,) = tmp_path.glob("umon.*/")
    assert guest.calls(harness.report(apart)) == 1000


def test_a_batch_systems_warning_does_not_end_the_recording(tmp_path):
    with waiting(tmp_path, env={"SLURM_JOB_ID": "7"}) as running:
        os.kill(running.collector, signal.SIGTERM)
        time.sleep(1.2)
        running.finish()
    report = guest.final_report(tmp_path)
    assert report["complete"] and guest.calls(report) == 2000


FULL_DISK = """
mkdir disk && mount -t tmpfs -o size=64k small disk || exit 99
LD_PRELOAD=$1 GPUPROF_OUTPUT=disk sh -c '
    cat /dev/zero >disk/filler 2>/dev/null
    for i in $(seq 150); do "$0"; done >/dev/null' "$2"
echo $?
cp disk/umon.out* .
"""


def test_a_full_disk(tmp_path):
    done = harness.run([*cuda.mount_namespace_prefix(), "sh", "-c", FULL_DISK, "sh", harness.LIBRARY,
                        guest.program("ending")], tmp_path, cuda.standin())
    (line,) = guest.lines(done.stderr)
    assert done.stdout == "3\n" and "No space left" in line and "incomplete" in line
    assert not guest.final_report(tmp_path)["complete"]


@pytest.mark.parametrize("output", ["/proc/nowhere", "file/below"])
def test_an_unwritable_directory(tmp_path, output):
    (tmp_path / "file").touch()
    done = run_ending(tmp_path, "", "ls >/dev/null", env={"GPUPROF_OUTPUT": output})
    (line,) = done.stderr.splitlines()
    assert done.stdout == "done\n" and output in line and "GPUPROF_OUTPUT" in line


def test_a_library_without_its_collector(tmp_path):
    (tmp_path / "libgpuprof.so").write_bytes(harness.LIBRARY.read_bytes())
    done = run_ending(tmp_path, "", "ls >/dev/null", env={"LD_PRELOAD": tmp_path / "libgpuprof.so"})
    (line,) = done.stderr.splitlines()
    assert done.stdout == "done\n" and "gpuprof-collector" in line and "missing" in line


def test_a_recording_that_the_program_removes(tmp_path):
    (line,) = run_ending(tmp_path, "", "rm -r out", env={"GPUPROF_OUTPUT": "out"}).stderr.splitlines()
    assert "removed" in line


@pytest.mark.parametrize("limit", [
    "-f 200", "-n 24", pytest.param("-v 400000", marks=pytest.mark.unsanitized("ASan maps terabytes"))])
def test_tight_limits_from_the_start(tmp_path, limit):
    run_ending(tmp_path, "", "true", prefix=["sh", "-c", f'ulimit {limit}; exec "$@"', "sh"])
    report = guest.final_report(tmp_path)
    assert report["complete"] and guest.calls(report) == 1000


def test_no_file_may_be_written(tmp_path):
    done = run_ending(tmp_path, prefix=["sh", "-c", 'ulimit -f 0; exec "$@"', "sh"])
    assert done.stdout == "done\n" and len(done.stderr.splitlines()) == 1 and not list(tmp_path.iterdir())


def pid_namespace_prefix(*options):
    words = [*cuda.mount_namespace_prefix(), "unshare", "--pid", "--fork", *options]
    if harness.run([*words, "true"], status=None).returncode != 0:
        pytest.skip("no PID namespace here")
    return words


@pytest.mark.parametrize("options", [["--mount-proc"], []], ids=["own /proc", "outer /proc"])
def test_as_pid_1(tmp_path, options):
    done = cuda.preloaded([guest.program("children"), "waits_for_all"], tmp_path, cuda.standin(),
                          pid_namespace_prefix(*options))
    report = harness.report(tmp_path)
    assert done.stdout == "waits_for_all holds\n" and len(guest.lines(done.stderr)) == 1
    assert report["complete"]
    (init,) = harness.rows(report["processes"], pid=1)
    assert harness.total(init["phases"], "wall_ns", phase="teardown") > 0
    assert any("main" in site["stack"] for site in report["sites"])


def test_a_container_that_ends_with_the_program(tmp_path):
    shell = [*pid_namespace_prefix("--mount-proc"), "sh", "-c", '"$@"; exit', "sh"]
    run_ending(tmp_path, prefix=shell)
    report = harness.report(tmp_path)
    assert report["complete"] and guest.calls(report) == 1000


def test_a_container_whose_other_cpu_has_long_been_idle(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        pytest.skip("needs two CPUs")
    shell = [*pid_namespace_prefix("--mount-proc"), "sh", "-c", '"$@"; exit', "sh", "taskset", "-c", cpus[0]]
    # The inner shell is the recorded process that ends last, and it never runs on the other CPU.
    script = f'taskset -c {cpus[1]} "$0"; sleep 1.2; exit 0'
    cuda.preloaded(["sh", "-c", script, guest.program("ending")], tmp_path, cuda.standin(), shell)
    report = harness.report(tmp_path)
    assert report["complete"] and guest.calls(report) == 1000


@LEVELS
def test_threads_of_a_child_in_its_own_pid_namespace(tmp_path, level):
    outer, inner = cuda.mount_namespace_prefix(), pid_namespace_prefix()[len(cuda.mount_namespace_prefix()):]
    cuda.preloaded([*inner, guest.program("threads"), "one_is_cancelled"], tmp_path,
                   {**cuda.standin(), "GPUPROF_SAMPLER": level}, outer)
    report = guest.final_report(tmp_path)
    (child,) = harness.rows(report["processes"], command="threads")
    tids = {row["tid"] for row in harness.rows(report["threads"], pid=child["pid"])}
    assert guest.calls(report) == 1 and len(tids) == 2 and child["pid"] in tids and 2 < min(tids)


def test_a_child_in_another_network_namespace_records_itself(tmp_path):
    if harness.run([*cuda.mount_namespace_prefix(), "unshare", "--net", "true"], status=None).returncode != 0:
        pytest.skip("no network namespace here")
    done = cuda.preloaded(["unshare", "--net", "--fork", guest.program("ending")], tmp_path, cuda.standin(),
                          cuda.mount_namespace_prefix(), status=3)
    (own,) = tmp_path.glob("umon.*/")
    assert own.name in done.stderr and guest.calls(guest.final_report(tmp_path, below=own.name)) == 1000


def test_the_collector_and_the_stub_end_with_the_last_process(tmp_path):
    with waiting(tmp_path) as running:
        collector = Path(f"/proc/{running.collector}")
        stub = Path("/proc") / re.search(r"PPid:\s*(\d+)", (collector / "status").read_text())[1]
        assert (stub / "cmdline").read_bytes().startswith(b"gpuprof-stub\0") and not os.listdir(stub / "fd")
        running.process.kill()
    guest.eventually(lambda: not (collector / "exe").exists() and not (stub / "exe").exists())


@pytest.mark.parametrize("name, allowed", [
    ("GPUPROF_FREQ", "0 to 100000"), ("GPUPROF_MODE", "each, all or one"), ("GPUPROF_QUIET", "1 or 0"),
    ("GPUPROF_SAMPLER", "system, kernel, user or timer"), ("GPUPROF_RANKS", "0,8-15"),
    ("GPUPROF_OUTPUT", "%q{VAR}")])
def test_a_bad_variable(tmp_path, name, allowed):
    done = run_ending(tmp_path, "", "true", env={name: "-5%z\033[m"})
    warning, closing = done.stderr.splitlines()
    assert name in warning and allowed in warning and "\033" not in warning and "recorded" in closing
    assert done.stdout == "done\n" and guest.calls(harness.report(tmp_path)) == 1000


@pytest.mark.parametrize("seed", range(3))
def test_a_host_that_overwrites_the_shared_memory(tmp_path, seed):
    run_ending(tmp_path, "overwrite", seed, env={"GPUPROF_LOG": "log"}, status=0)
    assert guest.final_report(tmp_path)["processes"][0]["command"] == "ending"
    assert (tmp_path / "log").read_text() == ""


def test_only_the_recorded_tree_can_join(tmp_path):
    inside, outside = tmp_path / "inside", tmp_path / "outside"
    inside.mkdir()
    outside.mkdir()
    script = "echo $GPUPROF_SESSION >session; echo ready; read line"
    with guest.Running(["sh", "-c", script], inside) as running:
        session = (inside / "session").read_text().strip()
        # With the address alone, and then with the secret too.
        for greeting in (b"x", bytes(240), bytes(70000)):
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as caller:
                caller.connect(f"\0gpuprof-{session[:16]}")
                caller.send(greeting)
                assert caller.recv(1000) == b""
        run_ending(outside, env={"GPUPROF_SESSION": session})
        running.finish()
    report = guest.final_report(inside)
    assert report["complete"] and [row["command"] for row in report["processes"]] == ["sh"]


def test_the_collector_has_no_network_socket(tmp_path):
    with waiting(tmp_path, env={"DEBUGINFOD_URLS": "file:///nowhere"}) as running:
        wait_until_written(tmp_path)
        process = Path(f"/proc/{running.collector}")
        sockets = {found[1] for fd in (process / "fd").iterdir()
                   if (found := re.search(r"socket:\[(\d+)", os.path.realpath(fd)))}
        local = {line.split()[6] for line in (process / "net/unix").read_text().splitlines()}
        assert sockets and sockets <= local and "debuginfod" not in (process / "maps").read_text()


def test_files_are_private_and_hold_no_secret(tmp_path):
    zstd = cuda.tool("zstd")
    run_ending(tmp_path, "argument-s3cret", env={"TOKEN": "variable-s3cret"},
               prefix=["sh", "-c", 'umask 0; exec "$@"', "sh"])
    guest.final_report(tmp_path)
    contents = ""
    for path in tmp_path.glob("umon.out*"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        rest, frames = path.read_bytes()[56:], b""
        while rest:
            end = 28 + int.from_bytes(rest[12:16], "little")
            frames, rest = frames + rest[28:end], rest[end:]
        (tmp_path / "frames").write_bytes(frames)
        contents += harness.run([zstd, "-dc", tmp_path / "frames"]).stdout
    assert "cuDriverGetVersion" in contents and "s3cret" not in contents


@pytest.mark.parametrize("planted", ["umon.out.*", "umon.old", "rank-0"])
def test_a_planted_link_is_never_followed(tmp_path, planted):
    victim, folder = tmp_path / "victim", tmp_path / "run"
    victim.mkdir()
    folder.mkdir()
    run_ending(folder)
    guest.final_report(folder)
    if planted == "umon.out.*":
        for cpu in range(os.cpu_count()):
            (folder / f"umon.out.{cpu}").unlink(missing_ok=True)
            (folder / f"umon.out.{cpu}").symlink_to(victim / "file")
    else:
        (folder / planted).symlink_to(victim)
    done = run_ending(folder, env={"PMI_RANK": 0} if planted == "rank-0" else {})
    assert done.stdout == "done\n" and guest.lines(done.stderr) and not list(victim.iterdir())
