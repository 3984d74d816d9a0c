"""Allocations, their sites and their fates."""
import shutil

import pytest

import calls
import cuda
import harness

MIB = 1 << 20


def totals(report, kind):
    return tuple(report[kind][key] for key in ("allocations", "bytes", "peak_bytes", "leaked_bytes"))


@pytest.mark.parametrize("link, call", [("static", "cuMemAllocManaged"), ("shared", "cudaMallocManaged")])
def test_each_allocation_is_followed_once(tmp_path, link, call):
    _, report = calls.record(tmp_path, [calls.runtime(link), "memory"])
    assert totals(report, "managed") == (3, 13 * MIB, 11 * MIB, 3 * MIB)
    assert totals(report, "device") == (2, 9 * MIB, 5 * MIB, 0)
    assert totals(report, "pinned") == (2, 3 * MIB, 2 * MIB, 2 * MIB)
    leak, = harness.rows(report["allocations"], kind="managed", leaked=1)
    assert (leak["call"], leak["size_bytes"], leak["flags"]) == (call, 3 * MIB, 2)
    assert (leak["prefetches"], leak["prefetched_bytes"], leak["advises"]) == (2, MIB + 4096, 1)
    assert leak["stack"][leak["stack"].index("make_leak") + 1] == "make_field"
    field, = harness.rows(report["allocations"], size_bytes=8 * MIB)
    assert field["freed"] == 1 and 20e6 <= field["lifetime_ns"] <= report["wall_ns"]
    assert "make_leak" not in field["stack"]


def test_faults_are_counted_on_their_allocation(tmp_path):
    _, report = calls.record(tmp_path, [calls.runtime("static"), "memory"], env=cuda.need_level("user"))
    assert harness.rows(report["allocations"], size_bytes=8 * MIB)[0]["faults"] == 500
    assert harness.rows(report["allocations"], kind="managed", size_bytes=2 * MIB)[0]["faults"] == 0


def test_faults_are_not_measured_without_perf_events(tmp_path):
    _, report = calls.record(tmp_path, [calls.runtime("static"), "memory"], env=cuda.need_level("timer"))
    assert report["managed"]["faults"] is None and report["managed"]["allocations"] == 3


def test_a_failed_allocation_holds_nothing(tmp_path):
    output, report = calls.record(tmp_path, [calls.runtime("shared"), "refused"],
                                  fail="cuMemAllocManaged=2@2")
    assert output.split() == ["0", "2", "0", "2"]
    assert totals(report, "managed") == (2, 2 * MIB, 2 * MIB, 2 * MIB)


def test_a_free_on_another_thread_is_no_leak(tmp_path):
    _, report = calls.record(tmp_path, [calls.runtime("shared"), "handover"])
    assert (report["device"]["allocations"], report["device"]["leaked_bytes"]) == (500, 0)
    row, = report["allocations"]
    assert row["stack"][-1] == "allocate_all" and report["lost"]["details"] == 0


def test_skipped_sites_are_no_loss(tmp_path):
    done = cuda.preloaded([calls.runtime("shared"), "churn"], tmp_path,
                          {**cuda.standin(), "GPUPROF_FREQ": 0, "GPUPROF_QUIET": 0})
    report = harness.report(tmp_path)
    assert "sites-skipped" in calls.notes(report)
    assert totals(report, "device") == (8000, 8000 * 4096, 4096, 0)
    assert "gpuprof: recorded" in done.stderr and "lost" not in done.stderr
    assert "not measured" in harness.gpuprof("check", tmp_path, "sites.cudaMalloc < 8000", status=2).stderr


def newer_driver(folder):
    return shutil.copy(calls.library("-DNEWER_DRIVER"), folder / "libcuda-newer.so")


def test_handles_pitches_and_batches(tmp_path):
    _, report = calls.record(tmp_path, [calls.loader(), "newer_driver", newer_driver(tmp_path)])
    assert totals(report, "device") == (2, 1000 + 5120, 5120, 5120)
    assert totals(report, "pinned") == (1, 200, 200, 200)
    assert (report["managed"]["prefetches"], report["managed"]["prefetched_bytes"]) == (2, 30)


def test_an_unknown_version_is_counted_and_not_read(tmp_path):
    _, report = calls.record(tmp_path, [calls.loader(), "newer_driver", newer_driver(tmp_path), "unknown"])
    assert calls.count(report, "cuMemAlloc") == 1 and report["device"]["leaked_bytes"] is None
    assert "memory-incomplete" in calls.notes(report)


def healthy(folder, scene, **settings):
    return calls.record(folder, [cuda.program("calls/healthy.c"), scene], **settings)[1]


def test_contexts_in_turn_do_not_add_up(tmp_path):
    assert totals(healthy(tmp_path, "many_contexts"), "device") == (100, 100 * MIB, MIB, 0)


@pytest.mark.parametrize("reused_handle", [0, 7])
def test_released_memory_lasts_while_it_is_mapped(tmp_path, reused_handle):
    report = healthy(tmp_path, "mappings", handle=reused_handle)
    assert totals(report, "device") == (5, 5 << 30, 4 << 30, 1 << 30)
    assert harness.total(report["allocations"], "freed") == 4


def test_a_pool_gives_its_own_kind_of_memory(tmp_path):
    report = healthy(tmp_path, "pools", env=cuda.need_level("user"))
    assert [report[kind]["bytes"] for kind in ("managed", "device", "pinned")] == [MIB, 2 * MIB, 4 * MIB]
    assert report["managed"]["faults"] == 256
