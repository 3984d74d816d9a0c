"""Kernels by name and shape, and copies by direction and size."""
import collections
import json
import re
import signal

import pytest

import calls
import cuda
import guest
import harness
import traces

OLD = harness.ROOT / "tests/fixtures/format-1.0/standin"
DIRECTIONS = {"HtoD": "host-to-device", "DtoH": "device-to-host", "DtoD": "device-to-device"}


def program():
    others = harness.compiled("calls/other_work.c", "-shared", "-fPIC",
                              f"-Wl,--version-script={harness.PROGRAMS}/calls/other_work.map")
    return cuda.program("calls/work.c", "-Wno-deprecated-declarations", "-lcuda", others, link="shared")


def play(folder, *arguments, status=0, **settings):
    done = cuda.preloaded([program(), *arguments], folder, cuda.standin(hollow=1, **settings), status=None)
    if done.returncode == 77:
        pytest.skip("this scene needs the headers of CUDA 13")
    assert done.returncode == status, done.stderr
    # A killed program does not wait for the collector, which thousands of kernels keep busy.
    return done.stdout, guest.final_report(folder)


def sizes(numbers):
    return numbers and ",".join(map(str, numbers))


def launches(report):
    counts = collections.Counter()
    for row in report["kernels"]:
        name = row["name"] + " (captured)" * row["captured"]
        counts[name, sizes(row["grid"]), sizes(row["block"])] += row["count"]
    return counts


@pytest.fixture(scope="module")
def launched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launched")
    return folder, play(folder, "launches")[1]


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copied")
    return folder, *play(folder, "copies")


def test_every_way_to_launch_has_its_name_and_shape(launched):
    usual = "1,1,1", "32,1,1"
    assert launches(launched[1]) == {
        ("per_thread", "1,2,3", "4,5,6"): 1, ("void ns::ex<float>(float*)", "7,8,9", "10,11,1"): 1,
        ("cooperative", "2147483647,65535,1", "1024,1,1"): 1, ("legacy", None, None): 1,
        ("[unnamed]", "2,3,4", "5,6,7"): 1, ("loaded", *usual): 2, ("reloaded", *usual): 2,
        ("listed1", *usual): 2, ("listed2", *usual): 2, ("twice", *usual): 1, ("twice (captured)", *usual): 1,
        ("[graph 1]", None, None): 3, ("[graph 2]", None, None): 2}
    assert {row["gpu_ns"] for row in launched[1]["kernels"]} == {None}
    assert all("main" in row["stack"] for row in launched[1]["kernels"])


def test_every_way_to_copy_has_its_direction_and_size(copied):
    folder, output, report = copied
    wanted = [line.split() for line in output.splitlines()]
    events = json.loads(harness.gpuprof("export", "--format", "trace", folder).stdout)["traceEvents"]
    details = {event.get("args", {}).get("detail") for event in events}
    assert {"host-to-device, pinned, 110 B", "set, 30 B"} <= details
    sums = collections.defaultdict(lambda: [0, 0])
    for direction, memory, size in wanted:
        row = sums[direction, {"pinned": True, "pageable": False, "-": None}[memory]]
        row[:] = row[0] + 1, row[1] + int(size)
    assert sums == {(row["direction"], row["pinned"]): [row["count"], row["bytes"]]
                    for row in report["copies"]}


@pytest.mark.parametrize("name", ["tiny", *traces.REAL])
def test_names_shapes_and_bytes_equal_the_traces(name, tmp_path):
    rows = traces.rows(traces.path(name))
    traces.record(traces.path(name), tmp_path, 1000)
    report = harness.report(tmp_path)
    kernels = harness.rows(rows, kind="kernel")
    # PyTorch's profiler left the longest names mangled.
    names = harness.run(["c++filt", "--no-recurse-limit"], input="\n".join(row["name"] for row in kernels))
    assert launches(report) == collections.Counter(
        (name, row["grid"], row["block"]) for name, row in zip(names.stdout.splitlines(), kernels))
    wanted, seen = collections.Counter(), collections.Counter()
    for row in harness.rows(rows, kind="copy") + harness.rows(rows, kind="set"):
        memory = re.search("Pinned|Pageable", row["name"])
        direction = DIRECTIONS.get(row["name"].split()[1], "set")
        wanted[direction, memory and memory[0].lower()] += int(row["bytes"])
    for row in report["copies"]:
        seen[row["direction"], row["memory"]] += row["bytes"]
    assert +seen == +wanted


@pytest.mark.parametrize("runtime", ["shared", "static"])
def test_nvccs_kernels_are_named(runtime, tmp_path):
    """Its own code, on the stand-in's runtime: NVIDIA's needs a device."""
    harness.run([cuda.nvcc(), "-ccbin", "g++", "-c", harness.PROGRAMS / "calls/named.cu"], tmp_path)
    library = ["-lcudart"] if runtime == "shared" else [harness.STANDIN / "libcudart_static.a"]
    harness.run(["g++", "named.o", f"-L{harness.STANDIN}", f"-Wl,-rpath-link={harness.STANDIN}", *library,
                 "-ldl", "-pthread"], tmp_path)
    _, report = calls.record(tmp_path, [tmp_path / "a.out"])
    assert launches(report) == {("void blas::scale<float, 4>(float*)", "8,2,1", "128,1,1"): 30,
                                ("plain(int)", "1,1,1", "4,4,4"): 1}


def test_a_launch_that_fails_is_a_call_and_no_kernel(tmp_path):
    cuda.preloaded([cuda.nvcc_program("calls/launches.cu", "shared")], tmp_path, cuda.real_driver(),
                   cuda.private_dev_prefix())
    report = harness.report(tmp_path)
    assert report["kernels"] == [] and report["errors"] >= 50


def test_threads_count_exactly_until_a_kill(tmp_path):
    _, report = play(tmp_path, "many", 500, 2, 50, status=-signal.SIGKILL)
    assert launches(report) == {(f"kernel{number}", f"{grid},1,1", "32,1,1"): 200
                                for number in range(500) for grid in (1, 2)}
    assert calls.count(report, "cuLaunchKernel") == 200_000
    assert harness.total(report["kernels"], "wall_ns") == harness.total(report["calls"], "wall_ns",
                                                                        name="cuLaunchKernel")
    startup_ns, init_ns, steady_ns = (phase["wall_ns"] for phase in report["phases"][:3])
    middle = f"{startup_ns + init_ns + steady_ns // 2}ns"
    halves = [harness.report(tmp_path, option, middle) for option in ("--from", "--to")]
    for half in halves:
        assert 0 < harness.total(half["kernels"], "count") == calls.count(half, "cuLaunchKernel") < 200_000
    headline = harness.gpuprof("report", tmp_path, "--to", middle).stdout.splitlines()[0]
    assert ("~" in headline) == any(row["interpolated"] for row in halves[1]["calls"])


def test_too_many_shapes_keep_their_name_and_count(tmp_path):
    _, report = play(tmp_path, "many", 2, 1000, 2, status=-signal.SIGKILL)
    for name in ("kernel0", "kernel1"):
        assert harness.total(report["kernels"], "count", name=name) == 8000
    assert len(report["kernels"]) < 600 and harness.total(report["kernels"], "count", grid=None) > 11_000


def test_too_many_kernels_pass_no_rule(tmp_path):
    _, report = play(tmp_path, "many", 9000, 1, 1, status=-signal.SIGKILL)
    assert calls.count(report, "cuLaunchKernel") == 36_000 and "kernels-incomplete" in calls.notes(report)
    assert "not measured in full" in refusal(tmp_path, "kernels.count < 36000")


def refusal(folder, rule):
    done = harness.gpuprof("check", folder, rule, status=2)
    return done.stdout + done.stderr


def test_rules_name_kernels_and_copies(launched, copied):
    harness.gpuprof("check", launched[0], "kernels.ex.count == 1", "kernels.*loaded.count == 4",
                    'kernels."[graph 1]" == 3', "steady.kernels.count == 20")
    harness.gpuprof("check", launched[0], "kernels.loaded.count < 2", status=1)
    harness.gpuprof("check", copied[0], "copies.set.bytes == 165B", "copies.host-to-host.count == 1",
                    "copies.pageable.count == 9")
    assert "did you mean loaded" in refusal(launched[0], "kernels.loadde.count == 0")
    assert "did you mean host-to-device" in refusal(launched[0], "copies.host-to-devise.count == 0")
    assert "not measured" in refusal(launched[0], "kernels.loaded.gpu < 1s")


@pytest.mark.parametrize("rule", ["kernels.count == 0", "copies.pageable.bytes == 0B",
                                  "findings.tiny-copies == 0"])
def test_an_old_recording_passes_no_rule(rule):
    assert "not measured" in refusal(OLD, rule)


def test_an_old_recording_is_not_compared_as_having_none(launched):
    assert harness.report(OLD)["kernels"] is harness.report(OLD)["copies"] is None
    compared = harness.gpuprof("compare", "--top=99", OLD, launched[0]).stdout
    assert not re.search(r"kernel +per_thread +count +0 ", compared)


def test_the_terminal_and_comparisons_have_short_names(launched, copied):
    text = harness.gpuprof("report", "--top=20", launched[0]).stdout
    assert re.search(r"7x8x9, 10x11 +ex<float> +.*launches \(work.c:\d+\)", text)
    compared = harness.gpuprof("compare", "--top=99", copied[0], launched[0]).stdout
    assert re.search(r"kernel +ex<float> +count +0 +1", compared)
    assert re.search(r"copy +set +bytes +165 B +0 B", compared)


def test_a_sweep_tells_the_bytes_of_each_case(tmp_path):
    harness.gpuprof("sweep", "-o", "out", "-p", "n=3,5", "-r1", "--", program(), "uploads", "{n}", 1024,
                    "pinned", cwd=tmp_path, env=cuda.standin())
    assert re.search(r"host-to-device pinned\W+bytes\W+3.00 KiB\W+5.00 KiB",
                     (tmp_path / "out/report.md").read_text())


@pytest.mark.parametrize("count, size, memory, cost, finding", [
    (20_000, 8, "pinned", "10us", "tiny-copies"), (200, 8, "pinned", "1ms", None),
    (3000, 1 << 16, "pinned", "20us", None), (200, 1 << 20, "pageable", "500us", "pageable-copies"),
    (200, 1 << 20, "pinned", "500us", None), (2, 1 << 20, "pageable", "20ms", None)])
def test_costly_copies_are_found_and_others_are_not(tmp_path, count, size, memory, cost, finding):
    _, report = play(tmp_path, "uploads", count, size, memory, cost=f"cuMemcpyHtoD={cost}")
    found = {row["id"]: row["message"] for row in report["findings"] if row["id"].endswith("-copies")}
    assert list(found) == ([finding] if finding else [])
    for text in found.values():
        assert text.startswith(f"{count:,} copies") and "by cuMemcpyHtoD in upload" in text


def test_weights_that_are_uploaded_once_are_no_finding(tmp_path):
    _, report = play(tmp_path, "trains", cost="cuMemcpyHtoD=1ms,cuCtxSynchronize=1ms")
    assert harness.total(report["copies"], "count", pinned=False) == 20
    assert "pageable-copies" not in {row["id"] for row in report["findings"]}
    later = harness.report(tmp_path, "--steps=10-19")
    assert later["copies"] == [] and 8 <= harness.total(later["kernels"], "count", name="forward") <= 12
