"""uprofile, as its manual describes it."""
import errno
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

import counting
import cuda
import harness
import tolerance
from counting import prof, uprofile


def files(folder):
    return sorted(path.name for path in folder.glob("umon.out*"))


@pytest.mark.parametrize("flags", [(), ("-static",), ("-no-pie",)])
def test_known_faults_are_found_in_their_functions(tmp_path, flags):
    uprofile("-i", "0disabled", "page-faults@16", counting.faults(*flags), 8000, 24000, cwd=tmp_path)
    [section] = prof(tmp_path)
    assert (section["event"], section["period"], files(tmp_path)) == ("page-faults", 16, ["umon.out"])
    assert section["by_name"]["fault_few"]["events"] == pytest.approx(8000, rel=0.02)
    assert section["by_name"]["fault_many"]["events"] == pytest.approx(24000, rel=0.02)


def test_no_fault_is_counted_while_the_kernel_frees_the_memory(tmp_path):
    uprofile("page-faults", harness.compiled("sampler/leave_memory.c"), 64, "return", cwd=tmp_path)
    threads = json.loads(harness.gpuprof("report", "--json", tmp_path).stdout)["threads"]
    faults = {row["phase"]: row["counters"]["page-faults"] for row in threads}
    assert faults["steady"] > 16000 and not faults.get("exit")


def test_a_normal_user_gets_the_same_counts():
    folder, _ = counting.as_normal_user(harness.UPROFILE, "page-faults@16", counting.faults(), 8000, 0)
    assert prof(folder)[0]["by_name"]["fault_few"]["events"] == pytest.approx(8000, rel=0.02)


def test_an_overflow_warns_and_wide_buckets_hold_it(tmp_path):
    command = ["page-faults@1", counting.faults(), 100, 100000]
    warning = uprofile(*command, cwd=tmp_path).stderr
    hottest = prof(tmp_path, "--pcs")[0]["rows"][0]
    assert (hottest["samples"], hottest["saturated"]) == (65535, True)
    assert re.search(rf"PC {hottest['pc']}, fault_many\b.*overflowed.* -i ", warning)
    assert "overflowed" in harness.gpuprof("prof", tmp_path).stderr
    assert "overflowed" in harness.gpuprof("report", tmp_path).stdout
    assert "overflowed" in harness.gpuprof("export", "--format", "gmon", "-o", "out", cwd=tmp_path).stderr

    assert "overflowed" not in uprofile("-i", *command, cwd=tmp_path).stderr
    hottest = prof(tmp_path, "--pcs")[0]["rows"][0]
    assert hottest["samples"] > 65535 and not hottest["saturated"]


def test_two_counters_are_kept_apart(tmp_path):
    script = f"{counting.faults()} 0 16000; {counting.spin()} 100"
    uprofile("cpu-clock:u", "page-faults@16", "sh", "-c", script, cwd=tmp_path)
    clock, faults = prof(tmp_path)
    assert (clock["rows"][0]["function"], clock["events"]) == ("spin_long", None)
    assert (faults["rows"][0]["function"], faults["seconds"]) == ("fault_many", None)
    assert faults["rows"][0]["events"] == pytest.approx(16000, rel=0.02)


@tolerance.retried
def test_without_a_pmu_cycles_is_the_clock_in_true_seconds(tmp_path):
    if counting.has_pmu():
        pytest.skip("this machine has hardware counters")
    done = uprofile(counting.spin(), 400, cwd=tmp_path)
    assert "CPU clock" in done.stderr and "raised the period from 4096" in done.stderr
    rows = prof(tmp_path)[0]["by_name"]
    for name, seconds in zip(("spin_short", "spin_long"), map(float, done.stdout.split()), strict=True):
        tolerance.near(rows[name]["seconds"], seconds, 0.25 * seconds, f"the time in {name}")


def test_the_file_does_not_grow_with_the_run(tmp_path):
    sizes = []
    for count, pause in ((2000, 0), (30000, 2.2)):
        uprofile("-i", "page-faults:u@1", "sh", "-c", f"{counting.faults()} {count} {count}; sleep {pause}",
                 cwd=tmp_path)
        sizes.append((tmp_path / "umon.out").stat().st_size)
    assert sizes[1] < 1.25 * sizes[0]


def two_cpus():
    cpus = sorted(os.sched_getaffinity(0))
    return cpus[:2] if len(cpus) > 1 else pytest.skip("there is only one CPU")


def on_both(first, second):
    taskset, program = cuda.tool("taskset"), counting.faults()
    return ["sh", "-c", f"{taskset} -c {first} {program} 4000 0; {taskset} -c {second} {program} 0 8000"]


def test_each_writes_a_file_for_each_cpu(tmp_path):
    first, second = two_cpus()
    uprofile("-each", "page-faults@8", *on_both(first, second), cwd=tmp_path)
    assert {f"umon.out.{first}", f"umon.out.{second}"} <= set(files(tmp_path))
    alone = prof(tmp_path / f"umon.out.{second}")[0]["by_name"]
    assert alone["fault_many"]["events"] == pytest.approx(8000, rel=0.02) and "fault_few" not in alone
    by_cpu = {section["cpu"]: section["rows"][0]["function"] for section in prof(tmp_path, "--each-cpu")}
    assert (by_cpu[first], by_cpu[second]) == ("fault_few", "fault_many")


def test_one_sees_the_current_cpu_alone(tmp_path):
    first, second = two_cpus()
    cuda.need_level("user")
    done = harness.run(["taskset", "-c", second, harness.UPROFILE, "-one", "page-faults@8",
                        *on_both(first, second)],
                       cwd=tmp_path)
    rows = prof(tmp_path)[0]["by_name"]
    assert rows["fault_many"]["events"] == pytest.approx(8000, rel=0.02) and "fault_few" not in rows
    assert "taskset" not in done.stderr and "taskset" in uprofile("-one", "true", cwd=tmp_path).stderr


def test_kernel_profiles_the_kernels_code_alone(tmp_path):
    cuda.need_level("kernel")
    uprofile("--kernel", "cpu-clock", counting.faults(), 0, 50000, cwd=tmp_path)
    [section] = prof(tmp_path)
    assert section["samples"] > 10
    assert all(row["module"].startswith("[") for row in section["rows"])


def test_system_sees_other_programs_and_the_default_does_not(tmp_path):
    cuda.need_level("system")
    script = '"$0" 20000 & trap "kill $!" EXIT; "$@"'
    for options, is_seen in ((["--system"], True), ([], False)):
        harness.run(["sh", "-c", script, counting.spin(), harness.UPROFILE, *options, "cpu-clock", "sleep",
                     0.3],
                    cwd=tmp_path)
        assert ("spin_short" in prof(tmp_path)[0]["by_name"]) == is_seen


def test_it_ends_as_the_command_did_and_leaves_its_streams(tmp_path):
    done = uprofile("sh", "-c", 'cat; echo "$@"; exit 7', "sh", "-i", "--", "cycles", cwd=tmp_path,
                    input="in\n", status=7)
    assert done.stdout == "in\n-i -- cycles\n"
    uprofile("sh", "-c", "kill -TERM $$", cwd=tmp_path, status=-signal.SIGTERM)
    assert files(tmp_path) == ["umon.out"]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_a_signal_reaches_the_command_and_the_profile_is_kept(tmp_path, send, number):
    cuda.need_level("user")
    script = f"{counting.faults()} 4000 0; echo ready; exec cat"
    with subprocess.Popen([harness.UPROFILE, "page-faults@8", "sh", "-c", script], cwd=tmp_path,
                          start_new_session=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=harness.environment(),
                          preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as process:
        process.stdout.readline()
        send(process.pid, number)
        assert process.wait(30) == -number
    assert prof(tmp_path)[0]["by_name"]["fault_few"]["events"] == pytest.approx(4000, rel=0.02)


def test_it_does_not_wait_for_what_the_command_left_running(tmp_path):
    script = "sleep 100 >/dev/null 2>&1 & echo $!"
    done = uprofile("page-faults@1", "sh", "-c", script, cwd=tmp_path)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert "left processes running" in done.stderr and prof(tmp_path)[0]["samples"] > 0


def test_a_program_may_have_a_statistics_name(tmp_path):
    shutil.copy(counting.faults(), tmp_path / "loads")
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    uprofile("loads", 1, 1, 4, cwd=tmp_path, env=env, status=4)
    uprofile("--", "loads", 1, 1, 5, cwd=tmp_path, env=env, status=5)
    uprofile("page-faults", "--", "loads", 1, 1, 6, cwd=tmp_path, env=env, status=6)


def test_verbose_describes_the_program_and_silence_is_explained(tmp_path):
    done = uprofile("-v", "-o", "out", "page-faults@1000000", counting.faults("-static"), 1, 1, cwd=tmp_path)
    assert "static, at a fixed address" in done.stderr and "16-bit buckets" in done.stderr
    assert "page-faults has no samples" in done.stderr and files(tmp_path / "out") == ["umon.out"]


@pytest.mark.parametrize("words, cause", [
    (["0disabled", "1disabled"], "0disabled and 1disabled"), (["0disabled"], "name a statistic"),
    (["cycels"], "'cycels' is neither"), (["page-faults@0"], "period"), (["cycles@x"], "period"),
    (["cpu-clock", "page-faults", "major-faults"], "no counter is left for 'major-faults'"),
    (["faults", "faults"], "both counters"), (["-all", "-each"], "choose one"), (["-x"], "--help"),
    (["./absent"], "cannot run './absent'"),
])
def test_bad_usage_stops_before_the_command(tmp_path, words, cause):
    assert cause in uprofile(*words, "touch", "ran", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_statistic_that_the_machine_lacks_is_named(tmp_path):
    lacking = [name for (_, name),
               row in counting.listed("--all", "classic").items() if row["access"] == "absent"]
    if not lacking:
        pytest.skip("this machine has every classic statistic")
    for name in lacking:
        assert f"'{name}'" in uprofile(name, "touch", "ran", cwd=tmp_path, status=2).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("word", ["--kernel", "PALcycles", "context-switches"])
def test_what_needs_the_kernel_is_refused_rather_than_empty(word):
    if "kernel" in cuda.levels(normal_user=True):
        pytest.skip("every user may sample the kernel here")
    folder, done = counting.as_normal_user(harness.UPROFILE, word, "touch", "ran", status=2)
    assert word in done.stderr and "perf_event_paranoid" in done.stderr and not list(folder.iterdir())


def test_a_setuid_program_is_refused_rather_than_empty(tmp_path):
    if os.geteuid() != 0 or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("this needs root, and a file system that honours setuid")
    if "NoNewPrivs:\t1" in Path("/proc/self/status").read_text():
        pytest.skip("no_new_privs turns setuid off here")
    program = shutil.copy(counting.faults(), tmp_path)
    os.chown(program, cuda.NOBODY, -1)
    os.chmod(program, 0o4755)
    assert "setuid" in uprofile(program, 1, 1, cwd=tmp_path, status=2).stderr


def test_without_perf_events_it_points_to_record(tmp_path):
    done = harness.run([*cuda.perf_refused_prefix(errno.EPERM), harness.UPROFILE, "true"], cwd=tmp_path,
                       status=2)
    assert "gpuprof record" in done.stderr
