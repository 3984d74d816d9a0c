"""A recorded program keeps its output and status, whatever its habits, and leaves a recording."""
import os
import re
import shlex
import sys

import pytest

import cuda
import guest
import harness

CASES = [(kind, name) for kind in guest.KINDS
         for name in re.findall(r"CASE\((\w+)\)", (harness.PROGRAMS / f"guest/{kind}.c").read_text())]
# The stand-in alone has the two runtimes, which a case knows by this variable.
STANDIN = cuda.standin(devices=1)


@pytest.mark.parametrize("level", ["best", "timer"])
@pytest.mark.parametrize("kind, name", CASES)
def test_habit_of_the_first_process(tmp_path, kind, name, level):
    env = {**STANDIN, **({} if level == "best" else {"GPUPROF_SAMPLER": level})}
    if harness.EMULATED and name == "forks_among_busy_threads":
        env["GPUPROF_FREQ"] = 99  # or each fork waits for a collector that is seconds behind
    done = harness.preloaded([guest.program(kind), name], tmp_path, env)
    assert done.stdout == f"{name} holds\n"
    report = guest.final_report(tmp_path)
    assert report["complete"] and guest.calls(report, "cuInit") >= 1, report["notes"]
    if name != "has_little_address_space":
        assert len(done.stderr.splitlines()) <= 1 and report["lost"]["calls"] == 0, done.stderr
    if name == "thousands_come_and_go":
        assert guest.calls(report) == 3000
    if name == "forks_workers_after_commands":
        assert guest.calls(report, "cuInit") == 8
    if name == "replaces_itself":
        assert (guest.calls(report, "cuInit"), len(report["processes"])) == (4, 1)
    if name == "stderr_is_reused":
        assert (tmp_path / "reused.txt").read_text() == "mine\n"


def all_cases_script(left_out=()):
    """cat makes the shell wait for a daemon too."""
    cases = [case for case in CASES if case[1] not in left_out]
    script = "".join(f"{shlex.quote(str(guest.program(kind)))} {name} | cat\n" for kind, name in cases)
    return script, "".join(f"{name} holds\n" for _, name in cases)


def test_the_habits_hold_without_gpuprof(tmp_path):
    script, expected = all_cases_script()
    assert harness.run(["sh", "-c", script], tmp_path, STANDIN).stdout == expected


@pytest.mark.parametrize("level, driver", [("kernel", "stand-in"), ("user", "stand-in"), ("timer", "none")])
def test_habits_of_children(tmp_path, level, driver):
    script, expected = all_cases_script()
    env = {**cuda.need_level(level), **(STANDIN if driver == "stand-in" else {})}
    prefix = cuda.private_dev_prefix() if os.path.exists("/dev/nvidiactl") else []
    assert cuda.preloaded(["sh", "-c", script], tmp_path, env, prefix).stdout == expected
    report = guest.final_report(tmp_path)
    assert report["complete"] and len(report["processes"]) > 2 * len(CASES)
    assert not list(tmp_path.glob("umon.*/"))


def test_habits_with_nvidias_driver(tmp_path):
    # The driver's own thread, descriptors and lookups break these, with or without gpuprof.
    broken = {"enters_a_user_namespace", "none_is_free", "main_leaves_first", "dlerror_is_the_programs"}
    script, expected = all_cases_script(broken)
    done = cuda.preloaded(["sh", "-c", script], tmp_path, cuda.real_driver(), cuda.private_dev_prefix())
    assert done.stdout == expected
    assert guest.calls(guest.final_report(tmp_path), "cuInit") >= len(CASES) - len(broken)


@pytest.mark.parametrize("ours_first", [True, False])
def test_second_preload(tmp_path, ours_first):
    other = harness.compiled("guest/other_preload.c", "-shared", "-fPIC", "-ldl")
    both = f"{harness.LIBRARY}:{other}" if ours_first else f"{other} {harness.LIBRARY}"
    command = [guest.program("threads"), "one_is_cancelled"]
    alone = harness.run(command, tmp_path, {**STANDIN, "LD_PRELOAD": other}).stdout
    assert "saw 1 lookups of cuInit and 1 threads" in alone
    assert harness.run(command, tmp_path, {**STANDIN, "LD_PRELOAD": both}).stdout == alone
    report = guest.final_report(tmp_path)
    assert report["complete"] and (guest.calls(report, "cuInit") == 1 or not ours_first)


@pytest.mark.parametrize("level", ["system", "timer"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.skipif(harness.EMULATED, reason="ASan takes minutes under emulation")
def test_sanitized_program(tmp_path, compiler, level):
    program = harness.compiled("guest/threads.c", "-fsanitize=address", "-ldl", compiler=cuda.tool(compiler))
    if harness.run([program], status=None).returncode != 0:
        pytest.skip(f"{compiler}'s sanitizer does not run here")
    done = harness.preloaded([program, "calls_from_a_last_destructor"], tmp_path,
                             {**STANDIN, "GPUPROF_SAMPLER": level, "ASAN_OPTIONS": None})
    assert done.stdout == "calls_from_a_last_destructor holds\n"
    assert guest.calls(guest.final_report(tmp_path), "cuInit") == 1


def test_bash_with_the_preload_exported(tmp_path):
    script = """export A=1; cd /; v=$(echo "$A" 2>&1; env | grep -c ^A=)
                (exit 4); echo $? $v; true & wait; exit 5"""
    relative = os.path.relpath(harness.LIBRARY, tmp_path)
    done = harness.run([cuda.tool("bash"), "-c", script], tmp_path, {"LD_PRELOAD": relative}, status=5)
    assert done.stdout == "4 1 1\n" and len(done.stderr.splitlines()) == 1
    assert {"bash", "env", "grep"} <= {row["command"] for row in guest.final_report(tmp_path)["processes"]}


PYTHON = """
import ctypes, multiprocessing
def work(number):
    return ctypes.CDLL("libcuda.so.1").cuInit(0) + number
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(sum(pool.map(work, range(4))))
"""
JAVA = """
class Main {
    public static void main(String[] words) throws Exception {
        Thread other = new Thread(() -> { try { Object o = null; o.hashCode(); } catch (Exception e) { } });
        other.start();
        other.join();
        System.out.println(new ProcessBuilder("sh", "-c", "exit 3").start().waitFor());
    }
}
"""
NODE = """
const worker = new (require("worker_threads").Worker)("1", {eval: true});
worker.on("exit", () => console.log(require("child_process").spawnSync("sh", ["-c", "exit 3"]).status));
"""


@pytest.mark.parametrize("level", ["system", "timer"])
@pytest.mark.parametrize("host, name, text, expected", [
    (sys.executable, "pools.py", PYTHON, "6\n6\n6\n"), ("java", "Main.java", JAVA, "3\n"),
    ("node", "main.js", NODE, "3\n")], ids=["python", "java", "node"])
def test_language_runtime(tmp_path, host, name, text, expected, level):
    (tmp_path / name).write_text(text)
    done = harness.preloaded([cuda.tool(host), name], tmp_path, {**STANDIN, "GPUPROF_SAMPLER": level})
    assert done.stdout == expected and len(done.stderr.splitlines()) <= 1
    report = guest.final_report(tmp_path)
    assert report["complete"] and report["samples"] > 0 and len(report["processes"]) >= 2
    assert guest.calls(report, "cuInit") == (12 if name == "pools.py" else 0)


def test_a_pipe_ends_with_its_writer_and_not_with_the_recording(tmp_path):
    script = "echo ready; exec >&- 2>&-; read line"
    with guest.Running(["sh", "-c", script], tmp_path) as running:
        assert running.process.stdout.read() == running.process.stderr.read() == ""
        assert running.process.poll() is None and running.collector


def test_without_the_standard_descriptors(tmp_path):
    command = ["env", f"LD_PRELOAD={harness.LIBRARY}", guest.program("ending")]
    harness.run(["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command], tmp_path, STANDIN, status=3)
    assert guest.calls(guest.final_report(tmp_path)) == 1000


def test_our_line_follows_the_programs_buffered_output(tmp_path):
    command = ["env", f"LD_PRELOAD={harness.LIBRARY}", guest.program("ending")]
    done = harness.run(["sh", "-c", 'exec "$@" 2>&1', "sh", *command], tmp_path, STANDIN, status=3)
    assert done.stdout.startswith("done\ngpuprof: recorded ending (")


def test_the_library_needs_glibc_alone():
    needed = re.findall(r"NEEDED.*\[(\w+)", harness.run([cuda.tool("readelf"), "-d", harness.LIBRARY]).stdout)
    assert "libc" in needed and set(needed) <= {"libc", "libdl", "libpthread", "librt", "ld"}


def test_opening_the_library_starts_nothing(tmp_path):
    script = f"import ctypes; ctypes.CDLL({str(harness.LIBRARY)!r})"
    done = harness.run([sys.executable, "-c", script], tmp_path)
    assert done.stderr == "" and not list(tmp_path.iterdir())
