"""The self-test's job for Python's frames. It needs no package, and says where its time went."""
import ctypes
import json
import sys
import time

SECONDS = 0.2


def start_cuda() -> "tuple[int, int]":
    return ctypes.CDLL("libcuda.so.1").cuInit(0), sys._getframe().f_lineno


def compute_on_cpu() -> int:
    start_ns = time.thread_time_ns()
    while time.thread_time_ns() - start_ns < SECONDS * 1e9:
        sum(range(20000))
    return time.thread_time_ns() - start_ns


def wait_for_data() -> int:
    start_ns = time.monotonic_ns()
    time.sleep(SECONDS)
    return time.monotonic_ns() - start_ns


status, line = start_cuda()
print(json.dumps({"result": f"cuInit gives {status}", "init_line": f"{__file__}:{line}",
                  "compute_cpu_ns": compute_on_cpu(), "wait_ns": wait_for_data()}))
