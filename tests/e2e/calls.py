"""What the tests of interception share."""
import contextlib
import subprocess
import time

import cuda
import guest
import harness


def driver():
    return cuda.program("calls/driver.c")


def runtime(link):
    return cuda.program("calls/runtime.c", link=link)


def loader():
    return cuda.program("calls/loader.c", link="none")


def library(*flags):
    return cuda.program("calls/plugin.c", "-shared", "-fPIC", *flags, link="none")


def record(folder, command, status=0, prefix=(), env=None, **settings):
    """Runs a command on the stand-in. Returns its output and its report."""
    done = cuda.preloaded(command, folder, {**cuda.standin(**settings), **(env or {})}, prefix, status=status)
    return done.stdout, (guest.final_report if status < 0 else harness.report)(folder)


def count(report, name, **wanted):
    return harness.total(report["calls"], "count", name=name, **wanted)


def counts(report):
    return {name: count(report, name) for name in {row["name"] for row in report["calls"]}}


def by_phase(report, name):
    """A call's counts, none of which may be an estimate."""
    rows = harness.rows(report["calls"], name=name)
    assert not any(row["interpolated"] for row in rows)
    return {row["phase"]: row["count"] for row in rows}


def notes(report):
    return {note["id"] for note in report["notes"]}


@contextlib.contextmanager
def running(folder, command, prefix=(), env=None, **settings):
    variables = cuda.assignments({"LD_PRELOAD": harness.LIBRARY, **cuda.standin(**settings), **(env or {})})
    with subprocess.Popen([str(word) for word in [*prefix, *variables, *command]], cwd=folder, text=True,
                          env=harness.environment(), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def report_when(folder, condition):
    """Reads a live recording until it shows something."""
    deadline = time.monotonic() + 60
    while not condition(report := harness.report(folder)):
        assert time.monotonic() < deadline, report
        time.sleep(0.1)
    return report
