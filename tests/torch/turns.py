"""Times two jobs against each other on a machine whose speed drifts by more than they differ.

They take turns of a tenth of a second, each stopped with all its descendants during the other's, so that
the drift meets both alike. A job's time is the sum of its turns.
"""
import contextlib
import math
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import harness

TURN_SECONDS = 0.1


def groups_below(root):
    """The process groups of a process and of its descendants."""
    processes = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            _, parent, group = path.read_bytes().rpartition(b")")[2].split()[:3]
            processes.append((int(path.parent.name), int(parent), int(group)))
    groups, parents = {root}, {root}
    while children := [(pid, group) for pid, parent, group in processes if parent in parents]:
        parents = {pid for pid, _ in children}
        groups.update(group for _, group in children)
    return groups


class Job:
    def __init__(self, command, folder, env):
        self.command, self.folder, self.env = command, folder, env
        self.process, self.groups, self.turns, self.cpu_seconds = None, set(), [], None

    def send(self, number):
        for group in self.groups:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(group, number)

    def take_turn(self):
        """Returns whether the job has more to do."""
        start = time.monotonic()
        if not self.process:
            with open(self.folder / "stdout", "w") as stdout, open(self.folder / "stderr", "w") as stderr:
                self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=stdout, stderr=stderr,
                                                env=harness.environment(self.env), start_new_session=True)
            self.groups = {self.process.pid}
        self.send(signal.SIGCONT)
        with open(os.pidfd_open(self.process.pid)) as end:
            has_ended = select.select([end], [], [], TURN_SECONDS)[0]
        self.turns.append((start, time.monotonic()))
        if has_ended:
            before = os.times()
            assert self.process.wait() == 0, (self.folder / "stderr").read_text()
            self.cpu_seconds = sum(os.times()[2:4]) - sum(before[2:4])
            return False
        self.send(signal.SIGSTOP)
        # A job that ends just now loses its descendants, which the next turn must still wake.
        self.groups |= groups_below(self.process.pid)
        self.send(signal.SIGSTOP)
        return True

    def seconds(self, since=0, until=math.inf):
        """The job's own time between two readings of CLOCK_MONOTONIC."""
        return sum(max(0, min(end, until) - max(start, since)) for start, end in self.turns)


def run(jobs):
    running = list(jobs)
    try:
        while running:
            running = [job for job in running if job.take_turn()]
    finally:
        for job in running:
            job.send(signal.SIGKILL)


def median_bounds(values):
    """Holds the true median with a confidence of 95%, whatever the distribution. Needs 6 values."""
    def chance(outside):
        return 2 * sum(math.comb(len(values), count) for count in range(outside + 1)) / 2 ** len(values)

    outside = max(count for count in range(len(values)) if chance(count) <= 0.05)
    return sorted(values)[outside], sorted(values)[-1 - outside]
