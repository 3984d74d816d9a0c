"""Source lines and inlined functions, from debug information."""
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import cuda
import harness
import stacks

CHAIN = ("main", "tensor::caller()", "tensor::holder()", "tensor::both(long)")


def inlined(*flags, compiler="c++"):
    return harness.compiled("unwind/inlined.cc", "-Wl,--build-id", *flags, compiler=cuda.tool(compiler))


def instructions(folder):
    return json.loads(harness.gpuprof("prof", "--pcs", "--json", folder).stdout)["counters"][0]["rows"]


def lines_by_addr2line(program, rows):
    """The percentage of samples that has each line anywhere among its inlined frames."""
    totals = Counter()
    for row in rows:
        text = harness.run([cuda.tool("addr2line"), "-i", "-e", program, row["pc"]]).stdout
        for line in set(re.findall(r"inlined\.cc:([1-9]\d*)", text)):
            totals[int(line)] += row["percent"]
    return totals


@pytest.mark.parametrize("compiler, flags", [
    ("c++", "-gdwarf-5"), ("c++", "-flto -gdwarf-4"), ("clang++", "-gdwarf-4"),
])
def test_lines_agree_with_addr2line(tmp_path, compiler, flags):
    program = inlined(*flags.split(), compiler=compiler)
    found = stacks.recorded(tmp_path, "user", program)
    for factor in (3, 5):
        assert stacks.share(found, *CHAIN, f"tensor::Scale<{factor}>::apply(long)") > 0.1
    held = [row for row in instructions(tmp_path) if row["function"] == "tensor::holder()"]
    assert sum(row["percent"] for row in held) > 80
    ours = Counter()
    for row in harness.report(tmp_path)["lines"]:
        if Path(row["file"]).name == "inlined.cc" and row["function"] not in CHAIN[:2]:
            ours[row["line"]] += row["total_percent"]
    assert dict(ours) == pytest.approx(dict(lines_by_addr2line(program, held)))


@pytest.mark.parametrize("packing", ["none", "zlib"])
def test_a_separate_debug_file_gives_inlined_functions(tmp_path, packing):
    harness.run(["objcopy", "--only-keep-debug", f"--compress-debug-sections={packing}", inlined(),
                 "a.debug"], tmp_path)
    harness.run(["objcopy", "--strip-debug", "--add-gnu-debuglink=a.debug", inlined(), "a"], tmp_path)
    assert stacks.share(stacks.recorded(tmp_path, "timer", "./a"), *CHAIN) > 0.7


def test_too_much_debug_information_is_skipped_with_a_note(tmp_path):
    with open(tmp_path / "zeros", "wb") as zeros:
        zeros.truncate(65 << 20)
    harness.run(["objcopy", "--add-section", ".debug_macinfo=zeros", inlined(), "large"], tmp_path)
    harness.run(["objcopy", "--compress-debug-sections=zlib", "large"], tmp_path)
    found = stacks.recorded(tmp_path, "timer", "./large")
    assert stacks.share(found, "main", "tensor::holder()") > 0.8
    assert "debug-info-skipped" in [note["id"] for note in harness.report(tmp_path)["notes"]]


def test_damaged_debug_information_costs_no_sample(tmp_path):
    harness.run(["objcopy", "--dump-section", ".debug_info=info", inlined(), "a"], tmp_path)
    info, chance = bytearray((tmp_path / "info").read_bytes()), random.Random(1)
    for _ in range(len(info) // 50):
        info[chance.randrange(64, len(info))] = chance.randrange(256)
    (tmp_path / "info").write_bytes(info)
    harness.run(["objcopy", "--update-section", ".debug_info=info", "a"], tmp_path)
    assert stacks.share(stacks.recorded(tmp_path, "timer", "./a"), "tensor::holder()") > 0.8


@pytest.mark.parametrize("level", ["user", "timer"])
def test_the_outer_frames_of_a_deep_stack_have_lines(tmp_path, level):
    stacks.recorded(tmp_path, level, harness.compiled("unwind/tableless.c"), "deep", 300)
    assert harness.total(harness.report(tmp_path)["lines"], "total_percent", function="main") > 90
