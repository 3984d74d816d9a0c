"""Under real gVisor, programs run as they would, and the report holds only what its kernel can tell."""
import functools
import json
import os
import re
import shlex
import sys

import pytest

import cuda
import guest
import harness
import stacks
import test_python_frames as python

pytestmark = pytest.mark.unsanitized("LeakSanitizer cannot stop threads under gVisor")

PRELOAD = f"LD_PRELOAD={shlex.quote(str(harness.LIBRARY))}"
GPUPROF = shlex.quote(str(harness.GPUPROF))


@functools.cache
def sandbox_prefix():
    """Without the overlay, the recording outlasts the sandbox."""
    words = [cuda.tool("runsc"), f"--root={cuda.scratch_folder()}", *(["--rootless"] if os.geteuid() else []),
             "--network=none", "--ignore-cgroups", "do", "--force-overlay=false"]
    probe = harness.run([*words, "true"], status=None)
    if probe.returncode != 0:
        pytest.skip(f"runsc cannot start a sandbox here: {probe.stderr.strip()[:200]}")
    return words


def sandboxed(script, folder, **options):
    """The last report waits for the collector, which would end with the sandbox."""
    return harness.run([*sandbox_prefix(), "sh", "-ec", f"{script}\n{GPUPROF} report >report.txt"], folder,
                       cuda.standin(), **options)


def quoted(*words):
    return shlex.join(map(str, words))


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    """The folder, the report, and each worker's own CPU time in ms by its id."""
    folder = tmp_path_factory.mktemp("workers")
    done = sandboxed(f": >/dev/nvidiactl; {PRELOAD} {quoted(cuda.program('sandbox/workers.c'))}", folder)
    return folder, harness.report(folder), {int(pid): float(ms) for pid, ms in
                                            map(str.split, done.stdout.splitlines())}


def test_demo(tmp_path):
    done = sandboxed(f"{PRELOAD} {quoted(cuda.WORKLOAD, '--iterations', 500)}", tmp_path)
    assert done.stdout.endswith("correct\n") and len(guest.lines(done.stderr)) == 1
    report = harness.report(tmp_path)
    assert report["complete"] and report["sampler"] == "timer" and report["lost"]["calls"] == 0
    assert [process["command"] for process in report["processes"]] == ["workload"]
    assert guest.calls(report, "cuLaunchKernel") == 500
    assert "run_iterations" in (tmp_path / "report.txt").read_text()


def test_each_forked_worker_has_its_own_calls(workers):
    folder, report, cpu_ms = workers
    assert report["complete"] and len(report["processes"]) == 4
    counts = [guest.calls(harness.report(folder, "--process", pid), "cuLaunchKernel") for pid in cpu_ms]
    assert sorted(counts) == [100, 200, 300]


def test_what_the_kernel_does_not_count_is_not_measured(workers):
    folder, report, _ = workers
    assert {row["name"] for row in report["counters"]} == {"task-clock"}
    assert {"counter-not-kept", "cpu-clock-coarse"} <= {note["id"] for note in report["notes"]}
    assert [(row["count"], row["cpu_ns"]) for row in report["ioctls"]] == [(30, None)]
    for phase in [*report["phases"], *(row for process in report["processes"] for row in process["phases"])]:
        if phase["wall_ns"]:
            assert (phase["cpu_ns"] is None) == (phase["wall_ns"] < 100e6), phase


def test_stacks_are_whole_in_the_vdso_too(workers):
    found = stacks.read(workers[0])
    assert stacks.share_under(found, "read_clock", "main", "work", "read_clock") == pytest.approx(1)
    assert stacks.share(found, "[jit]") == 0
    assert [stack for stack in found if "[cut]" in stack and ("vdso" in stack or "clock" in stack)] == []
    assert any(re.search(";read_clock;clock_gettime;(__)?vdso", stack) for stack in found)


def test_cpu_time_and_weights_follow_the_programs_clock(workers):
    folder, report, cpu_ms = workers
    found, total_ms = stacks.read(folder), report["event"]["weight"] / 1e6
    # Three workers, each of whose bounds may be a step of 10 ms off.
    assert stacks.share(found, "heavy") * total_ms == pytest.approx(450, abs=70)
    assert stacks.share(found, "light") * total_ms == pytest.approx(150, abs=70)
    for process in report["processes"][1:]:
        own_ms = cpu_ms[process["pid"]]
        seen_ms = harness.report(folder, "--process", process["pid"])["cpu_ns"] / 1e6
        # The clock runs on while a worker prints it and exits. One that is killed has its last reading.
        assert (own_ms - 20 if process["exit_status"] is not None else 0) <= seen_ms < 1.5 * own_ms


def test_waits_have_totals_and_say_that_they_lack_stacks(tmp_path):
    done = sandboxed(f"{PRELOAD} {quoted(harness.compiled('waits/planted.c'), 'kinds')}", tmp_path)
    own_ms = {name: float(ms) for name, ms in map(str.split, done.stdout.splitlines())}
    report = harness.report(tmp_path)
    main = harness.rows(report["threads"], tid=report["processes"][0]["pid"], phase="steady")[0]
    assert 1500 < main["blocked_ns"] / 1e6 < sum(own_ms.values()) and main["preempted_ns"] is None
    assert {"wait-stacks-unread", "preemption-unseen"} <= {note["id"] for note in report["notes"]}
    assert {(row["reason"], *row["stack"]) for row in report["waits"]} == {("other",)}


def test_python_workers_and_exec(tmp_path):
    (tmp_path / "pool.py").write_text(
        "import ctypes, multiprocessing\n"
        "def work(number):\n"
        "    return ctypes.CDLL('libcuda.so.1').cuInit(0) + number\n"
        "if __name__ == '__main__':\n"
        "    for method in 'fork', 'spawn':\n"
        "        with multiprocessing.get_context(method).Pool(1) as pool:\n"
        "            print(sum(pool.map(work, range(4))))\n")
    script = f"exec {quoted(sys.executable)} pool.py"
    done = sandboxed(f"{GPUPROF} record -- env sh -c {quoted(script)}", tmp_path)
    assert done.stdout == "6\n6\n" and guest.calls(harness.report(tmp_path), "cuInit") == 8


def test_a_child_that_outlives_its_parent_at_once(tmp_path):
    """The child is spawned without the library, and loads it only after its parent has gone."""
    child = f"sleep 0.3; {PRELOAD} exec {quoted(cuda.WORKLOAD)}"
    spawn = ("import os; del os.environ['LD_PRELOAD']; "
             f"os.posix_spawn('/bin/sh', {['sh', '-c', child]}, os.environ)")
    sandboxed(f"{PRELOAD} {quoted(sys.executable, '-c', spawn)} | cat", tmp_path)
    assert guest.calls(harness.report(tmp_path), "cuLaunchKernel") == 100


def test_a_planted_link_is_not_followed(tmp_path):
    (tmp_path / "victim").mkdir()
    sandboxed(f"{PRELOAD} /bin/true; ln -s victim umon.old; {PRELOAD} /bin/true", tmp_path)
    assert not list((tmp_path / "victim").iterdir())


def test_stat(tmp_path):
    stat = f"{GPUPROF} stat --json -e task-clock,page-faults,context-switches,cpu-migrations"
    done = harness.run([*sandbox_prefix(), "sh", "-c", f"{stat} -- {quoted(cuda.WORKLOAD)}"], tmp_path,
                       cuda.standin())
    events = json.loads(done.stdout)["events"]
    assert [event["value"] is None for event in events] == [False, True, True, True]
    assert "page-faults are not measured" in done.stderr and "CPU times are estimates" in done.stderr


def test_a_library_that_is_linked_above_where_it_is_loaded(tmp_path):
    """As gVisor's vDSO is. This needs no sandbox."""
    other = harness.compiled("guest/other_preload.c", "-shared", "-fPIC", "-ldl",
                             "-Wl,-Ttext-segment=0xffffffffff700000")
    command = [guest.program("threads"), "one_is_cancelled"]
    alone = harness.run(command, tmp_path, {**cuda.standin(), "LD_PRELOAD": other}).stdout
    both = {**cuda.standin(), "LD_PRELOAD": f"{harness.LIBRARY}:{other}"}
    assert "saw 1 lookups" in alone and harness.run(command, tmp_path, both).stdout == alone


def test_python_frames(tmp_path):
    command = quoted(python.interpreter("system"), python.SCENES, "allocations", python.spinners())
    sandboxed(f"{PRELOAD} {command}", tmp_path)
    python.assert_sites_are_exact(tmp_path, "system")
    (tmp_path / "turns").mkdir()
    sandboxed(f"{PRELOAD} {command.replace('allocations', 'turns')}", tmp_path / "turns")
    found = python.functions(tmp_path / "turns")
    for caller in ("left", "right"):
        assert stacks.share_under(found, f"spin_{caller}", caller) == 1
