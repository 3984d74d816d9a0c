"""The flat listing, and the gmon file that GNU gprof reads."""
import re
import shutil

import pytest

import counting
import cuda
import harness
from counting import prof, uprofile


def loop_lines(marker):
    """The lines of one of spin.c's loops: the marked one and the one before."""
    lines = (harness.PROGRAMS / "counters/spin.c").read_text().splitlines()
    [number] = [number for number, line in enumerate(lines, 1) if marker in line]
    return number - 1, number


def profile_copy(folder, program):
    copy = shutil.copy(program, folder / "spin")
    uprofile("cpu-clock:u", copy, 80, cwd=folder)
    return copy


def hottest_line(folder, *arguments):
    row = prof(folder, "--lines", *arguments)[0]["by_name"]["spin_long"]
    return row["line"] if row["file"] and row["file"].endswith("counters/spin.c") else None


def gprof(folder, program):
    """Each function's percent, and its seconds or samples."""
    harness.gpuprof("export", "--format", "gmon", "-o", folder / "gmon.out", folder)
    text = harness.run([cuda.tool("gprof"), "--brief", program, folder / "gmon.out"]).stdout
    rows = re.findall(r"^ *([\d.]+) +[\d.]+ +([\d.]+) +(\w+)$", text, re.MULTILINE)
    return {name: (float(percent), float(amount)) for percent, amount, name in rows}


def assert_gprof_agrees(folder, program, functions, key):
    rows = [row for row in prof(folder)[0]["rows"] if row["module"] == program.name]
    whole = sum(row[key] for row in rows)
    theirs = gprof(folder, program)
    for name in functions:
        amount = harness.total(rows, key, function=name)
        assert theirs[name][0] == pytest.approx(100 * amount / whole, abs=0.02)
        assert theirs[name][1] == pytest.approx(amount, abs=0.006)
    return theirs


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_gprof_agrees_on_a_histogram(tmp_path, flag):
    uprofile("cpu-clock", counting.spin(flag), 200, cwd=tmp_path)
    assert_gprof_agrees(tmp_path, counting.spin(flag), ["spin_short", "spin_long"], "seconds")


def test_gprof_agrees_on_an_ordinary_recording(tmp_path):
    harness.preloaded([counting.spin(), 300], tmp_path)
    assert_gprof_agrees(tmp_path, counting.spin(), ["spin_short", "spin_long"], "seconds")


def test_gprof_agrees_past_a_16_bit_bin(tmp_path):
    uprofile("-i", "page-faults@1", counting.faults(), 20000, 100000, cwd=tmp_path)
    theirs = assert_gprof_agrees(tmp_path, counting.faults(), ["fault_few", "fault_many"], "samples")
    assert theirs["fault_many"][1] > 65535


def test_the_listing_matches_the_report(tmp_path):
    harness.preloaded([counting.spin(), 200], tmp_path)
    [section] = prof(tmp_path)
    report = harness.report(tmp_path)
    assert section["samples"] == report["samples"]
    assert section["rows"][-1]["cumulative_percent"] == pytest.approx(100)
    assert section["by_name"]["spin_long"]["percent"] == pytest.approx(
        harness.total(report["functions"], "self_percent", name="spin_long"), abs=0.01)
    heading, titles, first, *_ = harness.gpuprof("prof", tmp_path).stdout.splitlines()
    assert "seconds" in heading
    assert titles.split() == ["percent", "seconds", "cumulative", "samples", "module", "function"]
    assert first.split()[-2:] == ["spin", "spin_long"]


def test_pcs_are_addresses_in_the_file(tmp_path):
    program = counting.faults()
    uprofile("page-faults@16", program, 0, 8000, cwd=tmp_path)
    hottest = prof(tmp_path, "--pcs")[0]["rows"][0]
    [start] = re.findall(r"^(\w+) t fault_many$", harness.run([cuda.tool("nm"), program]).stdout,
                         re.MULTILINE)
    assert (hottest["function"], int(hottest["pc"], 16)) == ("fault_many", int(start, 16) + hottest["offset"])
    assert "more, which --top 0 shows" in harness.gpuprof("prof", "--pcs", "--top", 1, tmp_path).stdout


@pytest.mark.parametrize("compiler", ["cc", "clang"])
def test_lines(tmp_path, compiler):
    profile_copy(tmp_path, counting.spin(compiler=cuda.tool(compiler)))
    assert hottest_line(tmp_path) in loop_lines("the long line")
    assert re.search(r"spin\.c:\d+ +spin +spin_long", harness.gpuprof("prof", "--lines", tmp_path).stdout)


def test_lines_come_from_a_debug_file_by_build_id_or_link(tmp_path):
    program = profile_copy(tmp_path, counting.spin("-Wl,--build-id"))
    [build_id] = re.findall(r"Build ID: (\w+)", harness.run([cuda.tool("readelf"), "-n", program]).stdout)
    debug_file = tmp_path / "debug/.build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    debug_file.parent.mkdir(parents=True)
    harness.run(["objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug_file])
    harness.run(["objcopy", "--strip-debug", program])
    assert hottest_line(tmp_path) is None
    assert hottest_line(tmp_path, "--debug-dir", tmp_path / "debug") in loop_lines("the long line")
    harness.run(["objcopy", f"--add-gnu-debuglink={shutil.copy(debug_file, tmp_path / 'spin.dbg')}", program])
    assert hottest_line(tmp_path) in loop_lines("the long line")


def test_a_rebuilt_program_gives_no_wrong_lines(tmp_path):
    program = profile_copy(tmp_path, counting.spin("-Wl,--build-id"))
    shutil.copy(counting.spin("-Wl,--build-id", "-O0"), program)
    assert hottest_line(tmp_path) is None
    assert "rebuilt" in harness.gpuprof("prof", "--lines", tmp_path).stderr


def test_profile_text_is_listed_but_has_no_addresses(tmp_path):
    (tmp_path / "stacks").write_text("main;a 30\nmain;b 10\nmain;c;a 10\n")
    rows = prof(tmp_path / "stacks")[0]["rows"]
    assert [(row["function"], row["percent"]) for row in rows] == [("a", 80), ("b", 20)]
    assert "need a recording" in harness.gpuprof("prof", "--pcs", tmp_path / "stacks", status=2).stderr


def test_one_histogram_cannot_be_split_by_cpu(tmp_path):
    uprofile("page-faults@4", "true", cwd=tmp_path)
    assert "uprofile -each" in harness.gpuprof("prof", "--each-cpu", tmp_path, status=2).stderr
