"""The surroundings that tests run programs in: drivers, compilers and privileges.

Whatever this machine lacks skips the test, with the reason. Functions named *_prefix return words to put
before a command; see docs/internals/testing.md.
"""
import atexit
import collections
import errno
import functools
import os
import shutil
import struct
import tempfile
from pathlib import Path

import pytest

import harness

WORKLOAD = harness.BUILD / "tests/demo/workload"
LEVELS = ("system", "kernel", "user", "timer")
NOBODY = 65534
TOOLS = Path(os.environ.get("GPUPROF_TOOLS")
             or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "gpuprof")

# Replaces /dev with the harmless nodes, plus a plain file for each name in $1.
PRIVATE_DEV = """
set -e
mount -t tmpfs -o mode=755 private "$0"
for node in null zero full random urandom; do : >"$0/$node"; mount --bind "/dev/$node" "$0/$node"; done
for node in $1; do mkdir -p "$(dirname "$0/$node")"; : >"$0/$node"; chmod 666 "$0/$node"; done
mkdir -m 1777 "$0/shm"
ln -s /proc/self/fd "$0/fd"
mount --rbind "$0" /dev
shift
exec "$@"
"""


def scratch_folder():
    """A folder that every user can reach and write to, removed when the tests end."""
    folder = Path(tempfile.mkdtemp(prefix="gpuprof-test-"))
    folder.chmod(0o777)
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def assignments(env):
    """Words that set variables for the last command alone, so that the prefixes are not recorded."""
    return ["env", *(f"{name}={value}" for name, value in env.items())]


@functools.cache
def include_flags():
    folder = harness.run([harness.ROOT / "scripts/find-cuda-headers"]).stdout.strip()
    return () if folder == "/usr/include" else ("-isystem", folder)


def program(source, *flags, link="driver", compiler="cc"):
    """Builds tests/programs/SOURCE for the stand-in. link: driver, shared, static, or none (for dlopen)."""
    libraries = {"driver": ["-lcuda"], "shared": ["-lcudart"], "none": [],
                 "static": [harness.STANDIN / "libcudart_static.a"]}[link]
    return harness.compiled(source, *include_flags(), f"-I{harness.ROOT}/tests/standin",
                            f"-L{harness.STANDIN}", *libraries, *flags, "-ldl", compiler=compiler)


def standin(**settings):
    """The stand-in's environment: standin(cost="cuInit=20ms", reserve_mb=64) sets STANDIN_COST and so on."""
    return {"LD_LIBRARY_PATH": harness.STANDIN,
            **{f"STANDIN_{name.upper()}": value for name, value in settings.items()}}


def tally(path):
    """The stand-in's own count of each call, from the file that standin(tally=path) had it write."""
    counts = collections.Counter()
    for count, _, name in struct.iter_unpack("Qi116s", Path(path).read_bytes()):
        counts[name.rstrip(b"\0").decode().removesuffix("_v2")] += count
    return +counts


@functools.cache
def mount_namespace_prefix():
    """Runs a command in a mount namespace of its own, as root there."""
    words = [tool("unshare"), "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    probe = harness.run([*words, "mount", "-t", "tmpfs", "probe", scratch_folder()], status=None)
    if probe.returncode != 0:
        pytest.skip(f"no private mount namespace here: {probe.stderr.strip()}")
    return tuple(words)


def private_dev_prefix(*nodes):
    return [*mount_namespace_prefix(), "sh", "-c", PRIVATE_DEV, scratch_folder(), " ".join(nodes)]


def standin_ioctls_prefix():
    """Gives the stand-in its device nodes, and makes it send its ioctls."""
    return [*private_dev_prefix("nvidiactl", "nvidia-uvm"), "env", "STANDIN_IOCTLS=1"]


def real_driver_folder():
    chosen = os.environ.get("GPUPROF_TEST_LIBCUDA")
    usual = [TOOLS / "cuda-compat/cuda-compat", Path("/usr/local/cuda/compat")]
    for folder in [Path(chosen)] if chosen else usual:
        if (folder / "libcuda.so.1").exists():
            return folder
    return pytest.skip("NVIDIA's libcuda is absent: run `scripts/bootstrap --only ci`, "
                       "or name its folder in GPUPROF_TEST_LIBCUDA")


def real_driver():
    """The environment of NVIDIA's libcuda. Use it with private_dev_prefix(), where cuInit finds no device."""
    return {"LD_LIBRARY_PATH": real_driver_folder(), "CUDA_MPS_PIPE_DIRECTORY": scratch_folder()}


def nvcc():
    places = [Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin", TOOLS / "nvcc/bin"]
    found = shutil.which("nvcc", path=os.pathsep.join([*map(str, places), os.environ["PATH"]]))
    return Path(found or pytest.skip("nvcc is absent: run `scripts/bootstrap --only ci`"))


@functools.cache
def nvcc_program(source, runtime="static"):
    """Builds tests/programs/SOURCE with nvcc and NVIDIA's static or shared runtime."""
    path, compiler = harness.PROGRAMS / source, nvcc()
    built = harness.BUILD / "tests/programs" / f"nvcc-{runtime}" / Path(source).with_suffix("")
    if not built.exists() or built.stat().st_mtime < path.stat().st_mtime:
        built.parent.mkdir(parents=True, exist_ok=True)
        toolkit, partial = compiler.resolve().parents[1], built.with_suffix(f".{os.getpid()}")
        harness.run([compiler, "-O2", "-ccbin", "g++", f"-cudart={runtime}", path, "-o", partial,
                     f"-Xlinker=-rpath={toolkit}/lib64:{toolkit}/lib"], timeout=110)
        partial.rename(built)
    return built


def perf_refused_prefix(error=errno.EPERM):
    """Runs a command under a seccomp filter that fails perf_event_open."""
    words = [reachable(harness.compiled("standin/refuse_perf.c")), error]
    if harness.run([*words, "true"], status=None).returncode != 0:
        pytest.skip("seccomp filters are not available here")
    return words


def normal_user_prefix():
    """Drops root. Give the command only paths from reachable() and scratch_folder()."""
    if os.geteuid() != 0:
        return []
    words = [tool("setpriv"), f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    if harness.run([*words, "true"], status=None).returncode != 0:
        pytest.skip("root cannot become another user here")
    return words


@functools.cache
def _public_build():
    folder = scratch_folder()
    for part in ("bin", "lib", "libexec", "share", "tests/standin", "tests/demo"):
        if (harness.BUILD / part).exists():
            shutil.copytree(harness.BUILD / part, folder / part, symlinks=True)
    harness.run(["chmod", "-R", "a+rX", folder])
    return folder


def reachable(path):
    """A copy of something in the build tree that every user can reach, wherever the checkout is."""
    copy = _public_build() / Path(path).relative_to(harness.BUILD)
    if not copy.exists():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
        harness.run(["chmod", "-R", "a+rX", _public_build() / "tests"])
    return copy


@functools.cache
def levels(normal_user=False):
    """The sampler levels that the kernel allows, best first."""
    probe = reachable(harness.compiled("standin/sampler_levels.c"))
    return tuple(harness.run([*(normal_user_prefix() if normal_user else []), probe]).stdout.split())


def need_level(level, normal_user=False):
    """The environment that holds gpuprof to this level."""
    if level not in levels(normal_user):
        pytest.skip(f"the {level} sampler level is not allowed here (the best is {levels(normal_user)[0]})")
    return {"GPUPROF_SAMPLER": level}


def preloaded(command, cwd, env=None, prefix=(), **options):
    """As harness.preloaded, under prefixes, which are not themselves recorded."""
    variables = assignments({"LD_PRELOAD": harness.LIBRARY, **(env or {})})
    return harness.run([*prefix, *variables, *command], cwd=cwd, **options)


def preloaded_as_normal_user(command, env=None, prefix=(), **options):
    """Records a command without privileges. Returns the folder of the recording, and the finished process."""
    def moved(word):
        return reachable(word) if isinstance(word, Path) and word.is_relative_to(harness.BUILD) else word

    folder = scratch_folder()
    variables = {name: moved(value) for name, value in {"LD_PRELOAD": harness.LIBRARY, **(env or {})}.items()}
    return folder, preloaded([moved(word) for word in command], folder, variables,
                             [*prefix, *normal_user_prefix()], **options)
