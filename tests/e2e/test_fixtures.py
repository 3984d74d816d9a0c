"""A recording of each format version must open, whole, with the figures that it had."""
import json
import re
import shutil

import pytest

import harness
import umon

EXPECTED = sorted((harness.ROOT / "tests/fixtures").glob("*/*.json"))


def assert_holds(actual, expected, where):
    """Later releases may add keys."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(actual[key], value, f"{where}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for index, value in enumerate(expected):
            assert_holds(actual[index], value, f"{where}[{index}]")
    else:
        assert actual == (pytest.approx(expected) if isinstance(expected, float) else expected), where


@pytest.mark.parametrize("expected", EXPECTED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_fixture_opens_whole(expected):
    done = harness.gpuprof("report", "--json", expected.with_suffix(""))
    report = json.loads(done.stdout)
    assert done.stderr == "".join(f"gpuprof: warning: {note['message']}\n" for note in report["notes"]
                                  if note["id"] in ("paused", "totals", "rare-stacks"))
    assert_holds(report, json.loads(expected.read_text()), "report")


def test_the_version_being_written_has_a_fixture(tmp_path):
    harness.preloaded(["true"], tmp_path)
    header = next(tmp_path.glob("umon.out*")).read_bytes()[:12]
    assert header in {path.read_bytes()[:12] for path in harness.ROOT.glob("tests/fixtures/*/*/umon.out*")}


@pytest.mark.unsanitized("it links a program of its own to the analyzer's code")
def test_a_field_appended_to_every_record_reads_as_zero(tmp_path):
    header = shutil.copytree(harness.ROOT / "include", tmp_path / "include") / "gp_format.h"
    totals = ["samples", "memories", "gpu_statuses"]  # each ends with a record, and grows with it
    closed = "|".join(["string", "histogram", "durations", "steps", *totals])
    text, count = re.subn(rf"(^struct gp_rec_(?!{closed})\w+ \{{.*?)^\}};",
                          r"\1uint64_t appended; };", header.read_text(), flags=re.S | re.M)
    header.write_text(text)
    harness.run(["cc", "-D_GNU_SOURCE", "-D_Static_assert(...)=", f"-I{header.parent}", "-Ianalyzer",
                 harness.PROGRAMS / "format/later_reader.c", "analyzer/read/umon_file.c",
                 "preload/common/records.c", harness.BUILD / "obj/analyzer.a", "-lzstd", "-lz", "-lm",
                 "-o", tmp_path / "reader"], cwd=harness.ROOT)
    recording, thread = umon.cuda_run()
    recording.note("a-note", "which the fixtures lack")
    recording.ioctl(thread, 20, 21, family=1, number=0x2a)
    files = [*harness.ROOT.glob("tests/fixtures/*/*/umon.out*"), recording.write(tmp_path) / "umon.out.0"]
    seen = set(harness.run([tmp_path / "reader", *files]).stdout.splitlines())
    assert len(seen) == count + len(totals) and all(line.endswith(" 0") for line in seen)
