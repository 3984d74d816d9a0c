"""The archive and the wheel. `make test-dist` runs these, with a stand-in that is built for glibc 2.28."""
import json
import os
import platform
import re
import shutil
import sys

import pytest

import cuda
import harness
import installed

VERSION = harness.gpuprof("--version").stdout.split()[1]
NAME = f"gpuprof-{VERSION}-linux-{platform.machine()}"
ARCHIVE = harness.BUILD.parent / f"{NAME}.tar.gz"
WHEEL = harness.BUILD.parent / f"gpuprof-{VERSION}-py3-none-manylinux_2_28_{platform.machine()}.whl"
GLIBC = ("ld-*", "libc[.-]*", "libm[.-]*", "libdl[.-]*", "librt[.-]*", "libpthread[.-]*")
PREFIX = f"/home/someone/{NAME}"

# The root has no shell and no env. This runs in a private mount namespace.
ENTER = """
import json, os, subprocess, sys
root, user, variables, *command = sys.argv[1:]
for folder in ("/proc", "/sys", "/dev"):
    subprocess.run(["mount", "--rbind", folder, root + folder], check=True)
os.chroot(root)
os.chdir("/tmp")
if user:
    os.setgroups([])
    os.setgid(int(user))
    os.setuid(int(user))
os.execve(command[0], command, json.loads(variables))
"""


def unpack(folder):
    folder.mkdir(parents=True, exist_ok=True)
    harness.run(["tar", "-xzf", ARCHIVE, "-C", folder])
    assert [path.name for path in folder.iterdir()] == [NAME]
    return folder / NAME


def files_under(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("unpacked"))


class BareRoot:
    """glibc 2.28, the archive and the workload, for a user who owns none of them."""

    def __init__(self, root):
        self.root = root
        for folder in ("lib64", "proc", "sys", "dev", "tmp", "app"):
            (root / folder).mkdir(parents=True)
        (root / "lib").symlink_to("lib64")
        for pattern in GLIBC:
            for path in (installed.old_glibc() / "lib64").glob(f"{pattern}so*"):
                shutil.copy(path, root / "lib64")
        installed.bring_workload(root / "app")
        harness.run(["chmod", "-R", "a+rX", root])
        (root / "tmp").chmod(0o1777)
        unpack(root / "home/someone")

    def run(self, *command, status=0, timeout=60, **variables):
        user = cuda.NOBODY if cuda.normal_user_prefix() else ""
        variables = json.dumps({"LD_LIBRARY_PATH": "/app", **variables})
        return harness.run([*cuda.mount_namespace_prefix(), sys.executable, "-c", ENTER, self.root, user,
                            variables, *command], status=status, timeout=timeout)

    def gpuprof(self, *arguments, **options):
        return self.run(f"{PREFIX}/bin/gpuprof", *arguments, **options).stdout


@pytest.fixture
def bare(tmp_path):
    return BareRoot(tmp_path / "root")


def test_the_archive_is_small_and_holds_what_make_install_does(prefix, tmp_path):
    assert ARCHIVE.stat().st_size <= 10_000_000
    harness.run(["scripts/install", harness.BUILD, "/", tmp_path], cwd=harness.ROOT)
    assert files_under(tmp_path).items() <= files_under(prefix).items()


def test_the_archive_traces_with_glibc_2_28_alone(bare):
    shutil.copy(harness.STANDIN / "tools/libcupti.so.12", bare.root / "app")
    shutil.copy(harness.STANDIN / "tools/libnvidia-ml.so.1", bare.root / "app")
    bare.gpuprof("record", "--gpu=status,trace", "/app/workload", GPUPROF_CUPTI="/app/libcupti.so.12")
    bare.gpuprof("check", ".", "kernels.stream_add.gpu_ns == 100us", "gpus.memory_bytes == 1GiB")


def test_nothing_needs_more_than_glibc_2_28(prefix):
    binaries = [prefix / path for path, content in files_under(prefix).items() if content[:4] == b"\x7fELF"]
    assert max(map(installed.newest_glibc_needed, binaries)) <= (2, 28)
    outside = [path for path in installed.loaded_libraries(binaries).values() if prefix not in path.parents]
    assert [path for path in outside if not any(map(path.match, GLIBC))] == []


def test_each_library_has_its_notice_and_the_lgpl_ones_are_shared(prefix):
    notices = dict(part.split("\n", 1) for part in
                   (prefix / "share/doc/gpuprof/NOTICES").read_text().split("\n======== ")[1:])
    for name in [*os.listdir(prefix / "lib/gpuprof"), "libarchive.a"]:
        ((heading, notice),) = (item for item in notices.items() if name in item[0].split())
        assert "source package" in heading or "\nsource: http" in notice
        assert "copyright" in notice.lower() and len(notice) > 800
    kinds = {}
    for program in installed.PROGRAMS:
        for kind, name in re.findall(r" (\w) (\w+)", harness.run(["nm", prefix / program]).stdout):
            kinds.setdefault(name, set()).add(kind)
    for name in ("elf_begin", "dwarf_begin_elf", "rust_demangle_callback", "cplus_demangle_v3_callback"):
        assert kinds[name] == {"U"}


@pytest.mark.parametrize("level", ["user", "timer"])
def test_a_normal_user_records_and_reports_with_glibc_2_28_alone(bare, level):
    assert "version 2.28" in bare.run("/lib64/libc.so.6").stdout
    library = bare.gpuprof("--library").strip()
    assert library == f"{PREFIX}/lib/libgpuprof.so"
    bare.run("/app/workload", LD_PRELOAD=library, STANDIN_COST="cuInit=100ms",
             **cuda.need_level(level, normal_user=True))
    assert {path.stat().st_uid for path in (bare.root / "tmp").iterdir()} == {os.geteuid() or cuda.NOBODY}
    report = json.loads(bare.gpuprof("report", "--json"))
    assert harness.total(report["calls"], "count", name="cuLaunchKernel") == 100
    (site,) = harness.rows(report["sites"], name="cuInit")
    assert "main" in site["stack"]
    sampled = bare.gpuprof("export", "--format", "folded")
    assert ";main;open_device;cuInit" in sampled


def test_the_other_commands_run_with_glibc_2_28_alone(bare):
    bare.gpuprof("record", "-o", "run", "--", "/app/workload")
    bare.gpuprof("check", "run", "calls.cuInit.count == 1")
    assert "cuInit" in bare.gpuprof("compare", "run", "run")
    for form in ("html", "pprof"):
        bare.gpuprof("export", "--format", form, "-o", form, "run")
        assert (bare.root / "tmp" / form).stat().st_size > 100
    assert "task-clock" in bare.gpuprof("list")
    assert "skx::" in bare.run(f"{PREFIX}/bin/gpuprof", "list", "--all", LIBPFM_FORCE_PMU="skx").stdout
    assert "ampler" in bare.gpuprof("doctor")
    profiled = bare.run(f"{PREFIX}/bin/uprofile", "/app/workload", STANDIN_COST="cuInit=100ms")
    assert "workload" in profiled.stdout + profiled.stderr


def test_the_self_test_runs_with_glibc_2_28_alone(bare):
    said = bare.gpuprof("selftest", status=None, timeout=110)
    marks = re.findall(r"^(pass|fail|skip) +(\S+) +(\S+)", said, re.MULTILINE)
    for level in cuda.levels(normal_user=True):
        for check in ("result", "calls", "memory", "stacks", "report"):
            assert ("pass", level, check) in marks, said
    assert {"pytorch", "nvcc"} <= {part for mark, part, _ in marks if mark == "skip"}, said


def test_the_self_test_says_when_there_is_no_driver(bare):
    done = bare.run(f"{PREFIX}/bin/gpuprof", "selftest", status=2, LD_LIBRARY_PATH="")
    assert "libcuda.so.1" in done.stdout + done.stderr


def test_it_runs_from_a_path_with_a_space_through_a_link(tmp_path):
    (tmp_path / "gpuprof").symlink_to(unpack(tmp_path / "my tools") / "bin/gpuprof")
    harness.run(["./gpuprof", "record", "--", "./workload"], tmp_path, installed.bring_workload(tmp_path))
    harness.run(["./gpuprof", "check", ".", "calls.cuInit.count == 1"], tmp_path)


def test_broken_libraries_in_the_search_path_disturb_nothing(prefix, tmp_path):
    broken = installed.plant_broken_libraries(prefix, tmp_path)
    installed.assert_ignores_libraries_in(broken, prefix, tmp_path)


def test_a_conda_environment_in_the_search_path_disturbs_nothing(prefix, tmp_path):
    installed.assert_ignores_libraries_in(installed.conda_environment() / "lib", prefix, tmp_path)


def test_pip_installs_the_same_files_and_removes_them(prefix, tmp_path):
    venv = tmp_path / "venv"
    harness.run([sys.executable, "-m", "venv", venv])
    pip = [venv / "bin/pip", "--isolated", "--disable-pip-version-check"]
    harness.run([*pip, "install", "--no-index", WHEEL])
    for path, content in files_under(prefix).items():
        assert (venv / path).read_bytes() == content
    assert harness.run([venv / "bin/gpuprof", "--library"]).stdout == f"{venv}/lib/libgpuprof.so\n"
    assert "Usage: uprofile" in harness.run([venv / "bin/uprofile", "--help"]).stdout
    installed.assert_main_job_runs(venv, tmp_path)
    harness.run([*pip, "uninstall", "--yes", "gpuprof"])
    assert [path for path in files_under(prefix) if (venv / path).exists()] == []
