"""perf report, perf script and folded stacks as input."""
import re

import pytest

import harness
import texts
from texts import phases, read, sample, selves, totals

ROW = "    12.50%  app  libc.so.6  [.] memcpy\n"
HEAD = "# Samples: 1K of event '{}'\n# Event count (approx.): {}\n"


def test_core_types_are_weighted_together():
    report = read(sample("report"))
    assert selves(report) == {"solve(int, float)": 60, "read_register": 23, "copy_pages.isra.0": 5,
                              "libcuda.so.1+0x2a43d0": 2.5}
    assert report["unlisted_percent"] == pytest.approx(9.5)
    assert report["samples"] is None
    assert totals(report)["main"] == 67.5
    assert phases(report) == {"init": 7.5, "steady": 5, "exit": 3.75, "unknown": 74.25}


def test_filters_keep_the_original_whole():
    text = sample("report")
    for event in "cpu_atom/cycles/P", "cpu_atom/cycles/", "cpu_atom/cycles":
        assert selves(read(text, "--event", event, "--thread", "app"))["read_register"] == 50
    assert selves(read(text, "--thread", "helper 2")) == {"read_register": 3}
    assert selves(read(text, "--phase", "exit")) == {"read_register": 3.75}


@pytest.mark.parametrize("first, second", [("cycles", "page-faults"), ("cycles:u", "cycles:k"),
                                           ("cycles:p", "cycles:pp"),
                                           ("cpu_atom/cycles/", "cpu_core/instructions/"),
                                           ("cpu_atom/event=0x3c/", "cpu_core/event=0x3c/")])
def test_different_events_are_never_summed(first, second):
    text = HEAD.format(first, 100) + ROW + HEAD.format(second, 900) + "  40.00%  app  app  [.] main\n"
    assert selves(read(text)) == {"memcpy": 12.5}
    assert selves(read(text, "--event", second)) == {"main": 40}
    assert second in harness.gpuprof("report", "-", input=text).stdout


def test_children_are_not_counted_twice():
    report = read(sample("children"))
    assert selves(report) == {"inner": 70, "outer": 30}
    assert totals(report) == {"main": 100, "outer": 90, "inner": 70}
    assert report["samples"] == 100


def test_namesake_callee_is_not_self_time():
    text = ("  100.00%   10.00%  app  libc.so.6  [.] now\n90.00% now;now\n10.00% main;now\n"
            "   90.00%   90.00%  app  [vdso]     [.] now\n90.00% main;now;now\n")
    assert totals(read(text))["main"] == 100


def test_excerpt_without_header():
    text = ("3.00% spin;cuInit;main\n"
            "     6.25%  UVM GPU1 BH  [kernel.kallsyms]  [k] spin\n"
            "...\n"
            "1.50% node  [JIT] tid 12  [.] 0x00007f0000001000\n"
            "2.00% my worker libc.so.6 [.] operator new(unsigned long)\n")
    report = read(text)
    assert totals(report)["cuInit"] == 3
    assert report["unlisted_percent"] == pytest.approx(87.25)
    assert selves(read(text, "--thread", "my worker")) == {"operator new(unsigned long)": 2}
    assert selves(read(text, "--thread", "UVM*")) == {"spin": 6.25}
    assert "line 5" in harness.rows(report["notes"], id="sections-joined")[0]["message"]


def test_the_row_decides_self_time():
    """A precise event's stack can be newer than its address."""
    text = "  40.00%  app  app  [.] fill\n30.00% asm_exc_page_fault;fill;main\n10.00% caller;main\n"
    report = read(text)
    assert selves(report) == {"fill": 40}
    assert totals(report) == {"fill": 40, "main": 40, "caller": 10}


@pytest.mark.parametrize("stray", ["4.00", "1.00"], ids=["too large for the row", "small enough"])
def test_a_stack_that_ends_elsewhere_has_lost_its_row(stray):
    report = read(f"  5.00%  app  app  [.] fill\n3.00% fill;main\n"
                  f"{stray}% clear;fill;main\n0.50% fill;other\n")
    assert selves(report) == {"fill": 5.5, "clear": float(stray)}
    assert totals(report)["main"] == 3 + float(stray)
    assert "line 3" in harness.rows(report["notes"], id="rows-missing")[0]["message"]


TREE = """\
    40.00%  app  app  [.] spin
            |
            ---spin
               |
               |--{}%--left
               |          |
               |           --{}%--main
               |                     _start
               |
                --{}%--right (inlined)
                          main
"""


@pytest.mark.parametrize("values", [("30.00", "15.00", "10.00"), ("75.00", "50.00", "25.00")],
                         ids=["graph", "fractal"])
def test_a_tree_gives_each_branch_what_those_below_leave(values):
    text = TREE.format(*values)
    assert totals(read(text)) == {"spin": 40, "left": 30, "right": 10, "main": 25, "_start": 15}
    assert totals(read(text + "--\n" + "".join(text.splitlines(True)[4:]))) == totals(read(text))


def test_columns_follow_their_titles():
    text = "# Latency  Overhead  Symbol    Command\n  60.00%  20.00%  [.] main  app\n"
    assert selves(read(text, "--thread", "app")) == {"main": 20}
    assert selves(read("# Overhead by Symbol\nmain;f 1\n")) == {"f": 100}


def test_a_stack_of_one_frame_is_no_title():
    assert selves(read("idle 1\nmain;f 3\n")) == {"idle": 25, "f": 75}
    assert selves(read("Xorg 1\nXorg;f 3\n")) == {"Xorg": 25, "f": 75}


def test_script():
    text = sample("script")
    report = read(text)
    assert selves(report) == {"read_register": 75, "solve(int, float)": 25}
    assert totals(report)["libcuda.so.1+0x2a43d1"] == 75
    assert harness.rows(report["functions"], name="main")[0]["module"] == "app"
    assert (report["samples"], phases(report)["init"]) == (2, 75)
    assert texts.figures(report["cpus"], "samples", "cpu") == {2: 1, 3: 1}
    assert selves(read(text, "--event", "page-faults")) == {"fill": 100}
    for options in ("--process", "20"), ("--cpu", "3"), ("--from", "100ms"), ("--thread", "oth*"):
        assert selves(read(text, *options)) == {"solve(int, float)": 25}


def test_folded():
    report = read(sample("folded"))
    assert selves(report) == {"[GPU_Kernel]gemm(float*, int)": 60, "solve(int, float)": 30,
                              "nvidia_close": 10}
    assert totals(report)["main"] == totals(report)["libc.so.6+0x2a1c9"] == report["samples"] == 100
    assert phases(report) == {"steady": 60, "exit": 10, "unknown": 30}


@pytest.mark.parametrize("text, wanted", [
    ("idle 1\nmain;work 3\n", {"idle": 25, "work": 75}),
    ("a 1\nb 3", {"a": 25, "b": 75}),
    ("a;b 0,5\na;c 1,5\n", {"b": 25, "c": 75}),
    ("a;b 1,250\na;c 3,750\n", {"b": 25, "c": 75}),
    ("a;b 1e2\na;b 50\na;c\t50\n", {"b": 75, "c": 25}),
    ("main;app+0x10 1\nmain;app+0x20 1\n", {"app+0x10": 50, "app+0x20": 50}),
])
def test_folded_spellings(text, wanted):
    assert selves(read(text)) == wanted


CHANGES = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: text.replace("\n", "\n \n\n").encode(),
    "title": lambda text: f"Profile of run 2\n================\n\n{text}".encode(),
    "short title": lambda text: f"Run 2\niterations: 1000\n{text}".encode(),
    "fence": lambda text: f"## Results\n\n```text\n{text}```\n".encode(),
    "decimal commas": lambda text: re.sub(r"(\d)\.(\d+[%:])", r"\1,\2", text).encode(),
    "no indent": lambda text: re.sub(r"(?m)^\s+", "", text).encode(),
    "indented": lambda text: re.sub(r"(?m)^", "    ", text).encode(),
    "shrunk gaps": lambda text: re.sub(r"[ \t]+", " ", text).encode(),
    "colours": lambda text: re.sub(r"([\d.]+%)", "\033[31m\\1\033[m", text).encode(),
}


@pytest.mark.parametrize("name", ["report", "children", "script", "folded"])
def test_the_way_it_was_saved_changes_nothing(tmp_path, name):
    wanted = read(sample(name))
    for change, rewrite in CHANGES.items():
        (tmp_path / "profile").write_bytes(rewrite(sample(name)))
        report = harness.report(tmp_path / "profile")
        for figures in selves, totals, phases, texts.activities:
            assert figures(report) == figures(wanted), change


@pytest.mark.parametrize("text, line, cause", [
    ("", 1, "no sample"),
    ("# only a comment\n", 1, "no sample"),
    ("\nname,count\nmain,3\n", 2, "is not from"),
    ("     app 12\n     app 12\n", 1, "with ip and sym"),
    (ROW + "a\0b\n", 2, "NUL"),
    (ROW + "what is this\n" + ROW, 2, "neither a row nor a stack"),
    (ROW + "    3.00%  app  libc.so.6\n", 2, "lacks its symbol"),
    ("    1x.50%  app  libc.so.6  [.] memset\n" + ROW, 1, "neither a row nor a stack"),
    ("   -1.00%  app  libc.so.6  [.] memset\n" + ROW, 1, "neither a row nor a stack"),
    ("  120.00%  app  libc.so.6  [.] memset\n", 1, "from 0 to 100"),
    ("ntl;cuInit;main\n" + ROW, 1, "neither a row nor a stack"),
    ("# Overhead  Command  Sym\n  1.00%  app  [.] main\n", 2, "not titled Symbol"),
    (ROW * 9, 9, "add up to 112.50%"),
    (ROW + "10.00% memcpy;a\n10.00% memcpy;b\n", 1, "add up to 20.00%"),
    (ROW + "  9.00%  1.00%  app  app  [.] main\n", 2, "Children"),
    (ROW + "|\n---memcpy\n|\n|--10.00%--a\n", 5, "keep perf's spaces"),
    (ROW + " |--6.00%--a\n |           --7.00%--b\n  --6.00%--c\n" + ROW + " |--6.00%--a\n", 2,
     "add up to 7.00%"),
    ("# Overhead  Command / Symbol\n50.00%  app\n40.00%  [.] main\n", 3, "header and spaces"),
    (ROW + "12 memcpy;main\n", 2, "with -n"),
    ((HEAD.format("cycles", 10) + ROW) * 2, 4, "second report"),
    (HEAD.format("cycles, instructions", 10) + ROW, 3, "percentage"),
    ("# Overhead  Command  Symbol\n  1.00%  2.00%  app  [.] main\n", 2, "several events"),
    (HEAD.format("cycles", "many") + ROW, 2, "event count"),
    (HEAD.format("cycles", 10), 2, "without a row"),
    ("# Samples: 1 of event 'cpu_atom/cycles/'\n" + ROW + HEAD.format("cpu_core/cycles/", 9) + ROW, 1,
     "Event count"),
    ("a;b 1\na;c\n", 2, "a count"),
    ("a;c\na;b 1\n", 1, "a count"),
    ("a;b 1\na;c -4\n", 2, "a count"),
    ("a;b 12\na;c 1,234\n", 2, "thousands or decimals"),
    ("a;b 1 2\na;c 3 4\n", 1, "two counts"),
    ("a;b 0\n", 1, "without a sample"),
    ("\t1130 main+0x20 (/opt/app)\napp 1 1.0: cycles:\n", 1, "no sample above"),
    ("app 1 1.0: cycles:\n\t1130 f+0x20 (/opt/app)\n\t1140 mai", 3, "cut short"),
    ("app 1 1.0: cycles:\nnonsense\n", 2, "neither a sample nor a frame"),
])
def test_anything_else_names_file_line_and_cause(tmp_path, text, line, cause):
    (tmp_path / "bad.txt").write_text(text)
    done = harness.gpuprof("report", "bad.txt", cwd=tmp_path, status=2)
    assert f"bad.txt:{line}: " in done.stderr and cause in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("name, options, cause", [
    ("folded", ["--thread", "x"], "no thread names"), ("report", ["--cpu", "1"], "no CPU numbers"),
    ("report", ["--to", "1s"], "no times"), ("script", ["--rank", "0"], "no ranks"),
    ("report", ["--thread", "nobody"], "no thread of"), ("report", ["--event", "x"], "cpu_core/cycles/P"),
])
def test_filter_that_cannot_apply_is_refused(name, options, cause):
    assert cause in harness.gpuprof("report", *options, texts.SAMPLES / name, status=2).stderr


def test_export_reads_text():
    folded = harness.gpuprof("export", "--format", "folded", texts.SAMPLES / "script").stdout
    assert selves(read(folded)) == selves(read(sample("script")))


def published_table():
    lines = harness.shared_file("data/README.md").read_text().splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if re.match(r"\| (device|uvm) \d", line)]
    assert len(rows) == 6
    return {harness.shared_file(f"data/uvm-study/perf_{name.replace(' ', '_')}.txt"): list(map(float, values))
            for name, *values in rows}


def test_real_study_through_report():
    for path, wanted in published_table().items():
        one_thread = harness.report(path, "--event", "cpu_atom/cycles/P", "--thread", "uvmbench")
        report = harness.report(path)
        own, total = selves(report), totals(report)
        found = [selves(one_thread)["osDevReadReg032"], own["osDevReadReg032"],
                 sum(value for name, value in own.items() if name.startswith("uvm_pmm_devmem_")),
                 own["intel_idle"], total.get("service_fault_batch", 0), total["do_exit"], total["cuInit"]]
        assert found == pytest.approx(wanted, abs=0.02), path
        assert phases(report)["exit"] == pytest.approx(wanted[5], abs=0.02)


def test_real_study_through_compare():
    table = published_table()
    globs = ["osDevReadReg032", "uvm_pmm_devmem_*", "intel_idle", "total:service_fault_batch",
             "total:do_exit", "total:cuInit"]
    study = texts.compare("-p", "mode=device,uvm", "-p", "n=100,1000,10000",
                          *(f"--column=c{index}={glob}" for index, glob in enumerate(globs)),
                          next(iter(table)).parent / "perf_{mode}_{n}.txt")
    for index, row in enumerate(harness.rows(study["rows"], section="column"), start=1):
        wanted = [values[index] for values in table.values()]
        assert [cell["median"] for cell in row["cells"]] == pytest.approx(wanted, abs=0.02)
    assert index == len(globs)
    assert harness.rows(study["only"], mode="mode=uvm", section="activity", name="fault-service")
    assert any("From mode=uvm n=100 to mode=uvm n=10000" in text and "fault-service falls" in text
               for text in study["observations"])


@pytest.mark.parametrize("word", ["uvm_", "service_fault", "osDevRead", "do_exit"])
def test_real_study_after_grep(word):
    for path in published_table():
        whole = harness.report(path)
        kept = [line for line in path.read_text().splitlines(True) if line[0] == "#" or word in line]
        if not any(line[0] != "#" for line in kept):
            continue
        report = read("".join(kept))
        for name, percent in selves(report).items():
            assert percent <= selves(whole).get(name, 0) + 0.02, (path, name)
        if word == "do_exit":
            assert totals(report)[word] == pytest.approx(totals(whole)[word], abs=0.02)


def test_real_folded_stacks():
    path = harness.shared_file("data/folded/gpu_trace.folded")
    report = harness.report(path)
    assert report["samples"] == sum(int(line.split()[-1]) for line in path.read_text().splitlines())
    assert totals(report)["main"] == 100
    assert all(re.fullmatch(r"\[GPU_Kernel\]\w+Kernel\(float.*\)", name) for name in selves(report))
