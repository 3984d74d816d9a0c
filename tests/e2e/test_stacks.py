"""Stacks are whole, rightly named, and never invented."""
import math
import os
import platform
import random
import re
import shutil
from pathlib import Path

import pytest

import cuda
import harness
import stacks
import tolerance
from stacks import recorded

LEVELS = ("user", "timer")
PYTHON = Path("/usr/bin/python3")
SYSTEM_CALL = "do_el0_svc" if platform.machine() == "aarch64" else "do_syscall_64"


def shapes(*flags):
    return harness.compiled("unwind/shapes.c", "-fomit-frame-pointer", "-fno-stack-clash-protection", *flags,
                            "-ldl")


def plugin(*flags):
    return harness.compiled("unwind/plugin.c", "-shared", "-fPIC", *flags)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape, kib", [("deep", 48), ("deep", 256), ("deep_thread", 256), ("deep", 1024)])
def test_deep_stacks_are_whole(tmp_path, level, shape, kib):
    found = recorded(tmp_path, level, shapes(), shape, 300, kib)
    assert stacks.share_under(found, "leaf", "deep", *["descend"] * kib, "leaf") >= stacks.LEAST_WHOLE
    assert stacks.share_under(found, "leaf", "[cut]") <= 1 - stacks.LEAST_WHOLE


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape, frames", [
    ("untouched", ("main", "untouched", "leaf")),
    ("in_handler", ("main", "in_handler")),
    ("in_coroutine", ("coroutine_body", "leaf")),
    ("in_generated_code", ("main", "in_generated_code", "[jit]", "leaf")),
])
def test_awkward_stacks_are_whole(tmp_path, level, shape, frames):
    found = recorded(tmp_path, level, shapes(), shape, 200, "framed")
    assert stacks.share_under(found, "leaf", *frames) >= 0.99
    assert stacks.share_under(found, "leaf", "[cut]") <= 0.01


@pytest.mark.parametrize("level", LEVELS)
def test_code_with_no_way_out_is_cut(tmp_path, level):
    found = recorded(tmp_path, level, shapes(), "in_generated_code", 200, "bare")
    assert stacks.share_under(found, "leaf", "[cut]", "[jit]", "leaf") == pytest.approx(1)
    report = harness.report(tmp_path)
    assert report["complete_stacks"] < report["samples"] / 2


@pytest.mark.parametrize("turn_ms", [0.3, 3])
@tolerance.retried
def test_callers_that_take_turns_are_not_mixed_up(tmp_path, turn_ms):
    """By chance, the first eight snapshots may all find one caller."""
    found = recorded(tmp_path, "user", shapes(), "rivals", 800, turn_ms)
    for side, other in (("left", "right"), ("right", "left")):
        tolerance.between(0, stacks.share_under(found, f"{side}_leaf", other), 0.001, "the mixed-up share")
    assert stacks.share(found, "[cut]") + stacks.share(found, "_start") == pytest.approx(1, abs=0.02)


def test_the_timer_level_copies_a_deep_stack_whole(tmp_path):
    found = recorded(tmp_path, "timer", shapes(), "twins", 400, 0.3)
    for side, other in (("left", "right"), ("right", "left")):
        assert stacks.share_under(found, f"{side}_leaf", side) >= stacks.LEAST_WHOLE


def test_the_vdso_is_unwound(tmp_path):
    recorded(tmp_path, "user", shapes(), "in_vdso", 200)
    report = harness.report(tmp_path)
    assert harness.total(report["functions"], "self_percent", module="[vdso]") > 10
    assert harness.total(report["functions"], "total_percent", name="in_vdso") > 95


def test_a_constructor_runs_under_the_loaders_entry(tmp_path):
    program = shapes("-Wl,--no-as-needed", plugin())
    found = recorded(tmp_path, "user", program, "deep", 1, 1, CONSTRUCTOR_MS=200)
    assert stacks.share_under(found, "construct", "[cut]") == 0


def test_a_static_program_needs_no_search_table(tmp_path):
    program = shapes("-static", "-Wl,--no-eh-frame-hdr")
    found = recorded(tmp_path, "user", "sh", "-c", f"{program} deep 200 4; true")
    assert stacks.share_under(found, "leaf", "main", "deep", *["descend"] * 4, "leaf") >= 0.99


def test_names_are_demangled(tmp_path):
    program = harness.compiled("unwind/mangled.cc", compiler="c++")
    found = recorded(tmp_path, "user", program)
    assert stacks.share(found, "main", "tensor::Kernel<float>::run(char const*)") > 0.9


def test_a_stripped_function_is_named_by_its_start(tmp_path):
    start = re.search(r"^0*(\w+) t worker$", harness.run(["nm", plugin()]).stdout, re.MULTILINE)[1]
    harness.run(["strip", "-o", tmp_path / "libbare.so.1", plugin()])
    found = recorded(tmp_path, "timer", shapes(), "in_plugins", 200, tmp_path / "libbare.so.1")
    assert stacks.share(found, "run_plugin", f"libbare.so.1+0x{start}") > 0.9


@pytest.mark.parametrize("place", ["plugin.debug", "debuginfod_client/0123abcd/debuginfo"])
def test_a_separate_debug_file_gives_names(tmp_path, monkeypatch, place):
    built = plugin("-Wl,--build-id=0x0123abcd")
    harness.run(["objcopy", "--only-keep-debug", built, tmp_path / "plugin.debug"])
    harness.run(["objcopy", "--strip-all", "--add-gnu-debuglink=plugin.debug", built, "plugin.so"], tmp_path)
    os.renames(tmp_path / "plugin.debug", tmp_path / place)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    found = recorded(tmp_path, "timer", shapes(), "in_plugins", 200, tmp_path / "plugin.so")
    assert stacks.share(found, "run_plugin", "worker") > 0.9


@pytest.mark.parametrize("level", LEVELS)
def test_a_library_in_anothers_place_has_its_own_names(tmp_path, level):
    if level == "timer" and harness.EMULATED:
        pytest.skip("the mappings are read too seldom, since that is slow under emulation")
    plugins = [plugin("-DWORKER=first"), plugin("-DWORKER=later")]
    found = recorded(tmp_path, level, shapes(), "in_plugins", 250, *plugins)
    assert stacks.share(found, "first") == pytest.approx(0.5, abs=0.1)
    assert stacks.share(found, "later") == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("level", LEVELS)
def test_a_deleted_library_is_read_from_memory_without_privileges(level):
    library = shutil.copy(plugin(), cuda.scratch_folder() / "gone.so")
    folder, _ = cuda.preloaded_as_normal_user([shapes(), "in_deleted_plugin", 300, library],
                                              cuda.need_level(level, normal_user=True))
    found = stacks.read(folder)
    assert stacks.share(found, "main", "in_deleted_plugin") > 0.9
    assert stacks.share(found, "run_plugin") > 0.9


def test_a_file_is_found_in_its_processs_mount_namespace(tmp_path):
    decoy = shutil.copy(plugin("-DWORKER=decoy"), tmp_path / "plugin.so")
    script = f"mount --bind {plugin()} {decoy} && exec {shapes()} in_plugins 300 {decoy}"
    found = recorded(tmp_path, "timer", *cuda.mount_namespace_prefix(), "sh", "-c", script)
    assert stacks.share(found, "decoy") == 0
    assert stacks.share(found, "run_plugin") > 0.8


def need_kernel_names():
    symbols = Path("/proc/kallsyms")
    if not symbols.exists() or not re.search(rf"^f\w+ T {SYSTEM_CALL}$", symbols.read_text(), re.MULTILINE):
        pytest.skip("the kernel's addresses are hidden from this user")


def test_kernel_frames_follow_the_users(tmp_path):
    need_kernel_names()
    found = recorded(tmp_path, "kernel", harness.compiled("timer/long_call.c"))
    assert stacks.share_under(found, "in_kernel", SYSTEM_CALL) > 0.9


def test_kernel_names_come_from_the_cache_only_if_it_is_private_and_whole(tmp_path):
    need_kernel_names()
    (tmp_path / "tmp").mkdir()
    cache = tmp_path / f"tmp/gpuprof-kallsyms-{os.geteuid()}"
    if os.geteuid() or harness.BUILD.is_relative_to("/tmp"):
        pytest.skip("a private /tmp needs root, and a build outside /tmp")

    def names_seen():
        script = ("mount --bind tmp /tmp && GPUPROF_SAMPLER=kernel "
                  f"{harness.GPUPROF} record -o /tmp/run -- dd if=/dev/zero of=/dev/null bs=1M count=4000")
        harness.run([*cuda.mount_namespace_prefix(), "sh", "-c", script], tmp_path)
        functions = harness.report(tmp_path / "tmp/run")["functions"]
        return {row["name"] for row in functions} & {"vfs_read", "vfs_fake"}

    assert names_seen() == {"vfs_read"} and cache.stat().st_mode & 0o777 == 0o600
    altered = cache.read_bytes().replace(b"\0vfs_read\0", b"\0vfs_fake\0")
    for contents, mode, name in ((altered, 0o600, "vfs_fake"), (altered, 0o666, "vfs_read"),
                                 (altered[:-9], 0o600, "vfs_read")):
        cache.write_bytes(contents)
        cache.chmod(mode)
        assert names_seen() == {name}


@pytest.mark.parametrize("level", LEVELS)
def test_a_call_in_progress_is_one_frame(tmp_path, level):
    found = recorded(tmp_path, level, cuda.WORKLOAD, **cuda.standin(cost="cuInit=100ms,cuMemAlloc=50ms"))
    for call in ("cuInit", "cuMemAlloc"):
        assert stacks.share_under(found, call, "main") == pytest.approx(1)
        assert {stack.count(f";{call}") for stack in stacks.holding(found, call)} == {1}
    assert not any("libgpuprof" in (row["module"] or "") for row in harness.report(tmp_path)["functions"])


def test_large_libraries_cost_no_sample(tmp_path):
    folder = cuda.nvcc().resolve().parents[1]
    libraries = sorted({path.resolve() for name in ("cublas", "cudnn")
                        for path in folder.glob(f"lib*/lib{name}*.so.*")})
    if not libraries:
        pytest.skip(f"no cuBLAS or cuDNN under {folder}")
    script = "import ctypes, sys; [ctypes.CDLL(path) for path in sys.argv[1:]]"
    variables = {**cuda.need_level("user"), "LD_LIBRARY_PATH": libraries[0].parent}
    cuda.preloaded([PYTHON, "-c", script, *libraries], tmp_path, variables, cuda.private_dev_prefix())
    report = harness.report(tmp_path)
    assert report["lost"]["samples"] == 0
    assert any("libcu" in (row["module"] or "") for row in report["functions"])


def distribution_command(name, folder):
    if name == "python3":
        return [PYTHON, harness.PROGRAMS / "unwind/calls.py"]
    words = [f"{number:x}" for number in range(5000)]
    (folder / "text").write_text(" ".join(random.Random(1).choices(words, k=200000)))
    return [cuda.tool("xz"), "--threads=2", "--block-size=256KiB", "--keep", "--force", folder / "text"]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", ["python3", "xz"])
def test_the_distributions_programs_have_whole_stacks(tmp_path, level, name):
    harness.preloaded(distribution_command(name, tmp_path), tmp_path, cuda.need_level(level))
    report = harness.report(tmp_path)
    assert report["samples"] >= 20
    assert report["complete_stacks"] >= 0.99 * report["samples"]


def perf_counts(name, command, folder):
    """Samples by module and function; None for the code that perf gives by its address."""
    perf = cuda.tool("perf")
    quiet = {"DEBUGINFOD_URLS": ""}
    options = ["-N", "-o", "perf.data", "-e", "cpu-clock:u", "-F", 997]
    done = harness.run([perf, "record", *options, "--", *command], folder, quiet, status=None)
    if done.returncode != 0:
        pytest.skip(f"perf does not work here: {done.stderr.strip()[:200]}")
    text = harness.run([perf, "report", "--stdio", "-F", "sample,dso,sym", "--comms", name], folder,
                       quiet).stdout
    counts = {}
    for count, module, function in re.findall(r"^ *(\d+) +(\S+) +\[\.\] (\S+)", text, re.MULTILINE):
        key = (module, None if re.fullmatch("(0x)?[0-9a-f]{8,}", function) else function)
        counts[key] = counts.get(key, 0) + int(count)
    return counts


@pytest.mark.parametrize("name", ["python3", "xz"])
@tolerance.retried
def test_top_functions_agree_with_perf(tmp_path, name):
    """Both profilers sample one run."""
    variables = cuda.assignments({"LD_PRELOAD": harness.LIBRARY, "GPUPROF_PYTHON": 0,
                                  **cuda.need_level("user")})
    counts = perf_counts(name, [*variables, *distribution_command(name, tmp_path)], tmp_path)
    report = harness.report(tmp_path)
    ours = {}
    for row in report["functions"]:
        key = (Path(row["module"] or "").name, None if "+0x" in row["name"] else row["name"])
        ours[key] = ours.get(key, 0) + row["self_percent"] / 100
    total = sum(counts.values())
    for key in sorted(counts, key=counts.get)[-5:]:
        theirs = counts[key] / total
        pooled = min(1, (theirs + ours.get(key, 0)) / 2)
        error = math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / report["samples"]))
        tolerance.near(ours.get(key, 0), theirs, 4 * error + 0.01, f"the share of {key}")
