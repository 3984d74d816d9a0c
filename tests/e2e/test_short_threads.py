"""Threads and processes that end within a sampling period get their share, or the share is not judged."""
import pytest

import cuda
import harness
import tolerance
from harness import total


def record(folder, level, kind, count):
    """Returns the true share of short_work, beside long_work, and the report."""
    program = harness.compiled("sampler/workers.c")
    done = harness.preloaded([program, kind, count], folder, cuda.need_level(level))
    short_ns, long_ns = map(int, done.stdout.split())
    return 100 * short_ns / (short_ns + long_ns), harness.report(folder)


@pytest.mark.parametrize("kind", ["threads", "processes"])
@pytest.mark.parametrize("level", ["system", "timer"])
@tolerance.retried
def test_short_work_has_its_share(tmp_path, level, kind):
    true_percent, report = record(tmp_path, level, kind, 500)
    short, long = (total(report["functions"], "total_percent", name=name)
                   for name in ("short_work", "long_work"))
    tolerance.near(100 * short / (short + long), true_percent, 8, "short_work's share")
    # Nothing is sampled twice.
    assert report["event"]["weight"] < 1.25 * report["cpu_ns"]


@pytest.mark.parametrize("level", ["system", "kernel", "user", "timer"])
def test_no_level_passes_a_rule_that_short_threads_break(tmp_path, level):
    record(tmp_path, level, "threads", 300)
    done = harness.gpuprof("check", tmp_path, "functions.short_work.total < 10%", status=None)
    assert done.returncode == 1 or (level in ("kernel", "user") and "in no sample" in done.stderr), done
