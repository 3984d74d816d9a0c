"""Perfetto's trace processor finds in an exported trace all that was put there."""
import collections
import json

import pytest

import export_inputs as inputs
import harness
import perfetto
import traces

TROUBLES = "select name, value from stats where value > 0 and severity != 'info'"
SLICES = """select slice.name, ts, dur, pid, tid from slice join thread_track on track_id = thread_track.id
            join thread using (utid) join process using (upid)"""
MISNESTED = """select inner.name from slice as inner join slice as outer on inner.parent_id = outer.id
               where inner.ts + inner.dur > outer.ts + outer.dur"""
THREADS = "select pid, tid, thread.name from thread join process using (upid)"
COUNTERS = "select ts, value from counter"


def two_ranks_with_one_pid(folder):
    for rank in (0, 1):
        inputs.known(folder / f"rank-{rank}", rank=rank)


def replayed(folder):
    traces.record(traces.TINY, folder)


@pytest.mark.parametrize("make", [two_ranks_with_one_pid, inputs.hostile, replayed])
def test_every_slice_track_and_counter_arrives(tmp_path, make):
    make(tmp_path)
    trace = harness.gpuprof("export", "--format", "trace", tmp_path).stdout
    events = collections.defaultdict(list)
    for event in json.loads(trace)["traceEvents"]:
        events[event["ph"]].append(event)
    troubles, misnested, slices, threads, counters = perfetto.query(trace, TROUBLES, MISNESTED, SLICES,
                                                                    THREADS, COUNTERS)
    assert not troubles and not misnested and slices
    # Perfetto reads a start exactly, but a duration through a double, which it cuts to whole nanoseconds.
    assert sorted(slices) == sorted((event["name"], round(event["ts"] * 1000), int(event["dur"] * 1000),
                                     event["pid"], event["tid"]) for event in events["X"])
    assert {(event["pid"], event["tid"], event["args"]["name"]) for event in events["M"]
            if event["name"] == "thread_name"} <= set(threads)
    assert sorted(counters) == sorted((round(event["ts"] * 1000), value) for event in events["C"]
                                      for value in event["args"].values())
