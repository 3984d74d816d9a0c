"""--gpu status, on a stand-in for NVML that is built from NVIDIA's header, and on NVIDIA's own library."""
import json
import re

import pytest

import cuda
import gpu
import harness
import traces

GAUGES = {"utilization_percent": 82, "memory_busy_percent": 30, "memory_bytes": 3 << 30,
          "memory_total_bytes": 40 << 30, "power_watts": 252.5, "power_limit_watts": 400,
          "sm_clock_mhz": 1410, "memory_clock_mhz": 1215, "celsius": 60}


def steady(report):
    (row,) = harness.rows(report["gpus"], phase="steady")
    return row


@pytest.fixture(scope="module")
def third(tmp_path_factory):
    """A throttled job on the second of the visible devices, which is the machine's third."""
    folder = tmp_path_factory.mktemp("third")
    env = gpu.standin("status", devices=2, throttled=1, nvml_log=folder / "log")
    return folder, *gpu.record(folder, {**env, "CUDA_VISIBLE_DEVICES": "5,2"}, "device", 1)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    return folder, *gpu.record(folder, gpu.standin("Trace, status"), "device", 0)


def test_only_the_gpu_in_use_is_read_whatever_its_ordinal(third):
    row = steady(third[1])
    assert (row["name"], row["uuid"]) == ("gpu2", "GPU-a2010203-0405-0607-0809-0a0b0c0d0e0f")
    assert {key: row[key] for key in GAUGES} == pytest.approx(GAUGES)
    assert (row["throttled_ns"], row["throttled_by"]) == (row["wall_ns"], "power cap, heat")
    assert not gpu.notes(third[1])


def test_nvml_is_open_only_between_the_first_context_and_exit(third):
    folder, report, told, _ = third
    (opened, opened_ns), (closed, closed_ns) = map(str.split, (folder / "log").read_text().splitlines())
    (process,) = report["processes"]
    ended_ns = harness.rows(process["phases"], phase="exit")[0]["end_ns"] + report["runs"][0]["origin_ns"]
    assert (opened, closed) == ("open", "close")
    assert told["context_ns"] < int(opened_ns) < int(closed_ns) < ended_ns
    assert {row["phase"] for row in report["gpus"]} <= {"init", "steady", "teardown"}


def test_throttling_is_found_and_idling_is_not_taken_for_it(third, first):
    assert "by power cap, heat" in harness.rows(third[1]["findings"], id="gpu-throttled")[0]["message"]
    assert steady(first[1])["throttled_ns"] == 0
    assert [gpu.verdict(run[0], "findings.gpu-throttled == 0")[0] for run in (third, first)] == [1, 0]


def test_it_reaches_the_text_rules_comparisons_and_timelines(third, first, tmp_path):
    assert re.search(r"gpu2 +steady +82.00% +3.00 GiB", harness.gpuprof("report", third[0]).stdout)
    assert [gpu.verdict(run[0], "steady.gpus.utilization > 81%")[0] for run in (third, first)] == [0, 1]
    assert "gpu2" in harness.gpuprof("compare", first[0], third[0]).stdout
    (series,) = harness.rows(third[1]["series"], name="gpu-power")
    assert set(series["values"]) == {None, 252.5}
    harness.gpuprof("export", "--format=trace", "-o", tmp_path / "trace.json", third[0])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert any(82 in event["args"].values() for event in events if event["name"] == "gpu2 utilisation")


def test_what_a_gpu_does_not_support_is_null(tmp_path):
    """A MIG instance has no utilisation, and this card no power meter."""
    env = gpu.standin("status", mig=1, fail="nvmlDeviceGetPowerUsage=3")
    report, _, _ = gpu.record(tmp_path, env, "device")
    row = steady(report)
    assert row["uuid"].startswith("MIG-") and row["memory_total_bytes"] == 10 << 30
    assert (row["utilization_percent"], row["power_watts"], row["sm_clock_mhz"]) == (None, None, 1410)
    assert gpu.verdict(tmp_path, "gpus.utilization < 50%")[0] == 2


def test_a_real_jobs_utilisation_adds_up_to_its_busy_time(tmp_path):
    busy = traces.busy_times(traces.path("nccl-a100"))
    (tmp_path / "busy").write_text("".join(f"{start} {end}\n" for start, end in busy))
    report, _, _ = gpu.record(tmp_path, gpu.standin("status", busy=tmp_path / "busy"), "pause", 1000)
    seen_ns = sum(row["utilization_percent"] / 100 * row["wall_ns"] for row in report["gpus"])
    assert seen_ns == pytest.approx(sum(end - start for start, end in busy), rel=0.15)


@pytest.mark.parametrize("env, reason", [
    ({"GPUPROF_NVML": "/nonexistent.so"}, "NVIDIA_DRIVER_CAPABILITIES"),
    ({"STANDIN_FAIL": "nvmlInit_v2=9"}, "did not start"),
    ({"STANDIN_FAIL": "nvmlDeviceGetHandleByUUID=6"}, "NVML has no GPU-a0010203"),
    ({"STANDIN_HANG": "nvmlDeviceGetPowerUsage"}, "stopped answering")])
def test_without_nvml_the_rest_is_recorded_and_no_rule_passes(env, reason, tmp_path):
    report, _, stderr = gpu.record(tmp_path, {**gpu.standin("status"), **env}, "plain")
    assert report["complete"] and harness.total(report["calls"], "count", name="cuLaunchKernel") == 5
    assert reason in gpu.notes(report)["gpu-status-unavailable"] and reason in stderr
    status, text = gpu.verdict(tmp_path, "gpus.throttled < 1s")
    assert status == 2 and "not measured" in text


def test_nvidias_own_nvml_is_asked_and_its_refusal_is_told(tmp_path):
    for number, library in enumerate(gpu.real("lib/stubs/libnvidia-ml.so")):
        env = {**gpu.standin("status"), "GPUPROF_NVML": library, "GPUPROF_OUTPUT": tmp_path / str(number)}
        harness.preloaded([gpu.scenes(), "plain"], tmp_path, env)
        assert "did not start" in gpu.notes(harness.report(tmp_path / str(number)))["gpu-status-unavailable"]
        assert not gpu.doctor(env)["gpu-status"][0]
    assert gpu.doctor(gpu.standin("status"))["gpu-status"][0]


def test_a_wrong_source_is_refused():
    done = harness.gpuprof("record", "--gpu", "status,traces", "true", env=cuda.standin(), status=2)
    assert "--gpu takes status, trace or status,trace" in done.stderr
