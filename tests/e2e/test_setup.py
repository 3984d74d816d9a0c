"""What a new user meets first: bootstrap, plain make, the demo, and check-gpu. Nothing is installed."""
import os
import shutil

import pytest

import cuda
import harness

pytestmark = pytest.mark.unsanitized("these are scripts")

# Notes its arguments, offers every package but absent-package, and installs one by making its command.
FAKE_APT = """#!/bin/sh
echo "${0##*/} $*" >>"$FAKES/log"
case "${0##*/} $*" in
"apt-cache policy absent-package") ;;
"apt-cache policy "*) echo '  Candidate: 1.0' ;;
"apt-get "*" install "*) cp /bin/true "$FAKES/needed-command" ;;
"sudo "*) exec "$@" ;;
esac
"""


class Checkout:
    """The scripts, with the test's package list, an apt that installs nothing, and a tiny Makefile."""

    def __init__(self, folder):
        self.folder, self.fakes = folder, folder / "fakes"
        shutil.copytree(harness.ROOT / "scripts", folder / "scripts")
        (folder / "Makefile").write_text("demo test:\n\t@echo made $@ $(EXTRA)\n")
        self.fakes.mkdir()
        for name in ("apt-get", "apt-cache", "sudo"):
            (self.fakes / name).write_text(FAKE_APT)
            (self.fakes / name).chmod(0o755)
        (self.fakes / "log").touch()

    def needs(self, *lines):
        (self.folder / "scripts/packages.txt").write_text("\n".join(lines) + "\n")

    def run(self, *command, **options):
        env = {**harness.OUTSIDE_MAKE, "FAKES": self.fakes, "PATH": f"{self.fakes}:{os.environ['PATH']}"}
        return harness.run(command, cwd=self.folder, env=env, **options)

    def installs(self):
        log = (self.fakes / "log").read_text().splitlines()
        return [line.split()[-1] for line in log if line.startswith("apt-get") and " install " in line]


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_bootstrap_installs_only_what_is_missing_and_says_so(checkout):
    checkout.needs("build libc6-dev stdio.h", "build absent-package|needed needed-command", "lint a b")
    done = checkout.run("scripts/bootstrap", "demo", "EXTRA=well")
    assert "installing these packages: absent-package|needed\n" in done.stderr
    assert done.stdout == "made demo well\n"
    assert checkout.run("scripts/bootstrap", "test").stderr == "bootstrap: running make test\n"
    assert checkout.installs() == ["needed"]


def test_a_dry_run_changes_nothing(checkout):
    checkout.needs("test libabsent-dev absent/header.h")
    done = checkout.run("scripts/bootstrap", "--dry-run", "test")
    assert "would install these packages: libabsent-dev" in done.stderr
    assert (done.stdout, checkout.installs()) == ("", [])


def test_bootstrap_stops_at_a_package_that_apt_lacks(checkout):
    checkout.needs("build absent-package absent-command")
    done = checkout.run("scripts/bootstrap", "demo", status=2)
    assert "apt offers no absent-package" in done.stderr and done.stdout == ""


def test_bootstrap_refuses_an_unknown_goal(checkout):
    assert "'tset' is not a goal" in checkout.run("scripts/bootstrap", "tset", status=2).stderr


def test_plain_make_names_a_missing_package_and_installs_nothing(checkout):
    shutil.copy(harness.ROOT / "Makefile", checkout.folder)
    checkout.needs("build libc6-dev stdio.h", "build libabsent-dev absent/header.h")
    said = checkout.run("make", status=2).stderr
    assert "missing: libabsent-dev." in said and "scripts/bootstrap build" in said
    assert checkout.installs() == []
    checkout.run("make", "clean")


def test_cuda_home_comes_first(tmp_path):
    script = harness.ROOT / "scripts/find-cuda-headers"
    (tmp_path / "include").symlink_to(harness.run([script]).stdout.strip())
    assert harness.run([script], env={"CUDA_HOME": tmp_path}).stdout == f"{tmp_path}/include\n"
    assert "holds no complete set" in harness.run([script], env={"CUDA_HOME": "/"}, status=None).stderr


def test_a_build_remembers_its_headers_for_sudo(tmp_path):
    script = harness.ROOT / "scripts/find-cuda-headers"
    (tmp_path / "include").symlink_to(harness.run([script]).stdout.strip())
    build = f"BUILD={tmp_path}/build"
    harness.make(build, f"{tmp_path}/build/gen/cuda_include.txt", env={"CUDA_HOME": tmp_path})
    said = harness.make(build, "--eval=which: ; @echo $(CUDA_INCLUDE)", "which",
                        env={"CUDA_HOME": None, "HOME": "/nonexistent"})
    assert said.stdout == f"{tmp_path}/include\n"


def test_the_demo_says_that_it_uses_the_stand_in():
    said = harness.make("demo", "DEMO_ARGS=--iterations 7", env=cuda.standin(reserve_mb=8)).stdout
    assert "they are not a GPU's" in said and "7 iterations" in said
    assert all(word in said for word in ("startup", "init", "steady", "teardown", "exit", "cuInit"))


def test_check_gpu_never_takes_the_stand_in_for_a_gpu():
    done = harness.make("check-gpu", env=cuda.standin(), status=2)
    assert "there is no GPU here" in done.stderr and "passed" not in done.stdout


@pytest.mark.parametrize("modes, arguments", [
    ([], "selftest --managed timer"),
    (["MODES=device"], "selftest timer"),
    (["MODES=device,uvm"], "selftest --managed timer"),
])
def test_check_gpu_runs_the_self_test(modes, arguments):
    said = harness.make("--dry-run", "check-gpu", "SELFTEST_ARGS=timer", *modes).stdout
    assert said.splitlines()[-1].split() == [str(harness.GPUPROF), *arguments.split()]


def test_nvidias_driver_without_a_device_is_no_gpu():
    done = harness.run([*cuda.private_dev_prefix(), harness.ROOT / "scripts/find-gpu", harness.BUILD],
                       env=cuda.real_driver(), status=1)
    assert "No GPU answers: cuInit failed" in done.stdout
