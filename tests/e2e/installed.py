"""What must hold of gpuprof under any prefix, however it came there."""
import platform
import re
import shutil
from pathlib import Path

import pytest

import cuda
import harness

PROGRAMS = ("bin/gpuprof", "libexec/gpuprof/gpuprof-collector")


def conda_environment():
    """One with other builds of the libraries that gpuprof links."""
    folder = cuda.TOOLS / f"dist-{platform.machine()}"
    if not folder.exists():
        pytest.skip("conda-forge's libraries for glibc 2.28 are absent: run `scripts/bootstrap --only dist`")
    return folder


def old_glibc():
    return conda_environment() / f"{platform.machine()}-conda-linux-gnu/sysroot"


def newest_glibc_needed(binary):
    versions = re.findall(r"GLIBC_(\d+)\.(\d+)", harness.run(["readelf", "-V", binary]).stdout)
    return max((int(major), int(minor)) for major, minor in versions)


def loaded_libraries(binaries, env=None):
    listing = harness.run(["ldd", *binaries], env=env).stdout
    return {name: Path(path) for name, path in re.findall(r"(\S+) => (.+) \(0x", listing)}


def bring_workload(folder):
    shutil.copy(cuda.WORKLOAD, folder)
    shutil.copy(harness.STANDIN / "libcuda.so.1", folder)
    return {"LD_LIBRARY_PATH": folder}


def assert_main_job_runs(prefix, folder, env=None):
    env = {**bring_workload(folder), **(env or {})}
    harness.run(["./workload"], cwd=folder, env={**env, "LD_PRELOAD": prefix / "lib/libgpuprof.so"})
    gpuprof = prefix / "bin/gpuprof"
    harness.run([gpuprof, "record", "-o", "again", "--", "./workload"], folder, env)
    for recording in (".", "again"):
        harness.run([gpuprof, "check", recording, "calls.cuLaunchKernel.count == 100"], folder, env)
    assert "cuLaunchKernel" in harness.run([gpuprof, "report"], folder, env).stdout


def plant_broken_libraries(prefix, folder):
    """Plants each library that gpuprof's programs load, and a profiled program does not."""
    hosts = loaded_libraries([cuda.WORKLOAD, prefix / "lib/libgpuprof.so"], cuda.standin())
    names = loaded_libraries([prefix / program for program in PROGRAMS]).keys() - hosts.keys()
    assert {"libdw.so.1", "libzstd.so.1", "libm.so.6"} <= names
    (folder / "broken").mkdir()
    for name in names:
        (folder / "broken" / name).write_text("not a library")
    return folder / "broken"


def assert_ignores_libraries_in(libraries, prefix, folder):
    env = {"LD_LIBRARY_PATH": f"{libraries}:{folder}"}
    assert (libraries / "libdw.so.1").exists()
    programs = [prefix / program for program in PROGRAMS]
    assert loaded_libraries(programs, env) == loaded_libraries(programs)
    assert_main_job_runs(prefix, folder, env)
    for launcher in (["env", f"LD_PRELOAD={prefix}/lib/libgpuprof.so"], [programs[0], "record", "--"],
                     [programs[0], "stat", "--"]):
        said = harness.run([*launcher, "printenv", "LD_LIBRARY_PATH"], folder, env).stdout
        assert said.splitlines()[0] == env["LD_LIBRARY_PATH"]
