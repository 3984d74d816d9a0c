"""gpuprof sweep, on real runs."""
import json
import math
import os
import pty
import signal
import subprocess

import pytest

import cuda
import harness
import texts
import tolerance

MS = 1_000_000


def sweep(folder, *arguments, **options):
    return harness.gpuprof("sweep", "-o", "out", *arguments, cwd=folder, **options)


def document(folder):
    return json.loads((folder / "out/report.json").read_text())


def calls(folder):
    return (folder / "calls").read_text().split()


@tolerance.retried
def test_demo_sweep_recovers_the_stand_ins_costs(tmp_path):
    """The costs are sleeps, which a busy machine lengthens least."""
    sweep(tmp_path, "-p", "mode=device,uvm", "-p", "n=2,10,30", "--column", "init=total:cuInit", "--",
          cuda.WORKLOAD, "--size", "4K", "--mode", "{mode}", "--iterations", "{n}",
          env=cuda.standin(sleep="cuInit=180ms,cuMemAllocManaged=100ms,cuLaunchKernel=10ms",
                           cost="cuInit=20ms"), timeout=110)
    study = document(tmp_path)
    for group, fixed_ms in zip(study["groups"], (200, 400), strict=True):
        fixed, each, count = (group["scaling"][key] for key in ("fixed_ns", "per_iteration_ns", "break_even"))
        assert fixed["runs"] == 3
        tolerance.between(0.85 * fixed_ms, fixed["median"] / MS, 1.9 * fixed_ms, "the fixed cost")
        tolerance.between(8.5, each["median"] / MS, 19, "the cost of an iteration")
        break_even = 19 * fixed["median"] / each["median"]
        # Where noise makes init grow with n, the overhead never falls far enough.
        found = count["median"] if count else math.inf
        tolerance.near(found, break_even, 0.35 * break_even, "the break-even point")
    assert texts.medians(study, "call", "cuLaunchKernel", "count") == [2, 10, 30] * 2
    assert harness.rows(study["only"], mode="mode=uvm", section="call", name="cuMemAllocManaged")
    assert harness.rows(study["only"], mode="mode=device", section="call", name="cuMemcpyHtoD")
    report = (tmp_path / "out/report.md").read_text()
    for heading in ("Configuration", "Observations", "Chosen functions", "Scaling with n", "mode=device",
                    "mode=uvm", "Only in mode=uvm", "Top driver stacks of mode=uvm n=30"):
        assert f"\n## {heading}\n" in report
    assert harness.gpuprof("compare", "-f", "markdown", "out", cwd=tmp_path).stdout == report
    assert "mode=uvm n=30" in (tmp_path / "out/report.html").read_text()
    again = texts.compare("-p", "mode=device,uvm", "-p", "n=2,10,30", "out/runs/mode={mode},n={n}/*",
                          cwd=tmp_path)
    assert again["groups"] == study["groups"]


def test_values_are_arguments_and_no_shell_sees_them(tmp_path):
    values = ["a b", "$(touch made);`touch made`", "../../x", "%p|'\"", "{v}", "x,y", "y" * 300]
    listed = ",".join(value.replace(",", "\\,") for value in values)
    sweep(tmp_path, "-r", "1", "-F", "0", "-p", f"v={listed}", "--", "printf", "[%s]", "-v={v}", "{}")
    for case, value in zip(document(tmp_path)["cases"], values, strict=True):
        (run,) = case["inputs"]
        assert (tmp_path / run / "output.log").read_text() == f"[-v={value}][{{}}]"
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len(list((tmp_path / "out/runs").iterdir())) == len(values)


def test_empty_value_is_no_argument(tmp_path):
    sweep(tmp_path, "-r", "1", "-p", "flag=,--fast", "--", "sh", "-c", "echo $# >>calls", "sh", "{flag}")
    assert calls(tmp_path) == ["0", "1"]


def test_failed_run_is_reported_and_retried(tmp_path):
    command = ["-r", "2", "-p", "n=1,2,3", "--", "sh", "-c",
               "echo $0 >>calls; [ $0 != 2 -o -e fixed ] || { echo broken; exit 7; }", "{n}"]
    done = sweep(tmp_path, *command, status=1)
    assert calls(tmp_path) == list("123123") and "n=2: exit status 7" in done.stdout
    study = document(tmp_path)
    assert [len(case["inputs"]) for case in study["cases"]] == [2, 0, 2]
    assert texts.medians(study, "run", "time", "wall_ns")[1] is None
    assert [(tmp_path / row["input"]).read_text() for row in study["failures"]] == ["broken\n"] * 2
    assert "## Failed runs" in (tmp_path / "out/report.md").read_text()
    (tmp_path / "fixed").touch()
    sweep(tmp_path, *command)
    assert calls(tmp_path) == list("12312322") and document(tmp_path)["failures"] == []


def test_unreadable_recording_is_a_failure_of_its_own(tmp_path):
    sweep(tmp_path, "-r", "1", "-p", "v=a,b", "--", "true", "{v}")
    assert "filters" in harness.gpuprof("compare", "--thread", "x", tmp_path / "out", status=2).stderr
    for path in (tmp_path / "out/runs/v=a/1").glob("umon.out*"):
        path.unlink()
    study = texts.compare(tmp_path / "out")
    assert [row["case"] for row in study["failures"]] == ["v=a"] and study["cases"][1]["inputs"]


def test_crash_and_missing_program_are_failures(tmp_path):
    sweep(tmp_path, "-r", "1", "-p", "program=./absent,sh,true", "--", "{program}", "-c", "kill -KILL $$",
          status=1)
    causes = [row["cause"] for row in document(tmp_path)["failures"]]
    assert len(causes) == 2 and "cannot start" in causes[0] and "signal 9" in causes[1]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_resumes_after_an_interruption(tmp_path, number):
    # The command signals the sweep, its parent, in the middle of the second run.
    script = f"echo $0 >>calls; if [ $0 = b ] && mkdir once; then kill -{number.value} $PPID; fi"
    command = ["--", "sh", "-c", script, "{v}"]
    sweep(tmp_path, "-r", "1", "-p", "v=a,b,c", *command, status=-number)
    assert any("2 of 3 runs" in note for note in texts.compare(tmp_path / "out")["notes"])
    assert "resuming" in sweep(tmp_path, "-r", "1", "-p", "v=a,b,c", *command).stderr
    assert calls(tmp_path) == list("abbc")
    sweep(tmp_path, "-r", "2", "-p", "v=a,d", *command)
    assert calls(tmp_path) == list("abbcdad")
    assert [len(case["inputs"]) for case in document(tmp_path)["cases"]] == [2, 2]


def test_directory_holds_one_sweep(tmp_path):
    sweep(tmp_path, "-r", "1", "-p", "v=a", "--", "./absent", "{v}", status=2)
    inner = f"'{harness.GPUPROF}' sweep -o out -p v=a -- true {{'v'}} 2>inner; true {{v}}"
    sweep(tmp_path, "-r", "1", "-p", "v=a", "--", "sh", "-c", inner)
    assert "another sweep is running" in (tmp_path / "inner").read_text()
    before = (tmp_path / "out/report.md").read_text()
    assert "differs in its command" in sweep(tmp_path, "-p", "v=a", "--", "true", "{v}", status=2).stderr
    assert "differs in its settings" in sweep(tmp_path, "-F", "99", "-p", "v=a", "--", "sh", "-c", inner,
                                              status=2).stderr
    assert (tmp_path / "out/report.md").read_text() == before


def test_someone_elses_report_is_kept(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.md").write_text("mine")
    assert "no sweep wrote" in sweep(tmp_path, "true", status=2).stderr
    assert (tmp_path / "out/report.md").read_text() == "mine"


def test_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    subprocess.run([harness.GPUPROF, "sweep", "-r", "1", "-p", "v=a,b", "--", "true", "{v}"], cwd=tmp_path,
                   stdout=subprocess.DEVNULL, stderr=theirs, env=harness.environment({"TERM": "xterm"}),
                   check=True, timeout=60)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
        while True:
            shown += terminal.read(4096)
    assert b"[############............]  50% 2/2" in shown


@pytest.mark.parametrize("arguments, cause", [
    (["-p", "n=1"], "no command"), (["-p", "n", "true"], "no values"), (["-p", "1n=1", "true"], "no name"),
    (["-p", "n=1,000,000", "true", "{n}"], "twice"), (["-p", "n=1", "-p", "n=2", "true", "{n}"], "twice"),
    (["-p", "n=1", "true", "{m}"], "{n} is nowhere"), (["-r", "0", "true"], "--repeat"),
    (["--activities", "absent", "true"], "absent"), (["-F", "fast", "true"], "--freq"),
])
def test_bad_usage_runs_nothing(tmp_path, arguments, cause):
    assert cause in sweep(tmp_path, *arguments, status=2).stderr
    assert not (tmp_path / "out/runs").exists()
