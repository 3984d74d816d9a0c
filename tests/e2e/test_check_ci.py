"""gpuprof check in CI: repeats, baselines, JUnit, Markdown, and the documented jobs."""
import os
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest

import cuda
import harness

EXAMPLES = harness.ROOT / "docs/examples"
LAUNCHES = "calls.cuLaunchKernel.count"


def repeated(folder, launch_counts, *arguments, **options):
    """Checks one run for each count, which is that run's number of launches."""
    (folder / "counts").write_text("".join(f"{count}\n" for count in launch_counts))
    return harness.gpuprof("check", "--repeat", len(launch_counts), *arguments, "--",
                           cuda.program("check/gated.c"), "counts", cwd=folder,
                           env={**cuda.standin(), "TMPDIR": folder}, **options)


def test_repeats_are_judged_by_their_median(tmp_path):
    done = repeated(tmp_path, [900, 2, 4, 1, 3], f"{LAUNCHES} == 3", f"{LAUNCHES} < 10")
    assert "is 3 (median of 5, from 1 to 900)" in done.stdout
    assert "1 of 5 runs broke the limit" in done.stdout
    assert done.stderr == "done\n" * 5
    assert [path.name for path in tmp_path.iterdir()] == ["counts"]
    assert "is 15 (median of 2" in repeated(tmp_path, [10, 20], f"{LAUNCHES} < 15", status=1).stdout


def test_kept_repeats_serve_as_baseline_and_input(tmp_path):
    repeated(tmp_path, [10, 500, 9], "-o", "old", "errors == 1")
    repeated(tmp_path, [12], "-o", "new", "--baseline", "old", f"{LAUNCHES} <= 1.2x")
    said = harness.gpuprof("check", "new", "--baseline", "old", f"{LAUNCHES} <= 1.1x", cwd=tmp_path, status=1)
    assert "is 12, 1.2x the baseline; must be <= 11, 1.1x the baseline's 10 (median of 3" in said.stdout
    assert "12 calls" in said.stdout and "in the baseline 10" in said.stdout
    assert "earlier check" in repeated(tmp_path, [1], "-o", "old", "errors == 1", status=2).stderr


def test_a_name_that_only_the_baseline_has_counts_as_zero(tmp_path):
    (tmp_path / "old").write_text("main;slow 1\nmain;fast 1\n")
    (tmp_path / "new").write_text("main;fast 1\n")
    harness.gpuprof("check", "new", "--baseline", "old", "functions.slow.self < 0.5x", cwd=tmp_path)
    harness.gpuprof("check", "old", "--baseline", "new", "functions.slow.self < 9x", cwd=tmp_path, status=1)


def test_a_bad_rule_stops_the_repeats_early(tmp_path):
    assert repeated(tmp_path, [1, 1, 1], "errors <", status=2).stderr.count("done") == 0
    assert repeated(tmp_path, [1, 1, 1], "calls.cuInti.count == 0", status=2).stderr.count("done") == 1


@pytest.mark.parametrize("arguments, reason", [
    (["errors == 0", "--", "false"], "ended with status 1"),
    (["errors == 0", "--", "./absent"], "absent"),
    (["errors == 0", "--"], "no command"),
    (["--repeat", "3", "errors == 0"], "need a command"),
    (["--repeat", "0", "errors == 0", "--", "true"], "from 1 to"),
    ([".", "errors == 0", "--", "true"], "not both"),
    (["--", "true"], "no rules"),
])
def test_a_command_that_cannot_be_judged_is_an_error(tmp_path, arguments, reason):
    assert reason in harness.gpuprof("check", *arguments, cwd=tmp_path, status=2).stderr


def test_an_interrupt_stops_the_repeats_and_leaves_nothing(tmp_path):
    command = [harness.GPUPROF, "check", "--repeat=9", "errors == 0", "--",
               "sh", "-c", "echo on; exec sleep 50"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True,
                          env=harness.environment({"TMPDIR": tmp_path})) as process:
        assert process.stderr.readline() == "on\n"
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    assert not list(tmp_path.iterdir())


def test_a_closed_pipe_keeps_the_status(tmp_path):
    (tmp_path / "stacks").write_text("main 1\n")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([harness.GPUPROF, "check", tmp_path / "stacks", "functions.main.self < 1%"],
                          stdout=writer, stderr=subprocess.PIPE, env=harness.environment())
    os.close(writer)
    assert done.returncode != 0 and done.stderr == b""


def test_junit_has_a_case_for_each_rule(tmp_path):
    junitparser = pytest.importorskip("junitparser")
    rules = ["errors == 1", "calls.cuInit.count < 1", "erors == 0"]
    repeated(tmp_path, [1], "--junit", "out.xml", *rules, status=2)
    (suite,) = junitparser.JUnitXml.fromfile(str(tmp_path / "out.xml"))
    assert (suite.tests, suite.failures, suite.errors) == (3, 1, 1)
    passed, failed, unjudged = suite
    assert (passed.name, passed.result) == ("errors == 1", [])
    assert isinstance(failed.result[0], junitparser.Failure)
    assert "start_cuda (gated.c:15) <- main" in failed.result[0].text
    assert isinstance(unjudged.result[0], junitparser.Error) and "did you mean" in unjudged.result[0].message


@pytest.mark.parametrize("arguments", [["absent", "errors == 0"], ["--repeat=x"], []])
def test_an_error_leaves_no_stale_pass(tmp_path, arguments):
    for name in ("out.xml", "out.md"):
        (tmp_path / name).write_text("PASS")
    harness.gpuprof("check", *arguments, "--junit=out.xml", "--markdown=out.md", cwd=tmp_path, status=2)
    assert ElementTree.parse(tmp_path / "out.xml").getroot().get("errors") == "1"
    assert "ERROR" in (tmp_path / "out.md").read_text()


def test_a_result_that_cannot_be_written_is_an_error(tmp_path):
    done = repeated(tmp_path, [1], "--junit=absent/out.xml", "errors == 1", status=2)
    assert "absent/out.xml" in done.stderr


def test_names_stay_text(tmp_path):
    (tmp_path / "stacks").write_bytes(b'main;</script>]]>&"|```\xff\xef\xbf\xbf\x07x 1\nmain;a|<b> 1\n')
    rules = ["functions.*.self < 1%", 'functions."a|<b>".self < 1%']
    done = harness.gpuprof("check", "stacks", *rules, "--junit=out.xml", "--markdown=-", cwd=tmp_path,
                           status=1)
    cases = list(ElementTree.parse(tmp_path / "out.xml").iter("testcase"))
    assert [case.get("name") for case in cases] == rules
    assert '</script>]]>&"|```' in cases[0].find("failure").text
    table = [line.replace("\\|", "") for line in done.stdout.splitlines() if line.startswith("|")]
    assert [line.count("|") for line in table] == [5] * 4
    assert all(line.startswith("    ") for line in done.stdout.splitlines() if "<" in line)
    assert "\x07" not in done.stdout + done.stderr


def run_example(folder, script, failing):
    """Runs an example's step on the workload, as ./app."""
    shutil.copy(EXAMPLES / "gpuprof.rules", folder)
    shutil.copy(cuda.program("check/gated.c") if failing else cuda.WORKLOAD, folder / "app")
    env = {**cuda.standin(), "PATH": f"{harness.GPUPROF.parent}:{os.environ['PATH']}",
           "GITHUB_STEP_SUMMARY": folder / "summary"}
    harness.run(["bash", "-ec", script], cwd=folder, env=env, status=int(failing))
    assert ElementTree.parse(folder / "gpuprof.xml").getroot().get("failures") == ("3" if failing else "0")


def test_the_github_example_fails_a_faulty_program(tmp_path):
    workflow = pytest.importorskip("yaml").safe_load((EXAMPLES / "github-actions.yml").read_text())
    (step,) = [step for step in workflow["jobs"]["check"]["steps"] if "gpuprof check" in step.get("run", "")]
    run_example(tmp_path, step["run"], failing=True)
    assert "forget_table" in (tmp_path / "summary").read_text()


def test_the_gitlab_example_passes_a_sound_program(tmp_path):
    job = pytest.importorskip("yaml").safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["gpuprof"]
    run_example(tmp_path, job["script"][-1], failing=False)
    artifacts = job["artifacts"]
    assert all((tmp_path / path).exists() for path in [*artifacts["paths"], artifacts["reports"]["junit"]])


def test_the_github_example_is_a_valid_workflow():
    installed = cuda.TOOLS / "actionlint/bin/actionlint"
    actionlint = installed if installed.exists() else cuda.tool("actionlint")
    assert harness.run([actionlint, EXAMPLES / "github-actions.yml"]).stdout == ""
