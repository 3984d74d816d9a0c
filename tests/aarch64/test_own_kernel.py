"""What only a kernel of the tests' own can show: a PMU, other settings, and many CPUs."""
import os
from pathlib import Path

import pytest

import counting
import cuda
import harness
import stacks

pytestmark = pytest.mark.skipif(not harness.EMULATED,
                                reason="these change the kernel's settings: run `make test-aarch64`")


@pytest.fixture
def set_kernel():
    before = {}

    def change(name, value):
        path = Path("/proc/sys/kernel", name)
        before.setdefault(path, path.read_text())
        path.write_text(str(value))

    yield change
    for path, text in before.items():
        path.write_text(text)


def test_stat_counts_cycles_and_instructions_as_perf_does():
    command = ["-e", "cycles:u,instructions:u", counting.faults(), 2000, 2000]
    ours, theirs = counting.stat("--no-phases", *command)[0]["events"], counting.perf_stat(*command)
    for name in ("cycles", "instructions"):
        assert ours[f"{name}:u"]["value"] == pytest.approx(theirs[name][0], rel=0.02)


def test_more_events_than_counters_take_further_runs():
    events = [f"armv8_pmuv3/event=0x8,name=copy{number}/" for number in range(9)]
    result, _ = counting.stat("-e", ",".join(events), counting.faults(), 2000, 2000)
    counted = result["events"].values()
    assert len(result["passes"]) == 2 and len(counted) == 9
    assert not any(event["scaled"] for event in counted)
    assert max(event["value"] for event in counted) < 1.2 * min(event["value"] for event in counted)


@pytest.mark.parametrize("counter", ["cycles@8000000", "instructions", "arm_n1::INST_RETIRED@1000000"])
def test_uprofile_samples_on_hardware_events(tmp_path, counter):
    # libpfm4 does not know the emulator's processor.
    done = counting.uprofile(counter, counting.spin(), 1500, cwd=tmp_path,
                             env={"LIBPFM_FORCE_PMU": "arm_n1"})
    short_s, long_s = map(float, done.stdout.split())
    rows = counting.prof(tmp_path)[0]["by_name"]
    ratio = rows["spin_long"]["events"] / rows["spin_short"]["events"]
    assert ratio == pytest.approx(long_s / short_s, rel=0.2)


def test_each_thread_has_its_cycles(tmp_path):
    harness.preloaded(["sh", "-c", '"$0" 100 & "$0" 200 & "$0" 300; wait', counting.spin()], tmp_path)
    busy = [row["counters"] for row in harness.report(tmp_path)["threads"]
            if row["counters"]["task-clock"] > 50_000_000]
    assert len(busy) >= 3
    # An instruction takes 8 cycles at 1 GHz. While a CPU has its PMU off, the emulator may run another.
    for row in busy:
        assert row["cycles"] == pytest.approx(8 * row["instructions"], rel=0.01)
        assert 0.6 < row["cycles"] / row["task-clock"] < 1.1


def test_stacks_are_sampled_on_cycles(tmp_path):
    harness.gpuprof("record", "-e", "cycles", "--", counting.spin(), 400, cwd=tmp_path)
    found = stacks.read(tmp_path)
    assert stacks.share(found, "spin_long") == pytest.approx(0.75, abs=0.1)
    assert stacks.share_under(found, "spin_long", "main") == 1


@pytest.mark.parametrize("paranoid, level", [(-1, "system"), (0, "system"), (1, "kernel"), (2, "user"),
                                             (3, "timer")])
def test_each_value_of_perf_event_paranoid(set_kernel, paranoid, level):
    set_kernel("perf_event_paranoid", paranoid)
    folder, _ = cuda.preloaded_as_normal_user([counting.spin(), 100])
    report = harness.report(folder)
    assert report["sampler"] == level
    assert stacks.share_under(stacks.read(folder), "spin_long", "main") == 1
    assert any(row["counters"].get("cycles") for row in report["threads"]) == (level != "timer")


@pytest.mark.parametrize("launcher", [(), ("sh", "-c", '"$@"; true', "sh")], ids=["first", "child"])
@pytest.mark.parametrize("scope, is_readable", [(1, True), (2, False)])
def test_deep_stacks_under_yama(set_kernel, scope, is_readable, launcher):
    set_kernel("perf_event_paranoid", 2)
    set_kernel("yama/ptrace_scope", scope)
    program = harness.compiled("unwind/shapes.c", "-mbranch-protection=pac-ret+leaf+b-key", "-ldl")
    folder, _ = cuda.preloaded_as_normal_user([*launcher, program, "deep", 200, 256])
    found = stacks.read(folder)
    assert stacks.share_under(found, "leaf", "main" if is_readable else "[cut]") >= stacks.LEAST_WHOLE


@pytest.mark.skipif(os.cpu_count() < 8, reason="it needs eight CPUs: give make CPUS=8")
@pytest.mark.parametrize("level", cuda.LEVELS)
def test_eight_cpus_leave_eight_files_that_add_up(tmp_path, level):
    script = f'for cpu in 0 1 2 3 4 5 6 7; do taskset -c $cpu {cuda.WORKLOAD} --size 64K & done; wait'
    harness.preloaded(["sh", "-c", script], tmp_path, {**cuda.standin(), "GPUPROF_SAMPLER": level})
    files = sorted(tmp_path.glob("umon.out.*"))
    assert len(files) == 8
    for path, count in [(tmp_path, 800), *((path, 100) for path in files)]:
        assert harness.total(harness.report(path)["calls"], "count", name="cuLaunchKernel") == count
