"""Every way to the driver is seen, and the loader behaves as it does without gpuprof."""
import re
import shutil
import sys
from pathlib import Path

import pytest

import calls
import cuda
import harness
from calls import library, loader

RUNTIME_VERSION = "libcudart.so.12"


def unchanged(folder, command, preloads=(harness.LIBRARY,)):
    """Returns the report, having checked that the output is what it is without gpuprof."""
    others = " ".join(str(path) for path in preloads if path != harness.LIBRARY)
    alone = harness.run(command, env={**cuda.standin(), "LD_PRELOAD": others})
    output, report = calls.record(folder, command, env={"LD_PRELOAD": " ".join(map(str, preloads))})
    assert output == alone.stdout
    return report


def symbols(path):
    listing = harness.run([cuda.tool("nm"), "-D", "--defined-only", "--with-symbol-versions", path]).stdout
    return {line.split()[2] for line in listing.splitlines() if line.split()[1] != "A"}


def test_exports_are_cuda_names_with_hidden_versions_or_wrappers_of_libc():
    libraries = re.findall(r"=> (/\S+)", harness.run([cuda.tool("ldd"), harness.LIBRARY]).stdout)
    assert all(re.search(r"/lib(c|dl|pthread|rt)[.-]", path) for path in libraries)
    wrappable = {symbol.split("@")[0] for path in libraries for symbol in symbols(path)}
    hidden = re.compile(r"cu[A-Z]\w+@GPUPROF_DRIVER|(__)?cuda[A-Z]\w+@libcudart\.so\.[\d.]+"
                        r"|cupti\w+@libcupti\.so\.[\d.]+")
    others = {symbol for symbol in symbols(harness.LIBRARY) if not hidden.fullmatch(symbol)}
    assert others - wrappable == {"InitializeInjectionNvtx2", "__asan_default_options", "__gmon_start__"}


def test_all_that_nvidias_libraries_export_and_the_headers_name_is_intercepted():
    headers = Path(harness.run([harness.ROOT / "scripts/find-cuda-headers"]).stdout.strip())
    text = "".join((headers / name).read_text(errors="replace") for name in ("cuda.h", "cuda_runtime_api.h"))
    declared = set(re.findall(r"\bcu(?:da)?[A-Z]\w+", text))
    libraries = [cuda.real_driver_folder() / "libcuda.so.1", *headers.parent.glob("lib*/libcudart.so")]
    theirs = {symbol.split("@")[0] for path in libraries for symbol in symbols(path)}
    wanted = {symbol for symbol in theirs if symbol in declared}
    ours = {symbol.split("@")[0] for symbol in symbols(harness.LIBRARY)}
    assert len(wanted) > 400 and wanted - ours == set()
    assert {name + "_ptsz" for name in wanted} & theirs <= ours


def test_probes_get_the_loaders_own_answers(tmp_path):
    assert calls.count(unchanged(tmp_path, [loader(), "probe"]), "cuInit") == 2


def test_a_weak_reference_to_an_absent_driver_fails_cleanly(tmp_path):
    assert not unchanged(tmp_path, [loader(), "weak"])["processes"][0]["used_cuda"]


def test_lookups_by_handle_are_counted_and_lead_to_their_library(tmp_path):
    report = unchanged(tmp_path, [loader(), "by_handle"])
    assert (calls.count(report, "cuInit"), calls.count(report, "cudaSetDevice")) == (2, 1)


def test_other_things_with_such_names_are_left_alone(tmp_path):
    assert unchanged(tmp_path, [loader(), "lookalikes", library("-DLOOKALIKES")])["calls"] == []


def test_two_releases_of_the_runtime_at_once(tmp_path):
    plugins = [library("-DUSES_RUNTIME", harness.STANDIN / f"libcudart.so.{major}") for major in (12, 13)]
    report = unchanged(tmp_path, [loader(), "plugins", *plugins])
    assert calls.count(report, "cudaRuntimeGetVersion") == 4


@pytest.fixture(scope="module")
def wheels():
    """Three plugins, each with its own copy of one release, which answers with the plugin's number."""
    folder = cuda.scratch_folder()
    (folder / "map").write_text(f"{RUNTIME_VERSION} {{ global: cuda*; local: *; }};")
    source = harness.PROGRAMS / "calls/plugin.c"
    build = ["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o"]
    for number in (1, 2, 3):
        runtime = folder / f"libcudart-{number}.so"
        harness.run([*build, runtime, f"-DRUNTIME_OF={number}", f"-Wl,--version-script,{folder}/map"])
        harness.run([*build, folder / f"{number}.so", "-DUSES_RUNTIME", "-DAMBIGUOUS", runtime, "-ldl"])
    return [folder / f"{number}.so" for number in (1, 2, 3)]


@pytest.mark.parametrize("scene, expected", [("plugins", 6), ("global_first", 2), ("reload", 3)])
def test_each_plugin_reaches_the_copy_that_the_loader_would_give_it(tmp_path, wheels, scene, expected):
    assert calls.count(unchanged(tmp_path, [loader(), scene, *wheels]), "cudaRuntimeGetVersion") == expected


def test_lookups_keep_the_callers_scope_and_origin(tmp_path):
    plugin = shutil.copy(library("-DLOOKS_AROUND", "-lcuda", "-Wl,-rpath,$ORIGIN"), tmp_path / "plugin.so")
    shutil.copy(library("-DLOOKALIKES"), tmp_path / "libneighbour.so")
    assert calls.count(unchanged(tmp_path, [loader(), "plugins", plugin]), "cuInit") == 4


def test_calls_under_the_loaders_lock_and_from_destructors(tmp_path):
    plugin = library("-DCALLS_AT_EDGES", "-lcuda")
    assert calls.count(unchanged(tmp_path, [loader(), "plugins", plugin]), "cuInit") == 2
    assert calls.count(unchanged(tmp_path, [loader(), "reload", plugin, plugin]), "cuInit") == 4


def test_a_child_that_inherits_the_loaders_lock_can_call(tmp_path):
    report = unchanged(tmp_path, [loader(), "fork_in_lock", library("-DCALLS_DRIVER", "-lcuda")])
    assert calls.count(report, "cuInit") == 2


def test_a_call_before_our_constructor(tmp_path):
    early = library("-DCALLS_FIRST", "-lcuda", "-Wl,-z,initfirst")
    report = unchanged(tmp_path, [calls.driver(), "many", 3], [harness.LIBRARY, early])
    assert (calls.count(report, "cuInit"), calls.count(report, "cuCtxGetCurrent")) == (1, 3)


@pytest.mark.parametrize("order", [1, -1], ids=["ours first", "ours second"])
def test_beside_another_preload_that_wraps_dlsym(tmp_path, order):
    preloads = [harness.LIBRARY, library("-DINTERPOSES", "-Wl,-Bsymbolic")][::order]
    assert calls.count(unchanged(tmp_path, [calls.driver(), "without_work"], preloads), "cuInit") == 1
    assert calls.count(unchanged(tmp_path, [loader(), "by_handle"], preloads), "cudaSetDevice") == 1
    report = unchanged(tmp_path, [calls.runtime("static"), "lazy"], preloads)
    assert calls.count(report, "cuLaunchKernel") == 10


def test_a_process_that_is_not_recorded_still_reaches_cuda(tmp_path):
    unchosen = {**cuda.standin(), "PMI_RANK": 1, "PMI_SIZE": 2, "GPUPROF_RANKS": 0}
    for command in ([calls.driver(), "future"], [calls.runtime("shared"), "memory"], [loader(), "probe"]):
        cuda.preloaded(command, tmp_path, unchosen)
    assert not list(tmp_path.iterdir())


def test_python_with_ctypes(tmp_path):
    script = ("import ctypes; runtime = ctypes.CDLL('libcudart.so.13'); address = ctypes.c_void_p();"
              "print(runtime.cudaMalloc(ctypes.byref(address), ctypes.c_size_t(4096)))")
    report = unchanged(tmp_path, [sys.executable, "-c", script])
    assert (report["device"]["allocations"], report["allocations"][0]["call"]) == (1, "cudaMalloc")


def linked_plugin(*flags):
    return cuda.program("calls/linked_plugin.c", "-shared", "-fPIC", *flags)


@pytest.mark.parametrize("way, flags", [("deep", []), ("deep lazy", []), ("deep", ["-fno-plt", "-znow"])])
def test_deep_bound_calls_are_counted(tmp_path, way, flags):
    report = unchanged(tmp_path, [loader(), "apart", way, linked_plugin(*flags), "allocate"])
    assert calls.count(report, "cuMemAlloc") == 10 and "calls-bypassed" not in calls.notes(report)
    assert report["device"]["bytes"] == 2 * 11111
    harness.gpuprof("check", tmp_path, "calls.cuMemAlloc.count == 0", status=1)


def test_a_deep_bound_plugin_keeps_its_own_runtime(tmp_path, wheels):
    report = unchanged(tmp_path, [loader(), "apart", "deep lazy", wheels[0], "plugin_run", wheels[1]])
    assert calls.count(report, "cudaRuntimeGetVersion") == 2


@pytest.mark.parametrize("way, flags", [("namespace", []), ("deep", ["-nostartfiles"])])
def test_no_rule_passes_on_calls_that_cannot_be_seen(tmp_path, way, flags):
    report = unchanged(tmp_path, [loader(), "apart", way, linked_plugin(*flags), "allocate"])
    assert "calls-bypassed" in calls.notes(report)
    assert "dlmopen" in harness.gpuprof("check", tmp_path, "calls.cuMemAlloc.count == 0", status=2).stderr
