"""What AArch64 does in its own way."""
import shutil
from pathlib import Path

import pytest

import calls
import cuda
import harness
import stacks


def test_arguments_pass_untouched_while_branch_targets_are_enforced(tmp_path):
    source = "calls/passing_aarch64.c"
    runtime = cuda.program(source, "-DRUNTIME", "-shared", "-fPIC",
                           "-Wl,-soname,libcudart.so.12,--default-symver", link="none")
    shutil.copy(runtime, tmp_path / "libcudart.so.12")
    done = harness.preloaded([cuda.program(source, runtime, link="none")], tmp_path,
                             {"LD_LIBRARY_PATH": tmp_path})
    assert done.stdout == ("guarded\n" if " bti" in Path("/proc/cpuinfo").read_text() else "")
    report = harness.report(tmp_path)
    for name in ("cudaCreateChannelDesc", "cudaFutureVectors", "cudaMemset3D"):
        assert calls.count(report, name) == 100
    assert harness.total(report["copies"], "bytes") == 100 * 3 * 5 * 7


@pytest.mark.parametrize("level", cuda.LEVELS)
@pytest.mark.parametrize("shape, size, frames", [
    ("deep", 256, ("main", "deep", *["descend"] * 256, "leaf")),
    ("in_handler", "framed", ("main", "in_handler")),
])
def test_signed_return_addresses_are_followed(tmp_path, level, shape, size, frames):
    program = harness.compiled("unwind/shapes.c", "-mbranch-protection=pac-ret+leaf+b-key", "-ldl")
    found = stacks.recorded(tmp_path, level, program, shape, 200, size)
    assert stacks.share_under(found, "leaf", *frames) >= stacks.LEAST_WHOLE


def test_nvidias_runtime_on_nvidias_driver(tmp_path):
    folder = Path("/usr/lib/aarch64-linux-gnu/nvidia/current")
    if not folder.exists():
        pytest.skip("Debian's libcuda1 and libcudart11.0 are not installed")
    program = cuda.program("calls/no_device.c", "-l:libcudart.so.11.0", link="none")
    prefix = cuda.private_dev_prefix()
    driver = {"LD_LIBRARY_PATH": folder, "CUDA_MPS_PIPE_DIRECTORY": tmp_path}
    alone = harness.run([*prefix, *cuda.assignments(driver), program]).stdout
    assert cuda.preloaded([program], tmp_path, driver, prefix).stdout == alone and alone.endswith("\n16\n")
    report = harness.report(tmp_path)
    init, = harness.rows(report["calls"], name="cuInit")
    assert (init["count"], init["errors"]) == (1, 1)
    stack = harness.rows(report["sites"], name="cuInit")[0]["stack"]
    assert stack[0] == "_start" and stack.index("main") < stack.index("cudaSetDevice")
    assert calls.count(report, "cuGetProcAddress") > 100
