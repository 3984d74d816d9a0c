"""Ordinary Python work for the given number of milliseconds, under the given depth of __call__.

Each level of __call__ recurses in the interpreter's C code, as the modules of a neural network do.
"""
import json
import re
import sys
import time


def work() -> int:
    rows = [{"id": number, "name": f"row {number}", "tags": [str(number % 7), "x"]} for number in range(2000)]
    text = json.dumps(rows)
    names = sorted((str(row["name"]) for row in json.loads(text)), key=lambda name: name[::-1])
    return len(re.findall(r"\d+", text)) + len(set(names)) + sum(number * number for number in range(20000))


class Level:
    def __call__(self, depth: int) -> int:
        return self(depth - 1) if depth else work()


rounds, start_ns = 0, time.monotonic_ns()
while not rounds or time.process_time() * 1000 < int(sys.argv[1]):
    Level()(int(sys.argv[2]))
    rounds += 1
print(json.dumps({"round_ns": (time.monotonic_ns() - start_ns) / rounds, "cpu_ns": time.process_time_ns()}))
