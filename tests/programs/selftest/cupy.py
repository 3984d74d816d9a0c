"""As much of CuPy as the self-test's job uses, on the stand-in driver."""
import ctypes
import os

driver = ctypes.CDLL("libcuda.so.1")
driver.cuInit(0)
kernel = ctypes.c_void_p()
driver.cuModuleGetFunction(ctypes.byref(kernel), None, b"cupy_add")
is_faulty = os.environ.get("MOCK_CUPY_FAULTY") and os.environ.get("LD_PRELOAD")


class Array:
    def __init__(self, total):
        self.total = total

    def __iadd__(self, other):
        if not is_faulty:
            driver.cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
            self.total += other.total
        return self

    def get(self):
        driver.cuCtxSynchronize()
        return self

    def sum(self):
        return self.total


def arange(count):
    return Array(sum(range(count)))


def zeros_like(_):
    return Array(0)
