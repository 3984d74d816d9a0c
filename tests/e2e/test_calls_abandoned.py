"""Calls that are left without a return: by an exception, a jump, a cancellation or a switch of context."""
import platform

import pytest

import calls
import cuda
import harness
from harness import rows, total


def play(folder, *scene, flags=(), env=None, **settings):
    program = cuda.program("calls/leaving.cc", "-lcuda", *flags, link="shared", compiler="c++")
    return calls.record(folder, [program, *scene], env=env, fail="cuEventQuery=700", **settings)


def abandoned(report):
    return {row["name"]: total(report["calls"], "abandoned", name=row["name"])
            for row in report["calls"] if row["abandoned"]}


@pytest.mark.parametrize("way", ["exception", "longjmp", "signal", "setcontext", "swapcontext",
                                 "cancellation", "builtin"])
def test_later_calls_are_not_nested_in_one_that_was_left(tmp_path, way):
    _, report = play(tmp_path, f"by_{way}")
    assert report["errors"] == calls.count(report, "cuEventQuery") == 11
    assert calls.count(report, "cuLaunchHostFunc") == 1 + (way == "builtin")
    assert abandoned(report) == {"cuLaunchHostFunc": 1} and report["in_progress"] == []
    folded = harness.gpuprof("export", "--format", "folded", tmp_path).stdout
    later = [line for line in folded.splitlines() if "compute_after" in line]
    assert later and not any("cuLaunchHostFunc" in line for line in later)


def test_a_fortified_jump_is_seen(tmp_path):
    _, report = play(tmp_path, "by_longjmp", flags=["-D_FORTIFY_SOURCE=2"])
    assert report["errors"] == 11 and abandoned(report) == {"cuLaunchHostFunc": 1}


def test_an_abandoned_wait_has_no_time_but_is_part_of_steady(tmp_path):
    _, report = play(tmp_path, "hung", hang="cuCtxSynchronize")
    assert report["errors"] == 11 and abandoned(report) == {"cudaDeviceSynchronize": 1, "cuCtxSynchronize": 1}
    assert [(row["count"], row["wall_ns"], row["max_ns"])
            for row in rows(report["calls"], name="cuCtxSynchronize")] == [(1, None, None)]
    assert total(report["phases"], "wall_ns", phase="steady") > 190e6
    text = " ".join(harness.gpuprof("report", tmp_path).stdout.split())
    assert "counted but not timed: 2 of the calls" in text


def test_a_rule_on_time_is_not_judged_where_some_calls_have_none(tmp_path):
    play(tmp_path, "by_builtin")
    harness.gpuprof("check", tmp_path, "calls.cuLaunchHostFunc.abandoned == 1")
    done = harness.gpuprof("check", tmp_path, "calls.cuLaunchHostFunc.wall < 1s", status=2)
    assert "without a return" in " ".join((done.stdout + done.stderr).split())


def test_an_abandoned_allocation_leaves_the_peak_unknown(tmp_path):
    _, report = play(tmp_path, "hung_allocation", hang="cuMemAlloc")
    (note,) = rows(report["notes"], id="memory-incomplete")
    assert "left a call" in note["message"] and abandoned(report) == {"cuMemAlloc": 1}


def test_an_abandoned_ioctl_is_counted(tmp_path):
    _, report = play(tmp_path, "in_ioctl")
    assert [(row["count"], row["wall_ns"]) for row in report["ioctls"] if row["abandoned"]] == [(1, None)]
    assert report["in_progress"] == [] and report["errors"] == 11


def test_callbacks_and_handlers_are_still_nested(tmp_path):
    _, report = play(tmp_path, "nested")
    assert (calls.count(report, "cuEventQuery"), calls.count(report, "cuLaunchHostFunc")) == (8, 25)
    assert report["errors"] == 0 and not abandoned(report)


def test_a_call_that_comes_back_is_counted_once_with_its_time(tmp_path):
    _, report = play(tmp_path, "resumed")
    assert (calls.count(report, "cuEventQuery"), report["errors"]) == (7, 4)
    assert calls.count(report, "cuLaunchHostFunc") == 1 and not abandoned(report)
    assert total(report["calls"], "wall_ns", name="cuLaunchHostFunc") > 0


def assert_nothing_later_is_lost(output, report):
    returned, begun = map(int, output.split())
    counted = calls.count(report, "cuLaunchHostFunc") - 1
    assert returned <= counted - total(report["calls"], "abandoned") <= counted <= begun
    assert report["errors"] == calls.count(report, "cuEventQuery") == 100
    assert total(report["ioctls"], "count", detail="TIOCGWINSZ") == 15000
    (site,) = rows(report["sites"], name="cuMemAlloc")
    assert "main" in site["stack"] and "after_the_jumps" in site["stack"][-1]
    assert report["lost"]["calls"] == 0 and report["in_progress"] == [] and report["complete"]
    assert not any("collector" in note["message"] for note in report["notes"])
    return counted, begun


@pytest.mark.parametrize("level", ["user", "timer"])
def test_a_storm_of_jumps_out_of_hooks_loses_nothing_later(tmp_path, level):
    output, report = play(tmp_path, "storm", 3000, env=cuda.need_level(level))
    assert_nothing_later_is_lost(output, report)
    assert abandoned(report)["cuLaunchHostFunc"] > 100


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it steps with the x86 trap flag")
@pytest.mark.parametrize("kind, stride", [("folded", 3), ("closing", 13), ("slow", 97)])
def test_a_jump_from_any_instruction_of_a_hook(tmp_path, kind, stride):
    counted, begun = assert_nothing_later_is_lost(*play(tmp_path, "steps", kind, stride))
    # A call is in no count only between the two stores that move it there.
    assert begun > 20 and counted >= 0.85 * begun
