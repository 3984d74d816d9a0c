"""gpuprof check: figures, evidence, and every way in which a gate could pass by accident."""
import shutil

import pytest

import calls
import cuda
import harness


def check(*arguments, **options):
    return harness.gpuprof("check", *arguments, **options)


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    harness.preloaded([cuda.program("check/gated.c")], folder, cuda.standin(cost="cuInit=60ms"))
    return folder


@pytest.fixture(scope="module")
def without_cuda(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    harness.preloaded(["true"], folder, {"GPUPROF_FREQ": 0})
    return folder


@pytest.mark.parametrize("figure, value", [
    ("errors", "1"),
    ("calls.errors", "1"),
    ("calls.cuLaunchKernel.count", "10"),
    ("calls.cuLaunchKernel", "10"),
    ("calls.cuGraphLaunch.count", "0"),
    ("calls.cuMemAlloc*.count", "2"),
    ("steady.calls.cuMemAlloc*.count", "1"),
    ("calls.cuMemAlloc*.init.count", "1"),
    ("teardown.calls.cuInit.count", "0"),
    ("ioctls.UVM_MIGRATE.count", "0"),
    ("sites.cuInit.count", "1"),
    ("managed.leaked_bytes", "3 MiB"),
    ("managed.peak", "3145728B"),
    ("device.bytes", "4KiB"),
    ("allocations.managed.leaked", "1"),
    ("findings.leaks.count", "1"),
    ("findings.several-processes.count", "0"),
    ("processes.count", "1"),
    ("threads.count", "1"),
    ("lost.calls", "0"),
])
def test_each_comparison_at_an_exact_figure(recording, figure, value):
    signs = {"==": "PASS", "<=": "PASS", ">=": "PASS", "!=": "FAIL", "<": "FAIL", ">": "FAIL"}
    said = check(recording, *(f"{figure} {sign} {value}" for sign in signs), status=1).stdout
    assert [line[:4] for line in said.splitlines() if line[:4] in ("PASS", "FAIL")] == list(signs.values())


def test_figures_are_those_of_the_report(recording):
    report = harness.report(recording)
    (init,) = harness.rows(report["phases"], phase="init")
    (faults,) = harness.rows(report["counters"], name="page-faults")
    (clock,) = harness.rows(report["counters"], name="task-clock")
    (init_clock,) = harness.rows(clock["phases"], phase="init")
    pid = report["processes"][0]["pid"]
    said = check(recording, f"init.wall == {init['wall_ns']}ns",
                 f"phases.init.wall_ns == {init['wall_ns']}ns",
                 f"processes.{pid}.init.wall == {init['wall_ns']}ns", f"init.samples == {init['samples']}",
                 f"counters.page-faults == {faults['value']}", "threads.gated.page-faults > 0",
                 f"init.counters.task-clock == {init_clock['value']}ns",
                 f"init.threads.{pid}.counters.task-clock == {init_clock['value']}ns",
                 f"sampler == {report['sampler']}", "complete == true", "functions.main.total > 10%",
                 "functions.libcuda.so.1.self >= 0", "init.activities.driver-init.percent > 10%").stdout
    assert said.endswith("13 rules: 13 passed, 0 failed\n")


def test_every_number_of_the_report_outside_its_lists_is_a_figure(recording):
    def rules(node, path):
        for key, value in node.items():
            if isinstance(value, dict):
                yield from rules(value, f"{path}{key}.")
            elif type(value) is int:
                unit = {"ns": "ns", "bytes": "B", "percent": "%"}.get(key.split("_")[-1], "")
                yield f"{path}{key} == {value}{unit}"

    # The calls alone give that figure no upper bound.
    every = [rule for rule in rules(harness.report(recording), "") if not rule.startswith("gpu_idle.wall_ns")]
    assert f"{len(every)} passed" in check(recording, *every).stdout and len(every) > 20


@pytest.mark.parametrize("rule, evidence", [
    ("calls.cuInit.count == 0", ["is 1; must be == 0", "from start_cuda (gated.c:15) <- main"]),
    ("errors == 0", ["cuDevicePrimaryCtxRetain in init", "1 failed with 101", "ask_for_absent_device"]),
    ("managed.leaked_bytes == 0", ["is 3.00 MiB", "1 never freed", "from forget_table (gated.c:24) <- main"]),
    ("init.wall < 1ms", ["must be < 1.00 ms", "cuInit in init: 1 call", "start_cuda", "driver-init"]),
    ("steady.calls.cuMemAlloc.count == 0", ["allocate_in_loop"]),
    ("wall < 1ms", ["Phases: startup"]),
    ("counters.page-faults == 0", ["gated pid"]),
    ("findings.leaks == 0", ["3.00 MiB"]),
    ("managed.bytes < 3145727B", ["is 3145728 B; must be < 3145727 B"]),
])
def test_a_failure_shows_its_evidence(recording, rule, evidence):
    said = check(recording, rule, status=1).stdout
    assert all(words in said for words in evidence), said


@pytest.mark.parametrize("rule, reason", [
    ("init.wal < 1s", "did you mean wall?"),
    ("inti.wall < 1s", "'inti'"),
    ("erors == 0", "did you mean errors?"),
    ("managed.leeked_bytes == 0", "did you mean leaked_bytes?"),
    ("calls.cuInti.count == 0", "did you mean cuInit?"),
    ("calls.cuinit.count == 0", "did you mean cuInit?"),
    ("calls.cuMemAlloc_v2.count == 0", "did you mean cuMemAlloc?"),
    ("calls.cuGraphLaunch.cuont == 0", "did you mean count?"),
    ("calls.cuMemcopy*.count == 0", "not among the known calls"),
    ("ioctls.UVM_MIGRAT.count == 0", "not among the known ioctls"),
    ("activities.wiat.percent < 5%", "did you mean wait?"),
    ("findings.leeks.count == 0", "did you mean leaks?"),
    ("functions.no_such_function.self < 5%", "may be misspelt"),
    ("threads.nobody.page-faults == 0", "may be misspelt"),
    ("counters.page-fault == 0", "did you mean page-faults?"),
    ("sites.cuGraphLaunch.count == 0", "not among this run's sites"),
    ("calls.cudaMalloc.count == 0", "only with a shared libcudart"),
    ("ranks.init.max < 1s", "not measured"),
    ("init.wall < 500", "needs a unit"),
    ("init.wall < 5MiB", "needs a unit"),
    ("managed.peak_bytes < 2", "needs a unit"),
    ("init.percent < 50", "needs the unit %"),
    ("errors < 5ms", "takes no unit"),
    ("errors == none", "is a number"),
    ("init.wall < 1,5s", "ambiguous"),
    ("init.wall < 5 parsecs", "is not a limit"),
    ("init.wall < -1s", "is not a limit"),
    ("init.wall <= 1.2x", "--baseline"),
    ("init.wall", "quote each rule"),
    ("init.wall <", "no limit"),
    ("< 1s", "names no figure"),
    ("", "no comparison"),
    ("1ms < init.wall < 1s", "more than one comparison"),
    ("errors == 0, init.wall < 1s", "more than one comparison"),
    ("managed == 0", "stops short of a figure"),
    ("sampler != sytem", "can only be like"),
    ("init.functions.main.self < 5%", "not divided by phase"),
    ("steady.errors == 0", "steady.calls.errors"),
    ("functions.*.total < 500%", "cannot be added up"),
    ("x" * 5000 + " == 0", "longer than 4096"),
], ids=lambda value: value[:40])
def test_a_rule_that_cannot_be_judged_is_an_error(recording, rule, reason):
    assert reason in check(recording, "errors == 1", rule, status=2).stderr


def test_an_error_outranks_a_failure(recording):
    said = check(recording, "errors == 0", "erors == 0", status=2).stdout
    assert said.endswith("2 rules: 0 passed, 1 failed, 1 not judged\n")


@pytest.mark.parametrize("rule", ["init.wall < 1s", "activities.wait.percent < 5%", "samples < 10",
                                  "steady.percent < 5%"])
def test_what_was_not_measured_is_an_error(without_cuda, rule):
    assert "not measured" in check(without_cuda, rule, status=2).stderr


def test_a_program_that_never_starts_cuda_passes_that_gate(without_cuda):
    assert "PASS" in check("calls.cuInit.count == 0", "calls.cudaMalloc.count == 0", cwd=without_cuda).stdout


def test_the_kernels_activities_need_a_level_that_sees_the_kernel(tmp_path):
    env = {**cuda.standin(cost="cuInit=40ms"), "GPUPROF_SAMPLER": "user"}
    harness.preloaded([cuda.WORKLOAD], tmp_path, env)
    assert "cannot see" in check(tmp_path, "activities.eviction.percent < 1%", status=2).stderr
    assert "no samples after exit" in check(tmp_path, "exit.percent < 1%", status=2).stderr


def test_a_phase_that_a_filter_leaves_out_is_an_error(recording):
    assert "leaves steady out" in check(recording, "--phase=init", "steady.calls.count == 0", status=2).stderr
    check(recording, "--phase=steady", "calls.cuInit.count == 0")


def test_profile_text_has_shares_but_no_calls():
    stacks = "main;sort<int> 3\nmain;a.b 1\n"
    check("-", 'functions."sort<int>".self == 75%', "functions.a.b.self == 25%", input=stacks)
    for rule in ("calls.cuInit.count == 0", "errors == 0", "managed.leaked == 0", "findings.leaks == 0"):
        assert "not measured" in check("-", rule, input=stacks, status=2).stderr


def test_no_rules_are_an_error(recording, tmp_path):
    assert "no rules" in check(recording, status=2).stderr
    (tmp_path / "rules").write_text("# errors == 0\n\n")
    assert "holds no rules" in check(recording, "errors == 1", "--rules", tmp_path / "rules", status=2).stderr
    assert "cannot read" in check(recording, "--rules", tmp_path / "absent", status=2).stderr


def test_an_empty_or_cut_recording_is_an_error(recording, tmp_path):
    assert check(tmp_path, "errors >= 0", status=2).stdout == ""
    shutil.copytree(recording, tmp_path / "cut")
    for path in (tmp_path / "cut").glob("umon.out*"):
        path.write_bytes(path.read_bytes()[:-9])
    assert check(tmp_path / "cut", "errors >= 0", status=2).stdout == ""
    assert check(recording, "--baseline", tmp_path / "cut", "errors <= 1x", status=2).stdout == ""


def test_old_repeats_do_not_stand_in_for_a_new_recording(recording, without_cuda, tmp_path):
    shutil.copytree(recording, tmp_path / "run")
    shutil.copytree(without_cuda, tmp_path / "run/repeat-1")
    assert "holds both" in check(tmp_path / "run", "calls.cuInit.count == 0", status=2).stderr


def test_results_never_replace_an_input(recording, tmp_path):
    rules = tmp_path / "rules"
    rules.write_text("errors == 1\n")
    assert "is an input" in check(recording, "--rules", rules, "--junit", rules, status=2).stderr
    assert rules.read_text() == "errors == 1\n"


def test_a_missing_rank_is_an_error(tmp_path):
    def record(rank):
        harness.preloaded([cuda.WORKLOAD], tmp_path, {**cuda.standin(), "RANK": rank, "WORLD_SIZE": 2})

    record(0)
    assert "rank 1 is missing" in check(tmp_path, "errors == 0", status=2).stderr
    record(1)
    check(tmp_path, "ranks.count == 2", "ranks.init.max > 0", "calls.cuInit.count == 2")


@pytest.mark.parametrize("level", ["user", "timer"])
def test_a_child_that_loads_the_driver_without_the_library_is_an_error(tmp_path, level):
    env = {**cuda.standin(), "STANDIN_SLEEP": "cuInit=1500ms" if level == "timer" else "cuInit=1ms"}
    script = f'"{cuda.WORKLOAD}"; env -u LD_PRELOAD "{cuda.WORKLOAD}"; true'
    harness.preloaded(["sh", "-c", script], tmp_path, {**env, **cuda.need_level(level)})
    for rule in ("calls.cuInit.count == 1", "errors == 0", "device.leaked == 0", "init.wall < 1h"):
        assert "loaded libcuda without libgpuprof.so" in check(tmp_path, rule, status=2).stderr
    seen, = harness.rows(harness.report(tmp_path)["processes"], used_cuda=True)
    check(tmp_path, "--process", seen["pid"], "calls.cuInit.count == 1")


@pytest.mark.parametrize("level", ["user", "timer"])
def test_a_child_without_the_library_or_the_driver_is_none(tmp_path, level):
    harness.preloaded(["sh", "-c", "env -u LD_PRELOAD true; true"], tmp_path, cuda.need_level(level))
    said = check(tmp_path, "calls.cuInit.count == 0").stderr
    assert ("ran without libgpuprof.so" in said) == (level == "timer")


def test_a_cpu_that_the_program_never_ran_on_is_an_error(recording):
    assert "leaves nothing" in check(recording, "--cpu=4000", "errors == 0", status=2).stderr


def test_what_the_recorder_left_out_is_an_error(tmp_path):
    driver = shutil.copy(calls.library("-DNEWER_DRIVER"), tmp_path / "libcuda-newer.so")
    calls.record(tmp_path, [calls.loader(), "newer_driver", driver, "unknown"])
    for rule in ("findings.leaks == 0", "findings.count < 9", "allocations.managed.count == 0"):
        assert "not measured in full" in check(tmp_path, rule, status=2).stderr
    check(tmp_path, "findings.failed-calls == 0", "calls.cuMemAlloc.count == 1")


def test_a_finding_about_the_whole_run_needs_the_whole_run(recording):
    assert "whole run" in check(recording, "--phase=init", "findings.init-dominates == 0", status=2).stderr
    check(recording, "--phase=init", "findings.leaks == 1")


def test_a_program_that_failed_passes_only_with_a_warning(tmp_path):
    harness.preloaded(["false"], tmp_path, status=1)
    assert "ended with status 1" in check(tmp_path, "calls.cuInit.count == 0").stderr


RULES = "# Budget\ninit.wall < 500 s  # generous\n\n\terrors==0\nmanaged.peak_bytes   <=   2 GiB\nwall>0.001s"


@pytest.mark.parametrize("content", [
    RULES.encode(),
    RULES.replace("\n", "\r\n").encode("utf-8-sig"),
    RULES.replace("\n", "\r").encode(),
    RULES.replace("\n", "\r\n").encode("utf-16"),
    RULES.replace(" ", "\u00a0").replace("<=", "\u2264").encode(),
    RULES.replace("errors==0", "'errors==0'").replace("Budget", "Budg\xe9t").encode("latin-1"),
], ids=["plain", "windows", "cr", "utf-16", "typeset", "quoted"])
def test_rule_files_as_people_save_them(recording, tmp_path, content):
    (tmp_path / "rules").write_bytes(content)
    said = check(recording, "--rules", tmp_path / "rules", status=1).stdout
    assert said.endswith("4 rules: 3 passed, 1 failed\n") and "FAIL  errors==0" in said


def test_a_bad_line_is_named(recording):
    said = check(recording, "--rules", "-", input="errors == 1\n\ninit.wall < 5\n", status=2).stderr
    assert "standard input:3: rule 'init.wall < 5'" in said
