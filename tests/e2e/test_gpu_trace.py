"""--gpu trace, on a stand-in for CUPTI that plays back real jobs' GPU times, and on NVIDIA's own library."""
import collections
import json
import signal

import pytest

import cuda
import gpu
import guest
import harness
import traces

MIB = 1 << 20
DIRECTIONS = {"host-to-device": "HtoD", "device-to-host": "DtoH", "device-to-device": "DtoD", "set": "Memset"}


@pytest.fixture(scope="module", params=["tiny", "train-a100", "train-v100", "nccl-a100"])
def replayed(request, tmp_path_factory):
    trace, folder = traces.path(request.param), tmp_path_factory.mktemp("replayed")
    return trace, folder, traces.record(trace, folder, env=gpu.standin("trace")), harness.report(folder)


def summed(pairs):
    sums = collections.Counter()
    for key, amount in pairs:
        sums[key] += amount
    return sums


def name(row):
    """The files leave the longest names mangled."""
    return row["name"] if len(row["name"]) < 1024 else "long"


def shape(numbers):
    return ",".join(map(str, numbers))


def test_each_kernels_copys_and_streams_time_equals_the_files(replayed):
    trace, _, _, report = replayed
    work = traces.work(trace)
    assert summed(((name(row), shape(row["grid"]), shape(row["block"])), row["gpu_ns"])
                  for row in report["kernels"] if row["gpu_ns"]) == summed(
        ((name(row), row["grid"], row["block"]), int(row["wall_ns"]))
        for row in harness.rows(work, kind="kernel"))
    assert all(row["count"] for row in report["kernels"] + report["copies"])
    for direction, word in DIRECTIONS.items():
        assert sum(row["gpu_ns"] or 0 for row in harness.rows(report["copies"], direction=direction)) == sum(
            int(row["wall_ns"]) for row in work if word in row["name"])
    assert summed((row["stream"], row["gpu_ns"]) for row in report["streams"]) == summed(
        (int(row["lane"]), int(row["wall_ns"])) for row in work)
    assert not gpu.notes(report)


def test_the_idle_time_equals_the_files(replayed):
    trace, folder, printed, report = replayed
    busy = traces.busy_times(trace)
    zero_ns = printed["gpu_origin_ns"] - report["runs"][0]["origin_ns"]
    # The file's idle time lies between its first work and its last, however late the replay's calls are.
    first_ns, last_ns = (zero_ns + sum(times) // 2 for times in (busy[0], busy[-1]))
    idle = harness.report(folder, f"--steady-start={first_ns}ns", f"--steady-end={last_ns}ns")["gpu_idle"]
    assert idle["exact"]
    assert idle["wall_ns"] == sum(after[0] - before[1] for before, after in zip(busy, busy[1:]))


def test_the_exported_trace_has_a_track_for_each_stream(replayed, tmp_path):
    trace, folder, printed, report = replayed
    harness.gpuprof("export", "--format=trace", "-o", tmp_path / "trace.json", folder)
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = {event["tid"]: event["args"]["name"] for event in harness.rows(events, name="thread_name")}
    slices = [event for event in events if event.get("cat") == "GPU work"]
    assert sorted((tracks[event["tid"]], round(event["dur"] * 1000)) for event in slices) == sorted(
        (f"stream {row['lane']}", int(row["wall_ns"])) for row in traces.work(trace))
    assert all(" on thread " in event["args"]["detail"] for event in slices)
    zero_ns = printed["gpu_origin_ns"] - report["runs"][0]["origin_ns"]
    assert min(event["ts"] for event in slices) * 1000 == pytest.approx(
        zero_ns + traces.busy_times(trace)[0][0], abs=50_000)


def test_work_goes_with_the_thread_that_submitted_it(tmp_path):
    _, told, _ = gpu.record(tmp_path, gpu.standin("trace"), "thread")
    (kernel,) = harness.report(tmp_path, f"--thread={told['tid']}")["kernels"]
    assert (kernel["name"], kernel["count"], kernel["gpu_ns"]) == ("scale(float*, int)", 7, 7000)
    assert [gpu.verdict(tmp_path, f"kernels.gpu_ns < {limit}us")[0] for limit in (13, 12)] == [0, 1]


def test_a_graphs_time_is_under_its_kernels(tmp_path):
    report, _, _ = gpu.record(tmp_path, gpu.standin("trace"), "graph")
    assert {row["name"]: (row["count"], row["gpu_ns"]) for row in report["kernels"]} == {
        "scale(float*, int)": (5, 5000), "[graph 1]": (1, None), "in_graph": (0, 1000)}
    assert gpu.verdict(tmp_path, "streams.gpu_ns == 6us")[0] == 0


@pytest.mark.parametrize("ending", ["_exit", "exec", "fork"])
def test_the_last_work_is_taken_however_the_program_ends(ending, tmp_path):
    report, _, _ = gpu.record(tmp_path, gpu.standin("trace", hoarding=1), ending)
    assert harness.total(report["kernels"], "gpu_ns") == 5000 and not gpu.notes(report)


def test_a_flood_of_launches_stays_exact_in_bounded_room(tmp_path):
    """Far more than are kept singly, yet no more than CUPTI's buffers hold on a machine that stalls."""
    count = 280_000
    report, _, _ = gpu.record(tmp_path, gpu.standin("trace", cost="cuLaunchKernel=1us"), "flood", count)
    assert harness.total(report["streams"], "count") == count
    assert harness.total(report["kernels"], "gpu_ns") == 1000 * count
    assert report["gpu_idle"]["exact"] and report["overhead"]["file_bytes"] < 2 * MIB


def test_times_stay_exact_within_a_size(tmp_path):
    env = {**gpu.standin("trace", cost="cuLaunchKernel=10us"), "GPUPROF_MAX_SIZE": "1M"}
    report, _, _ = gpu.record(tmp_path, env, "flood", 100_000)
    assert report["complete"] and report["summed"] and report["overhead"]["file_bytes"] <= 1_000_000
    assert [(row["count"], row["gpu_ns"]) for row in report["kernels"]] == [(100_000, 100_000_000)]


@pytest.mark.parametrize("scene, env, status, note, reason", [
    (["kill"], {"STANDIN_HOARDING": 1}, -signal.SIGKILL, "incomplete", "killed"),
    (["flood", 400_000], {"STANDIN_HOARDING": 1}, 0, "incomplete", "dropped"),
    (["plain"], {"GPUPROF_CUPTI": "/nonexistent.so"}, 0, "unavailable", "GPUPROF_CUPTI"),
    (["plain"], {"GPUPROF_CUPTI": "libm.so.6"}, 0, "unavailable", "is not CUPTI"),
    (["plain"], {"STANDIN_CUPTI_VERSION": 17}, 0, "unavailable", "too old"),
    (["plain"], {"STANDIN_FAIL": "cuptiSubscribe=39"}, 0, "unavailable", "another profiler"),
    (["plain"], {"STANDIN_FAIL": "cuptiActivityEnable=15"}, 0, "unavailable", "may not suit")])
def test_times_that_are_not_whole_are_null_and_a_note_says_why(scene, env, status, note, reason, tmp_path):
    harness.preloaded([gpu.scenes(), *scene], tmp_path, {**gpu.standin("trace"), **env}, status=status)
    report = guest.final_report(tmp_path)
    assert reason in gpu.notes(report)[f"gpu-trace-{note}"]
    assert [(row["count"], row["gpu_ns"]) for row in report["kernels"]] == [((scene + [5])[1], None)]
    assert not report["gpu_idle"]["exact"]
    for rule in ("kernels.gpu_ns < 1s", "streams.count < 1000000", "migrations.gpu_faults == 0"):
        status, text = gpu.verdict(tmp_path, rule)
        assert status == 2 and reason in " ".join(text.split())


def test_work_that_has_no_time_is_left_out_and_told(tmp_path):
    report, _, _ = gpu.record(tmp_path, gpu.standin("trace", unfinished=5), "plain")
    assert harness.total(report["kernels"], "gpu_ns") == 4000
    assert list(gpu.notes(report)) == ["gpu-work-untimed"] and not report["gpu_idle"]["exact"]


@pytest.mark.parametrize("scene, own_records", [("early", 8), ("late", 3), ("lookup", 3)])
def test_a_program_that_wants_cupti_gets_it(scene, own_records, tmp_path):
    report, told, _ = gpu.record(tmp_path, gpu.standin("trace"), scene, own_profiler=True)
    assert told["own_records"] == own_records
    assert "gave way" in gpu.notes(report)["gpu-trace-incomplete"]
    assert [(row["count"], row["gpu_ns"]) for row in report["kernels"]] == [(8, None)]


def test_migrations_go_to_their_allocation_even_after_its_free(tmp_path):
    report, _, _ = gpu.record(tmp_path, gpu.standin("trace", hoarding=1), "managed")
    seen = {site: [sum(row[key] for row in report["migrations"] if site in row["stack"])
                   for key in ("gpu_faults", "to_gpu_bytes", "to_host_bytes")]
            for site in ("visit_once", "visit_often")}
    assert seen == {"visit_once": [16, MIB, MIB], "visit_often": [112, 7 * MIB, 7 * MIB]}
    message = harness.rows(report["findings"], id="gpu-faults")[0]["message"]
    assert "128 groups" in message and "in visit_often" in message and "thrash" in message
    assert [gpu.verdict(tmp_path, f"migrations.to_gpu_bytes <= {size}MiB")[0] for size in (8, 7)] == [0, 1]


def test_refused_counters_leave_the_times(tmp_path):
    env = gpu.standin("trace", fail="cuptiActivityConfigureUnifiedMemoryCounter=29")
    report, _, _ = gpu.record(tmp_path, env, "managed")
    assert list(gpu.notes(report)) == ["gpu-paging-unavailable"] and not report["migrations"]
    assert harness.total(report["kernels"], "gpu_ns") == 13_000
    assert gpu.verdict(tmp_path, "findings.gpu-faults == 0")[0] == 2


def test_a_sweep_says_why_managed_memory_is_slower(tmp_path):
    env = {**gpu.standin("trace"), "GPUPROF_GPU": None}
    harness.gpuprof("sweep", "--gpu=trace", "-r2", "-p", "mode=device,uvm", "-o", tmp_path, "--",
                    cuda.WORKLOAD, "--mode={mode}", "--iterations=3", env=env)
    text = " ".join((tmp_path / "report.md").read_text().split())
    assert "32 more groups of GPU page faults, 2.00 MiB more migrated to the GPU" in text
    assert "1.00 MiB in allocate_arrays" in text.replace("\\", "")


def test_the_host_gets_the_tracer_and_its_thread_only_when_asked(tmp_path):
    script = ("import ctypes, os; ctypes.CDLL('libcuda.so.1').cuInit(0);"
              "print(len(os.listdir('/proc/self/task')), 'tracer' in open('/proc/self/maps').read())")
    seen = [harness.preloaded([cuda.tool("python3"), "-c", script], tmp_path, gpu.standin(sources)).stdout
            for sources in ("status", "trace")]
    assert seen == ["1 False\n", "2 True\n"]


def test_nvidias_own_cupti_refuses_without_a_device_and_its_calls_are_not_the_programs(tmp_path):
    shim = harness.compiled("gpu/init_succeeds.c", "-shared", "-fPIC")
    for library in gpu.real("lib/libcupti.so.1[23]"):
        env = {**cuda.real_driver(), "GPUPROF_GPU": "trace", "GPUPROF_CUPTI": library}
        cuda.preloaded([gpu.scenes(), "init"], tmp_path, {**env, "LD_PRELOAD": f"{harness.LIBRARY} {shim}"},
                       cuda.private_dev_prefix())
        report = harness.report(tmp_path)
        assert "gave CUPTI_ERROR_" in gpu.notes(report)["gpu-trace-unavailable"]
        assert [(row["name"], row["count"]) for row in report["calls"]] == [("cuInit", 1)]
        assert gpu.doctor(env)["gpu-trace"][0]


def test_a_driver_that_is_not_nvidias_is_not_given_nvidias_cupti():
    gpu.headers("cupti")
    assert not gpu.doctor(cuda.standin())["gpu-trace"][0]
    assert gpu.doctor(gpu.standin("trace"))["gpu-trace"][0]
