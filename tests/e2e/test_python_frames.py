"""Python frames of real interpreters: Debian's, and conda-forge's of each version."""
import re
import shutil
from pathlib import Path

import pytest

import cuda
import harness
import stacks
import tolerance

SCENES = harness.PROGRAMS / "python/scenes.py"
VERSIONS = ("3.10", "3.11", "3.12", "3.13", "3.14")
LEVELS = ("user", "timer")


def interpreter(name):
    path = Path("/usr/bin/python3") if name == "system" else cuda.TOOLS / f"python-{name}/bin/python3"
    if not path.exists():
        pytest.skip(f"{path} is absent: run `scripts/bootstrap --only ci`")
    return path


def spinners():
    return harness.compiled("python/spin.c", "-shared", "-fPIC")


def line_of(comment):
    return next(number for number, text in enumerate(SCENES.read_text().splitlines(), 1)
                if text.endswith(f"# {comment}"))


def functions(folder):
    """As stacks.read, without files, lines and enclosing functions."""
    merged = {}
    for stack, share in stacks.read(folder).items():
        plain = re.sub(r" \([^;]*\)(?=;)|\w+\.<locals>\.", "", stack)
        merged[plain] = merged.get(plain, 0) + share
    return merged


def record(folder, name, level, scene, **variables):
    return harness.preloaded([interpreter(name), SCENES, scene, spinners()], folder,
                             {**cuda.need_level(level), **cuda.standin(), **variables})


def notes(folder):
    return {note["id"]: note["message"] for note in harness.report(folder)["notes"]
            if note["id"].startswith("python-")}


def assert_sites_are_exact(folder, name):
    forward = "forward" if name == "3.10" else "Model.forward"
    sites = {row["size_bytes"]: [(function.split("<locals>.")[-1], line.rpartition("/")[2])
                                 for function, line in zip(row["stack"], row["lines"]) if line]
             for row in harness.report(folder)["allocations"]}
    assert sites[1000][1:3] == [("allocations", f"scenes.py:{line_of('calls')}"),
                                (forward, f"scenes.py:{line_of('allocates')}")]
    assert [function for function, _ in sites[2000][:4]] == ["<module>", "allocations", "generator", forward]
    assert [function for function, _ in sites[3000][3:5]] == ["thread", forward]
    for number in range(10, 30):
        assert sites[number][2:4] == [("<module>", f"<{number}>:2"), (f"made_{number}", f"<{number}>:1")]


@pytest.mark.parametrize("name", ["system", *VERSIONS])
def test_call_sites_are_exact(tmp_path, name):
    record(tmp_path, name, "timer", "allocations", GPUPROF_FREQ=0)
    assert_sites_are_exact(tmp_path, name)


@pytest.mark.parametrize("name, level", [("system", "user"), ("system", "timer"), ("3.13", "user")])
@tolerance.retried
def test_a_known_split(tmp_path, name, level):
    used = map(float, record(tmp_path, name, level, "split").stdout.split())
    found = stacks.holding(functions(tmp_path), "<module>", "split")
    tolerance.between(0.9, sum(found.values()), 1.01, "the share of the scene")
    for part, percent in zip(("sixty", "thirty", "ten"), used):
        tolerance.near(100 * stacks.share_under(found, "split", part, "count"), percent, 3, part)


def assert_turns_are_joined(folder, least):
    found = functions(folder)
    spinning = right = wrong = 0
    for caller, other in (("left", "right"), ("right", "left")):
        own = stacks.holding(found, f"spin_{caller}")
        spinning += sum(own.values())
        right += stacks.share(own, caller)
        wrong += stacks.share(own, other)
    tolerance.between(least, right / spinning, 1.01, "the share that is joined")
    tolerance.between(0, wrong / spinning, 0.02, "the share that is joined wrongly")


@pytest.mark.parametrize("name, level, scene, least", [
    ("system", "user", "turns", 0.9), ("system", "timer", "turns", 0.9), ("3.13", "user", "turns", 0.9),
    ("system", "user", "shared_helper", 0.5),
    *((name, "user", "quick_turns", 0.9) for name in ("system", *VERSIONS))])
@tolerance.retried
def test_halves_are_joined_rightly(tmp_path, name, level, scene, least):
    record(tmp_path, name, level, scene)
    assert_turns_are_joined(tmp_path, least)


@pytest.mark.parametrize("name", ["system", "3.13"])
@tolerance.retried
def test_a_loops_iterator_runs_at_the_loops_own_line(tmp_path, name):
    record(tmp_path, name, "user", "batches")
    found = stacks.holding(stacks.read(tmp_path), "spin_left")
    at_line = stacks.share(found, f"batches (scenes.py:{line_of('fetches')})")
    tolerance.between(0.9, at_line / sum(found.values()), 1.01, "the share at that line")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", VERSIONS)
@tolerance.retried
def test_threads_generators_coroutines_and_forks(tmp_path, name, level):
    record(tmp_path, name, level, "shapes")
    found = stacks.holding(functions(tmp_path), "spin_left")
    for caller, length_ms in (("in_generator", 100), ("in_coroutine", 100), ("in_thread", 200),
                              ("in_child", 100), ("größe_測定", 100), ("recurse", 100)):
        part = stacks.share_under(found, "spin_left", caller, "left") * 750 / length_ms
        # In 3.10 so deep a stack is huge, and how many of its samples are kept depends on the machine.
        least = 0.03 if (name, caller) == ("3.10", "recurse") else 0.6
        tolerance.between(least, part, 1.4, f"the time under {caller}, as a part of what it used")
    lines = {row["line"] for row in harness.rows(harness.report(tmp_path)["lines"], function="left")
             if row["total_percent"] > 5}
    assert lines == {line_of("spins")}
    assert not notes(tmp_path)


@pytest.mark.parametrize("level", LEVELS)
@tolerance.retried
def test_an_interpreter_that_is_loaded_late(tmp_path, level):
    home = interpreter("3.12").parents[1]
    command = [harness.compiled("python/embed.c", "-ldl"), home / "lib/libpython3.12.so.1.0", SCENES, "turns"]
    harness.preloaded([*command, spinners()], tmp_path, {**cuda.need_level(level), "PYTHONHOME": home})
    assert_turns_are_joined(tmp_path, 0.9)


@tolerance.retried
def test_without_privileges():
    script = shutil.copy(SCENES, cuda.scratch_folder())
    folder, _ = cuda.preloaded_as_normal_user([interpreter("system"), script, "quick_turns", spinners()],
                                              cuda.need_level("user", normal_user=True))
    assert_turns_are_joined(folder, 0.9)


@pytest.mark.parametrize("name", ["3.13", "3.14"])
@pytest.mark.parametrize("reads_python", [1, 0])
def test_perfs_trampolines_neither_cut_a_stack_nor_double_a_function(tmp_path, name, reads_python):
    script = "import os\ndef work(): sum(range(10**7))\nwork(); print(os.getpid())"
    done = harness.preloaded([interpreter(name), "-X", "perf", "-c", script], tmp_path,
                             {**cuda.need_level("timer"), "GPUPROF_PYTHON": reads_python})
    Path(f"/tmp/perf-{int(done.stdout)}.map").unlink()
    found = functions(tmp_path)
    shown, hidden = ("work", "py::work:<string>")[::1 if reads_python else -1]
    assert stacks.share_under(found, shown, "_start") > 0.95
    assert stacks.share(found, hidden) == 0


@tolerance.retried
def test_in_a_pid_namespace_below_the_collector(tmp_path):
    prefix = [*cuda.mount_namespace_prefix(), "--pid", "--fork"]
    harness.preloaded([*prefix, interpreter("3.13"), SCENES, "quick_turns", spinners()], tmp_path,
                      cuda.need_level("user"))
    assert_turns_are_joined(tmp_path, 0.9)


@pytest.mark.parametrize("name, level", [("3.10", "user"), ("system", "timer"), ("3.14", "user")])
def test_a_blocked_thread_has_its_frames(tmp_path, name, level):
    record(tmp_path, name, level, "waiting")
    sleeps = harness.rows(harness.report(tmp_path)["waits"], reason="sleep")
    longest = max(sleeps, key=lambda row: row["wall_ns"])
    assert longest["lines"][longest["stack"].index("nap")].endswith(f"scenes.py:{line_of('sleeps')}")


@pytest.mark.parametrize("name", ["3.10", "system", "3.14"])
def test_compiling_shows_beneath_an_import(tmp_path, name):
    harness.preloaded([interpreter(name), "-B", "-X", f"pycache_prefix={tmp_path}", "-c", "import asyncio"],
                      tmp_path, cuda.need_level("timer"))
    compiler = "source_to_code" if name == "3.10" else "SourceLoader.source_to_code"
    assert stacks.share(functions(tmp_path), "_find_and_load", compiler) > 0


def assert_native_only(folder):
    report = harness.report(folder)
    assert report["samples"] and not harness.rows(report["functions"], kind="python")


def test_they_can_be_left_out(tmp_path):
    harness.gpuprof("record", "--no-python", interpreter("system"), SCENES, "quick_turns", spinners(),
                    cwd=tmp_path)
    assert_native_only(tmp_path)
    assert not notes(tmp_path)


def test_a_free_threaded_build_is_unknown(tmp_path):
    record(tmp_path, "free-threaded", "timer", "quick_turns")
    assert_native_only(tmp_path)
    assert "Python 3.14 (free-threaded)" in notes(tmp_path)["python-unknown"]


def test_too_deep_a_stack_is_native_only(tmp_path):
    record(tmp_path, "3.12", "user", "too_deep")
    assert "python-too-deep" in notes(tmp_path)


@pytest.mark.unsanitized("ASan's frames are too large for this stack")
def test_a_deep_stack_fits_in_a_collector_that_inherits_a_small_one(tmp_path):
    cuda.preloaded([interpreter("3.12"), SCENES, "deep", spinners()], tmp_path, cuda.need_level("timer"),
                   ["prlimit", f"--stack={256 << 10}"])
    assert harness.report(tmp_path)["complete"]
    assert stacks.share(functions(tmp_path), *["recurse"] * 2000) > 0


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("version, code, text", [
    (0x030F00F0, "python-unknown", "Python 3.15"), (0x030C00A1, "python-unknown", "pre-release"),
    (0x030D00F0, "python-unknown", "unusual"), (0x030B00F0, "python-torn", "native only")])
def test_an_impostor_gets_native_frames_and_a_note(tmp_path, level, version, code, text):
    harness.preloaded([harness.compiled("python/impostor.c", "-rdynamic", f"-DVERSION={version}")], tmp_path,
                      cuda.need_level(level))
    assert_native_only(tmp_path)
    assert text in notes(tmp_path)[code]


def test_the_layouts_are_those_of_the_headers():
    folders = [interpreter(version).parents[1] / f"include/python{version}" for version in VERSIONS]
    assert harness.run([harness.ROOT / "scripts/python-layouts", *folders]).stdout == (
        harness.ROOT / "preload/collector/sources/python/layouts.inc").read_text()
