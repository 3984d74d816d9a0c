"""scenes.py SCENE LIBRARY: what the tests of Python frames profile. LIBRARY is spin.c's."""
import ctypes
import os
import sys
import threading
import time

native = ctypes.CDLL(sys.argv[2])


def repeat(step, seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        step()


def count(rounds):
    total = 0
    for number in range(rounds):
        total += number & 3
    return total


def sixty(unit):
    count(6 * unit)


def thirty(unit):
    count(3 * unit)


def ten(unit):
    count(unit)


def split():
    """Prints each part's share of the CPU time, since a machine's speed changes."""
    used = {sixty: 0.0, thirty: 0.0, ten: 0.0}
    while sum(used.values()) < 1.2:
        for part in used:
            start = time.thread_time()
            part(150_000)
            used[part] += time.thread_time() - start
    print(*(100 * seconds / sum(used.values()) for seconds in used.values()))


def left(length_us):
    native.spin_left(length_us)  # spins


def right(length_us):
    native.spin_right(length_us)


def turns(length_us=20_000, seconds=0.8):
    repeat(lambda: (left(length_us), right(length_us)), seconds)


def quick_turns():
    """Several turns pass before the collector looks, but each outlasts its look on a slow machine too."""
    turns(300, 0.6)


def through_helper(function):
    function(20_000)


def shared_helper():
    def left():
        through_helper(native.spin_left)

    def right():
        through_helper(native.spin_right)

    repeat(lambda: (left(), right()), 1)


def in_generator():
    for _ in range(10):
        yield left(10_000)


async def in_coroutine(asyncio):
    for _ in range(5):
        left(10_000)
        await asyncio.sleep(0)


async def gather(asyncio):
    await asyncio.gather(in_coroutine(asyncio), in_coroutine(asyncio))


def in_thread():
    left(100_000)


def in_child():
    left(100_000)


def größe_測定():
    left(100_000)


def recurse(depth):
    return recurse(depth - 1) if depth else left(100_000)


def nap():
    time.sleep(0.3)  # sleeps


def waiting():
    worker = threading.Thread(target=nap)
    worker.start()
    worker.join()


def deep(depth=2000):
    sys.setrecursionlimit(5000)
    recurse(depth)


def too_deep():
    deep(2500)


def shapes():
    import asyncio
    left(50_000)
    list(in_generator())
    asyncio.run(gather(asyncio))
    threads = [threading.Thread(target=in_thread) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if os.fork() == 0:
        in_child()
        os._exit(0)
    os.wait()
    größe_測定()
    recurse(900)


class Batches:
    def __init__(self, count):
        self.count = count

    def __iter__(self):
        return self

    def __next__(self):
        self.count -= 1
        if self.count < 0:
            raise StopIteration
        return left(2000)


def batches():
    seen = []
    for batch in Batches(150):  # fetches
        right(1000)
        seen.append(batch)
        seen.reverse()


class Model:
    def forward(self, size):
        driver = ctypes.CDLL("libcuda.so.1")
        return driver.cuMemAlloc_v2(ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))  # allocates


def allocations():
    """Leaks allocations whose size tells where they were made."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    driver.cuInit(0)
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    model = Model()

    def generator():
        yield model.forward(2000)

    def thread():
        driver.cuCtxSetCurrent(context)
        model.forward(3000)

    model.forward(1000)  # calls
    next(generator())
    worker = threading.Thread(target=thread)
    worker.start()
    worker.join()
    # Each of these is freed at once, and the next takes its addresses.
    for number in range(10, 30):
        names = {"model": model}
        source = f"def made_{number}(): model.forward({number})\nmade_{number}()"
        exec(compile(source, f"<{number}>", "exec"), names)
        names.clear()


globals()[sys.argv[1]]()
