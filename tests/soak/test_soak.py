"""`make soak`: ten times as much takes at most 1.5 times the memory, and a week stays within its size."""
import json

import pytest

import cuda
import harness
import many

MOST_GROWTH = 1.5
SIZE_BYTES = 20_000_000
MIB = 1 << 20


def judge(what, small_bytes, large_bytes):
    print(f"\n{what}: {small_bytes / MIB:.1f} MiB, then {large_bytes / MIB:.1f} MiB", end=" ")
    assert large_bytes <= MOST_GROWTH * small_bytes


def report_bytes(folder):
    return 1024 * int(harness.run([cuda.tool("time"), "-f", "%M", harness.GPUPROF, "report", folder]).stderr)


@pytest.mark.parametrize("kind, count", [
    ("threads", 10_000), ("processes", 5_000), ("stacks", 5_000), ("kernels", 10_000),
    ("traced kernels", 10_000), ("allocations", 100_000)])
def test_ten_times_as_many(tmp_path, kind, count):
    small, large = (many.record(tmp_path / str(each), kind, each) for each in (count, 10 * count))
    assert small["complete"] and large["complete"]
    judge(f"the collector, at {count:,} {kind} and ten times as many",
          *(report["overhead"]["collector_peak_bytes"] for report in (small, large)))
    if kind == "threads":
        judge("report, likewise", *(report_bytes(tmp_path / str(each)) for each in (count, 10 * count)))


def test_a_week(tmp_path):
    done = harness.run([harness.BUILD / "tests/soak/week", tmp_path, SIZE_BYTES, 7], timeout=1700)
    played = json.loads(done.stdout)
    print(f"\na week: {played}", end=" ")
    assert played["disk_bytes"] <= SIZE_BYTES
    report = harness.report(tmp_path)
    assert report["complete"] and "size-too-small" not in many.notes(report)
    found = {"samples": report["samples"], "launches": many.launches(report),
             "allocations": report["device"]["allocations"], "processes": len(report["processes"])}
    assert found == {key: played[key] for key in found}
    # Making room holds a file's stacks and totals, unpacked, and this job has a new stack every second.
    assert played["peak_bytes"][-1] <= played["peak_bytes"][0] + 3 * SIZE_BYTES
