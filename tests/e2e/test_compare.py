"""gpuprof compare, mostly on recordings whose every figure is chosen."""
import csv
import io
import re

import pytest

import cuda
import harness
import texts
import umon
from texts import cells, compare, medians
from umon import MS


def write_run(folder, init=40, steady=900, teardown=30, managed=False):
    """A run with 10 ms of startup and 20 of exit."""
    work_end = 10 + init + steady
    recording, thread = umon.cuda_run(umon.Recording(end=work_end + teardown + 20), last_setup=10 + init,
                                      first_work=10 + init, last_work=work_end,
                                      last_code=work_end + teardown, end=work_end + teardown + 20)
    recording.call(thread, "cuInit", 10, 10 + init, umon.SETUP)
    recording.ioctl(thread, 11, 16, family=2, number=37, call="cuInit")
    for _ in range(10):
        recording.sample(thread, 12, recording.stack("main", "cuInit"))
        recording.sample(thread, 11 + init, recording.stack("main", "uvm_vm_fault" if managed else "solve"))
    if managed:
        recording.call(thread, "cuMemAllocManaged", 11 + init, 13 + init, umon.ALLOCATION)
    return recording.write(folder)


def repeats(folder, name, inits):
    return [f"{name}={write_run(folder / f'{name}{index}', init)}" for index, init in enumerate(inits)]


def test_side_by_side(tmp_path):
    study = compare(write_run(tmp_path / "a"), write_run(tmp_path / "b", init=100, managed=True))
    assert [case["name"] for case in study["cases"]] == ["a", "b"]
    assert medians(study, "phase", "init", "wall_ns") == [40 * MS, 100 * MS]
    assert medians(study, "activity", "fault-service", "percent") == [0, 50]
    assert medians(study, "call", "cuMemAllocManaged", "count") == [0, 1]
    assert medians(study, "function", "main", "total_percent") == [100, 100]
    (ioctl,) = harness.rows(study["rows"], section="ioctl", metric="wall_ns")
    assert [cell["median"] for cell in ioctl["cells"]] == [5 * MS] * 2
    assert cells(study, "phase", "init", "wall_ns")[1]["change"] == "unknown"
    assert {(row["mode"], row["name"]) for row in study["only"]} == {
        ("a", "application"), ("a", "solve"),
        ("b", "fault-service"), ("b", "uvm_vm_fault"), ("b", "cuMemAllocManaged")}
    assert study["cases"][0]["driver_stacks"] == [
        {"percent": 50, "activity": "driver-init", "stack": ["main", "cuInit"]}]


def test_what_a_text_lacks_is_not_zero(tmp_path):
    study = compare(write_run(tmp_path / "a"), "-", input="main;cuInit 1\n")
    assert medians(study, "call", "cuInit", "count") == [1, None]
    assert medians(study, "phase", "init", "wall_ns") == [40 * MS, None]
    assert medians(study, "function", "cuInit", "self_percent") == [50, 100]
    assert not harness.rows(study["only"], section="call")
    assert any("different events" in note for note in study["notes"])


@pytest.mark.parametrize("inits, change, words", [
    ([70, 71, 75], "higher", "takes 29.0 ms more than old (+2.9%), with 29.0 ms of difference in init"),
    ([20, 21, 22], "lower", "takes 21.0 ms less"),
    ([43, 60, 61], "within-spread", "within the spread"),
    ([45, 46, 90], "within-spread", "within the spread"),
])
def test_no_difference_within_the_spread_is_real(tmp_path, inits, change, words):
    inputs = repeats(tmp_path, "old", [44, 40, 42]) + repeats(tmp_path, "new", inits)
    old, new = cells(compare(*inputs), "phase", "init", "wall_ns")
    assert old == {"median": 42 * MS, "min": 40 * MS, "max": 44 * MS, "runs": 3, "change": None}
    assert new["change"] == change
    text = harness.gpuprof("compare", *inputs).stdout
    (line,) = re.findall(r"phase +init +wall.*", text)
    assert words in text and "42.0 ms (40.0–44.0)" in line
    assert line.endswith("~") == (change == "within-spread") != ("↑" in line or "↓" in line)


def test_one_sample_is_no_difference(tmp_path):
    for name, count in ("a", 1), ("b", 2), ("c", 9):
        (tmp_path / name).write_text(f"main;f {count}\nmain;g {100 - count}\n")
    study = compare(*(f"{name}={tmp_path / name}" for name in "aabbcc"))
    assert [cell["change"] for cell in cells(study, "function", "f", "self_percent")] == [
        None, "within-spread", "higher"]


def scaling_study(folder, run_of, *options):
    for n in 10, 100, 1000:
        for repeat in range(3):
            write_run(folder / f"run-{n}-{repeat}", **run_of(n, repeat))
    return compare("-p", "n=1000,10,100", *options, folder / "run-{n}-*")


def test_scaling_is_exact_despite_a_disturbed_run(tmp_path):
    study = scaling_study(tmp_path, lambda n, repeat: {
        "init": 200 + (500 if (n, repeat) == (1000, 1) else 0), "steady": 4 + 3 * n, "teardown": 30})
    scaling = study["groups"][0]["scaling"]
    assert [point["value"] for point in scaling["points"]] == [10, 100, 1000]
    assert scaling["fixed_ns"]["median"] == pytest.approx(264 * MS)
    assert scaling["per_iteration_ns"]["max"] == pytest.approx(3 * MS)
    count = scaling["break_even"]["median"]
    assert 250 / (264 + 3 * count) < 0.05 <= 250 / (264 + 3 * (count - 1))


def test_no_growth_gives_no_cost_per_iteration(tmp_path):
    study = scaling_study(tmp_path, lambda n, repeat: {"steady": 100 + 10 * repeat + n / 1000})
    scaling = study["groups"][0]["scaling"]
    assert scaling["per_iteration_ns"] is None and scaling["break_even"] is None
    assert "within the spread" in study["observations"][0]


def test_overhead_that_grows_too_never_breaks_even(tmp_path):
    scaling = scaling_study(tmp_path, lambda n, _: {"init": 40 + n, "steady": n})["groups"][0]["scaling"]
    assert scaling["per_iteration_ns"]["median"] == pytest.approx(2 * MS) and scaling["break_even"] is None


def test_columns_count_a_sample_once():
    text = "main;uvm_a;uvm_b.isra.0 30\nmain;uvm_a;memset 20\nmain;total::f(int) 50\n"
    study = compare("--column", "uvm=uvm_*", "--column", "uvm=total:uvm_*", "--column", "b=self:uvm_b",
                    "--column", "f=total::f", "--column", "two=@(memset|uvm_b)", "--column", "no=nothing",
                    "-", input=text)
    assert [(row["name"], row["metric"], row["cells"][0]["median"])
            for row in harness.rows(study["rows"], section="column")] == [
        ("uvm", "self_percent", 30), ("uvm", "total_percent", 50), ("b", "self_percent", 30),
        ("f", "self_percent", 50), ("two", "self_percent", 50), ("no", "self_percent", 0)]
    assert any("Column no is empty" in note for note in study["notes"])


def test_text_functions_match_despite_addresses_and_suffixes(tmp_path):
    for name, base, suffix in ("a", "7f11", ".isra.0"), ("b", "7e22", ".constprop.2"):
        (tmp_path / name).write_text(f"  40.00%  app  libcuda.so.1  [.] 0x00000000002a43d0\n"
                                     f"40.00% 0x{base}002a43d0;0x{base}00100000;main\n"
                                     f"  10.00%  app  [kernel.kallsyms]  [k] zap{suffix}\n")
    study = compare(tmp_path / "a", tmp_path / "b")
    assert medians(study, "function", "libcuda.so.1+0x2a43d0", "self_percent") == [40, 40]
    assert medians(study, "function", "zap", "self_percent") == [10, 10]
    assert study["only"] == []


def test_stripped_functions_match_across_real_runs(tmp_path):
    for name in "a", "b":
        harness.gpuprof("record", "-o", tmp_path / name, cuda.WORKLOAD, env=cuda.standin(cost="cuInit=100ms"))
    rows = harness.rows(compare(tmp_path / "a", tmp_path / "b")["rows"], metric="total_percent")
    assert any(row["name"].startswith("libcuda.so.1+0x") and min(cell["min"] for cell in row["cells"]) > 50
               for row in rows)


def test_names_stay_text(tmp_path):
    (tmp_path / "=a|b").write_bytes(b'main;operator|(A, "b") 4\nmain;=cmd() 3\nmain;<img src=x> 2\n'
                                    b'main;bad\xff\x1b[2J 1\n')

    def output(form):
        return harness.gpuprof("compare", "-f", form, "=a|b", "=a|b", cwd=tmp_path).stdout

    table = list(csv.reader(io.StringIO(output("csv"))))
    assert table[0] == ["section", "name", "metric", "'=a|b", "'=a|b"]
    assert ["function", 'operator|(A, "b")', "self_percent", "40.0000", "40.0000"] in table
    assert {"'=cmd()", "bad\\xff\\x1b[2J"} <= {row[1] for row in table}
    rows = [line for line in output("markdown").splitlines() if line.startswith("|")]
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in rows} == {7}
    assert "<img src=x" not in output("markdown")
    assert "\x1b" not in output("text")


def test_output_file_chooses_the_format(tmp_path):
    inputs = repeats(tmp_path, "a", [40, 50])
    for name, start in (("r.md", "# gpuprof"), ("r.html", "<!doctype html"), ("r.json", "{"),
                        ("r.csv", "section,name,metric,a,a min,a max\n"), ("r", "configuration")):
        assert not harness.gpuprof("compare", *inputs, "-o", tmp_path / name).stdout
        assert (tmp_path / name).read_text().lower().startswith(start)


@pytest.mark.parametrize("arguments, cause", [
    ([], "nothing to compare"), (["folded", "absent"], "absent"), (["-", "-"], "only once"),
    (["-f", "xml", "folded"], "choose from"), (["--column", "x", "folded"], "a name and a glob"),
    (["--column", "x=a", "--column", "x=b", "folded"], "twice"), (["--top", "-1", "folded"], "whole number"),
    (["-p", "n=1,2", "folded"], "{n} is nowhere"), (["-p", "f=folded,absent", "{f}"], "f=absent"),
    (["-p", "f=folded,script", "--scale", "f", "{f}"], "numbers"),
])
def test_bad_usage(arguments, cause):
    done = harness.gpuprof("compare", *arguments, cwd=texts.SAMPLES, status=2)
    assert cause in done.stderr and not done.stdout


def test_the_report_never_replaces_an_input(tmp_path):
    for name in "1.txt", "2.txt":
        (tmp_path / name).write_text("main;work 3\n")
    for inputs in ["1.txt", "new=2.txt"], ["-p", "n=1,2", "{n}.txt"]:
        said = harness.gpuprof("compare", "-o", "./2.txt", *inputs, cwd=tmp_path, status=2).stderr
        assert "is an input" in said and (tmp_path / "2.txt").read_text() == "main;work 3\n"


def two_runs(folder, fill):
    """Compares two runs, to each of which fill adds its own."""
    for name in ("before", "after"):
        recording, thread = umon.cuda_run()
        fill(recording, thread, name == "after")
        recording.write(folder / name)
    return compare(folder / "before", folder / "after")


def test_a_peak_that_was_not_measured_is_no_gain(tmp_path):
    def fill(recording, thread, is_after):
        size = (1 if is_after else 8) << 20
        recording.memory(thread, "allocate", 20, size, amount=size)
        if is_after:
            recording.note("memory-incomplete", "Some allocations were dropped.")

    assert medians(two_runs(tmp_path, fill), "run", "managed memory", "bytes") == [8 << 20, None]


def test_an_ioctls_cpu_time_that_was_not_measured_is_no_gain(tmp_path):
    study = two_runs(tmp_path, lambda recording, thread, is_after:
                     recording.ioctl(thread, 11, 16, family=2, number=37, flags=0 if is_after else 3))
    assert medians(study, "ioctl", "UVM_REGISTER_GPU", "cpu_ns") == [MS, None]


@pytest.mark.parametrize("is_whole, after", [(True, 100 * MS), (False, None)])
def test_ranges_are_compared(tmp_path, is_whole, after):
    def fill(recording, thread, is_after):
        recording.call(thread, "load", 100, 200 if is_after else 900, umon.RANGE)
        if is_after and not is_whole:
            recording.note("ranges-dropped", "Some ranges were dropped.")

    assert medians(two_runs(tmp_path, fill), "range", "load", "wall_ns") == [800 * MS, after]


def test_engine_time_is_compared(tmp_path):
    def fill(recording, thread, is_after):
        engine = recording.event("drm-engine-render", umon.EVENT_TIME | umon.EVENT_DEVICE, "card0",
                                 capacity=1)
        recording.counter(thread, engine, 100, 900, (20 if is_after else 130) * MS)

    assert medians(two_runs(tmp_path, fill), "run", "drm-engine-render", "busy_ns") == [130 * MS, 20 * MS]
