"""Samples at the system, kernel and user levels, and the choice of a level."""
import errno
import math
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import cuda
import guest
import harness
import tolerance
from harness import rows

MS = 1_000_000


def program(name, *flags):
    return harness.compiled(f"sampler/{name}.c", *flags)


def recorded(command, folder, env, **options):
    harness.preloaded(command, folder, env, **options)
    return harness.report(folder)


def share(report, function, kind="total_percent"):
    return harness.total(report["functions"], kind, name=function)


def phase(report, name):
    (row,) = rows(report["phases"], phase=name)
    return row


def notes(report):
    return {note["id"] for note in report["notes"]}


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    return cpus[:2] if len(cpus) > 1 else pytest.skip("needs two CPUs")


def expect_one_sample_a_millisecond(samples, cpu_ns):
    """A busy hypervisor adds samples, but a second copy of each would double them."""
    tolerance.between(0.75, samples * MS / cpu_ns, 1.6, "the number of samples a millisecond")


def need_kernel_names():
    with open("/proc/kallsyms") as symbols:
        if not any(int(line.split()[0], 16) for line, _ in zip(symbols, range(2000))):
            pytest.skip("/proc/kallsyms hides its addresses")


@pytest.mark.parametrize("level", ["system", "kernel"])
@tolerance.retried
def test_kernel_and_user_frames_are_one_stack(tmp_path, level):
    report = recorded([program("busy"), 150, 150], tmp_path, cuda.need_level(level))
    assert (report["sampler"], report["event"]["name"]) == (level, "cpu-clock")
    in_kernel_code = harness.total(report["functions"], "self_percent", kind="kernel")
    assert in_kernel_code > 0.9 * share(report, "in_kernel") > 0
    tolerance.near(share(report, "in_kernel"), 50, 15, "the kernel's percent")
    assert share(report, "in_kernel", "self_percent") < 5
    assert report["complete_stacks"] >= 0.98 * report["samples"]
    expect_one_sample_a_millisecond(report["samples"] + report["lost"]["samples"], report["cpu_ns"])


@tolerance.retried
def test_user_level_shows_kernel_time_as_unsampled(tmp_path):
    report = recorded([program("busy"), 150, 150], tmp_path, cuda.need_level("user"))
    assert not rows(report["functions"], kind="kernel")
    assert share(report, "in_user_code") > 90
    assert report["cpu_ns"] > 300 * MS
    tolerance.between(80 * MS, report["unsampled_ns"], report["cpu_ns"], "the unsampled time")
    assert "GPUPROF_SAMPLER" in report["runs"][0]["sampler_reason"]


def test_every_process_of_the_tree_is_sampled(tmp_path):
    busy = program("busy")
    script = f"{busy} 60 0 & (env -u LD_PRELOAD {busy} 60 0) & {program('busy', '-static')} 60 0; wait"
    report = recorded(["sh", "-c", script], tmp_path, cuda.need_level("user"))
    children = rows(report["processes"], command="busy")
    assert len(children) == 3
    assert all(harness.total(child["phases"], "samples") > 20 for child in children)
    assert share(report, "in_user_code") > 85


def test_rate_of_zero_takes_no_samples_and_still_counts(tmp_path):
    report = recorded([program("busy"), 30, 0], tmp_path, {**cuda.need_level("user"), "GPUPROF_FREQ": 0})
    assert (report["sampler"], report["samples"]) == ("user", None)
    assert report["cpu_ns"] > 30 * MS


def test_moved_program_leaves_two_files_that_add_up(tmp_path):
    first, second = two_cpus()
    copy = shutil.copy(program("two_cpus"), tmp_path)
    whole = recorded([copy, first, second, 1, 100], tmp_path, {},
                     preexec_fn=lambda: os.sched_setaffinity(0, [first]))
    assert {path.name for path in tmp_path.glob("umon.out*")} == {f"umon.out.{first}", f"umon.out.{second}"}
    parts = [harness.report(tmp_path / f"umon.out.{cpu}") for cpu in (first, second)]
    assert sum(part["samples"] for part in parts) == whole["samples"]
    assert [part["cpus"] for part in parts] == [[row] for row in whole["cpus"]]
    assert share(parts[0], "on_first_cpu") > 75 and share(parts[0], "on_second_cpu") == 0
    assert share(parts[1], "on_second_cpu") > 75
    os.remove(copy)
    assert harness.report(tmp_path) == whole


def test_mode_one_samples_the_first_cpu_alone(tmp_path):
    first, second = two_cpus()
    report = recorded([program("two_cpus"), second, first, 1, 60], tmp_path,
                      {**cuda.need_level("user"), "GPUPROF_MODE": "one"},
                      preexec_fn=lambda: os.sched_setaffinity(0, [first]))
    assert [row["cpu"] for row in report["cpus"]] == [first]
    assert share(report, "on_second_cpu") > 75 and share(report, "on_first_cpu") == 0
    assert report["cpu_ns"] > 120 * MS


def assert_exit_is_the_freeing(report, done, finished_ns):
    exit_phase = phase(report, "exit")
    assert 8 * MS < exit_phase["wall_ns"] < finished_ns - int(done.stdout) + 200 * MS
    assert 4 * MS < exit_phase["cpu_ns"] < exit_phase["wall_ns"] + 10 * MS


def test_gibibyte_is_exit_time_for_a_normal_user():
    folder, done = cuda.preloaded_as_normal_user([program("leave_memory"), 1024, "return"])
    assert_exit_is_the_freeing(harness.report(folder), done, time.monotonic_ns())


@pytest.mark.parametrize("mebibytes, ending", [(1024, "return"), (512, "worker")])
@tolerance.retried
def test_exit_has_do_exit_stacks_at_the_system_level(tmp_path, mebibytes, ending):
    need_kernel_names()
    command = [program("leave_memory"), mebibytes, ending]
    done = harness.preloaded(command, tmp_path, cuda.need_level("system"))
    report = harness.report(tmp_path, "--phase", "exit")
    assert_exit_is_the_freeing(harness.report(tmp_path), done, time.monotonic_ns())
    assert share(report, "do_exit") > 85
    exit_phase = phase(report, "exit")
    tolerance.between(0.7 * exit_phase["cpu_ns"], report["samples"] * MS, 1.2 * exit_phase["wall_ns"],
                      "the sampled time")
    assert [row["command"] for row in report["processes"]] == ["leave_memory"]


def test_killed_process_has_an_exit_phase(tmp_path):
    if tuple(map(int, os.uname().release.replace("-", ".").split(".")[:2])) < (6, 16):
        pytest.skip("before Linux 6.16, perf's exit record comes after the freeing")
    done = harness.preloaded([program("leave_memory"), 512, "kill"], tmp_path, cuda.need_level("user"),
                             status=-signal.SIGKILL)
    exit_ns = phase(guest.final_report(tmp_path), "exit")["wall_ns"]
    assert 4 * MS < exit_ns < time.monotonic_ns() - int(done.stdout)


def descendant_named(pid, name):
    for child in open(f"/proc/{pid}/task/{pid}/children").read().split():
        if open(f"/proc/{child}/comm").read().startswith(name):
            return int(child)
        if found := descendant_named(child, name):
            return found
    return None


def cpu_time_ns(pid):
    return int(open(f"/proc/{pid}/schedstat").read().split()[0])


def wait_for_cpu_time(pid, cpu_ns):
    deadline = time.monotonic() + 30
    while cpu_time_ns(pid) < cpu_ns and time.monotonic() < deadline:
        time.sleep(0.005)


def test_running_program_costs_two_events_for_each_cpu(tmp_path):
    """One samples, and the other follows threads and mappings also during a pause."""
    env = {**cuda.need_level("system"), "LD_PRELOAD": harness.LIBRARY, "GPUPROF_EVENTS": "none"}
    command = [program("busy"), "60000", "0"]
    with subprocess.Popen(command, cwd=tmp_path, env=harness.environment(env)) as host:
        try:
            wait_for_cpu_time(host.pid, 50 * MS)
            descriptors = Path(f"/proc/{descendant_named(host.pid, 'gpuprof-coll')}/fd")
            events = [path for path in descriptors.iterdir() if "perf_event" in os.path.realpath(path)]
        finally:
            host.kill()
    assert len(os.sched_getaffinity(0)) <= len(events) / 2 <= os.cpu_count()


def test_samples_that_a_stopped_collector_drops_are_counted(tmp_path):
    env = harness.environment({**cuda.need_level("user"), "LD_PRELOAD": harness.LIBRARY})
    command = [program("busy"), "900", "0"]
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.DEVNULL) as host:
        wait_for_cpu_time(host.pid, 50 * MS)
        collector = descendant_named(host.pid, "gpuprof-coll")
        os.kill(collector, signal.SIGSTOP)
        try:
            wait_for_cpu_time(host.pid, cpu_time_ns(host.pid) + 400 * MS)
        finally:
            os.kill(collector, signal.SIGCONT)
    report = harness.report(tmp_path)
    assert report["lost"]["samples"] > 200
    assert 0.75 < (report["samples"] + report["lost"]["samples"]) * MS / report["cpu_ns"] < 1.6


@pytest.mark.parametrize("error", [errno.EPERM, errno.EACCES, errno.ENOSYS])
def test_refused_perf_events_give_the_timer_level(tmp_path, error):
    cuda.preloaded([program("busy"), 40, 0], tmp_path, prefix=cuda.perf_refused_prefix(error))
    report = harness.report(tmp_path)
    assert report["sampler"] == "timer" and report["samples"] > 0
    assert report["runs"][0]["sampler_reason"]


def test_normal_user_gets_the_best_level_allowed():
    folder, _ = cuda.preloaded_as_normal_user([program("busy"), 40, 0])
    report = harness.report(folder)
    assert report["sampler"] == cuda.levels(normal_user=True)[0]
    assert share(report, "in_user_code") > 75


def limited(kibibytes):
    return [cuda.tool("prlimit"), f"--memlock={kibibytes * 1024}"]


def test_rank_takes_only_its_share_of_locked_memory():
    cuda.need_level("user", normal_user=True)
    pool_kibibytes = int(open("/proc/sys/kernel/perf_event_mlock_kb").read())
    ranks = pool_kibibytes // 129
    folder, _ = cuda.preloaded_as_normal_user([program("busy"), 100, 0], {"RANK": 0, "WORLD_SIZE": ranks},
                                              prefix=limited(64))
    report = harness.report(folder)
    # Another process of this user may hold the pool.
    assert "rings-shrunk" in notes(report) or "locked" in report["runs"][0]["sampler_reason"]
    assert share(report, "in_user_code") > 75


def test_no_locked_memory_steps_down():
    cuda.need_level("user", normal_user=True)
    if int(open("/proc/sys/kernel/perf_event_paranoid").read()) < 0:
        pytest.skip("perf's locked memory has no limit here")
    hog = cuda.reachable(program("hold_locked_memory"))
    folder, _ = cuda.preloaded_as_normal_user(
        [hog, "env", f"LD_PRELOAD={cuda.reachable(harness.LIBRARY)}", program("busy"), 60, 0],
        {"LD_PRELOAD": ""}, prefix=limited(0))
    report = harness.report(folder)
    assert report["sampler"] == "timer" and "ulimit -l" in report["runs"][0]["sampler_reason"]
    assert share(report, "in_user_code") > 75


def test_few_descriptors_step_down(tmp_path):
    cuda.need_level("user")
    cuda.preloaded([program("busy"), 60, 0], tmp_path, prefix=[cuda.tool("prlimit"), "--nofile=32"])
    report = harness.report(tmp_path)
    assert report["sampler"] == "timer" and "descriptors" in report["runs"][0]["sampler_reason"]
    assert share(report, "in_user_code") > 75


def kernel_work(folder, rule, *arguments):
    need_kernel_names()
    env = {**cuda.need_level("system"), **cuda.standin()}
    if rule:
        (folder / "rules").write_text(f"driver-thread {rule}\n")
        env["GPUPROF_ACTIVITIES"] = folder / "rules"
    command = [cuda.program("sampler/kernel_worker.c"), 150, *arguments]
    done = harness.preloaded(command, folder, env, status=None)
    if done.returncode == 77:
        pytest.skip("this kernel has no asynchronous fsync")
    assert done.returncode == 0
    return harness.report(folder)


@pytest.mark.parametrize("rule", ["kworker/*", "aio_fsync_work"])
@tolerance.retried
def test_user_rule_samples_a_real_kernel_thread_apart(tmp_path, rule):
    if os.stat("/proc/self/ns/pid").st_ino != 0xEFFFFFFC:
        pytest.skip("kernel threads have no names in a PID namespace")
    report = kernel_work(tmp_path, rule)
    driver = report["driver_threads"]
    assert driver["samples"] > 3 and all(row["name"].startswith("kworker/") for row in driver["threads"])
    assert share(driver, "aio_fsync_work") > (99 if rule == "aio_fsync_work" else 0)
    assert share(report, "aio_fsync_work") == 0
    assert [row["command"] for row in report["processes"]] == ["kernel_worker"]
    # On a CPU that it shares with the worker, this program's CPU time is half of what perf's clock counts.
    # Its wall time still bounds the samples, which a second copy of each would pass.
    assert report["samples"] * MS < 1.1 * report["wall_ns"]
    tolerance.between(0.75 * report["cpu_ns"], report["samples"] * MS, math.inf, "the sampled time")


def test_driver_threads_are_watched_only_with_managed_memory(tmp_path):
    assert kernel_work(tmp_path, None)["driver_threads"] is None
    assert share(kernel_work(tmp_path, None, "managed")["driver_threads"], "aio_fsync_work") == 0


def test_one_rank_of_a_node_watches_the_driver_threads(tmp_path):
    (tmp_path / "rules").write_text("driver-thread kworker/*\n")
    env = {**cuda.need_level("system"), "GPUPROF_ACTIVITIES": tmp_path / "rules", "WORLD_SIZE": 2}
    first_env = harness.environment({**env, "RANK": 0, "LD_PRELOAD": harness.LIBRARY})
    with subprocess.Popen([program("busy"), "60000", "0"], cwd=tmp_path, env=first_env) as first:
        try:
            wait_for_cpu_time(first.pid, 20 * MS)
            harness.preloaded([program("busy"), 10, 0], tmp_path, {**env, "RANK": 1})
        finally:
            first.kill()
    second = harness.report(tmp_path / "rank-1")
    assert second["driver_threads"] is None and "driver-threads-elsewhere" in notes(second)
    leader = harness.report(tmp_path / "rank-0")
    # A rank of another job may hold the claim.
    assert (leader["driver_threads"] is None) == ("driver-threads-elsewhere" in notes(leader))


@tolerance.retried
def test_whole_machine_keeps_other_programs(tmp_path):
    env = {**cuda.need_level("system"), "GPUPROF_SYSTEM": 1}
    other = shutil.copy(program("busy"), tmp_path / "bystander")
    with subprocess.Popen([other, "60000", "0"]) as bystander:
        try:
            report = recorded([program("busy"), 0, 200], tmp_path, env)
        finally:
            bystander.kill()
    assert harness.total(report["threads"], "samples", pid=bystander.pid) > 20
    assert share(report, "in_user_code", "self_percent") > 0
    assert report["complete_stacks"] >= 0.95 * report["samples"]
    (own,) = rows(report["processes"], foreign=False)
    expect_one_sample_a_millisecond(own["phases"][0]["samples"], own["phases"][0]["cpu_ns"])


def assert_managed_faults(report):
    pages = {row["size_bytes"] // os.sysconf("SC_PAGESIZE"): row["faults"] for row in report["allocations"]}
    assert pages == {512: 300, 4096: 3000}


def test_faults_are_counted_for_each_managed_allocation(tmp_path):
    env = {**cuda.need_level("system"), **cuda.standin()}
    assert_managed_faults(recorded([cuda.program("sampler/managed_faults.c")], tmp_path, env))


def test_faults_on_managed_memory_need_no_privileges():
    env = {**cuda.need_level("user", normal_user=True), **cuda.standin()}
    folder, _ = cuda.preloaded_as_normal_user([cuda.program("sampler/managed_faults.c")], env)
    assert_managed_faults(harness.report(folder))


def test_set_id_program_is_named_as_unsampled(tmp_path):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("needs root, and a file system that honours set-id bits")
    copy = shutil.copy(program("busy"), tmp_path)
    os.chown(copy, cuda.NOBODY, cuda.NOBODY)
    os.chmod(copy, 0o4755)
    report = recorded(["sh", "-c", f"{copy} 300 0; true"], tmp_path, cuda.need_level("user"))
    if share(report, "in_user_code"):
        pytest.skip("set-id bits have no effect here")
    (child,) = rows(report["processes"], command="busy")
    assert "process-unsampled" in notes(report)
    assert phase(child, "steady")["wall_ns"] > 300 * MS
