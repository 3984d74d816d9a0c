"""Steps are found in running programs, and in the replay of real jobs."""
import os
import re
import signal
import statistics

import pytest

import calls
import cuda
import guest
import harness
import tolerance
import traces

MS = 1_000_000


def program():
    return cuda.program("calls/steps.c")


def finding(report, name):
    return " ".join(row["message"] for row in harness.rows(report["findings"], id=name))


@pytest.mark.parametrize("name", traces.REAL)
@tolerance.retried
def test_a_real_jobs_steps_are_those_that_it_marked(name, tmp_path):
    trace = traces.path(name)
    marked = [int(row["wall_ns"]) for row in harness.rows(traces.rows(trace), kind="step")]
    traces.record(trace, tmp_path, 1 if marked else 100)
    report = harness.report(tmp_path)
    assert not finding(report, "sync-every-step") + finding(report, "allocation-every-step")
    if not marked:
        assert report["steps"] is None
        return
    assert report["steps"]["count"] == len(marked)
    tolerance.near(report["steps"]["median_ns"] / statistics.median(marked), 1, 0.05, "the median's ratio")


@tolerance.retried
def test_training_with_layers_a_log_and_two_threads(tmp_path):
    output, report = calls.record(tmp_path, [program(), "training"], sleep="cuMemAllocHost=80ms")
    ends = [int(line.split()[1]) for line in output.splitlines()]
    lengths = [end - start for start, end in zip(ends, ends[1:])]
    steps = report["steps"]
    assert [steps[key] for key in ("count", "launches", "copies", "waits")] == [102, 87, 1, 1]
    assert steps["before_ns"] >= 50 * MS and steps["warmup_ns"] >= 200 * MS and steps["outside_ns"] >= 30 * MS
    tolerance.near(steps["warmup_count"], 2, 0.5, "the steps of the warm-up")
    tolerance.near(steps["median_ns"] / statistics.median(lengths[2:]), 1, 0.05, "the median's ratio")
    causes = {slow["index"]: slow["cause"] for slow in steps["slow"]}
    assert re.search(r"waited \(sleep\) for .* ms", causes[30])
    assert "save_checkpoint" in causes[30] or any("wait" in note for note in calls.notes(report))
    assert re.search(r"ran for .* ms in shuffle_data", causes[50])
    assert re.search(r"cuMemAllocHost took .* in grow_cache.*; 1 more copy; 1 more sync", causes[70])

    chosen = harness.report(tmp_path, "--steps=10-20")
    assert (chosen["steps"]["count"], calls.count(chosen, "cuMemAllocHost")) == (11, 0)
    tolerance.near(calls.count(chosen, "cuLaunchKernel"), 11 * 87, 44, "the launches of 11 steps")
    tolerance.near(chosen["wall_ns"], ends[21] - ends[10], MS, "the time of 11 steps")


@pytest.mark.parametrize("scene, count", [("graphs", 50), ("aimless", None)])
def test_graphs_and_no_period(scene, count, tmp_path):
    _, report = calls.record(tmp_path, [program(), scene])
    assert (report["steps"] and report["steps"]["count"]) == count


@pytest.mark.parametrize("work_ms, wait_ms, costs", [(5, 5, True), (0, 5, False), (5, 0, False)])
@tolerance.retried
def test_a_synchronisation_costs_where_host_and_gpu_take_turns(work_ms, wait_ms, costs, tmp_path):
    _, report = calls.record(tmp_path, [program(), "synchronous", 30, work_ms],
                             sleep=f"cuCtxSynchronize={wait_ms}ms" if wait_ms else "")
    message = finding(report, "sync-every-step")
    assert bool(message) == costs
    if costs:
        assert "once, in cuCtxSynchronize in read_loss" in message
        tolerance.near(float(re.search(r"costs (\S+) ms a step", message)[1]), 5, 1, "the cost in ms")


def test_a_wait_for_the_other_stream_costs_nothing(tmp_path):
    _, report = calls.record(tmp_path, [program(), "pipelined"], sleep="cuStreamSynchronize=3ms")
    assert report["steps"]["count"] == 30 and not finding(report, "sync-every-step")


def test_an_allocation_in_every_step(tmp_path):
    _, report = calls.record(tmp_path, [program(), "allocating"], sleep="cuMemAllocHost=1ms")
    assert "allocates once, with cuMemAllocHost in grow_cache" in finding(report, "allocation-every-step")


def test_a_live_recording_has_steps_and_a_stopped_collector_admits_its_loss(tmp_path):
    with calls.running(tmp_path, [program(), "paused", 200_000]) as process:
        assert process.stdout.readline() == "paused\n"
        calls.report_when(tmp_path, lambda report: report["steps"] and report["steps"]["count"] == 999)
        [collector] = guest.collectors(tmp_path)
        os.kill(collector, signal.SIGSTOP)
        try:
            print(file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
        finally:
            os.kill(collector, signal.SIGCONT)
        process.communicate()
    report = harness.report(tmp_path)
    assert calls.count(report, "cuLaunchKernel") == 2 * 201_000
    assert report["steps"]["count"] == 1000 and "steps-missed" in calls.notes(report)


def test_tiny_steps_take_little_room(tmp_path):
    _, report = calls.record(tmp_path, [program(), "synchronous", 80_000, 0])
    assert report["steps"]["count"] == 80_000 and report["overhead"]["file_bytes"] < 500_000
