"""Runs gpuprof, and the programs that it records, as a user would."""
import hashlib
import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUPROF_TEST_BUILD", ROOT / "build"))
GPUPROF = BUILD / "bin/gpuprof"
UPROFILE = BUILD / "bin/uprofile"
LIBRARY = BUILD / "lib/libgpuprof.so"
STANDIN = BUILD / "tests/standin"
SANITIZED = bool(os.environ.get("GPUPROF_TEST_SANITIZED"))
EMULATED = bool(os.environ.get("TEST_IS_EMULATED"))
PROGRAMS = ROOT / "tests/programs"
OUTSIDE_MAKE = dict.fromkeys(["MAKEFLAGS", "MFLAGS", "MAKELEVEL", "PREFIX", "DESTDIR"])


def environment(extra=None):
    """The caller's environment without anything that steers gpuprof. A value of None unsets."""
    steering = ("GPUPROF_", "LD_PRELOAD", "NO_COLOR", "OMPI_", "PMI", "SLURM_")
    merged = {name: value for name, value in os.environ.items() if not name.startswith(steering)
              or name == "GPUPROF_TOOLS"}
    merged.update(extra or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(command, cwd=None, env=None, status=0, timeout=60, **options):
    """Runs a command and checks its exit status, unless status is None."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([str(word) for word in command], cwd=cwd, env=environment(env), timeout=timeout,
                          capture_output=True, text=True, errors="backslashreplace", **options)
    assert status is None or done.returncode == status, (
        f"{command} ended with {done.returncode}, not {status}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}")
    return done


def gpuprof(*arguments, **options):
    return run([GPUPROF, *arguments], **options)


def make(*arguments, env=None, **options):
    """Runs make on the build under test, which it takes as it is."""
    return run(["make", "-s", "-o", "all", "-o", "standin", f"BUILD={BUILD}", *arguments], cwd=ROOT,
               env={**OUTSIDE_MAKE, **(env or {})}, **options)


def preloaded(command, cwd, env=None, **options):
    """Runs a command under LD_PRELOAD, which leaves its recording in cwd."""
    return run(command, cwd=cwd, env={"LD_PRELOAD": LIBRARY, **(env or {})}, **options)


def report(path, *arguments, analyzer=GPUPROF):
    return json.loads(run([analyzer, "report", "--json", *arguments, path]).stdout)


def rows(table, **wanted):
    return [row for row in table if all(row[key] == value for key, value in wanted.items())]


def total(table, key, **wanted):
    return sum(row[key] for row in rows(table, **wanted))


def compiled(source, *flags, compiler="cc"):
    """Builds tests/programs/SOURCE, once for each content and flags, and returns the program."""
    path = PROGRAMS / source
    flags = [str(flag) for flag in flags]
    inputs = [path, *sorted(path.parent.glob("*.h"))]
    digest = hashlib.sha1(b"".join(map(Path.read_bytes, inputs)) + repr([compiler, flags]).encode())
    program = BUILD / "tests/programs" / digest.hexdigest()[:12] / path.stem
    if not program.exists():
        program.parent.mkdir(parents=True, exist_ok=True)
        partial = program.with_suffix(f".{os.getpid()}")
        run([compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread", path, "-o", partial, *flags])
        partial.rename(program)
    return program


def shared_file(relative):
    """A file of the third-party data that is kept beside the checkout."""
    path = ROOT.parent / "shared" / relative
    if not path.exists():
        pytest.skip(f"the third-party data ../shared/{relative} is absent")
    return path
