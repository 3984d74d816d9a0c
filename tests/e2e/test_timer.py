"""The timer level samples a program without changing how its signals behave."""
import errno
import platform

import pytest

import cuda
import harness
import stacks
import tolerance

TIMER = {"GPUPROF_SAMPLER": "timer"}
CASES = ("own_handler", "own_timer", "thread_blocks_all", "held_while_blocked", "waits", "suspends",
         "ignored_signal_wakes_nobody", "jumps_out_of_a_mask", "own_alternate_stack", "full_stack", "forks",
         "execs", "own_signal_interrupts", "threads_leave_no_timer", "held_many_times")


def signals():
    # Lazy binding would need kilobytes of the stacks that some cases fill.
    return harness.compiled("timer/signals.c", "-Wl,-z,now", "-lrt")


def note_ids(folder):
    return [note["id"] for note in harness.report(folder)["notes"]]


@pytest.mark.parametrize("case", CASES)
def test_signals_behave_as_without_a_profiler(tmp_path, case):
    if case in ("suspends", "ignored_signal_wakes_nobody") and platform.machine() == "aarch64":
        pytest.skip("on AArch64, a SIGURG from outside causes an EINTR")
    harness.run([signals(), case])
    harness.preloaded([signals(), case], tmp_path, TIMER)
    assert stacks.share_under(stacks.read(tmp_path), "last_burst", "[cut]") == 0


def test_a_blocked_signal_is_reported(tmp_path):
    harness.preloaded([signals(), "held_while_blocked"], tmp_path, TIMER)
    assert "timer-blocked" in note_ids(tmp_path)


def test_refused_timers_are_reported(tmp_path):
    harness.preloaded([cuda.tool("prlimit"), "--sigpending=0", signals(), "forks"], tmp_path, TIMER)
    assert "timer-refused" in note_ids(tmp_path)


@pytest.mark.parametrize("error", [errno.EPERM, errno.EACCES, errno.ENOSYS])
@tolerance.retried
def test_a_long_system_call_has_its_real_weight(error):
    folder, done = cuda.preloaded_as_normal_user([harness.compiled("timer/long_call.c")],
                                                 prefix=cuda.perf_refused_prefix(error))
    kernel_ms, user_ms = map(float, done.stdout.split())
    report = harness.report(folder)
    found = stacks.read(folder)
    total_ms = report["event"]["weight"] / 1e6
    assert report["sampler"] == "timer"
    # A sample's weight reaches back to the tick before it, which a busy machine can put off.
    for name, spent_ms in (("in_kernel", kernel_ms), ("in_user", user_ms)):
        tolerance.near(stacks.share(found, name) * total_ms, spent_ms, 25, f"the time {name}")
    assert report["rate_hz"] == pytest.approx(report["samples"] / total_ms * 1000, rel=0.01)


def test_a_filter_that_kills_for_perf_events(tmp_path):
    prefix = cuda.perf_refused_prefix(0)
    cuda.preloaded([signals(), "forks"], tmp_path, {"GPUPROF_EVENTS": "minor-faults"}, prefix)
    report = harness.report(tmp_path)
    assert report["sampler"] == "timer" and report["complete"] and report["samples"] > 0
    assert "seccomp" in harness.run([*prefix, harness.GPUPROF, "doctor"]).stdout


def test_a_frequency_of_zero_sets_no_timer(tmp_path):
    script = "cat /proc/$$/timers 2>/dev/null; grep SigCgt /proc/$$/status"
    plain = harness.run(["sh", "-c", script]).stdout
    assert harness.preloaded(["sh", "-c", script], tmp_path, {**TIMER, "GPUPROF_FREQ": 0}).stdout == plain
    assert harness.preloaded(["sh", "-c", script], tmp_path, TIMER).stdout != plain
