"""Counters of devices in the report: PMUs in sysfs, and DRM's fdinfo. No GPU takes part."""
import json
import sys
from pathlib import Path

import pytest

import counting
import cuda
import harness
import tolerance

# A PMU whose events are the kernel's CPU clock, so that each instance counts the time that passes.
CLOCK_PMU = {"type": counting.SOFTWARE_PMU, "cpumask": 0, "format/event": "config:0-7",
             "events/busy": "event=0", "events/busy.unit": "ns",
             "events/energy": "event=0", "events/energy.scale": "2e-9", "events/energy.unit": "Joules"}
MIB = 1 << 20


def counters(report):
    return {counter["name"]: counter for counter in report["counters"]}


@tolerance.retried
def test_instances_are_apart_and_summed_by_phase_and_over_time(tmp_path):
    cuda.need_level("system")
    env = {**counting.sysfs(tmp_path, {"gpu_0": CLOCK_PMU, "gpu_1": CLOCK_PMU}),
           **cuda.standin(sleep="cuInit=200ms"), "GPUPROF_EVENTS": "gpu/busy/,gpu_1/energy/,gpu/busy/"}
    harness.preloaded([cuda.WORKLOAD, "--iterations", 1], tmp_path, env)
    report = harness.report(tmp_path)
    busy, energy = counters(report)["gpu/busy/"], counters(report)["gpu_1/energy/"]
    assert (busy["scope"], energy["unit"]) == ("machine", "Joules")
    assert [instance["instance"] for instance in busy["instances"]] == ["gpu_0", "gpu_1"]
    assert busy["value"] == harness.total(busy["instances"], "value")
    init_ns = harness.total(report["phases"], "wall_ns", phase="init")
    for counter, expected in ((busy, 2 * init_ns), (energy, 2e-9 * init_ns)):
        tolerance.near(harness.total(counter["phases"], "value", phase="init"), expected, 0.1 * expected,
                       f"{counter['name']} in init")
    [series] = harness.rows(report["series"], name="gpu/busy/", instance="gpu_0")
    assert len(series["values"]) > 10
    assert sum(series["values"]) == pytest.approx(busy["instances"][0]["value"], rel=0.01)
    text = harness.gpuprof("report", tmp_path).stdout
    assert "gpu/busy/" in text and "gpu_0" in text and "machine" in text


@tolerance.retried
def test_the_msr_pmu_agrees_with_perf(tmp_path):
    cuda.need_level("system")
    if not Path("/sys/bus/event_source/devices/msr/events/tsc").exists():
        pytest.skip("this machine has no msr PMU")
    result, _ = counting.stat("-e", "msr/tsc/", "sleep", 1)
    tsc = result["events"]["msr/tsc/"]
    ticks, cpu_ns = counting.perf_stat("-a", "-e", "msr/tsc/", "sleep", 0.2)["msr/tsc/"]
    assert tsc["scope"] == "machine"
    for one_cpu in tsc["instances"] or [tsc]:
        tolerance.between(0.99e9, one_cpu["value"] / (ticks / cpu_ns), 1.01 * result["passes"][0]["wall_ns"],
                          "the time by the time stamp counter")


def test_a_refusal_is_explained_and_the_rest_recorded():
    if "system" in cuda.levels(normal_user=True):
        pytest.skip("every user may count the whole machine here")
    cuda.need_level("user", normal_user=True)
    root = cuda.scratch_folder()
    env = {**counting.sysfs(root, {"gpu_0": CLOCK_PMU}), "GPUPROF_EVENTS": "gpu/busy/,minor-faults"}
    harness.run(["chmod", "-R", "a+rX", root])
    folder, done = cuda.preloaded_as_normal_user([counting.faults(), 1000, 0], env)
    assert "'gpu/busy/' is unavailable: it counts the whole machine" in done.stderr
    assert "CAP_PERFMON" in done.stderr
    found = counters(harness.report(folder))
    assert "gpu/busy/" not in found and found["minor-faults"]["value"] >= 1000


def fdinfo(driver, client, *lines, device=None):
    head = [f"drm-driver:\t{driver}", f"drm-client-id:\t{client}",
            *([f"drm-pdev:\t{device}"] if device else [])]
    return "".join(f"{line}\n" for line in [*head, *(line.replace(" ", ":\t", 1) for line in lines)])


def record_client(folder, *steps):
    command = [sys.executable, "-S", harness.PROGRAMS / "counters/drm_client.py", json.dumps(steps)]
    done = cuda.preloaded(command, folder, {"GPUPROF_FREQ": 0}, cuda.private_dev_prefix("dri/renderD128"),
                          status=None)
    if done.returncode == 77:
        pytest.skip("nothing may be mounted on /proc/PID/fdinfo here")
    assert done.returncode == 0, done.stderr
    return harness.report(folder), done


def test_every_drivers_figures(tmp_path):
    report, done = record_client(tmp_path, {
        20: fdinfo("panfrost", 1, "drm-engine-fragment 11 ns", "drm-cycles-fragment 12",
                   "drm-engine-vertex-tiler 13 ns", "drm-curfreq-fragment 400000000 Hz",
                   "drm-resident-memory 1 MiB"),
        21: fdinfo("panthor", 2, "drm-engine-panthor 21 ns", "drm-cycles-panthor 22",
                   "drm-resident-memory 2048 KiB"),
        22: fdinfo("amdgpu", 3, "drm-engine-gfx 31 ns", "drm-engine-enc_1 32 ns", "drm-memory-vram 3 MiB",
                   device="0000:03:00.0"),
        23: fdinfo("amdgpu", 3, "drm-engine-gfx 100 ns", device="0000:83:00.0"),
        24: fdinfo("i915", 4, "drm-engine-video 41 ns", "drm-engine-capacity-video 2",
                   "drm-total-system0 4096",
                   device="0000:00:02.0"),
        25: fdinfo("msm", 5, "drm-engine-gpu 51 ns", "drm-cycles-gpu 52", "drm-maxfreq-gpu 800 MHz"),
        26: fdinfo("v3d", 6, "drm-engine-cache_clean 61 ns", "v3d-jobs-cache_clean 62 jobs"),
    })
    found = {name: counter for name, counter in counters(report).items() if counter["scope"] == "process"}
    assert {name: counter["value"] for name, counter in found.items()} == {
        "drm-engine-fragment": 11, "drm-cycles-fragment": 12, "drm-engine-vertex-tiler": 13,
        "drm-curfreq-fragment": 400e6, "drm-resident-memory": 3 * MIB, "drm-engine-panthor": 21,
        "drm-cycles-panthor": 22, "drm-engine-gfx": 131, "drm-engine-enc_1": 32, "drm-memory-vram": 3 * MIB,
        "drm-engine-video": 41, "drm-total-system0": 4096, "drm-engine-gpu": 51, "drm-cycles-gpu": 52,
        "drm-maxfreq-gpu": 800e6, "drm-engine-cache_clean": 61, "v3d-jobs-cache_clean": 62}
    assert {row["instance"]: row["value"] for row in found["drm-engine-gfx"]["instances"]} == {
        "amdgpu:0000:03:00.0": 31, "amdgpu:0000:83:00.0": 100}
    assert "profiling" not in done.stderr


def render(client, busy_ms, memory_mib):
    return fdinfo("i915", client, f"drm-engine-render {busy_ms}000000 ns",
                  f"drm-resident-local0 {memory_mib} MiB")


def test_a_shared_client_counts_once_and_a_step_back_not_at_all(tmp_path):
    report, _ = record_client(
        tmp_path, {20: render(7, 10, 4), 21: render(7, 10, 4), 22: render(8, 1, 1)}, "fork", {21: None},
        {20: render(7, 30, 16)}, {20: render(7, 25, 2)}, {20: render(7, 40, 2)})
    assert counters(report)["drm-engine-render"]["value"] == 41e6
    assert counters(report)["drm-resident-local0"]["value"] == 17 * MIB
    [series] = harness.rows(report["series"], name="drm-engine-render")
    assert sum(value or 0 for value in series["values"]) == pytest.approx(41e6)


def test_a_client_that_is_handed_over_still_counts_once(tmp_path):
    report, _ = record_client(tmp_path, {20: render(7, 10, 4)}, "fork", {20: None}, 0.1)
    assert counters(report)["drm-engine-render"]["value"] == 10e6


def test_xes_cycles_become_busy_time(tmp_path):
    def compute(busy, total):
        return {20: fdinfo("xe", 9, f"drm-cycles-ccs {busy}", f"drm-total-cycles-ccs {total}",
                           "drm-engine-capacity-ccs 4", device="0000:04:00.0")}

    report, _ = record_client(tmp_path, compute(0, 5000), 0.3, compute(2000, 6000))
    found = counters(report)
    wall_ns = harness.total(report["phases"], "wall_ns", phase="steady")
    assert found["drm-cycles-ccs"]["value"] == 2000 and "drm-total-cycles-ccs" not in found
    assert 2 * 0.3e9 <= found["drm-engine-ccs"]["value"] <= 2 * wall_ns
    assert 0 < found["drm-engine-ccs"]["instances"][0]["busy_percent"] <= 50


def test_malis_switch_is_explained(tmp_path):
    report, done = record_client(tmp_path, {20: fdinfo("panthor", 1, "drm-resident-memory 8 KiB")})
    advice = "echo 3 | sudo tee /sys/bus/platform/drivers/panthor/*.gpu/profiling"
    assert advice in done.stderr and advice in json.dumps(report)
    assert "drm-engine-panthor" not in counters(report)
