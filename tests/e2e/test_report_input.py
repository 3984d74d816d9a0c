"""Cut, damaged, foreign and hostile recordings, and the fixture of each format version."""

import json
import os
import pty
import random
import subprocess

import pytest

import calls
import harness
import umon
from umon import Recording, cuda_run


def sampled_parts():
    """A header, then an entity chunk, then ten chunks of 100 samples."""
    recording, thread = cuda_run()
    for time in range(1000):
        recording.sample(thread, time, recording.stack("main"))
    return [recording.header(), *recording.chunks(per_chunk=100)]


def report_of(tmp_path, data):
    (tmp_path / "umon.out.0").write_bytes(data)
    done = harness.gpuprof("report", "--json", tmp_path)
    return json.loads(done.stdout), done.stderr


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1:]


def test_ids_may_be_far_apart(tmp_path):
    class AfterAGap(list):
        def __len__(self):
            return super().__len__() + 2**31

    recording, thread = cuda_run()
    recording.stack("main")
    recording.entities = AfterAGap(recording.entities)
    for time in range(30):
        recording.sample(thread, time, recording.stack("main", f"step{time % 10}"))
    recording.entities = recording.entities[:]
    report, _ = report_of(tmp_path, b"".join([recording.header(), *recording.chunks()]))
    assert [row["self_samples"] for row in report["functions"] if row["name"] != "main"] == [3] * 10


def test_cut_file_gives_every_whole_chunk(tmp_path):
    parts = sampled_parts()
    assert report_of(tmp_path, b"".join(parts))[0]["complete"]
    for kept, extra in ((1, 0), (2, 5), (4, 0), (4, 27), (4, 28), (11, 4000)):
        report, warning = report_of(tmp_path, b"".join(parts[:kept]) + parts[kept][:extra])
        assert (report["samples"] or 0) == max(0, kept - 2) * 100
        assert not report["complete"] and "umon.out.0 was cut short" in warning


@pytest.mark.parametrize("size", [0, 20, 56], ids=["empty", "half a header", "a header"])
def test_a_file_that_was_begun_as_the_collector_was_killed(tmp_path, size):
    def report_with(run_flags, first):
        recording, _ = cuda_run(Recording(flags=run_flags))
        chunk = umon.chunk(0, umon.ENTITIES | umon.FINISHING, umon.encode(recording.entities))
        (tmp_path / f"umon.out.{first}").write_bytes(recording.header(cpu=first) + chunk)
        (tmp_path / f"umon.out.{1 - first}").write_bytes(recording.header(cpu=1 - first)[:size])
        report = harness.report(tmp_path)
        assert len(report["processes"]) == 1
        return report["complete"], calls.notes(report) & {"cut-short", "exit-unseen"}

    for first in (0, 1):
        assert report_with(0, first) == (False, {"cut-short"})
        assert report_with(umon.RUN_UNDER_INIT, first) == (True, {"exit-unseen"})


def test_a_containers_file_that_was_emptied_later_is_missed(tmp_path):
    recording, _ = cuda_run(Recording(flags=umon.RUN_UNDER_INIT, file_count=2))
    recording.write(tmp_path)
    (tmp_path / "umon.out.1").touch()
    done = harness.gpuprof("report", "--json", tmp_path)
    assert not json.loads(done.stdout)["complete"] and "umon.out.1 was cut short" in done.stderr


@pytest.mark.parametrize(
    "spoil",
    [
        lambda chunk: flipped(chunk, 1),
        lambda chunk: flipped(chunk, 13),
        lambda chunk: flipped(chunk, 999),
        lambda chunk: b"",
        lambda chunk: chunk[:100] + chunk[200:],
        lambda chunk: bytes(len(chunk)),
    ],
    ids=["magic", "size", "payload", "gone", "bytes-lost", "zeroed"],
)
def test_damage_costs_one_chunk(tmp_path, spoil):
    parts = sampled_parts()
    parts[5] = spoil(parts[5])
    report, warning = report_of(tmp_path, b"".join(parts))
    assert report["samples"] == 900 and not report["complete"] and "umon.out.0 is damaged" in warning


def test_damaged_header_and_repeated_chunks_lose_and_add_nothing(tmp_path):
    data = b"".join(sampled_parts())
    for spoilt in (flipped(data, 39), data + data):
        report, warning = report_of(tmp_path, spoilt)
        assert harness.total(report["phases"], "samples", phase="steady") == 900
        assert not report["complete"] and "damaged" in warning


def test_random_damage_never_passes_for_whole(tmp_path):
    data, generator = b"".join(sampled_parts()), random.Random(7)
    for _ in range(40):
        report, _ = report_of(tmp_path, flipped(data, generator.randrange(12, len(data))))
        assert not report["complete"] and (report["samples"] or 0) <= 1000


def deep_stack():
    recording, thread = cuda_run()
    recording.sample(thread, 1, recording.stack(*["down"] * 16385))
    return recording.header() + b"".join(recording.chunks())


def with_chunk(raw, **options):
    return Recording().header() + umon.chunk(0, umon.ENTITIES, raw, **options)


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda: b"", "empty"),
        (lambda: b"PERFILE2" + bytes(200), "not a gpuprof recording"),
        (lambda: Recording().header()[:20], "header"),
        (lambda: Recording().header(major=2), "upgrade gpuprof"),
        (lambda: with_chunk(b"", raw_bytes=2**31), "limit of 1 MiB"),
        (lambda: with_chunk(bytes(8), raw_bytes=16), "stated size"),
        (lambda: with_chunk(umon.encode([(1, 0, 0, 1, b"x" * 4096 + b"\0")])), "limit of 4,095 bytes"),
        (lambda: with_chunk(umon.encode([(7, 0, 0, 1, bytes(8))])), "too short"),
        (deep_stack, "limit of 16,384 frames"),
    ],
    ids=[
        "empty",
        "foreign",
        "half-header",
        "newer",
        "huge-chunk",
        "wrong-size",
        "long-name",
        "short",
        "deep",
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, make, cause):
    (tmp_path / "umon.out.0").write_bytes(make())
    for path in (tmp_path, tmp_path / "umon.out.0"):
        done = harness.gpuprof("report", path, status=2)
        assert "umon.out.0" in done.stderr and cause in done.stderr and not done.stdout


def test_files_of_two_runs_and_copies_are_refused(tmp_path):
    cuda_run()[0].write(tmp_path)
    (tmp_path / "umon.out.1").write_bytes(Recording().header(cpu=1))
    assert "two different runs" in harness.gpuprof("report", tmp_path, status=2).stderr
    (tmp_path / "umon.out.1").write_bytes((tmp_path / "umon.out.0").read_bytes())
    assert "a copy" in harness.gpuprof("report", tmp_path, status=2).stderr


def test_absent_inputs(tmp_path):
    assert "gpuprof record" in harness.gpuprof("report", cwd=tmp_path, status=2).stderr
    assert "No such file" in harness.gpuprof("report", tmp_path / "absent", status=2).stderr
    cuda_run()[0].write(tmp_path / "monday")
    assert "monday" in harness.gpuprof("report", tmp_path, status=2).stderr


def test_newer_minor_version_opens(tmp_path):
    recording, thread = cuda_run()
    recording.entity(15, b"an entity of the future")
    recording.observe(99, 5, b"an observation of the future")
    recording.sample(thread, 100, recording.stack("main"))
    kind, flags, time, _, body = recording.observations.pop()
    recording.observations.append((kind, flags, time, None, body + b"new field"))
    report = harness.report(recording.write(tmp_path, minor=9))
    assert report["complete"] and harness.total(report["phases"], "samples", phase="steady") == 1


def test_control_characters_never_reach_the_output(tmp_path):
    recording, _ = cuda_run(command=b"\x1b[2Japp\xff")
    thread = recording.thread(recording.process(pid=5, end=9), name=b"\x07\xc2\x9b\n")
    recording.sample(thread, 1, recording.stack(b"\x1b]0;title\x07"))
    recording.note("odd", b"\x1b[31m")
    for arguments in ([], ["--all"], ["--tree"], ["--json"]):
        text = harness.gpuprof("report", *arguments, recording.write(tmp_path)).stdout
        assert "x1b]0;title" in text and text.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    "environment, coloured", [({}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)]
)
def test_colour_on_a_terminal(tmp_path, environment, coloured):
    reader, writer = pty.openpty()
    subprocess.run(
        [harness.GPUPROF, "report", cuda_run()[0].write(tmp_path)],
        stdout=writer,
        check=True,
        env=harness.environment({"TERM": "xterm", **environment}),
    )
    text = os.read(reader, 65536)
    os.close(reader)
    os.close(writer)
    assert b"steady" in text and (b"\x1b[" in text) == coloured


def test_closed_pipe_ends_quietly(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    for restore_signals in (True, False):
        done = subprocess.run(
            [harness.GPUPROF, "report", "--json", cuda_run()[0].write(tmp_path)],
            stdout=writer,
            stderr=subprocess.PIPE,
            restore_signals=restore_signals,
        )
        assert done.stderr == b""
    os.close(writer)
