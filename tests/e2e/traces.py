"""Traces of real jobs: what they hold, and recordings of their replay on the stand-in."""
import csv
import gzip
import json

import harness

REPLAYER = harness.BUILD / "tests/replayer"
TINY = harness.ROOT / "tests/replayer/tiny.tsv"
REAL = ("train-a100", "train-v100", "nccl-a100", "alexnet-a100")


def path(name):
    return TINY if name == "tiny" else harness.shared_file(f"data/traces/{name}.tsv.gz")


def speed_of(name):
    """alexnet-a100 lasts 43 s, nearly all of it start-up."""
    return 100 if name == "alexnet-a100" else 1


def rows(trace):
    """Each row as a dictionary of text, keyed by the header."""
    with (gzip.open if trace.suffix == ".gz" else open)(trace, "rt") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE, restval=""))


def record(trace, folder, speed=1, env=None):
    """Leaves a recording in the folder, and returns what the replayer printed."""
    return json.loads(harness.preloaded([REPLAYER, trace, speed], folder, env).stdout)


def work(trace):
    """The rows of kernels, copies and sets."""
    return [row for row in rows(trace) if row["kind"] not in ("call", "step")]


def busy_times(trace):
    """When some stream ran something, as [start, end] in order."""
    merged = []
    for start, length in sorted((int(row["start_ns"]), int(row["wall_ns"])) for row in work(trace)):
        if merged and start <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], start + length)
        else:
            merged.append([start, start + length])
    return merged
