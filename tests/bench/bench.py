"""Measures gpuprof beside its peers, and says for each target whether it held.

Figures are medians, with the lowest and highest of n runs. The exit status is 0 also when a target is missed,
and 1 if a row could not be run to its end.
"""
import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import rows_calls
import rows_python
import rows_report
import rows_samples
import rows_start
from lab import Failed, Lab
from profilers import Gpuprof
from sheet import Missing, Sheet

ROWS: dict[str, Callable[[Lab, Sheet], None]] = {row.__name__.replace("_", "-"): row for row in (
    rows_calls.call, rows_calls.ioctl, rows_calls.gpu_ioctl, rows_calls.many_calls, rows_calls.kernels,
    rows_calls.gpu_trace, rows_calls.steps, rows_calls.exact,
    rows_calls.clock, rows_samples.sample, rows_samples.paused,
    rows_samples.stacks_48, rows_samples.stacks_256, rows_samples.disk,
    rows_samples.replay, rows_samples.libraries, rows_samples.idle, rows_python.python, rows_python.pytorch,
    rows_start.start, rows_start.children, rows_start.rings, rows_start.stated_cost, rows_report.report,
    rows_report.scale)}

EXAMPLES = """examples:
  make bench
  make bench ROWS='call start'
  make bench BENCH_ARGS='--repeats 1 --json figures.json' NSYS=/opt/nvidia/nsight-systems/bin/nsys
"""


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog=EXAMPLES,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to measure (default: all)")
    parser.add_argument("--list", action="store_true", help="name the rows")
    parser.add_argument("--repeats", type=int, default=sys.maxsize, metavar="N",
                        help="at most N runs a figure")
    parser.add_argument("--json", type=argparse.FileType("w"), metavar="FILE",
                        help="write every value here too")
    parser.add_argument("--build", type=Path, default=Path("build"), metavar="DIR",
                        help="the build to measure")
    chosen = parser.parse_args()
    for row in chosen.rows:
        if row not in ROWS:
            parser.error(f"'{row}' is not a row; choose among {', '.join(ROWS)}")
    if chosen.repeats < 1:
        parser.error("--repeats takes 1 or more")
    if not chosen.list and not (chosen.build / "tests/bench/meter").exists():
        parser.error(f"{chosen.build} does not hold the benchmarks' programs; run 'make bench'")
    return chosen


def describe_machine(lab: Lab) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    level = lab.report(Gpuprof(lab).record(["/bin/true"]))["sampler"]
    return (f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
            f"Linux {platform.release()}, {level} sampler, load {os.getloadavg()[0]:.1f}")


def measure(name: str, lab: Lab, sheet: Sheet) -> None:
    start = time.monotonic()
    sheet.begin(name, ROWS[name].__doc__ or "")
    try:
        ROWS[name](lab, sheet)
    except Missing as reason:
        sheet.put("> this row", f"not judged: {reason}", verdict="not judged")
    except (Failed, subprocess.TimeoutExpired) as failure:
        sheet.put("> this row", f"FAILED: {failure}", verdict="failed")
    print(f"  ({time.monotonic() - start:.0f} s)")


def sum_up(sheet: Sheet) -> None:
    print()
    for verdict in ("missed", "failed"):
        for line in sheet.with_verdict(verdict):
            print(f"{verdict}: {line['row']} {line['label']}")
    print(", ".join(f"{len(sheet.with_verdict(verdict))} {verdict}"
                    for verdict in ("held", "missed", "not judged", "failed")))


def main() -> int:
    chosen = options()
    if chosen.list:
        print("\n".join(f"{name:<12} {row.__doc__}" for name, row in ROWS.items()))
        return 0
    sheet = Sheet()
    machine = ""
    for name in chosen.rows or ROWS:
        with tempfile.TemporaryDirectory(prefix="gpuprof-bench-") as scratch:
            lab = Lab(chosen.build.resolve(), Path(scratch), chosen.repeats)
            if not machine:
                print(machine := describe_machine(lab))
            measure(name, lab, sheet)
    sum_up(sheet)
    if chosen.json:
        json.dump({"machine": machine, "lines": sheet.lines}, chosen.json, indent=1)
        chosen.json.close()
    return 1 if sheet.with_verdict("failed") else 0


if __name__ == "__main__":
    sys.exit(main())
