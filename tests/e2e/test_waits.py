"""Wall time divides into running, preempted and blocked, and blocked time by reason and stack."""
import json
import subprocess
import sys
import time

import pytest

import calls
import cuda
import harness
import tolerance
import umon
from export_inputs import with_waits

MS = umon.MS
OLD = harness.ROOT / "tests/fixtures/format-1.0/standin"
PLANTED = {"take_nap": "sleep", "take_lock": "lock", "read_pipe": "io", "await_child": "child",
           "short_naps": "sleep"}


def planted(*flags):
    return harness.compiled("waits/planted.c", *flags)


def own_times(output):
    return {name: float(ms) * MS for name, ms in map(str.split, output.splitlines())}


def of_main(report, table):
    return harness.rows(report[table], tid=report["processes"][0]["pid"])


def waiting(report):
    return "".join(row["message"] for row in harness.rows(report["findings"], id="waiting"))


@pytest.mark.parametrize("level, flags", [("user", ()), ("timer", ("-fno-omit-frame-pointer",))])
@tolerance.retried
def test_planted_waits_without_privileges(level, flags):
    folder, done = cuda.preloaded_as_normal_user([planted(*flags), "kinds"], cuda.need_level(level, True))
    report, own_ns = harness.report(folder), own_times(done.stdout)
    for function, reason in PLANTED.items():
        found = harness.rows(of_main(report, "waits"), function=function, reason=reason)
        least_ns = 1000 * MS if function == "short_naps" else 200 * MS
        tolerance.between(0.9 * least_ns, harness.total(found, "wall_ns"), 1.1 * own_ns[function], function)
        for row in found:
            assert row["stack"][0] == "_start" and f";main;each_kind;{function};" in ";".join(row["stack"])
    thread = harness.rows(of_main(report, "threads"), phase="steady")[0]
    tolerance.near(thread["running_ns"], thread["counters"]["task-clock"], 60 * MS, "the running time")
    assert thread["running_ns"] + thread["preempted_ns"] + thread["blocked_ns"] == thread["wall_ns"]


@pytest.mark.parametrize("level", ["user", "timer"])
@tolerance.retried
def test_a_thread_that_shares_its_cpu_is_preempted_and_not_blocked(tmp_path, level):
    harness.preloaded([planted(), "crowded"], tmp_path, cuda.need_level(level))
    report = harness.report(tmp_path)
    thread = harness.rows(of_main(report, "threads"), phase="steady")[0]
    tolerance.between(0.4, thread["preempted_ns"] / thread["wall_ns"], 1, "the preempted share")
    tolerance.between(0, thread["blocked_ns"], 20 * MS, "the blocked time")


@pytest.mark.parametrize("level", ["user", "timer"])
@tolerance.retried
def test_without_the_right_to_trace_there_are_totals_and_a_note(level):
    folder, done = cuda.preloaded_as_normal_user([planted(), "hidden"], cuda.need_level(level, True))
    report = harness.report(folder)
    assert "wait-stacks-unread" in [note["id"] for note in report["notes"]]
    unread_ns = harness.total(report["waits"], "wall_ns", reason="other", stack=[])
    tolerance.between(180 * MS, unread_ns, 1.1 * own_times(done.stdout)["take_nap"], "the nap")
    assert "not measured" in harness.gpuprof("check", folder, "waits.sleep < 1ms", status=2).stderr
    harness.gpuprof("check", folder, "steady.threads.blocked > 100ms")


def feed(folder, scene, level, **settings):
    return calls.record(folder, [cuda.program("waits/feeder.c"), scene], env=cuda.need_level(level),
                        **settings)[1]


@pytest.mark.parametrize("level", ["user", "timer"])
@tolerance.retried
def test_a_starved_gpu_is_found_beside_an_idle_pool(tmp_path, level):
    report = feed(tmp_path, "starved", level)
    assert waiting(report).startswith("steady spent") and "waiting in load_batch" in waiting(report)
    loading_ns = harness.total(report["waits"], "lead_ns", function="load_batch", phase="steady")
    steady_ns = harness.rows(report["phases"], phase="steady")[0]["wall_ns"]
    tolerance.between(0.9 * 19 * 30 * MS, loading_ns, steady_ns + 1, "loading")
    text = harness.gpuprof("report", tmp_path).stdout
    # The sections of samples come after the calls, and may have one of a worker that is starting.
    before_calls = text[:text.index("\nCalls\n")]
    assert "\nWall time\n" in before_calls and "idle_worker" not in before_calls


@pytest.mark.parametrize("level, scene, how", [("user", "healthy", "cost"), ("timer", "healthy", "sleep"),
                                               ("user", "delegating", "sleep")])
@tolerance.retried
def test_time_in_cudas_waits_is_the_gpus_once_and_no_finding(tmp_path, level, scene, how):
    report = feed(tmp_path, scene, level, **{how: "cuCtxSynchronize=15ms"})
    gpu = harness.rows(report["waits"], reason="gpu")
    assert harness.total(gpu, "wall_ns") == harness.total(report["calls"], "wall_ns", name="cuCtxSynchronize")
    assert gpu[0]["stack"][-2:] == ["step", "cuCtxSynchronize"] and not waiting(report)
    thread = harness.rows(report["threads"], tid=gpu[0]["tid"], phase="steady")[0]
    waited_ns = harness.total(report["waits"], "wall_ns", tid=thread["tid"], phase="steady")
    tolerance.between(0.9, waited_ns / thread["wall_ns"], 1.08, "the waits' share")


@pytest.mark.parametrize("level", ["user", "timer"])
def test_a_hung_job_shows_every_threads_stack(tmp_path, level):
    variables = {"LD_PRELOAD": harness.LIBRARY, **cuda.need_level(level)}
    wanted = [("io", "hang"), *[("poll", "idle_worker")] * 3, ("running", "spinning_worker")]

    def seen():
        done = harness.gpuprof("report", "--json", tmp_path, status=None)
        rows = json.loads(done.stdout or "{}").get("last_stacks") or []
        return sorted((row["state"], name) for row in rows for _, name in set(wanted)
                      if name in row["stack"] and row["stack"][0] != "[cut]")

    with subprocess.Popen([planted(), "hung"], cwd=tmp_path, env=harness.environment(variables),
                          stdin=subprocess.PIPE):
        deadline = time.monotonic() + 20
        while seen() != wanted and time.monotonic() < deadline:
            time.sleep(0.25)
        assert seen() == wanted
        text = harness.gpuprof("report", tmp_path).stdout.split("Threads that had not ended")[1]
    assert [text.count(name) for name in ("hang", "idle_worker", "spinning_worker", "  _start")] == [1] * 4
    assert harness.report(tmp_path)["last_stacks"] == []


def by_reason(report):
    return {(row["phase"], row["reason"]): row["wall_ns"] / MS for row in report["waits"]}


def test_known_waits_by_phase_and_filter(tmp_path):
    report = harness.report(with_waits(tmp_path))
    assert by_reason(report) == {("steady", "sleep"): 600, ("steady", "gpu"): 100,
                                 ("steady", "preempted"): 20, ("startup", "io"): 5, ("init", "io"): 5}
    assert waiting(report).startswith("steady spent 600 ms (67%) waiting in load_batch.")
    assert by_reason(harness.report(tmp_path, "--phase", "init")) == {("init", "io"): 5}
    part = harness.rows(harness.report(tmp_path, "--to", "450ms")["waits"], reason="sleep")[0]
    assert (part["wall_ns"], part["interpolated"]) == (300 * MS, True)
    assert not harness.report(tmp_path, "--cpu", 0)["measured"]["waits"]


def test_rules_comparisons_and_csv(tmp_path):
    slow, fast = with_waits(tmp_path / "slow"), with_waits(tmp_path / "fast", 100)
    harness.gpuprof("check", slow, "steady.waits.sleep == 600ms", "waits.load_batch.lead == 600ms",
                    "waits.lock == 0", "findings.waiting == 1")
    harness.gpuprof("check", fast, "findings.waiting == 0")
    assert "did you mean sleep" in harness.gpuprof("check", slow, "waits.slep == 0", status=2).stderr
    assert "sleep load_batch" in harness.gpuprof("compare", slow, fast).stdout
    table = harness.gpuprof("export", "--format", "csv", "--table", "waits", slow).stdout
    assert '100,100,app,steady,sleep,600000000,"main;load_batch"' in table


def test_wall_time_stacks_add_up_to_the_phase(tmp_path):
    with_waits(tmp_path)
    folded = harness.gpuprof("export", "--format", "folded", "--wall", "--phase", "steady", tmp_path)
    assert {stack: int(ns) / MS for stack, ns in map(str.split, folded.stdout.splitlines())} == {
        "main;load_batch;[sleep]": 600, "main;step;cudaDeviceSynchronize;[gpu]": 100,
        "[preempted]": 20, "main;step": 150, "[running]": 30}


def test_an_old_recording_has_no_waits_and_passes_no_rule_on_them():
    report = harness.report(OLD)
    assert (report["measured"]["waits"], report["waits"]) == (False, [])
    assert {row["blocked_ns"] for row in report["threads"]} == {None}
    for rule in ("waits.sleep == 0", "findings.waiting == 0", "threads.blocked < 1h"):
        assert "not measured" in harness.gpuprof("check", OLD, rule, status=2).stderr
    assert "no waits" in harness.gpuprof("export", "--format", "folded", "--wall", OLD, status=2).stderr


LOADER = """import time
def load_batch():
    time.sleep(0.03)
for _ in range(20):
    load_batch()
"""


@pytest.mark.parametrize("level", ["user", "timer"])
def test_a_python_wait_has_its_function_and_line(tmp_path, level):
    (tmp_path / "train.py").write_text(LOADER)
    harness.preloaded([sys.executable, "-S", "train.py"], tmp_path, cuda.need_level(level))
    longest = harness.rows(harness.report(tmp_path)["waits"], reason="sleep")[0]
    assert longest["function"] == "load_batch"
    assert longest["lines"][longest["stack"].index("load_batch")].endswith("train.py:3")


def test_a_range_takes_the_waits_inside_it(tmp_path):
    recording, thread = umon.cuda_run(umon.Recording(flags=umon.RUN_WAITS))
    recording.call(thread, "load", 100, 200, umon.RANGE)
    recording.wait(thread, 110, 190, "io", recording.stack("main", "read"))
    recording.wait(thread, 300, 400, "lock", recording.stack("main", "join"))
    report = harness.report(recording.write(tmp_path), "--range", "load")
    assert by_reason(report) == {("steady", "io"): 80}
