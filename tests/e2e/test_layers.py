"""The check of the includes' direction, through make, on a copy of the source."""
import shutil

import pytest

import harness

pytestmark = pytest.mark.unsanitized("this is a script")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    copy = tmp_path_factory.mktemp("layers")
    for folder in ("analyzer", "include", "preload", "scripts"):
        shutil.copytree(harness.ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("node_modules"))
    shutil.copy(harness.ROOT / "Makefile", copy)
    return copy


def lint(checkout, status):
    command = ["make", "-s", "lint-layers", "FILES=include"]
    return harness.run(command, cwd=checkout, env=harness.OUTSIDE_MAKE, status=status).stderr


def test_the_source_keeps_its_layers_and_make_lint_checks_them(checkout):
    assert lint(checkout, 0) == ""
    plan = harness.make("-n", "lint", "FILES=docs/internals/format.md", "MISSING=").stdout
    assert "scripts/check-layers" in plan


def test_each_wrong_include_is_named(checkout):
    wrong = {
        "preload/collector/sys/upwards.c": '"session/collector.h"',
        "preload/collector/unwind/sibling.h": '"output/writer.h"',
        "preload/collector/sources/timer/other_source.c": '"sources/perf/sampler.h"',
        "preload/collector/sources/new/angled.c": "<daemon/modes.h>",
        "preload/collector/session/relative.c": '"../daemon/modes.h"',
        "preload/collector/daemon/other_tree.c": '"../../hooks/core/host.h"',
        "preload/hooks/core/circle.c": '"calls/tally.h"',
        "include/gp_reaching.h": '"../preload/hooks/core/host.h"',
    }
    added = {**wrong, "preload/collector/daemon/commands/downwards.c": '"sources/perf/sampler.h"',
             "preload/collector/undeclared/stray.c": "<stdio.h>"}
    for name, header in added.items():
        (checkout / name).parent.mkdir(exist_ok=True)
        (checkout / name).write_text(f"\n#include {header}\n")
    said = lint(checkout, 2).splitlines()
    for name in added:
        (checkout / name).unlink()
    named = {line.split(": ")[0] for line in said if " may not include " in line}
    assert named == {f"{name}:2" for name in wrong}
    assert "preload/collector/undeclared/stray.c: its folder is in no layer" in said
