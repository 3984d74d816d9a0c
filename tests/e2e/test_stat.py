"""gpuprof stat: exact totals, and as many runs as the events need."""
import json
import re

import pytest

import counting
import cuda
import harness
from counting import stat

FIVE = "page-faults,minor-faults,major-faults,alignment-faults,task-clock"


def logged(script):
    """A command that adds a line to the file runs each time."""
    return ["--", "sh", "-c", f"echo >>runs; {script}"]


def runs(folder):
    return len((folder / "runs").read_text()) if (folder / "runs").exists() else 0


def phase(amount, name):
    return harness.rows(amount["phases"], phase=name)[0]


def test_five_events_in_two_slots_take_three_runs_and_match_perf(tmp_path):
    cuda.need_level("user")
    command = logged(f"exec {counting.faults()} 20000 30000")
    result, done = stat("--slots", 2, "-e", FIVE, *command, cwd=tmp_path)
    assert runs(tmp_path) == 3
    assert [one["events"] for one in result["passes"]] == [FIVE.split(",")[at:at + 2] for at in (0, 2, 4)]
    assert re.findall(r"pass (\d) of 3", done.stderr) == ["1", "2", "3"]
    assert not any(event["scaled"] for event in result["events"].values())
    theirs = counting.perf_stat("-e", FIVE, *command, cwd=tmp_path)
    for name in ("page-faults", "minor-faults"):
        assert result["events"][name]["value"] == pytest.approx(theirs[name][0], rel=0.01)
    assert result["events"]["alignment-faults"]["value"] == theirs["alignment-faults"][0]
    assert result["events"]["major-faults"]["value"] == pytest.approx(theirs["major-faults"][0], abs=20)
    assert [path.name for path in tmp_path.iterdir()] == ["runs"]


def test_counting_begins_at_exec_as_perfs_does():
    cuda.need_level("user")
    events = ["-e", "page-faults,minor-faults", counting.faults(), 0, 0]
    theirs = counting.perf_stat(*events)["minor-faults"][0]
    alone, with_library = stat("--no-phases", *events)[0]["events"], stat(*events)[0]["events"]
    assert alone["page-faults"]["value"] == pytest.approx(theirs, abs=8)
    assert alone["page-faults"]["value"] == pytest.approx(alone["minor-faults"]["value"], abs=1)
    assert alone["minor-faults"]["phases"] == []
    assert theirs < with_library["minor-faults"]["value"] < theirs + 200


def test_tracepoints_count_exactly(tmp_path):
    cuda.need_level("system")
    mount = [*cuda.mount_namespace_prefix(), "sh", "-c",
             'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]
    event, command = "syscalls:sys_enter_madvise", [counting.faults("-static"), 2560, 2560]
    if harness.run([*mount, "test", "-e", "/sys/kernel/tracing/events/syscalls"], status=None).returncode:
        pytest.skip("the kernel has no tracepoints for system calls")
    result = json.loads(harness.run([*mount, harness.GPUPROF, "stat", "--json", "-e", event,
                                     *command]).stdout)
    assert result["events"][0]["value"] == 22


def test_threads_keep_their_counts_and_phases_across_passes(tmp_path):
    cuda.need_level("user")
    result, _ = stat("--slots", 1, "-e", "page-faults,minor-faults", cuda.program("counters/phased.c"),
                     env=cuda.standin())
    threads = {thread["name"]: thread["counters"] for thread in result["threads"]}
    assert len(result["threads"]) == 2
    for name in ("page-faults", "minor-faults"):
        assert threads["worker"][name]["value"] == pytest.approx(4000, rel=0.02)
        main = threads["phased"][name]
        assert sum(part["value"] or 0 for part in main["phases"]) == main["value"]
        assert result["events"][name]["value"] == sum(thread[name]["value"] for thread in threads.values())
    for name, count in (("init", 2000), ("steady", 6000)):
        for event in ("page-faults", "minor-faults"):
            assert phase(threads["phased"][event], name)["value"] == pytest.approx(count, rel=0.02)
    assert any(part["interpolated"] for part in threads["phased"]["minor-faults"]["phases"])


def test_page_faults_are_perfs_and_leave_out_populated_pages():
    cuda.need_level("user")
    words = ["-e", "page-faults", cuda.program("counters/phased.c"), "populate"]
    theirs = counting.perf_stat(*words, env=cuda.standin())["page-faults"][0]
    result, _ = stat(*words, env=cuda.standin())
    assert result["events"]["page-faults"]["value"] == pytest.approx(theirs, rel=0.02)


def test_the_text_marks_what_is_interpolated(tmp_path):
    cuda.need_level("user")
    harness.gpuprof("stat", "-e", "minor-faults", "-o", tmp_path / "counts",
                    cuda.program("counters/phased.c"),
                    env=cuda.standin())
    text = (tmp_path / "counts").read_text()
    assert text.split()[:5] == ["thread", "event", "total", "startup", "init"]
    assert re.search(r"~\d", text) and "~ is interpolated" in text and re.search(r"worker \d+ +minor-faults",
                                                                                 text)


def test_multiplex_runs_once(tmp_path):
    cuda.need_level("user")
    result, _ = stat("--multiplex", "-e", FIVE, *logged("echo hello"), cwd=tmp_path)
    assert runs(tmp_path) == 1 and all(event["value"] is not None for event in result["events"].values())


def test_unlike_passes_are_pointed_out(tmp_path):
    result, done = stat("--slots", 1, "-e", "page-faults,task-clock", "sh", "-c",
                        "test -e ran || exec touch ran; sleep 1; exit 3", cwd=tmp_path, status=3)
    assert [one["status"] for one in result["passes"]] == [0, 3]
    for what in ("status", "duration", "their threads"):
        assert f"differed in {what}" in done.stderr and any(what in warning for warning in result["warnings"])


def test_every_pass_gets_the_same_input_file(tmp_path):
    (tmp_path / "input").write_text("line\n")
    with open(tmp_path / "input") as file:
        _, done = stat("-q", "--slots", 1, "-e", "faults", "-e", "task-clock", "cat", stdin=file)
    assert done.stderr.count("line\n") == 2


def test_a_static_program_is_counted(tmp_path):
    cuda.need_level("user")
    result, _ = stat("-e", "page-faults", counting.faults("-static"), 8000, 0, 4, status=4)
    assert result["events"]["page-faults"]["value"] == pytest.approx(8000, rel=0.02)


def test_without_perf_events_the_kernels_own_counts_remain(tmp_path):
    done = harness.run([*cuda.perf_refused_prefix(), harness.GPUPROF, "stat", "--json", counting.faults(),
                        30000, 0])
    totals = {event["name"]: event["value"] for event in json.loads(done.stdout)["events"]}
    assert totals["page-faults"] == pytest.approx(30000, rel=0.02)
    assert totals["cycles"] is None and "'cycles' is unavailable" in done.stderr


def test_without_perf_events_or_the_library_the_thread_has_the_commands_name():
    done = harness.run([*cuda.perf_refused_prefix(), harness.GPUPROF, "stat", "--json", "--no-phases",
                        "true"])
    assert [thread["name"] for thread in json.loads(done.stdout)["threads"]] == ["true"]


@pytest.mark.parametrize("words, cause", [
    (["-e", "page-faults,nonesuch"], "unknown event 'nonesuch'"), (["-e", ""], "no event to count"),
    (["--slots", "0"], "1 or more"), (["--slots", "2", "--multiplex"], "choose one"),
    (["-o", "absent/counts"], "absent/counts"),
])
def test_bad_usage_stops_before_the_command(tmp_path, words, cause):
    assert cause in harness.gpuprof("stat", *words, *logged("true"), cwd=tmp_path, status=2).stderr
    assert runs(tmp_path) == 0
