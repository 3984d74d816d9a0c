"""Gates that must not pass falsely, and explanations that must not mislead."""
import pytest

import calls
import cuda
import harness
import umon
from texts import compare
from umon import MS

COMMANDS = ["record", "report", "compare", "sweep", "check", "export", "prof", "stat", "list", "doctor",
            "selftest"]


def check(recording, folder, rule, status):
    done = harness.gpuprof("check", recording.write(folder), rule, status=status)
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize("recorded, written", [
    ("__cudaLaunchKernel", "cudaLaunchKernel"), ("__cudaLaunchKernel", "__cudaLaunchKernel"),
    ("__cudaLaunchKernel", "cudaLaunch*"), ("cudaLaunchKernelExC", "cudaLaunchKernelEx"),
    ("cudaHostAlloc", "cudaMallocHost"),
])
def test_a_rule_may_name_a_call_as_the_source_does(tmp_path, recorded, written):
    recording, thread = umon.cuda_run()
    recording.call(thread, "cudaSetDevice", 10, 11)
    recording.call(thread, recorded, 100, 200, count=5000)
    assert "is 5,000" in check(recording, tmp_path, f"calls.{written}.count <= 100", 1)


def test_nvccs_launches_are_found_under_their_usual_name(tmp_path):
    program = cuda.nvcc_program("calls/launches.cu", "shared")
    cuda.preloaded([program], tmp_path, cuda.real_driver(), cuda.private_dev_prefix())
    assert "is 50;" in harness.gpuprof("check", tmp_path, "calls.cudaLaunchKernel.count == 0",
                                       status=1).stdout


def test_a_static_runtime_beside_a_shared_one_is_not_taken_for_none(tmp_path):
    recording, thread = umon.cuda_run()
    recording.call(thread, "cudaSetDevice", 10, 11)
    recording.call(thread, "cuMemAlloc", 100, 101, site=recording.stack("main", "cudaMalloc"))
    assert "statically" in check(recording, tmp_path, "calls.cudaMalloc.count == 0", 2)
    check(recording, tmp_path, "calls.cudaFree.count == 0", 0)


def partly_sampled(cpu_ms):
    """200 ms of samples, 2% of them in short_work."""
    recording, thread = umon.cuda_run()
    recording.counter(thread, recording.event("task-clock", umon.EVENT_TIME), 50, 950, cpu_ms * MS)
    for index in range(200):
        recording.sample(thread, 100 + index, recording.stack("short_work" if index < 4 else "main"))
    return recording


@pytest.mark.parametrize("cpu_ms, rule, status", [
    (205, "functions.short_work.total < 10%", 0), (800, "functions.short_work.total < 10%", 2),
    (800, "functions.short_work.total < 80%", 0), (800, "functions.main.total < 50%", 2),
    (800, "functions.main.total < 20%", 1), (800, "activities.wait.percent == 0", 2),
    (205, "activities.wait.percent == 0", 0), (800, "teardown.percent < 5%", 2),
])
def test_a_rule_that_unsampled_time_could_overturn_is_not_judged(tmp_path, cpu_ms, rule, status):
    assert ("75% of the CPU time is in no sample" in check(partly_sampled(cpu_ms), tmp_path, rule, status)) \
        == (status == 2)


def test_lost_samples_could_overturn_a_share(tmp_path):
    recording, thread = umon.cuda_run(umon.Recording(lost_samples=100))
    for index in range(200):
        recording.sample(thread, 100 + index, recording.stack("short_work" if index < 4 else "main"))
    assert "between 1.33% and 34.7%" in check(recording, tmp_path, "functions.short_work.total < 10%", 2)


def test_evidence_keeps_to_the_rules_phase(tmp_path):
    recording, thread = umon.cuda_run()
    recording.call(thread, "cuMemAlloc", 20, 21, site=recording.stack("main", "load_model"))
    recording.call(thread, "cuMemAlloc", 100, 200, site=recording.stack("main", "step"))
    evidence = check(recording, tmp_path, "init.calls.cuMemAlloc.count == 0", 1)
    assert "load_model" in evidence and "step" not in evidence


def test_a_rule_can_ask_for_the_gpus_ioctls_alone(tmp_path):
    recording, thread = umon.cuda_run()
    recording.ioctl(thread, 100, 101, family=0, number=0x541b)
    recording.ioctl(thread, 20, 21, family=2, number=37)
    for rule in ("steady.ioctls.count == 1", "steady.ioctls.gpu.count == 0", "ioctls.gpu.count == 1",
                 "ioctls.FIONREAD.count == 1"):
        check(recording, tmp_path, rule, 0)


def call_line(recording, folder, name):
    return next(line for line in harness.gpuprof("report", recording.write(folder)).stdout.splitlines()
                if f" {name}" in line and "steady" in line)


@pytest.mark.parametrize("sample_count, expected", [(0, "cuLaunchKernel"), (50, "main → usual")])
def test_a_few_slow_calls_do_not_speak_for_the_fast_ones(tmp_path, sample_count, expected):
    recording, thread = umon.cuda_run()
    recording.call(thread, "cuLaunchKernel", 60, 70, umon.LAUNCH, site=recording.stack("main", "rare"))
    recording.call(thread, "cuLaunchKernel", 100, 200, umon.LAUNCH, count=4000)
    for index in range(sample_count):
        recording.sample(thread, 100 + index, recording.stack("main", "usual", "cuLaunchKernel"))
    assert call_line(recording, tmp_path, "cuLaunchKernel").endswith(expected)


def test_a_site_shows_the_users_frame_and_what_that_called(tmp_path):
    recording, thread = umon.cuda_run()
    site = recording.stack("at::_ops::empty::call(long)", "c10::cuda::Allocator::malloc(void**)",
                           module="/lib/libtorch_cpu.so",
                           caller=recording.stack("main", "app::Net::load(int)"))
    recording.call(thread, "cudaMalloc", 100, 200, umon.ALLOCATION, site=site)
    assert call_line(recording, tmp_path, "cudaMalloc").endswith("main → Net::load → aten::empty")


def test_compare_leads_with_exact_counts_and_the_largest_change(tmp_path):
    """Steady is noisy, and exit differs by a little in every run."""
    for name, syncs, exit_ms, steadies in (("old", 200, 20, (500, 900, 2600)),
                                           ("new", 1200, 48, (3000, 3100, 3200))):
        for index, steady in enumerate(steadies):
            end = 50 + steady + exit_ms
            recording, thread = umon.cuda_run(umon.Recording(end=end), last_work=50 + steady,
                                              last_code=50 + steady,
                                              end=end)
            recording.call(thread, "cudaStreamSynchronize", 60, 70, umon.WAIT, count=syncs)
            recording.call(thread, "cuStreamSynchronize", 60, 70, umon.WAIT, count=syncs,
                           outer="cudaStreamSynchronize")
            recording.call(thread, "cudaGetDevice", 60, 70, count=20 * syncs)
            recording.write(tmp_path / name / f"repeat-{index + 1}")
    counts, times = compare(tmp_path / "old", tmp_path / "new")["observations"]
    assert counts.startswith("Against old, new makes 1,000 more calls of cudaStreamSynchronize (200 → 1,200)")
    assert "20,000 more" in counts
    assert "2.20 s of difference in steady" in times and "exit" not in times


def test_compare_takes_the_folders_of_check(tmp_path):
    for name in ("old", "new"):
        harness.gpuprof("check", "--repeat", 2, "-o", tmp_path / name, "errors == 0", "--", calls.driver(),
                        "phases",
                        env=cuda.standin())
    assert [len(case["inputs"]) for case in compare(tmp_path / "old", tmp_path / "new")["cases"]] == [2, 2]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_may_follow_other_arguments(tmp_path, command):
    before = ["-q"] if command in ("record", "sweep", "stat") else [tmp_path]
    assert harness.gpuprof(command, *before, "--help").stdout == harness.gpuprof("help", command).stdout


def test_help_after_the_program_is_the_programs(tmp_path):
    assert "Usage: gpuprof" not in harness.gpuprof("record", "-q", "cat", "--help", cwd=tmp_path).stdout


def test_a_phases_two_shares_are_named_apart(tmp_path):
    recording = partly_sampled(200)
    assert "is 100% of the samples;" in check(recording, tmp_path, "steady.percent < 50%", 1)
    assert "is 90%;" in check(recording, tmp_path, "steady.wall_percent < 50%", 1)
    assert "Of wall" in harness.gpuprof("report", tmp_path).stdout
