"""Runs the cmocka programs as pytest items, and ends each run with one line of totals."""
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parent / "e2e"))
pytest.register_assert_rewrite("harness", "cuda", "installed")
import browser  # noqa: E402
import cuda  # noqa: E402
import harness  # noqa: E402

UNIT_ENVIRONMENT = {"CMOCKA_MESSAGE_OUTPUT": "TAP", "ASAN_OPTIONS": "allocator_may_return_null=1",
                    "UBSAN_OPTIONS": "print_stacktrace=1"}
TAP_RESULT = re.compile(r"^(?:not )?ok \d+", re.MULTILINE)
TAP_SKIP = re.compile(r"^(?:not )?ok \d+ # SKIP (\S+)", re.MULTILINE)


@pytest.fixture(scope="session")
def chromium():
    running = browser.Browser()
    yield running
    running.driver.quit()


@pytest.fixture
def view(chromium):
    """Opens an HTML page, which must then run without an error."""
    yield chromium.open
    assert chromium.complaints() == []


class UnitSource(pytest.File):
    def collect(self):
        yield UnitProgram.from_parent(self, name="cases")


class UnitProgram(pytest.Item):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.program = harness.BUILD / "tests/unit" / self.path.stem

    def runtest(self):
        if not self.program.exists():
            pytest.fail(f"{self.program} is not built: run `make test-programs`", pytrace=False)
        done = subprocess.run([self.program], cwd=harness.ROOT, stdin=subprocess.DEVNULL, text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="backslashreplace",
                              env=harness.environment(UNIT_ENVIRONMENT), timeout=110)
        results, skipped = TAP_RESULT.findall(done.stdout), TAP_SKIP.findall(done.stdout)
        if done.returncode != 0 or not results:
            pytest.fail(f"{self.program} ended with {done.returncode} after {len(results)} cases\n"
                        f"{done.stdout[-8000:]}", pytrace=False)
        if skipped:
            reasons = re.findall(r"^(?!(?:not )?ok |# |1\.\.).+", done.stdout, re.MULTILINE)
            pytest.skip(f"{self.path.name} left out {', '.join(skipped)}: {' '.join(reasons)[:300]}")

    def reportinfo(self):
        return self.path, 0, self.path.stem


def pytest_collect_file(file_path, parent):
    if file_path.parent.name == "unit" and file_path.match("test_*.c"):
        return UnitSource.from_parent(parent, path=file_path)
    return None


def pytest_configure():
    """nohup and a shell's & leave signals ignored, which every program of the tests would inherit. A handler
    that does nothing has the same effect here, and ends at exec."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    marker = item.get_closest_marker("unsanitized")
    if marker and harness.SANITIZED:
        pytest.skip(f"not under the sanitizers: {marker.args[0]}")


@pytest.fixture(scope="session")
def sanitizer_reports():
    """The collector has no stderr, so the sanitizers write their reports to files."""
    folder = cuda.scratch_folder()
    os.environ["ASAN_OPTIONS"] = f"log_path={folder}/report:allocator_may_return_null=1"
    os.environ["UBSAN_OPTIONS"] = f"log_path={folder}/report:print_stacktrace=1"
    return folder


@pytest.fixture(autouse=harness.SANITIZED)
def no_sanitizer_report(sanitizer_reports):
    yield
    texts = []
    for path in sorted(sanitizer_reports.iterdir()):
        texts.append(path.read_text(errors="replace"))
        path.unlink()
    findings = [text for text in texts if "SUMMARY: " in text or "runtime error" in text]
    if findings:
        pytest.fail(findings[0][:8000], pytrace=False)


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or config.option.collectonly or config.option.help:
        return

    def count(*outcomes):
        return sum(len(reporter.stats.get(outcome, [])) for outcome in outcomes)

    reporter.write_line(f"{count('passed')} passed, {count('failed', 'error')} failed, "
                        f"{count('skipped', 'xfailed')} skipped")
