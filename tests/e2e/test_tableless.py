"""Code without unwind tables: assembly, Go, and what compilers make at run time."""
import os
from pathlib import Path

import pytest

import cuda
import harness
import stacks

LEVELS = ("user", "timer")
JAVASCRIPT = """function inner() { let s = 0; for (let i = 0; i < 3e8; i++) s ^= i; return s }
function outer() { return inner() + 1 }
outer()
for (let i = 0; i < 50; i++) JSON.stringify([...Array(3000).keys()].map(x => ({x})))"""


def tableless():
    return harness.compiled("unwind/tableless.c")


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("shape, frames", [
    ("pushes", ("main", "repeat", "pushes", "stores")),
    ("realigns", ("main", "repeat", "realigns")),
    ("deep", ("main", *["deep"] * 129, "repeat", "pushes", "stores")),
])
def test_assembly_is_unwound_by_its_prologue(tmp_path, level, shape, frames):
    found = stacks.recorded(tmp_path, level, tableless(), shape, 200)
    assert stacks.share_under(found, frames[-1], *frames) >= stacks.LEAST_WHOLE


def test_a_return_address_needs_a_call_before_it(tmp_path):
    found = stacks.recorded(tmp_path, "timer", tableless(), "misleads", 200)
    assert stacks.share_under(found, "misleads", "[cut]", "misleads") > 0.95
    assert stacks.share(found, "decoy") == 0


def test_a_goroutine_is_whole(tmp_path):
    harness.run([cuda.tool("go"), "build", "-o", "spin", harness.PROGRAMS / "unwind/spin.go"], tmp_path,
                {"GOCACHE": harness.BUILD / "tests/go-cache"})
    found = stacks.recorded(tmp_path, "user", "sh", "-c", "./spin; true")
    assert stacks.share_under(found, "main.leaf", "main.main", "main.middle", "main.leaf") > 0.95
    assert stacks.share_under(found, "main.leaf", "[cut]") < 0.05


def assert_both_names(found):
    for name in ("first one", "second"):
        assert stacks.share(found, "main", "generated", "repeat", name) > 0.3
    assert stacks.share(found, "sec") == stacks.share(found, "wraps") == 0


@pytest.mark.parametrize("level", LEVELS)
def test_a_perf_map_is_read_as_it_grows(tmp_path, level):
    assert_both_names(stacks.recorded(tmp_path, level, tableless(), "generated", 250))


def test_a_perf_map_is_found_in_a_container(tmp_path):
    script = f"exec 3<{tableless()} && mount -t tmpfs none /tmp && /proc/self/fd/3 generated 250; true"
    command = [*cuda.mount_namespace_prefix(), "unshare", "--pid", "--fork", "sh", "-c", script]
    assert_both_names(stacks.recorded(tmp_path, "user", *command))


@pytest.mark.parametrize("flaw", ["foreign", "link"])
def test_a_perf_map_must_be_the_users_own_file(tmp_path, flaw):
    if flaw == "foreign" and os.getuid() != 0:
        pytest.skip("only root can give a file away")
    found = stacks.recorded(tmp_path, "timer", tableless(), "generated", 100, flaw,
                            LINK_TARGET=tmp_path / "map")
    assert stacks.share(found, "[jit]") > 0.7
    assert stacks.share(found, "first one") == stacks.share(found, "second") == 0


def recorded_with_map(folder, *command):
    try:
        return stacks.recorded(folder, "user", "sh", "-c", 'echo $$ >pid; exec "$@"', "sh", *command)
    finally:
        if (folder / "pid").exists():
            Path(f"/tmp/perf-{int((folder / 'pid').read_text())}.map").unlink(missing_ok=True)


def test_nodes_functions_are_named(tmp_path):
    found = recorded_with_map(tmp_path, cuda.tool("node"), "--perf-basic-prof",
                              "--interpreted-frames-native-stack", "-e", JAVASCRIPT)
    inner = {stack: share for stack, share in found.items() if "inner " in stack}
    assert sum(inner.values()) > 0.3
    assert sum(share for stack, share in inner.items()
               if "outer " in stack and "[cut]" not in stack) > 0.95 * sum(inner.values())
    assert stacks.share(found, "[cut]") < 0.03
