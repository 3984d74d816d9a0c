"""Phases, filters and sums, on recordings whose every figure is chosen."""

import pytest

import harness
import umon
from umon import MS, RUN_WAITS, Recording, cuda_run


def walls(report):
    return {
        row["phase"]: row["wall_ns"] if row["wall_ns"] is None else row["wall_ns"] / MS
        for row in report["phases"]
    }


def by_phase(rows, key, **wanted):
    return {row["phase"]: row[key] for row in harness.rows(rows, **wanted)}


@pytest.mark.parametrize(
    "changes, expected",
    [
        ({}, (10, 40, 900, 30, 20)),
        ({"start_wait": 4, "end_wait": 5}, (6, 40, 900, 30, 15)),
        ({"first_work": None, "last_work": None}, (10, 35, 0, 935, 20)),
        ({"profiler_start": 200, "profiler_stop": 300}, (10, 190, 100, 680, 20)),
        ({"profiler_start": 30}, (10, 20, 920, 30, 20)),
        ({"last_code": None, "status": 9}, (10, 40, 900, 50, None)),
        ({"end": None}, (10, 40, 900, 30, None)),
        ({"last_code": None, "end": None}, (10, 40, 950, None, None)),
        (
            {"first_work": None, "last_work": None, "last_code": None, "end": None},
            (10, 990, None, None, None),
        ),
    ],
    ids=[
        "plain",
        "own-waits",
        "no-work",
        "profiler",
        "early-profiler",
        "killed",
        "exit-unseen",
        "running",
        "running-in-init",
    ],
)
def test_marks_give_the_phases(tmp_path, changes, expected):
    report = harness.report(cuda_run(**changes)[0].write(tmp_path))
    assert walls(report) == dict(zip(("startup", "init", "steady", "teardown", "exit"), expected))


def test_process_without_cuda_has_two_phases_and_sets_no_wall_time(tmp_path):
    recording = Recording()
    recording.process(pid=7, command="sh", last_code=1900, end=2000)
    assert walls(harness.report(recording.write(tmp_path))) == {"steady": 1900, "exit": 100}
    report = harness.report(cuda_run(recording)[0].write(tmp_path))
    assert walls(report)["steady"] == 900
    assert "sums over all 2" in harness.gpuprof("report", tmp_path).stdout
    assert walls(harness.rows(report["processes"], pid=7)[0]) == {"steady": 1900, "exit": 100}


def test_death_inside_a_call_is_named_and_extends_its_phase(tmp_path):
    recording = Recording()
    recording.thread(recording.process(first_call=10, status=9, end=500), inside="cuInit", since=10)
    report = harness.report(recording.write(tmp_path))
    assert walls(report)["init"] == 490 and report["complete"]
    assert [(row["call"], row["wall_ns"]) for row in report["in_progress"]] == [("cuInit", 490 * MS)]
    text = harness.gpuprof("report", tmp_path).stdout
    assert "killed by signal 9" in text and "had not returned" in text


@pytest.mark.parametrize(
    "status, since, expected",
    [(9, 500, (930, 0)), (15, 970, (930, 0)), (0, 500, (930, 0)), (0, 979, (450, 480))],
    ids=["killed", "killed-at-once", "handler-exits", "caught-in-passing"],
)
def test_a_call_that_never_returned_holds_its_phase(tmp_path, status, since, expected):
    recording = Recording()
    process = recording.process(first_call=10, first_work=50, last_work=500, last_code=980, end=1000,
                                status=status)
    recording.thread(process, inside="cuCtxSynchronize", since=since)
    times = walls(harness.report(recording.write(tmp_path)))
    assert (times["steady"], times["teardown"]) == expected


def worker(recording, start, startup=10, init=40, steady=900, **details):
    first_work = start + startup + init
    last_work = first_work + steady
    recording.process(start=start, first_call=start + startup, first_work=first_work, last_work=last_work,
                      last_code=last_work + 30, end=last_work + 50, **details)


@pytest.mark.parametrize(
    "workers, expected",
    [
        ([dict(start=0), dict(start=2000)], (20, 80, 1800, 60, 40)),
        ([dict(start=0), dict(start=100, startup=500, steady=20)], (10, 40, 900, 30, 20)),
        ([dict(start=0, rank=0), dict(start=0, init=440, steady=500, rank=1)], (10, 440, 500, 30, 20)),
    ],
    ids=["in-turn", "helper", "slow-rank"],
)
def test_the_phases_of_several_workers_add_up_to_the_run(tmp_path, workers, expected):
    recording = Recording()
    for pid, details in enumerate(workers, 100):
        worker(recording, pid=pid, **details)
    recording.process(pid=7, first_call=5, last_setup=6, last_code=990, end=995)
    report = harness.report(recording.write(tmp_path))
    assert tuple(walls(report).values()) == expected and report["wall_ns"] == sum(expected) * MS
    assert walls(harness.report(tmp_path, "--phase", "init")) == {"init": expected[1]}


def test_a_launcher_counts_only_until_its_first_worker_starts(tmp_path):
    recording = Recording()
    recording.process(pid=1, command="torchrun", first_call=200, last_setup=205, last_code=1500, end=1510)
    for rank in range(2):
        worker(recording, 300, pid=100 + rank, rank=rank)
    report = harness.report(recording.write(tmp_path))
    assert tuple(walls(report).values()) == (305, 45, 900, 30, 20)
    launcher, = harness.rows(report["processes"], launcher=True)
    assert tuple(walls(launcher).values()) == (200, 5, 1095, 200, 10)
    assert not harness.rows(report["findings"], id="several-processes")
    recording.process(pid=102, rank=2, start=300, first_call=900, first_work=950, last_work=1250, end=1300)
    finding, = harness.rows(harness.report(recording.write(tmp_path))["findings"], id="slow-startup")
    assert "with 300 ms in the launcher" in finding["message"]
    assert walls(harness.report(tmp_path, "--process", "torchrun")) == walls(launcher)


def test_a_launchers_sleep_holds_nothing_up(tmp_path):
    recording = Recording(flags=RUN_WAITS)
    launcher = recording.process(pid=1, command="torchrun", first_call=200, last_setup=205, last_code=1500,
                                 end=1510)
    recording.wait(recording.thread(launcher, tid=1), 300, 1300, "sleep", recording.stack("main", "monitor"))
    for rank in range(2):
        worker(recording, 300, pid=100 + rank, rank=rank)
    assert not harness.rows(harness.report(recording.write(tmp_path))["findings"], id="waiting")
    assert harness.rows(harness.report(tmp_path, "--process", "torchrun")["findings"], id="waiting")


@pytest.mark.parametrize(
    "frames, module, cpu_ms, expected",
    [
        (("main", "PyImport_ImportModuleLevelObject", "parse"), "python", 2000, "python -X importtime"),
        (("_dl_start", "do_lookup_x"), "ld-linux-x86-64.so.2", 2000, "Loading libraries"),
        (("main", "read_mesh"), "app", 2000, "read_mesh led it, with 100%"),
        (("main", "read_mesh"), "app", 50, "only 50.0 ms of CPU time"),
    ],
)
def test_a_long_startup_says_what_led_it(tmp_path, frames, module, cpu_ms, expected):
    recording = Recording()
    process = recording.process(first_call=2300, first_work=2400, last_work=22000, last_code=22100, end=22200)
    thread = recording.thread(process)
    recording.counter(thread, recording.event("task-clock", 2), 0, 2300, cpu_ms * MS)
    for time in range(50):
        recording.sample(thread, time, recording.stack(*frames, module=module))
    finding, = harness.rows(harness.report(recording.write(tmp_path))["findings"], id="slow-startup")
    assert finding["message"].startswith("startup took 2.30 s, 10% of the run")
    assert expected in finding["message"]


@pytest.fixture
def sampled(tmp_path):
    """One sample each millisecond, and a second thread on CPU 1 for a tenth of them."""
    recording, main = cuda_run()
    worker = recording.thread(
        recording.process(pid=200, command="helper", last_code=990, end=1000), 201, "worker"
    )
    for time in range(1000):
        recording.sample(main, time, recording.stack("main", "load" if time < 50 else "step"))
    for time in range(100, 200):
        recording.sample(worker, time, recording.stack("run", "walk", "walk", "leaf"), cpu=1, whole=time % 2)
    recording.call(main, "epoch", 300, 400, umon.RANGE)
    recording.call(main, "epoch", 400, 500, umon.RANGE)
    return recording.write(tmp_path)


@pytest.mark.parametrize(
    "arguments, samples",
    [
        ([], 1100),
        (["--phase", "init"], 40),
        (["--phase", "init,exit"], 60),
        (["--process", "help*"], 100),
        (["--process", "100"], 1000),
        (["--thread", "worker"], 100),
        (["--cpu", "1"], 100),
        (["--from", "150ms", "--to", "0.25s"], 150),
        (["--event", "cpu-clock"], 1100),
    ],
)
def test_filters(sampled, arguments, samples):
    report = harness.report(sampled, *arguments)
    assert report["samples"] == samples == harness.total(report["phases"], "samples")
    assert harness.total(report["functions"], "self_percent") == pytest.approx(100)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["--phase", "warmup"], "choose from"),
        (["--process", "nobody"], "no process"),
        (["--rank", "3"], "no process"),
        (["--thread", "9"], "no thread"),
        (["--event", "cycles"], "it has cpu-clock"),
        (["--from", "12"], "unit"),
        (["--from", "2s"], "past the end"),
        (["--steady-start", "2s"], "--steady-start is past the end"),
        (["--steady-range", "epcoh"], "no finished NVTX range"),
        (["--callers", "absent"], "no sampled function"),
        (["--top", "0"], "1 or more"),
        (["extra"], "one input"),
    ],
)
def test_bad_filters_are_refused(sampled, arguments, message):
    done = harness.gpuprof("report", *arguments, sampled, status=2)
    assert message in done.stderr and not done.stdout


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (["--steady-start", "100ms"], (10, 90, 850, 30)),
        (["--steady-end", "0.5s"], (10, 40, 450, 480)),
        (["--steady-start", "5ms", "--steady-end", "9s"], (5, 0, 975, 0)),
        (["--steady-range", "epoch"], (10, 290, 200, 480)),
    ],
)
def test_steady_can_be_moved(sampled, arguments, expected):
    report = harness.report(sampled, "--process", "app", *arguments)
    assert tuple(walls(report).values()) == (*expected, 20)
    assert tuple(row["samples"] for row in report["phases"]) == (*expected, 20)


def test_recursion_counts_once_and_cut_stacks_are_shown(sampled):
    report = harness.report(sampled, "--thread", "worker")
    assert harness.rows(report["functions"], name="walk")[0]["total_percent"] == pytest.approx(100)
    assert report["complete_stacks"] == 50 and report["cpus"] == [{"cpu": 1, "samples": 100}]


def test_callers_and_callees(sampled):
    callers = harness.report(sampled, "--callers", "leaf")["callers"]["samples"]
    assert [(row["name"], row["depth"]) for row in callers] == [
        ("leaf", 0),
        ("walk", 1),
        ("walk", 2),
        ("run", 3),
    ]
    callees = harness.report(sampled, "--process", "app", "--callees", "main")["callees"]["samples"]
    assert [(row["name"], round(row["percent"])) for row in callees] == [
        ("main", 100),
        ("step", 95),
        ("load", 5),
    ]
    assert "→ step" in harness.gpuprof("report", "--tree", sampled).stdout


def test_folds_split_exactly_and_single_calls_go_by_their_start(tmp_path):
    recording, thread = cuda_run()
    recording.call(thread, "cuLaunchKernel", 50, 950, umon.LAUNCH, count=1_000_003, errors=7, wall=333)
    recording.call(thread, "cuInit", 10, 45, umon.SETUP)
    whole = harness.report(recording.write(tmp_path))["calls"]
    assert by_phase(whole, "interpolated", name="cuLaunchKernel") == {"steady": False}
    moved = harness.report(tmp_path, "--steady-start", "20ms", "--steady-end", "350ms")["calls"]
    assert by_phase(moved, "count", name="cuLaunchKernel") == {"steady": 333_334, "teardown": 666_669}
    assert by_phase(moved, "interpolated") == {"init": False, "steady": True, "teardown": True}
    assert by_phase(moved, "wall_ns", name="cuInit") == {"init": 35 * MS}
    for key in ("errors", "wall_ns"):
        assert harness.total(moved, key) == harness.total(whole, key)


def test_counters_keep_their_totals_and_say_when_they_are_interpolated(tmp_path):
    recording, thread = cuda_run()
    faults = recording.event("page-faults")
    recording.counter(thread, faults, 10, 50, 8192)
    recording.counter(thread, faults, 940, 960, 101)
    recording.counter(thread, recording.event("task-clock", 2), 0, 10, 3 * MS)
    report = harness.report(recording.write(tmp_path))
    assert {
        row["phase"]: (row["counters"]["page-faults"], row["interpolated"]) for row in report["threads"]
    } == {
        "startup": (0, []),
        "init": (8192, []),
        "steady": (50, ["page-faults"]),
        "teardown": (51, ["page-faults"]),
    }
    assert by_phase(report["phases"], "cpu_ns") == {
        "startup": 3 * MS,
        "init": 0,
        "steady": 0,
        "teardown": 0,
        "exit": None,
    }
    (total,) = harness.rows(report["counters"], name="page-faults")
    assert (total["value"], total["interpolated"]) == (8293, False)
    assert sum(harness.rows(report["series"], name="page-faults")[0]["values"]) == pytest.approx(8293)


def test_instances_are_shown_apart_and_summed_but_frequencies_are_not(tmp_path):
    recording, _ = cuda_run()
    for card, busy_ms, hertz in (("card0", 450, 900), ("card1", 900, 1200)):
        recording.counter(0, recording.event("busy", 2 | 4 | 16, card, capacity=1), 50, 950, busy_ms * MS)
        recording.counter(0, recording.event("clock", 4 | 8 | 16, card, "MHz"), 0, 1000, hertz)
    counters = harness.report(recording.write(tmp_path))["counters"]
    busy, clock = harness.rows(counters, name="busy")[0], harness.rows(counters, name="clock")[0]
    assert by_phase(busy["phases"], "busy_percent", phase="steady") == {"steady": 75}
    assert [row["value"] for row in busy["instances"]] == [450 * MS, 900 * MS] and busy["scope"] == "machine"
    assert clock["value"] == 1200
    assert "whole machine" in harness.gpuprof("report", tmp_path).stdout


def test_machine_counter_leaves_out_our_own_wait(tmp_path):
    recording, _ = cuda_run(end_wait=15)
    recording.counter(0, recording.event("ticks", 4), 980, 1020, 40_000)
    ticks, = harness.report(recording.write(tmp_path))["counters"]
    assert by_phase(ticks["phases"], "value", phase="exit") == {"exit": 5000}


def test_driver_threads_stay_apart(tmp_path):
    recording, thread = cuda_run()
    driver = recording.thread(recording.process(pid=2, command="kthreadd", flags=4), 77, "UVM GPU1 BH")
    recording.sample(thread, 100, recording.stack("main"))
    recording.sample(driver, 100, recording.stack("kthread", "service", module="[kernel]", kernel=True))
    report = harness.report(recording.write(tmp_path))
    assert [row["name"] for row in report["functions"]] == ["main"] and len(report["processes"]) == 1
    assert report["driver_threads"]["threads"] == [{"name": "UVM GPU1 BH", "samples": 1, "percent": 100}]
    assert "UVM GPU1 BH" in harness.gpuprof("report", tmp_path).stdout


def test_ioctl_shows_a_static_runtimes_call_from_the_site(tmp_path):
    recording, thread = cuda_run()
    recording.call(
        thread, "cuInit", 10, 45, umon.SETUP, site=recording.stack("main", "cudaSetDevice", "hidden")
    )
    recording.ioctl(thread, 12, 40, family=2, number=37, call="cuInit")
    assert (
        "cudaSetDevice → cuInit → UVM_REGISTER_GPU"
        in harness.gpuprof("report", recording.write(tmp_path)).stdout
    )


def test_what_was_not_measured_is_null(tmp_path):
    recording = Recording(level=2)
    recording.process(flags=0, end=100)
    report = harness.report(recording.write(tmp_path))
    assert {"samples", "calls"} < set(report["measured"]) and not any(report["measured"].values())
    for value in (
        report["samples"],
        report["errors"],
        report["cpu_ns"],
        report["managed"]["leaked_bytes"],
        report["firmware_polling"],
        report["phases"][0]["percent"],
        walls(report)["exit"],
    ):
        assert value is None
