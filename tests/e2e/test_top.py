"""gpuprof top: on recordings that grow as the test says, and on live jobs in tmux."""
import fcntl
import os
import re
import shlex
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

import cuda
import harness
import umon

STRETCH = 32
PATIENCE_S = 60


def until(probe, wanted):
    """The first text from probe() that matches."""
    deadline = time.monotonic() + PATIENCE_S
    while not re.search(wanted, text := probe(), re.MULTILINE):
        assert time.monotonic() < deadline, f"no {wanted} in\n{text}"
        time.sleep(0.03)
    return text


def cells(text, name):
    (line,) = [line.strip() for line in text.splitlines() if line.strip().startswith(name + "  ")]
    return re.split(r"  +", line)[1:]


class Growing(umon.Recording):
    """Holds the lock and appends chunks, as a collector does."""

    def __init__(self, folder, rank=0):
        super().__init__(flags=umon.RUN_WAITS | umon.RUN_IDLE, end=0)
        self.owner = self.process(rank=rank, rank_count=2, first_call=1, first_work=2, last_work=10**9)
        self.main = self.thread(self.owner)
        self.path, self.written, self.sequence, self.now, self.rewrites = folder / "umon.out.0", 0, 0, 0, 0
        folder.mkdir(exist_ok=True)
        self.replace(b"")

    def replace(self, chunks):
        header = self.header(minor=1)[:-8] + struct.pack("<I", self.rewrites)
        self.file = open(self.path.with_name("umon.tmp.0"), "wb", buffering=0)
        fcntl.flock(self.file, fcntl.LOCK_EX)
        self.file.write(umon.with_crc(header) + chunks)
        os.rename(self.file.name, self.path)
        self.rewrites += 1

    def flush(self, now, flags=0):
        """Returns the chunks, and leaves the writing to the caller."""
        self.now = now
        kind, run_flags, _, run_id, body = next(entity for entity in self.entities if entity[0] == 6)
        run = (kind, run_flags, umon.clock(now), None, struct.pack("<II", run_id, now) + body)
        parts = [(umon.ENTITIES | flags, self.entities[self.written:]), (umon.ENTITIES, [run]),
                 (0, self.observations)]
        self.written, self.observations, self.sequence = len(self.entities), [], self.sequence + len(parts)
        return b"".join(umon.chunk(self.sequence - len(parts) + index, part_flags, umon.encode(records))
                        for index, (part_flags, records) in enumerate(parts))

    def second(self, name="work", step=100, flags=0):
        """A quarter of each step is idle."""
        for start in range(self.now, self.now + 1000, step):
            self.steps(self.main, start, [step])
            self.call(self.main, "cuStreamSynchronize", start + 10, start + 20, umon.WAIT)
            self.sample(self.main, start + 5, self.stack("main", name))
            self.idle(self.main, start + 20, start + 20 + step / 4)
        return self.flush(self.now + 1000, flags)


class Watcher:
    """gpuprof top into a file."""

    def __init__(self, folder, *arguments):
        self.log = folder / "log"
        with open(self.log, "w") as log:
            command = [harness.GPUPROF, "top", "--interval", "100ms", *arguments, folder]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, env=harness.environment())

    def last_block(self):
        return ["", "", *self.log.read_text().split("\n\n\n")][-2]

    def at(self, seconds):
        return until(self.last_block, f" at {seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02},")

    def figure(self, file, name):
        text = Path(f"/proc/{self.process.pid}/{file}").read_text()
        return int(re.search(rf"^{name}:\s*(\d+)", text, re.MULTILINE)[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()


def block(folder, *arguments):
    return harness.gpuprof("top", "--count", 1, *arguments, folder).stdout


def test_ranks_stand_side_by_side_with_the_figures_of_the_window(tmp_path):
    fast, slow = Growing(tmp_path / "rank-0"), Growing(tmp_path / "rank-1", rank=1)
    fast.file.write(b"".join(fast.second("old", 500) for _ in range(5)) + fast.second() + fast.second())
    slow.file.write(b"".join(slow.second("decode", 250) for _ in range(7)))
    text = block(tmp_path, "--window", "2s")
    assert text.startswith("app at 0:00:07, the last 2.00 s") and "old" not in text
    assert cells(text, "Now") == ["rank 0", "rank 1"]
    assert cells(text, "State") == ["running"] * 2 and cells(text, "Phase") == ["steady"] * 2
    assert cells(text, "Median step") == ["100 ms", "250 ms"] == cells(text, "Longest step")
    assert cells(text, "GPU idle") == ["≥25.0%"] * 2
    assert cells(text, "cuStreamSynchronize") == ["200 ms", "80.0 ms"]
    assert cells(text, "work") == ["100.00%", "0"] and cells(text, "decode") == ["0", "100.00%"]
    assert "work" not in block(tmp_path, "--rank", 1)


def test_a_wait_from_long_ago_is_shown_while_it_lasts(tmp_path):
    job = Growing(tmp_path)
    job.file.write(job.second())
    job.observe(23, 1000, struct.pack("<QQ3I4x", 0, 0, job.main, job.stack("main", "barrier"), 2), flags=1)
    job.file.write(job.flush(2000) + job.flush(3_600_000))
    with Watcher(tmp_path) as top:
        text = top.at(3600)
        assert re.search(r"5.00 s +100.00% +steady +lock +100 +main → barrier", text)
        assert "Last step" in text and "work" not in text
        job.wait(job.main, 1000, 3_600_500, "lock", job.stack("main", "barrier"))
        job.file.write(job.flush(3_601_000) + job.flush(3_700_000))
        assert "barrier" not in top.at(3700)


def test_half_a_chunk_and_a_rewritten_file_count_nothing_twice(tmp_path):
    job = Growing(tmp_path)
    opening = job.second() + job.second()
    latest = job.second(flags=STRETCH)
    job.file.write(opening + latest[:-30])
    with Watcher(tmp_path, "--window", "1min") as top:
        assert re.search(r" 20 +steady +cuStreamSynchronize", top.at(3))
        job.replace(opening + latest + job.second())
        assert re.search(r" 40 +steady +cuStreamSynchronize", top.at(4))
        unseen = job.second()
        job.replace(opening + unseen + job.second(flags=STRETCH))
        assert re.search(r" 40 +steady +cuStreamSynchronize", top.at(6)), "it missed some, so it rereads"


def test_a_refresh_reads_only_what_is_new_and_memory_stays_level(tmp_path):
    job = Growing(tmp_path)

    def minute():
        for index in range(300):
            start = job.now + index * 200
            thread = job.thread(job.owner, 1000 + index, start=start, end=start + 100)
            job.sample(thread, start, job.stack("main", f"{start}_" + "x" * 500))
        job.known.clear()
        job.file.write(job.flush(job.now + 60_000, STRETCH))

    def after(minutes):
        for _ in range(minutes // 2):
            minute()
            minute()
            top.at(job.now // 1000)
        read_bytes, blocks = top.figure("io", "rchar"), top.log.read_text().count("app at")
        until(lambda: str(top.log.read_text().count("app at") >= blocks + 2), "True")
        return top.figure("status", "RssAnon"), top.figure("io", "rchar") - read_bytes

    minute()
    with Watcher(tmp_path) as top:
        early_kib, _ = after(6)
        late_kib, read_bytes = after(24)
    assert job.path.stat().st_size > 5_000_000 and read_bytes < 100_000
    assert harness.SANITIZED or late_kib < early_kib + 1000


def test_the_interpreter_is_hidden_as_in_the_report_though_python_is_not_in_the_window(tmp_path):
    recording, thread = umon.cuda_run()
    runner = recording.stack("Py_RunMain", "_PyEval_EvalFrameDefault", module="/bin/python3")
    recording.sample(thread, 100, recording.stack(("train", "train.py", 3), caller=runner))
    recording.sample(thread, 900, recording.stack("Py_RunMain", "_PyObject_Free", module="/bin/python3"))
    (leader, *_) = harness.report(recording.write(tmp_path), "--from", "500ms")["functions"]
    text = block(tmp_path, "--window", "500ms")
    assert leader["name"] in text and "_PyObject_Free" not in text


def test_damage_is_told_and_a_new_run_replaces_the_old(tmp_path):
    job = Growing(tmp_path)
    job.file.write(job.second("earlier") + job.second("earlier")[:-4] + b"junk" + job.second("earlier"))
    with Watcher(tmp_path) as top:
        assert "DAMAGED" in top.at(3)
        successor = Growing(tmp_path)
        successor.file.write(successor.second("later"))
        text = top.at(1)
        assert "later" in text and "earlier" not in text and "DAMAGED" not in text


def test_a_recording_that_has_ended_gives_one_block(tmp_path):
    recording, thread = umon.cuda_run(status=9)
    recording.call(thread, "cuMemAlloc", 100, 130, umon.ALLOCATION)
    text = harness.gpuprof("top", recording.write(tmp_path)).stdout
    assert text.count("app at") == 1 and "signal 9" in text and "cuMemAlloc" in text and "\033" not in text
    umon.cuda_run(end=None, last_code=None)[0].write(tmp_path, whole=False)
    os.utime(tmp_path / "umon.out.0", (time.time() - 60,) * 2)
    assert "cut short" in harness.gpuprof("top", tmp_path).stdout


@pytest.mark.parametrize("arguments, said", [
    (["."], "holds no recording"),
    (["absent"], "absent: No such file or directory; name the directory"),
    (["--interval", "1"], "--interval: '1' is no time"),
    (["--window", "1ms"], "of 100ms or more"),
    (["--count", "0"], "give 1 or more"),
    (["a", "b"], "name one directory"),
])
def test_what_cannot_be_shown_is_an_error(tmp_path, arguments, said):
    done = harness.gpuprof("top", "--wait", "0s", *arguments, cwd=tmp_path, status=2)
    assert said in done.stderr and not done.stdout


class Terminal:
    """A shell in a tmux server of its own."""

    def __init__(self, folder):
        self.socket = cuda.scratch_folder() / "tmux"
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", 100, "-y", 40, "-c", folder,
                  "env", "PS1=ready>", "ENV=", "dash", "-i")
        self.shows("ready>")

    def tmux(self, *arguments):
        return harness.run([cuda.tool("tmux"), "-u", "-S", self.socket, *arguments],
                           env={"TMUX": None, "LC_ALL": "C.UTF-8"}).stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, line):
        self.press("-l", line + "\n")

    def top(self, *arguments):
        self.type(shlex.join([str(harness.GPUPROF), "top", "--interval", "100ms", *arguments]))

    def shows(self, wanted):
        return until(lambda: self.tmux("capture-pane", "-p"), wanted)

    def has_modes(self, wanted):
        until(lambda: self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{wrap_flag}"), wanted)

    def line_modes(self):
        return harness.run(["stty", "-g", "-F", self.tmux("display", "-p", "#{pane_tty}").strip()]).stdout


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.tmux("kill-server")


@pytest.fixture
def start(tmp_path):
    jobs = []

    def start_rank(rank, nap_ms):
        settings = {"LD_PRELOAD": harness.LIBRARY, **cuda.standin(), "RANK": rank, "WORLD_SIZE": 2}
        jobs.append(subprocess.Popen([cuda.program("top/job.c"), str(nap_ms)], cwd=tmp_path, bufsize=0,
                                     env=harness.environment(settings), stdin=subprocess.PIPE))
        return jobs[-1]

    yield start_rank
    for job in jobs:
        job.stdin.close()
        job.wait()


def test_a_job_from_before_its_start_to_its_end(terminal, start, tmp_path):
    cuda.program("top/job.c")
    terminal.top("--window", "1s")
    assert "holds no recording" in terminal.shows("Waiting for a recording")
    first = start(0, 5)
    terminal.shows(r"(?s)running +steady +[\d.]+ ms.*cuLaunchKernel.*forward.*augment.*load_batch")
    second = start(1, 20)
    terminal.shows(r"Median step +[\d.]+ ms +[\d.]+ ms$")

    second.stdin.write(b"h")
    text = terminal.shows(r"No work for +[\d.]+ s$[\s\S]*wait_for_peer \(job.c:\d+\) +0 +1.00 s")
    assert cells(text, "GPU idle")[1] == "-" and cells(text, "forward")[1] == "0"
    harness.gpuprof("pause", tmp_path / "rank-0")
    terminal.shows(r"State +paused +running[\s\S]*wait_for_peer \(job.c:\d+\) +- ")

    first.stdin.close()
    second.send_signal(signal.SIGKILL)
    terminal.shows(r"State +(exit 3|ended) +(signal 9|ended)[\s\S]*The recording has ended")
    terminal.press("q")
    terminal.type("echo status $?")
    terminal.shows("status 0")


def test_the_view_follows_the_size_of_the_window(terminal, tmp_path):
    jobs = [Growing(tmp_path / f"rank-{rank}", rank) for rank in range(5)]
    for job in jobs:
        for index in range(30):
            job.file.write(job.second(f"function_{index}_with_a_name_that_is_long"))
    terminal.top("--window", "1min", "--interval", "1h")
    terminal.shows(r"(?s)Now +rank 0 +rank 1 +rank 2 +rank 3 +rank 4.*function_\d+_with_a_name_that_is_long")
    terminal.tmux("resize-window", "-x", 44, "-y", 18)
    text = terminal.shows(r"Now +rank 0 +rank 1$[\s\S]*^  Waits")
    assert text.startswith("app at 0:00:30") and cells(text, "Median step") == ["100 ms"] * 2
    terminal.press(*["Right"] * 5, "Left")
    terminal.shows(r"Now +rank 2 +rank 3$")
    terminal.tmux("resize-window", "-x", 7, "-y", 2)
    terminal.shows(r"\Aapp at\n  Now\n\Z")
    terminal.tmux("resize-window", "-x", 120, "-y", 60)
    terminal.shows(r"rank 0 .* rank 4[\s\S]*(.*function_.*\n){11}")


@pytest.mark.parametrize("key, status", [("q", 0), ("C-c", 130), ("C-z", 147)])
def test_the_terminal_is_left_as_it_was(terminal, key, status):
    before = terminal.line_modes()
    terminal.top()
    terminal.shows("Waiting for a recording")
    terminal.has_modes("1 0 0")
    assert terminal.line_modes() != before
    terminal.press(key)
    terminal.has_modes("0 1 1")
    terminal.shows(r"ready>$")
    terminal.type("echo status $?")
    assert "Waiting" not in terminal.shows(f"status {status}") and terminal.line_modes() == before
    if key == "C-z":
        terminal.type("fg")
        terminal.shows("Waiting for a recording")
        terminal.press("q")
        terminal.has_modes("0 1 1")
