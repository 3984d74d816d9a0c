"""Installing: make install, the Debian package, a fresh clone, and an older glibc."""
import os
import platform
import re
import shutil
from pathlib import Path

import pytest

import cuda
import harness
import installed

pytestmark = pytest.mark.unsanitized("what is installed is the plain build")

# Lays throwaway layers, kept in $0, over the system's folders. It runs only in a private mount namespace.
THROWAWAY_SYSTEM = """
set -e
mount -t tmpfs layers "$0"
for folder in usr etc var; do
    mkdir "$0/$folder" "$0/$folder.work"
    mount -t overlay -o "lowerdir=/$folder,upperdir=$0/$folder,workdir=$0/$folder.work" overlay "/$folder"
done
exec "$@"
"""

# Installs with $INSTALL, hides the checkout, and does the main job with nothing but bare names.
BARE_NAMES = """
set -e
eval "$INSTALL" >&2
mount -t tmpfs hidden "$CHECKOUT"
LD_PRELOAD=libgpuprof.so ./workload
gpuprof check . 'calls.cuLaunchKernel.count == 100'
gpuprof record -o again -- ./workload
gpuprof check again 'calls.cuInit.count == 1'
man -w gpuprof-report uprofile
"""


def assert_bare_names_work(install, folder):
    if os.geteuid() != 0:
        pytest.skip("only root can write to a throwaway layer over /usr")
    cuda.tool("man")
    system = [*cuda.mount_namespace_prefix(), "sh", "-c", THROWAWAY_SYSTEM, cuda.scratch_folder()]
    probe = harness.run([*system, "true"], status=None)
    if probe.returncode != 0:
        pytest.skip(f"no overlay file system here: {probe.stderr.strip()}")
    env = {**installed.bring_workload(folder), **harness.OUTSIDE_MAKE, "INSTALL": install,
           "CHECKOUT": harness.ROOT, "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
    done = harness.run([*system, "sh", "-c", BARE_NAMES], cwd=folder, env=env)
    assert "cannot be preloaded" not in done.stderr
    assert "man1/gpuprof-report.1" in done.stdout


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if not path.is_dir()}


def test_an_installed_prefix_can_be_moved(tmp_path):
    said = harness.make("install", f"PREFIX={tmp_path}/first place").stdout
    assert "cannot hold a space" in said
    (tmp_path / "first place").rename(tmp_path / "moved")
    installed.assert_main_job_runs(tmp_path / "moved", tmp_path)


def test_a_symbolic_link_to_the_program_finds_the_other_parts(tmp_path):
    harness.make("install", "PREFIX=~/prefix", env={"HOME": tmp_path})
    (tmp_path / "gpuprof").symlink_to("prefix/bin/gpuprof")
    harness.run(["./gpuprof", "record", "--", cuda.WORKLOAD], cwd=tmp_path, env=cuda.standin())
    assert harness.total(harness.report(tmp_path)["calls"], "count", name="cuInit") == 1


def test_broken_libraries_in_the_search_path_disturb_nothing(tmp_path):
    installed.assert_ignores_libraries_in(installed.plant_broken_libraries(harness.BUILD, tmp_path),
                                          harness.BUILD, tmp_path)


def test_a_conda_environment_in_the_search_path_disturbs_nothing(tmp_path):
    installed.assert_ignores_libraries_in(installed.conda_environment() / "lib", harness.BUILD, tmp_path)


def test_the_path_of_the_library_can_be_asked_for(tmp_path):
    harness.make("install", f"PREFIX={tmp_path}/a b")
    done = harness.run([tmp_path / "a b/bin/gpuprof", "--library"])
    assert done.stdout == f"{tmp_path}/a b/lib/libgpuprof.so\n" and "cannot hold a space" in done.stderr
    (tmp_path / "a b/lib/libgpuprof.so").unlink()
    done = harness.run([tmp_path / "a b/bin/gpuprof", "--library"], status=2)
    assert done.stdout == "" and "install gpuprof again" in done.stderr


def test_destdir_stages_files_for_everyone_and_uninstall_removes_them(tmp_path):
    where = [f"DESTDIR={tmp_path}", "PREFIX=/opt/tools"]
    harness.make("install", *where, umask=0o077)
    files = files_under(tmp_path)
    assert Path("opt/tools/bin/uprofile") in files
    assert all(path.is_relative_to("opt/tools") for path in files)
    assert all(path.stat().st_mode & 0o004 for path in tmp_path.rglob("*"))
    (tmp_path / "opt/tools/bin/neighbour").touch()
    harness.make("uninstall", *where)
    assert files_under(tmp_path) == {Path("opt/tools/bin/neighbour")}


def test_a_system_install_needs_only_bare_names(tmp_path):
    assert_bare_names_work(f"make -s -o all -C '{harness.ROOT}' BUILD='{harness.BUILD}' install", tmp_path)


@pytest.fixture(scope="module")
def package():
    cuda.tool("dpkg-shlibdeps")
    return Path(harness.make("deb").stdout.strip().removeprefix("Built "))


def test_the_package_declares_what_it_links(package):
    fields = harness.run(["dpkg-deb", "--field", package]).stdout
    assert f"Version: {harness.gpuprof('--version').stdout.split()[1]}\n" in fields
    assert all(library in fields for library in ("libc6", "libzstd", "libjansson", "libunwind", "libpfm4"))


def test_the_unpacked_package_runs(package, tmp_path):
    harness.run(["dpkg-deb", "--extract", package, tmp_path / "root"])
    installed.assert_main_job_runs(tmp_path / "root/usr", tmp_path)


def test_the_installed_package_needs_only_bare_names(package, tmp_path):
    assert_bare_names_work(f"dpkg --force-unsafe-io --no-triggers --install '{package}'", tmp_path)


@pytest.mark.timeout(400)
def test_a_clone_installs_and_can_then_be_deleted(tmp_path):
    if not (harness.ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    clone = tmp_path / "clone"
    trusted = {"GIT_CONFIG_GLOBAL": tmp_path / "gitconfig"}
    trusted["GIT_CONFIG_GLOBAL"].write_text("[safe]\ndirectory = *\n")
    harness.run([cuda.tool("git"), "clone", "-q", "--depth=1", harness.ROOT.as_uri(), clone], env=trusted)
    jobs = len(os.sched_getaffinity(0))
    harness.run(["make", f"-j{jobs}", "CFLAGS=-O0", "install", f"PREFIX={tmp_path}/prefix"],
                cwd=clone, env=harness.OUTSIDE_MAKE, timeout=380)
    assert harness.run(["git", "status", "--porcelain"], cwd=clone).stdout == ""
    shutil.rmtree(clone)
    installed.assert_main_job_runs(tmp_path / "prefix", tmp_path)


def test_the_library_needs_nothing_but_this_glibc():
    needed = re.findall(r"NEEDED.*\[(.*)\.so", harness.run(["readelf", "-d", harness.LIBRARY]).stdout)
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libdl", "libpthread", "librt"}
    this_glibc = tuple(map(int, platform.libc_ver()[1].split(".")[:2]))
    assert installed.newest_glibc_needed(harness.LIBRARY) <= this_glibc


def test_the_library_builds_against_and_runs_on_glibc_2_28(tmp_path):
    sysroot = installed.old_glibc()
    old = tmp_path / "old"
    harness.make("-j2", "library", f"BUILD={old}", f"SYSROOT={sysroot}", "WERROR=-Werror", timeout=110)
    assert installed.newest_glibc_needed(old / "lib/libgpuprof.so") <= (2, 28)

    # An old host, with the old loader. The collector is this machine's.
    shutil.copytree(harness.BUILD / "libexec", old / "libexec")
    (loader,) = (sysroot / "lib64").glob("ld-linux*")
    link = ["cc", "-O2", f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64",
            *cuda.include_flags()]
    harness.run([*link, "-shared", "-fPIC", "-DDRIVER", harness.PROGRAMS / "standin/old_glibc.c",
                 "-o", tmp_path / "libcuda.so.1"])
    harness.run([*link, harness.PROGRAMS / "standin/old_glibc.c", "-ldl", "-pthread", "-o", tmp_path / "host",
                 f"-Wl,--dynamic-linker={loader},--disable-new-dtags,-rpath={sysroot}/lib64:{tmp_path}"])
    for level in {cuda.levels()[0], "timer"}:
        env = {"LD_PRELOAD": old / "lib/libgpuprof.so", "GPUPROF_SAMPLER": level}
        assert harness.run(["./host"], cwd=tmp_path, env=env).stdout == "2.28\n"
        (site,) = harness.rows(harness.report(tmp_path)["sites"], name="cuInit")
        assert "initialise" in site["stack"]
