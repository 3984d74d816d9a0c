"""Sampling in windows, and a recording's size on disk."""
import os
import shutil
import subprocess
import time

import pytest

import cuda
import harness
import tolerance

SECOND = 1e9
WINDOW = {"GPUPROF_DELAY": "0.8s", "GPUPROF_DURATION": "500 ms"}


def loop():
    return cuda.program("bounds/loop.c")


def launches(report):
    return harness.total(report["calls"], "count", name="cuLaunchKernel")


def notes(report):
    return {note["id"]: note["message"] for note in report["notes"]}


def start(folder, env=None, program=None, prefix=(), library=harness.LIBRARY):
    """A job that goes on until finish(), once it has a recording."""
    settings = cuda.assignments({"LD_PRELOAD": library, **cuda.standin(), **(env or {})})
    job = subprocess.Popen([*map(str, [*prefix, *settings, program or loop()]), "50"], cwd=folder, text=True,
                           env=harness.environment(), stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    place = folder / f"rank-{env['RANK']}" if env and "RANK" in env else folder
    while not any(path.stat().st_size > 100 for path in place.glob("umon.out*")):
        assert job.poll() is None
        time.sleep(0.02)
    return job


def finish(folder, *jobs):
    (folder / "stop").touch()
    return sum(int(job.communicate(timeout=30)[0]) for job in jobs)


@pytest.mark.parametrize("level", cuda.LEVELS)
@tolerance.retried
def test_a_window_is_sampled_in_each_process_and_all_is_counted(tmp_path, level):
    done = harness.preloaded([loop(), 2.1, "fork"], tmp_path,
                             {**cuda.standin(), **cuda.need_level(level), **WINDOW})
    report = harness.report(tmp_path)
    assert launches(report) == sum(map(int, done.stdout.split()))
    assert report["device"]["allocations"] == launches(report) / 2
    (window,) = report["sampled"]
    tolerance.between(0.8 * SECOND, window["from_ns"], 0.9 * SECOND, "the start")
    tolerance.between(0.5 * SECOND, window["wall_ns"], 0.6 * SECOND, "the length")
    for process in report["processes"]:
        own = harness.report(tmp_path, "--process", process["pid"])
        share = harness.total(own["functions"], "self_percent", name="second_third")
        tolerance.between(30, share, 100, "the share of the window's function")
        assert not harness.rows(own["functions"], name="first_third")
        assert harness.rows(own["phases"], phase="init")[0]["samples"] is None
        thread = harness.rows(own["threads"], phase="steady", tid=process["pid"])[0]
        tolerance.near(thread["wall_ns"], window["wall_ns"], 1000, "the thread's sampled time")
        naps_ns = harness.total(own["waits"], "wall_ns", function="load_batch")
        tolerance.between(0.1, naps_ns / window["wall_ns"], 1, "the share of the naps")
        assert harness.total(own["waits"], "percent", function="load_batch") == pytest.approx(
            100 * naps_ns / window["wall_ns"], abs=0.5)
    tolerance.between(0.5, report["paused_cpu_ns"] / report["cpu_ns"], 0.9, "the paused CPU time")
    tolerance.between(0, report["unsampled_ns"] / report["cpu_ns"], 0.2, "the unsampled time")
    assert harness.report(tmp_path, "--from", f"{window['to_ns']}ns")["samples"] == 0


@pytest.fixture(scope="module")
def windowed():
    folder = cuda.scratch_folder()
    harness.gpuprof("record", "-o", folder, "--delay", "0.6s", "--duration", "0.4s", "--", loop(), 1.5,
                    env=cuda.standin())
    return folder


def test_every_form_says_which_time_was_sampled(windowed, tmp_path):
    said = notes(harness.report(windowed))["paused"][:36]
    assert said.startswith("sampled only from 0.")
    assert said in harness.gpuprof("report", windowed).stdout
    for form in ("html", "trace", "pprof", "folded"):
        assert said in harness.gpuprof("export", "--format", form, "-o", tmp_path / form, windowed).stderr
    assert "not sampled" in (tmp_path / "trace").read_text()
    assert said in harness.gpuprof("prof", windowed).stderr
    assert said in harness.gpuprof("compare", windowed, windowed).stdout


@pytest.mark.parametrize("rule", ["functions.first_third.self < 1%", "steady.samples < 100000",
                                  "waits.wall < 10s", "findings.waiting.count == 0"])
def test_no_rule_passes_on_time_that_was_not_sampled(windowed, rule):
    done = harness.gpuprof("check", windowed, rule, status=2)
    assert "not measured in full: sampled only from" in done.stdout + done.stderr


def test_rules_hold_for_counts_and_inside_the_window(windowed):
    (window,) = harness.report(windowed)["sampled"]
    harness.gpuprof("check", windowed, "calls.cuLaunchKernel.count > 0", "steady.wall > 1s")
    harness.gpuprof("check", "--from", f"{window['from_ns']}ns", "--to", f"{window['to_ns']}ns", windowed,
                    "functions.second_third.self > 0%")


@pytest.mark.parametrize("level", ["user", "timer"])
def test_ranks_are_paused_and_resumed_by_hand(tmp_path, level):
    jobs = [start(tmp_path, {**cuda.need_level(level), "RANK": rank, "WORLD_SIZE": 2, "GPUPROF_DELAY": "1h"})
            for rank in (0, 1)]
    try:
        harness.gpuprof("resume", tmp_path)
        time.sleep(0.6)
        harness.gpuprof("pause", tmp_path)
        harness.gpuprof("pause", tmp_path / "rank-1")
    finally:
        count = finish(tmp_path, *jobs)
    report = harness.report(tmp_path)
    assert launches(report) == count
    assert [os.path.basename(row["path"]) for row in report["sampled"]] == ["rank-0", "rank-1"]
    for rank in (0, 1):
        assert harness.report(tmp_path, "--rank", rank)["samples"] > 0
    assert {path.name[:8] for path in tmp_path.glob("*/*")} == {"umon.out"}
    assert "is not being recorded" in harness.gpuprof("resume", tmp_path, status=2).stderr


def test_only_the_owner_may_pause():
    if os.geteuid():
        pytest.skip("a second user needs root")
    folder = cuda.scratch_folder()
    standin = {name: cuda.reachable(harness.STANDIN) for name in cuda.standin() if name == "LD_LIBRARY_PATH"}
    job = start(folder, standin, shutil.copy(loop(), folder), cuda.normal_user_prefix(),
                cuda.reachable(harness.LIBRARY))
    try:
        assert "who alone may pause" in harness.gpuprof("pause", folder, status=2).stderr
        run_id = next(folder.glob("umon.out*")).read_bytes()[16:24]
        (folder / f"umon.pause-{run_id[::-1].hex()}").touch()
        time.sleep(0.6)
        assert (folder / f"umon.pause-{run_id[::-1].hex()}").exists()
        (folder / f"umon.pause-{run_id[::-1].hex()}").unlink()
        asked_ns = time.monotonic_ns()
        harness.run([*cuda.normal_user_prefix(), cuda.reachable(harness.GPUPROF), "pause", folder])
    finally:
        finish(folder, job)
    report = harness.report(folder)
    (window,) = report["sampled"]
    assert report["runs"][0]["origin_ns"] + window["to_ns"] > asked_ns


@pytest.mark.parametrize("flag, value", [
    ("--delay", "30"), ("--delay", "-1s"), ("--delay", "1.2.3s"), ("--duration", "0"),
    ("--duration", "5 weeks"), ("--max-size", "200"), ("--max-size", "1e9"), ("--max-size", "M"),
    ("--max-size", "99999999999999T")])
def test_a_bad_value_is_refused(tmp_path, flag, value):
    done = harness.gpuprof("record", flag, value, "--", "true", cwd=tmp_path, status=2)
    assert f"{flag} takes a" in done.stderr and f"not '{value}'" in done.stderr


def disk_bytes(folder):
    """Files are renamed and removed meanwhile."""
    sizes = {}
    for path in folder.glob("umon.*"):
        try:
            status = path.stat()
        except FileNotFoundError:
            continue
        sizes[status.st_ino] = status.st_size
    return sum(sizes.values())


def test_a_long_job_stays_within_its_size_and_can_be_read_meanwhile(tmp_path):
    job = start(tmp_path, {"GPUPROF_MAX_SIZE": "100K", "GPUPROF_FREQ": 10000})
    try:
        counts = [0]
        while len(counts) < 3:
            assert disk_bytes(tmp_path) <= 100_000 and job.poll() is None
            live = harness.report(tmp_path)
            assert live["runs"][0]["live"] and "damaged" not in notes(live)
            assert launches(live) >= counts[-1]
            counts += [launches(live)] * len(live["summed"])
    finally:
        count = finish(tmp_path, job)
    report = harness.report(tmp_path)
    assert report["complete"] and disk_bytes(tmp_path) <= 100_000
    assert harness.total(report["calls"], "count", name="cuLaunchKernel", phase="steady") == count
    assert harness.total(report["kernels"], "count") == count and report["steps"]["count"] >= count / 2 - 1
    assert (report["device"]["allocations"], report["device"]["leaked_bytes"]) == (count / 2, 0)
    assert "totals" in notes(report) and not any(row["interpolated"] for row in report["calls"])
    harness.gpuprof("check", tmp_path, f"calls.cuLaunchKernel.count == {count}")
    (summed,) = report["summed"]
    part = ("--to", f"{summed['from_ns'] + summed['wall_ns'] // 2}ns")
    assert "totals-estimated" in notes(harness.report(tmp_path, *part))
    done = harness.gpuprof("check", *part, tmp_path, "calls.cuLaunchKernel.count > 0", status=2)
    assert "the figures are estimates" in done.stdout + done.stderr
