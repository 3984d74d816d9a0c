"""Which waits prove that the GPU has no work: by cases, at random, and in real jobs' traces."""
import collections
import random

import pytest

import calls
import cuda
import harness
import tolerance
import traces

PAUSE_US = 20_000
# 3 and 4 are blocking streams, and 5 and 6 are not.
STREAMS = "stream 3 0; stream 4 0; stream 5 1; stream 6 1; "
FORK = "capture 5; launch 5; record 0 5; join 6 0; launch 6; record 1 6; join 5 1; end-capture 5; "

IDLE = [
    "launch 0; sync 1", "launch 5; launch 6; sync 5; sync 6", "launch 5; launch 6; sync-context",
    "launch-ex 5; graph 6; copy 3; sync 5; sync 6; query 3", "launch 5; @1 launch 5; @2 sync 5",
    "launch 5; record 0 5; sync-event 0", "launch 5; record 0 5; @1 query-event 0",
    "launch 5; record 0 5; join 6 0; record 1 6; join 3 1; sync 3", "launch 5; record 0 5; join 6 0; sync 5",
    "ptsz 0; sync 2", "looked-up 0 2; sync 2", "looked-up 0 1; sync 0", "@1 launch 2; sync-context",
    "launch 0; to-host 8", "launch 3; launch 4; to-host 8", "to-device; launch 3; sync 3",
    "launch 3; launch 4; record 0 0; sync-event 0", "launch 0; future; sync-context",
    FORK + "graph 3; sync 3",
    "launch 0; context 1; launch 0; sync-context; context 0; sync 0",
    "launch 5; context 1; stream 7 1; launch 7; sync-context; context 0; sync-context",
    "".join(f"stream {n} 1; launch {n}; " for n in range(7, 300)) + "sync-context",
]
PERHAPS_BUSY = [
    "launch 5; launch 6; sync 5", "launch 5; sync 0", "launch 3; sync 4", "launch 5; to-host 8",
    "launch 0; to-host 0", "to-device", "to-device; launch 5; sync 5", "launch 0; sync 3",
    "launch 5; record 0 5; launch 5; sync-event 0", "record 0 5; launch 5; sync-event 0",
    "launch 5; record 0 5; record 0 6; sync-event 0", "launch 5; record 0 5; renew-event 0; sync-event 0",
    "launch 5; join 6 0; record 0 5; sync 6", "launch 5; record 0 5; record 1 6; join 6 0; sync-event 1",
    "ptsz 0; sync 0", "looked-up 0 2; sync 0", "@1 launch 2; sync 2", "launch 0; future; sync 0",
    "launch 6; " + FORK + "sync 5",
    "launch 5; capture 5; launch 6; end-capture 5; sync 5", "launch 0; context 1; sync 0",
    "launch 5; context 1; sync-context", "launch 0; context 1; launch 0; sync-context",
]


def play(folder, script, **settings):
    """Returns the times of each call, and the report."""
    lines = [word[1:] if word.startswith("@") else f"0 {word}" for word in script.split("; ")]
    done = cuda.preloaded([cuda.program("idle/script.c")], folder, cuda.standin(devices=2, **settings),
                          input="\n".join(lines))
    return [tuple(map(int, line.split())) for line in done.stdout.splitlines()], harness.report(folder)


def after(folder, script, **settings):
    _, report = play(folder, f"{STREAMS}{script}; pause {PAUSE_US}; launch 5", **settings)
    return report["gpu_idle"]["wall_ns"]


@pytest.mark.parametrize("script", IDLE, ids=lambda script: script[:60])
def test_a_wait_for_all_work_begins_a_gap(tmp_path, script):
    assert after(tmp_path, script) >= PAUSE_US * 1000


@pytest.mark.parametrize("script", PERHAPS_BUSY, ids=lambda script: script[:60])
def test_any_other_wait_does_not(tmp_path, script):
    assert after(tmp_path, script) == 0


def test_nor_does_a_query_that_finds_work_left(tmp_path):
    assert after(tmp_path, "launch 5; query 5", fail="cuStreamQuery=600") == 0


def test_too_many_streams_end_the_search(tmp_path):
    script = "".join(f"stream {n} 1; launch {n}; " for n in range(7, 1100))
    _, report = play(tmp_path, script + "sync-context; pause 1000; launch 0")
    assert report["gpu_idle"]["wall_ns"] == 0 and "idle-unfollowed" in calls.notes(report)


class SlowestGpu:
    """Finishes no work before CUDA's rules of order say that it must have."""

    def __init__(self):
        self.pending = set()
        self.tails, self.events = collections.defaultdict(set), collections.defaultdict(set)

    def enqueue(self, stream, work):
        blocking = [other for other in list(self.tails) if other not in (0, 5, 6)]
        ahead = blocking if stream == 0 else [] if stream in (5, 6) else [0]
        self.tails[stream] = self.pending & work.union(*(self.tails[other] for other in [stream, *ahead]))
        return self.tails[stream]

    def call(self, number, thread, word, stream, event):
        stream = (2, thread) if stream == 2 else stream
        if word == "launch":
            self.pending.add(number)
            self.enqueue(stream, {number})
        elif word == "record":
            self.events[event] = self.enqueue(stream, set())
        elif word == "join":
            self.enqueue(stream, self.events[event])
        else:
            self.pending -= {"sync": self.tails[stream], "sync-event": self.events[event],
                             "sync-context": self.pending}[word]


@pytest.mark.parametrize("seed", range(3))
def test_random_calls_never_give_more_than_the_slowest_gpu_leaves(tmp_path, seed):
    chance, gpu, script, is_idle = random.Random(seed), SlowestGpu(), STREAMS.split("; ")[:-1], [True] * 4
    forms = {"launch": "{0}", "record": "{1} {0}", "join": "{0} {1}", "sync": "{0}", "sync-event": "{1}",
             "sync-context": ""}
    for number in range(1200):
        word, = chance.choices(list(forms), [4, 8, 6, 5, 5, 0.3])
        thread, stream, event = chance.randrange(2), chance.choice([0, 2, 3, 5, 6]), chance.randrange(3)
        was_idle = not gpu.pending
        gpu.call(number, thread, word, stream, event)
        script += [f"@{thread} {word} {forms[word].format(stream, event)}", "pause 200"]
        is_idle += [was_idle or not gpu.pending, not gpu.pending]
    times, report = play(tmp_path, "; ".join([*script, "launch 0"]))
    most_ns = sum(following[0] - own[0] for own, following, idle in zip(times, times[1:], is_idle) if idle)
    assert most_ns / 3 < report["gpu_idle"]["wall_ns"] <= most_ns + times[-1][1] - times[-1][0]


def test_threads_that_race_never_give_too_much(tmp_path):
    output, report = calls.record(tmp_path, [cuda.program("idle/loops.c"), "racing"])
    assert report["gpu_idle"]["wall_ns"] <= int(output)


def true_gaps(rows):
    """In which no stream ran anything, from the first work on."""
    gaps, busy_until_ns = [], None
    for start_ns, wall_ns in sorted((int(row["start_ns"]), int(row["wall_ns"])) for row in rows
                                    if row["kind"] in ("kernel", "copy", "set")):
        if busy_until_ns is not None and start_ns > busy_until_ns:
            gaps.append(start_ns - busy_until_ns)
        busy_until_ns = max(busy_until_ns or 0, start_ns + wall_ns)
    return gaps


@pytest.mark.parametrize("name", traces.REAL)
@tolerance.retried
def test_a_real_jobs_idle_time_is_never_exceeded(tmp_path, name):
    trace, speed = traces.path(name), traces.speed_of(name)
    traces.record(trace, tmp_path, speed)
    idle = harness.report(tmp_path)["gpu_idle"]
    tolerance.between(0, idle["wall_ns"], sum(true_gaps(traces.rows(trace))) / speed, "the idle time")
    assert not idle["exact"]
