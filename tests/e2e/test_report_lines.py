"""Python's frames and source lines in every form of the report, on recordings whose stacks are chosen."""
import json
import re

import pytest

import cuda
import harness
import umon
from texts import compare, medians
from umon import MS

TORCH = "/env/lib/python3.13/site-packages/torch"
IMPORTLIB = "<frozen importlib._bootstrap>"
IMPORT = ("_find_and_load", IMPORTLIB, 1360)


def python(recording, *frames):
    """Each Python frame gets an evaluator, as in a recording."""
    stack = recording.stack("main", "Py_RunMain", module="/env/bin/python3")
    for frame in frames:
        natives = ["PyObject_Call", "_PyEval_EvalFrameDefault"] if isinstance(frame, tuple) else []
        module = "/lib/libtorch_cpu.so" if "::" in frame else "/env/bin/python3"
        stack = recording.stack(*natives, frame, module=module, caller=stack)
    return stack


def training(folder, load=300):
    recording, thread = umon.cuda_run(first_call=620, last_setup=640, first_work=650)
    top = ("<module>", "/work/train.py", 30)
    importing = [("<module>", "/work/train.py", 1), IMPORT,
                 ("_load_unlocked", IMPORTLIB, 935), ("<module>", f"{TORCH}/__init__.py", 400)]
    forward = [top, ("step", "/work/train.py", 15), ("Linear.forward", f"{TORCH}/nn/linear.py", 125),
               "at::_ops::linear::call(int)"]
    for count, time, frames in [
        (400, 5, importing), (200, 5, [*importing, IMPORT, ("<module>", f"{TORCH}/nn/__init__.py", 2)]),
        (100, 700, forward), (load, 700, [top, ("step", "/work/train.py", 14), "list_sort"]),
    ]:
        for _ in range(count):
            recording.sample(thread, time, python(recording, *frames))
    recording.call(thread, "cudaMalloc", 700, 710, umon.ALLOCATION, site=python(recording, *forward))
    recording.memory(thread, "allocate", 700, 4096, kind="device", site=python(recording, *forward))
    return recording, thread, recording.write(folder)


@pytest.fixture
def run(tmp_path):
    return training(tmp_path / "run")[2]


def test_the_interpreter_is_hidden_unless_asked_for(run):
    report = harness.report(run)
    step, = harness.rows(report["functions"], name="step")
    assert (step["kind"], step["file"], step["self_percent"], step["total_percent"]) \
        == ("python", "/work/train.py", 30, 40)
    assert len(harness.rows(report["functions"], name="<module>")) == 3
    assert report["sites"][0]["stack"] == ["[interpreter]", "<module>", "step", "Linear.forward",
                                           "at::_ops::linear::call(int)"]
    assert report["allocations"][0]["lines"][2] == "/work/train.py:15"
    shown = harness.report(run, "--interpreter")["functions"]
    assert harness.total(shown, "self_percent", name="list_sort") == 30
    assert harness.total(shown, "total_percent", name="_load_unlocked") == 60


def test_a_line_has_the_time_of_what_it_called(run):
    lines = {row["name"]: row for row in harness.report(run)["lines"]}
    assert [lines["train.py:15"][f"{key}_percent"] for key in ("self", "own", "total")] == [0, 10, 10]
    assert [lines["linear.py:125"][f"{key}_percent"] for key in ("self", "own", "total")] == [10, 0, 10]
    assert (lines["train.py:14"]["function"], lines["train.py:14"]["line"]) == ("step", 14)
    text = harness.gpuprof("report", run).stdout
    assert re.search(r"30.00% +30.00% +train.py:14 +step", text) and "linear.py" not in text
    assert "step (train.py:15) → aten::linear" in text


def test_lines_reach_every_form(run):
    assert "step (train.py:15)" in harness.gpuprof("report", "--callers", "cudaMalloc", run).stdout
    assert "step (train.py:14) 300\n" in harness.gpuprof("export", "-f", "folded", run).stdout
    assert "step (train.py:15)" in harness.gpuprof("export", "-f", "trace", run).stdout
    assert '"/work/train.py","train.py:14"]' in harness.gpuprof("export", "-f", "html", run).stdout
    assert "train.py:14,/work/train.py,14,step" \
        in harness.gpuprof("export", "-f", "csv", "--table", "lines", run).stdout
    assert "<- step (train.py:15)" in harness.gpuprof("check", run, "calls.cudaMalloc.count == 0",
                                                      status=1).stdout
    harness.gpuprof("check", run, "lines.train.py:14.own == 30%", "functions.Linear.forward.total == 10%")


def test_pprof_has_the_lines(run, tmp_path):
    harness.gpuprof("export", "-o", tmp_path / "run.pb.gz", run)
    top = harness.run([cuda.tool("go"), "tool", "pprof", "-top", "-lines", tmp_path / "run.pb.gz"],
                      env={"GOCACHE": tmp_path / "go", "HOME": tmp_path}).stdout
    assert re.search(r"30.00%.* step /work/train.py:14", top)


def test_lines_and_imports_are_compared(run, tmp_path):
    study = compare(run, training(tmp_path / "fixed", load=100)[2])
    assert medians(study, "line", "train.py:14", "own_percent") == [30, 12.5]
    assert medians(study, "import", "torch", "wall_ns") == [600 * MS, 600 * MS]


def test_an_import_includes_those_beneath_it(run):
    report = harness.report(run)
    assert [(row["name"], row["wall_ns"]) for row in report["imports"]] \
        == [("torch", 600 * MS), ("torch.nn", 200 * MS)]
    finding, = harness.rows(report["findings"], id="slow-import")
    assert finding["message"].startswith("import torch took 600 ms in <module> (train.py:1), 60% of the run")
    harness.gpuprof("check", run, "imports.torch.nn.wall < 300ms", "findings.cuda-at-import.count == 0")


COMPILE = ("SourceLoader.source_to_code", "<frozen importlib._bootstrap_external>", 1086)


@pytest.mark.parametrize("library, compiled_ms, advice", [
    ([], 140, "import it only where"), ([], 160, "spent 160 ms compiling"),
    ([("Adam.__init__", f"{TORCH}/optim/adam.py", 9)], 0, "A library imports it")])
def test_the_advice_on_an_import_follows_its_cause(tmp_path, library, compiled_ms, advice):
    recording, thread = umon.cuda_run(first_call=620, last_setup=640, first_work=650)
    importing = [("<module>", "/work/train.py", 1), *library, IMPORT]
    for number in range(600):
        inner = COMPILE if number < compiled_ms else ("<module>", f"{TORCH}/_dynamo/__init__.py", 4)
        recording.sample(thread, 5, python(recording, *importing, inner))
    finding, = harness.rows(harness.report(recording.write(tmp_path))["findings"], id="slow-import")
    assert finding["message"].startswith("import torch._dynamo took 600 ms in <module> (train.py:1)")
    assert advice in finding["message"]


def test_the_import_that_starts_cuda_is_named_and_can_be_forbidden(tmp_path):
    recording, thread, _ = training(tmp_path)
    recording.call(thread, "cuInit", 620, 630, umon.SETUP, site=python(
        recording, ("<module>", "/work/train.py", 2), IMPORT,
        ("<module>", "/work/kernels.py", 7)))
    failed = harness.gpuprof("check", recording.write(tmp_path), "findings.cuda-at-import.count == 0",
                             status=1)
    assert "Importing kernels starts CUDA: cuInit was called in <module> (kernels.py:7)" in failed.stdout
    harness.gpuprof("check", tmp_path, "imports.kernels.cuda_inits == 0", status=1)


@pytest.mark.parametrize("rule", ["findings.cuda-at-import.count == 0", "imports.cuda_inits == 0"])
def test_no_rule_on_imports_passes_without_pythons_frames(tmp_path, rule):
    recording, thread = umon.cuda_run()
    recording.call(thread, "cuInit", 10, 20, umon.SETUP, site=recording.stack("_PyEval_EvalFrameDefault"))
    assert "no Python frames" in harness.gpuprof("check", recording.write(tmp_path), rule, status=2).stderr


@pytest.mark.parametrize("options", [[], ["--interpreter"]])
@pytest.mark.parametrize("count, is_found", [(700, True), (100, False)])
def test_garbage_collection_is_found_where_it_is_large(tmp_path, options, count, is_found):
    recording, thread, _ = training(tmp_path)
    for _ in range(count):
        recording.sample(thread, 960, python(recording, "Py_FinalizeEx", "gc_collect_main",
                                             "visit_reachable"))
    found = harness.rows(harness.report(recording.write(tmp_path), *options)["findings"],
                         id="garbage-collection")
    assert ["700 ms, 100% of the CPU time of teardown. Call gc.freeze()" in row["message"] for row in found] \
        == [True] * is_found


def test_native_lines_do_not_divide_a_flame_graph(tmp_path):
    recording, thread = umon.cuda_run()
    for line in (10, 11, 11):
        recording.sample(thread, 100, recording.stack("main", ("solve", "/src/solve.c", line)))
    recording.write(tmp_path)
    assert [row["name"] for row in harness.report(tmp_path)["lines"]] == ["solve.c:11", "solve.c:10"]
    assert harness.gpuprof("export", "-f", "folded", tmp_path).stdout == "main;solve 3\n"
    page = harness.gpuprof("export", "-f", "html", tmp_path).stdout
    flames = json.loads(re.search(r'type="application/json">(.*?)</script>', page, re.S)[1])["flames"]
    assert [function[0] for function in flames["functions"]] == ["main", "solve"]


def test_the_time_before_a_module_runs_counts_for_it(tmp_path):
    recording, thread = umon.cuda_run()
    for line, beneath in [(1, ["marshal_loads"]), (1, [("<module>", "/work/data.py", 3)]), (2, [])]:
        stack = python(recording, ("<module>", "/work/train.py", line), IMPORT, *beneath)
        recording.sample(thread, 5, stack if beneath else recording.stack("dlopen", module="/lib/libc.so.6",
                                                                          caller=stack))
    imports = harness.report(recording.write(tmp_path))["imports"]
    assert {row["name"]: row["wall_ns"] for row in imports} \
        == {"data": 2 * MS, "[extension at train.py:2]": MS}


def test_the_report_says_what_unknown_python_frames_are(tmp_path):
    recording, thread, folder = training(tmp_path / "known")
    assert "[python]" not in harness.gpuprof("report", folder).stdout
    stack = recording.stack("[python]", module="", caller=python(recording, ("<module>", "/work/a.py", 3)))
    for _ in range(250):
        recording.sample(thread, 700, stack)
    text = " ".join(harness.gpuprof("report", recording.write(tmp_path / "unknown")).stdout.split())
    assert "In 20% of the samples, [python] stands for Python frames" in text
