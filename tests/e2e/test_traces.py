"""The calls of real jobs, replayed on the stand-in: the replay is faithful, and gpuprof counts it exactly."""
import collections
import gzip
import itertools
import json
import re

import pytest

import calls
import cuda
import harness
import traces

Seen = collections.namedtuple("Seen", "name thread start_ns end_ns stream work")
every_trace = pytest.mark.parametrize("name", ["tiny", *traces.REAL])


def witnessed(trace, speed=1):
    """What the replayer printed, and the launches, copies and waits that reached the runtime."""
    witness = cuda.program("replayer/witness.c", "-shared", "-fPIC", link="none")
    done = harness.run([traces.REPLAYER, trace, speed], env={"LD_PRELOAD": witness})
    return json.loads(done.stdout), [Seen(*line.split("\t")) for line in done.stderr.splitlines()]


@every_trace
def test_counts_equal_the_files_and_nothing_is_blamed(name, tmp_path):
    trace = traces.path(name)
    traces.record(trace, tmp_path, traces.speed_of(name))
    report = harness.report(tmp_path)
    wanted = collections.Counter(re.sub(r"_v\d$", "", row["name"])
                                 for row in harness.rows(traces.rows(trace), kind="call"))
    assert {call: count for call, count in calls.counts(report).items() if call.startswith("cuda")} == wanted
    assert report["lost"]["calls"] == report["errors"] == 0
    assert not {finding["id"] for finding in report["findings"]} & {"failed-calls", "leaks", "pool-grows"}


@every_trace
def test_work_keeps_its_thread_stream_name_size_and_time(name):
    trace, speed = traces.path(name), traces.speed_of(name)
    printed, seen = witnessed(trace, speed)
    wanted, replayed = collections.defaultdict(list), collections.defaultdict(list)
    for call, work in itertools.pairwise(row for row in traces.rows(trace) if row["kind"] != "step"):
        if work["kind"] != "call":
            wanted[call["lane"]].append((call, work))
    for call in seen:
        if call.work not in ("wait", "Memset (Device) 0"):
            replayed[call.thread].append(call)
    streams = set()
    for rows, thread in zip(*(sorted(side.values(), key=len) for side in (wanted, replayed)), strict=True):
        for (call, work), made in zip(rows, thread, strict=True):
            words = filter(None, (work[column] for column in ("name", "grid", "block", "bytes")))
            assert (made.name, made.work) == (call["name"], " ".join(words))
            start_ns = int(call["start_ns"])
            assert int(made.start_ns) - printed["origin_ns"] >= start_ns // speed
            assert int(made.end_ns) - printed["origin_ns"] >= (start_ns + int(call["wall_ns"])) // speed
            streams.add((work["lane"], made.stream))
    assert len(streams) == len(dict(streams)) == len({stream for _, stream in streams})


def test_a_hurried_replay_keeps_the_order_between_threads():
    _, seen = witnessed(traces.TINY, speed=1e6)
    names = [call.work.split()[0] for call in sorted(seen, key=lambda call: int(call.start_ns))]
    assert [name for name in names if name.endswith("ward")] == ["forward", "backward"] * 2


def test_a_wait_never_covers_work_that_outlasted_it():
    _, seen = witnessed(traces.TINY)
    busy_streams = {call.stream for call in seen if call.work != "wait"}
    assert [call.stream in busy_streams for call in seen if call.work == "wait"] == [True, False]


def test_a_trace_from_an_editor_replays_alike(tmp_path):
    (tmp_path / "saved.tsv").write_text(traces.TINY.read_text() + "\n", "utf-8-sig", newline="\r\n")
    saved, clean = (sorted(call.work for call in witnessed(trace)[1])
                    for trace in (tmp_path / "saved.tsv", traces.TINY))
    assert saved == clean


@pytest.mark.parametrize("old, new, message", [
    ("kind", "sort", ":1: not the header"), ("cudaFree", "cudaGraphLaunch", "add this call"),
    ("64,2,1", "64", "not a shape"), ("4096", "4K", "not a whole number"),
    ("Pinned", "Array", "no direction"), ("\t9000000\t", "\t1\t", "must be sorted")])
def test_a_bad_trace_is_refused(old, new, message, tmp_path):
    (tmp_path / "bad.tsv").write_text(traces.TINY.read_text().replace(old, new))
    assert message in harness.run([traces.REPLAYER, tmp_path / "bad.tsv"], status=2).stderr


def test_a_cut_archive_is_refused(tmp_path):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(traces.TINY.read_bytes())[:-4])
    assert "unexpected end of file" in harness.run([traces.REPLAYER, tmp_path / "cut.gz"], status=2).stderr
