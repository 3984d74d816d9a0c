"""Merging the ranks below a directory."""

import resource

import pytest

import cuda
import harness
from umon import MS, RUN_WAITS, WAIT, Recording, cuda_run


def write_rank(directory, rank, count, init=40, **run):
    recording, thread = cuda_run(
        Recording(**{"host": f"node{rank // 8}", **run}),
        pid=100,
        rank=rank,
        rank_count=count,
        first_work=10 + init,
    )
    recording.sample(thread, 500, recording.stack("main"))
    recording.counter(0, recording.event("power/energy/", 4), 0, 1000, 7)
    return recording.write(directory / f"rank-{rank}")


def test_spread_slowest_and_missing(tmp_path):
    for rank, init in ((0, 40), (1, 20), (3, 30), (9, 400)):
        write_rank(tmp_path, rank, 11, init)
    report = harness.report(tmp_path)
    (init,) = harness.rows(report["ranks"]["phases"], phase="init")
    assert (init["min_ns"], init["median_ns"], init["max_ns"]) == (20 * MS, 35 * MS, 400 * MS)
    assert (init["slowest_rank"], init["slowest_host"]) == (9, "node1")
    assert report["ranks"]["missing"] == [2, 4, 5, 6, 7, 8, 10] and report["samples"] == 4
    assert harness.total(report["counters"], "value") == 14, "a machine's counter counts once for each host"
    text = harness.gpuprof("report", tmp_path).stdout
    assert "7 ranks are missing: 2,4-8,10" in text and "rank 9 on node1" in text
    assert harness.report(tmp_path, "--rank", "1,3")["samples"] == 2
    assert harness.report(tmp_path / "rank-3")["ranks"]["missing"] == []


def test_ranks_that_were_not_chosen_are_not_missing(tmp_path):
    for rank in (0, 8):
        write_rank(tmp_path / f"node{rank}", rank, 16, chosen_ranks="0,8-9")
    assert harness.report(tmp_path)["ranks"]["missing"] == [9]


def test_an_earlier_jobs_ranks_are_left_out(tmp_path):
    for rank in range(4):
        write_rank(tmp_path, rank, 4, job="monday")
    for rank in (0, 1, 3):
        write_rank(tmp_path, rank, 4, job="tuesday", unix_ms=86_400_000)
    assert harness.report(tmp_path)["ranks"]["missing"] == [2]
    assert "rank-2" in harness.gpuprof("report", tmp_path).stderr


def test_the_later_of_a_plain_run_and_a_job_is_read(tmp_path):
    for rank in range(2):
        write_rank(tmp_path, rank, 2, unix_ms=5000)
    assert harness.report(cuda_run(Recording(unix_ms=0))[0].write(tmp_path))["ranks"]["count"] == 2
    assert harness.report(cuda_run(Recording(unix_ms=9000))[0].write(tmp_path))["ranks"] is None


def test_1024_ranks_under_a_limit_of_descriptors(tmp_path):
    for rank in range(1024):
        write_rank(tmp_path, rank, 1024, init=1 + rank % 500)
    done = harness.gpuprof(
        "report", tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32))
    )
    assert "Ranks (1,024)" in done.stdout and "1,024 samples" in done.stdout and "missing" not in done.stdout


def write_job(directory, waits, own="sleep", ends=(950, 949, 950)):
    """Rank 1 loads for 300 ms, while the others do what `waits` adds to a recording."""
    for rank, end in enumerate(ends):
        run, thread = cuda_run(Recording(flags=RUN_WAITS), rank=rank, rank_count=3, last_work=end)
        run.wait(thread, 100, 420 if rank == 1 else 120, own, run.stack("main", "load"))
        if rank != 1:
            waits(run, thread)
        run.write(directory / f"rank-{rank}")
    return harness.report(directory)


def for_gpu(run, thread):
    run.call(thread, "cuStreamSynchronize", 120, 420, WAIT)


def spinning(run, thread):
    for time in range(120, 420):
        run.sample(thread, time, run.stack("main", "PMPI_Allreduce", "progress"))


def blocked(*stack):
    return lambda run, thread: run.wait(thread, 120, 420, "lock", run.stack(*stack))


@pytest.mark.parametrize("waits, own", [
    (for_gpu, "sleep"), (spinning, "poll"), (blocked("main", "meet"), "sleep"),
    (blocked("main", "c10d::Work::wait()"), "poll")])
def test_the_rank_that_the_others_wait_for_is_named(tmp_path, waits, own):
    report = write_job(tmp_path, waits, own)
    assert (report["ranks"]["straggler"], report["ranks"]["lag_ns"]) == (1, 300 * MS)
    assert harness.rows(report["ranks"]["phases"], phase="steady")[0]["slowest_rank"] == 1
    found = {finding["id"]: finding["message"] for finding in report["findings"]}
    assert "300 ms more than they did in load" in found["straggler"]
    assert "rank 0" not in found.get("waiting", "")
    harness.gpuprof("check", tmp_path, "ranks.lag < 100ms", status=1)


def test_ranks_that_do_not_keep_in_step_have_no_straggler(tmp_path):
    ranks = write_job(tmp_path, for_gpu, ends=(950, 600, 950))["ranks"]
    assert (ranks["straggler"], ranks["lag_ns"]) == (None, 0)


def test_a_rank_that_sleeps_before_each_all_reduce_holds_up_a_real_job(tmp_path):
    program = cuda.program("idle/all_reduce.c", compiler=cuda.tool("mpicc"))
    harness.run([cuda.tool("mpirun"), "--allow-run-as-root", "--oversubscribe", "-np", 2,
                 *cuda.assignments({"LD_PRELOAD": harness.LIBRARY, **cuda.standin()}), program], tmp_path)
    report = harness.report(tmp_path)
    assert report["ranks"]["straggler"] == 1
    assert "in load_batch" in harness.rows(report["findings"], id="straggler")[0]["message"]
