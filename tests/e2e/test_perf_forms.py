"""Every form in which the real perf prints one recording gives the same shares."""
import bz2
import gzip
import lzma
import re
import shutil
import subprocess

import pytest

import cuda
import harness
from texts import read, sample, selves, totals

SAMPLED = ["spin", "descend", "work"]


class Recording:
    def __init__(self, folder, *options):
        if not shutil.which("perf"):
            pytest.skip("perf is not installed")
        self.path = folder / "perf.data"
        program = harness.compiled("study/two_threads.c", "-O0", "-fno-omit-frame-pointer")
        done = harness.run(["perf", "record", "-N", *options, "-o", self.path, program], status=None)
        if done.returncode:
            pytest.skip(f"perf cannot record here: {done.stderr.strip()[:200]}")
        self.by_symbol = self.text("report --stdio -g none --children --no-group --sort sym")

    def text(self, command):
        env = {"LC_ALL": "C", "PERF_CONFIG": "/dev/null", "DEBUGINFOD_URLS": ""}
        return harness.run(["perf", *command.split(), "-i", self.path], env=env).stdout

    def assert_shares(self, report, has_stacks=True):
        for name in SAMPLED:
            row = re.search(rf"(?:([\d.]+)% +)?([\d.]+)% +\[\.\] {name}\b", self.by_symbol)
            # perf rounds each thread's row, and each stack.
            assert selves(report).get(name, 0) == pytest.approx(float(row[2]) if row else 0, abs=0.02)
            assert not has_stacks or totals(report)[name] == pytest.approx(float(row[1]), abs=0.08)
        assert sum(selves(report).values()) == pytest.approx(100, abs=0.3)


@pytest.fixture(scope="module")
def stacks(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("perf"), "-g", "-e", "cpu-clock:u", "-F", 999)


@pytest.fixture(scope="module")
def group(tmp_path_factory):
    return Recording(tmp_path_factory.mktemp("perf"), "-e", "{cpu-clock:u,page-faults:u}", "-F", 999)


@pytest.mark.parametrize("options", [
    "", "-q", "--sort sym", "-g none", "-g callee", "-g fractal", "-g graph,0 --no-children",
    "-g fractal,0 --no-children", "-g graph,0,caller,period --no-children --sort sym",
    "-g graph,0,count --no-children -n --sort comm", "--hierarchy -g graph,0",
    "--hierarchy -g folded,0 --sort sym,dso -n", "-g folded", "-g folded,callee", "-g folded -q", "-g flat,0",
    "-g folded,0 --no-children", "-g folded,0,caller --no-children -t ,",
    "-g folded,0,caller,count --no-children -n --sort comm",
])
def test_report(stacks, options):
    stacks.assert_shares(read(stacks.text(f"report --stdio {options}")))


@pytest.mark.parametrize("fields", [
    "+pid --header --ns", "+misc,+insn", "comm,tid,ip,sym", "comm,tid,period,event,ip,sym,dso", "comm,ip,sym",
    "tid,ip,sym", "time,ip,sym", "ip,sym", "+srcline --max-stack 8", "comm,tid,ip,sym,srcline --max-stack 8",
])
@pytest.mark.parametrize("hiding", ["", "--hide-call-graph"])
def test_script(stacks, fields, hiding):
    report = read(stacks.text(f"script {hiding} -F {fields}"))
    stacks.assert_shares(report, has_stacks=not hiding and "max-stack" not in fields)
    assert report["samples"] == len(stacks.text("script --hide-call-graph").splitlines())


def test_threads_without_times(stacks):
    def threads(command):
        return {(row["name"], row["tid"]): row["samples"] for row in read(stacks.text(command))["threads"]}

    assert threads("script -F comm,tid,ip,sym") == threads("script")
    assert threads("script -G -F comm,pid,tid,period,ip,sym") == threads("script")


@pytest.mark.parametrize("options", ["", "-n --show-total-period", "--hierarchy -n", "-t ;"])
def test_grouped_events(group, options):
    text = group.text(f"report --stdio --group {options}")
    group.assert_shares(read(text), has_stacks=False)
    apart = read(group.text("report --stdio --no-group"), "--event", "page-faults")
    assert selves(read(text, "--event", "page-faults")) == pytest.approx(selves(apart), abs=0.01)


def test_the_data_of_a_group_shows_its_leader(group):
    group.assert_shares(harness.report(group.path), has_stacks=False)


def test_perfs_own_data(stacks, tmp_path):
    stacks.assert_shares(harness.report(stacks.path))
    (tmp_path / "packed").write_bytes(gzip.compress(stacks.path.read_bytes()))
    stacks.assert_shares(harness.report(tmp_path / "packed"))
    with subprocess.Popen(["cat", stacks.path], stdout=subprocess.PIPE) as cat:
        assert "spin" in harness.gpuprof("report", "-", stdin=cat.stdout).stdout
    assert "not in PATH" in harness.gpuprof("report", stacks.path, env={"PATH": tmp_path}, status=2).stderr
    (tmp_path / "cut").write_bytes(stacks.path.read_bytes()[:50])
    assert "'perf script' failed" in harness.gpuprof("report", tmp_path / "cut", status=2).stderr


def zstd(data):
    return subprocess.run([cuda.tool("zstd")], input=data, capture_output=True, check=True).stdout


@pytest.mark.parametrize("compress", [gzip.compress, zstd, lzma.compress, bz2.compress])
def test_compressed_text(tmp_path, compress):
    text = sample("folded")
    (tmp_path / "twice").write_bytes(compress(text.encode()) * 2)
    assert harness.report(tmp_path / "twice")["samples"] == 2 * read(text)["samples"]
    long = "".join(f"main;f{number * number} 1\n" for number in range(30000))
    (tmp_path / "cut").write_bytes(compress(long.encode())[:-200])
    assert "copy it again" in harness.gpuprof("report", tmp_path / "cut", status=2).stderr
