"""Recordings with known contents, for the tests of exports. Times are in milliseconds."""
import random

import umon

SAMPLED_EVENT, TIME_EVENT = 1, 2
DRIVER_PROCESS, DRIVER_THREADS_WATCHED = 4, 16
UVM, UVM_REGISTER_GPU = 2, 37
MAIN = ("_start", "main")
MODULES = {"cuInit": "libcuda.so.1", "pin_pages": "[kernel]", "do_exit": "[kernel]"}

# Each name as the program gives it, and as every export must show it.
HOSTILE = {
    b"</script><script>document.title='broken'</script>": None,
    b"<!--<script>": None,
    b"<img src=x onerror=\"document.title='broken'\">": None,
    b"say \"so\", 'twice' \\ &amp; `x` ${y}": None,
    b"one;two|three 42": None,
    b"=HYPERLINK(\"x\")": None,
    b"@SUM(1+1)": None,
    b"__proto__": None,
    "std::vector<größe>::运行 \U0001f680".encode(): None,
    b"bad\xff\xc3(bytes": "bad\\xff\\xc3(bytes",
    b"clear\x1b[2J\rscreen": "clear\\x1b[2J\\x0dscreen",
}
HOSTILE = {given: shown or given.decode() for given, shown in HOSTILE.items()}


def process(recording, name="app", pid=100, rank=None):
    """One second: startup to 100 ms, init to 400, steady to 800, teardown to 900, then exit."""
    return recording.process(pid, name, rank, first_call=100, last_setup=390, first_work=400, last_work=800,
                             last_code=900, end=1000)


def busy(recording, thread, start, length, *names):
    """One sample a millisecond."""
    stack = 0
    for name in names:
        module = MODULES.get(name, "app")
        stack = recording.stack(name, module=module, kernel=module == "[kernel]", caller=stack)
    for step in range(length):
        recording.sample(thread, start + step + 0.5, stack)


def known(folder, rank=None, pin_ms=200):
    """By default 1,000 samples: 50 in startup, 300 in init, 500 in steady, 50 in teardown and 100 in exit."""
    run = umon.Recording(host="node1")
    app = process(run, rank=rank)
    main, loader, site = run.thread(app), run.thread(app, 101, "loader"), run.stack(*MAIN)
    busy(run, main, 0, 50, *MAIN, "load_input")
    busy(run, main, 100, pin_ms, *MAIN, "cuInit", "pin_pages")
    busy(run, main, 300, 100, *MAIN, "cuInit")
    busy(run, main, 400, 400, *MAIN, "train", "step")
    busy(run, main, 800, 50, *MAIN, "save")
    busy(run, main, 900, 100, "do_exit")
    busy(run, loader, 500, 100, "start_thread", "decode")
    run.call(main, "cuInit", 100, 390, umon.SETUP, site=site)
    run.ioctl(main, 150, 300, UVM, UVM_REGISTER_GPU, "cuInit")
    run.call(main, "epoch", 400, 700, umon.RANGE)
    run.call(main, "upload", 650, 790, umon.RANGE)
    run.call(main, "cuLaunchKernel", 400, 402, umon.LAUNCH, errors=1, result=1, site=site)
    run.call(main, "cuCtxSynchronize", 700, 800, umon.WAIT, site=site)
    run.counter(main, run.event("page-faults"), 100, 400, 3000)
    run.counter(main, run.event("page-faults"), 400, 800, 400)
    run.counter(main, run.event("task-clock", TIME_EVENT), 100, 800, 700 * umon.MS)
    return run.write(folder)


def hung(folder):
    """No samples, and a call from 600 ms on that never returns."""
    run = umon.Recording()
    run.thread(process(run), inside="cuCtxSynchronize", since=600)
    return run.write(folder)


def with_driver_thread(folder):
    run, thread = umon.cuda_run(umon.Recording(flags=DRIVER_THREADS_WATCHED))
    busy(run, thread, 100, 10, "main")
    driver = run.process(2, "kthreadd", flags=DRIVER_PROCESS)
    busy(run, run.thread(driver, 900, "UVM GPU1 BH"), 100, 30, "kthread", "service_fault_batch")
    return run.write(folder)


def hostile(folder):
    """Each hostile name is a process, a thread, a function with 10 samples, a range and a counter."""
    run = umon.Recording()
    for pid, name in enumerate(HOSTILE, 100):
        thread = run.thread(process(run, name, pid), pid, name)
        busy(run, thread, 500, 10, *MAIN, name)
        run.call(thread, "cuInit", 100, 200, umon.SETUP, site=run.stack(*MAIN, name))
        run.call(thread, name, 450, 750, umon.RANGE)
        run.counter(thread, run.event(name), 400, 800, 5)
    return run.write(folder)


def large(folder):
    """A million samples and 50,000 calls of 200 threads, in 40,000 stacks of long names that share little."""
    chance = random.Random(6)
    names = [f"at::native::kernel_{number}<{'std::vector<float>, ' * chance.randrange(12)}int>"
             for number in range(4 ** 7)]
    run = umon.Recording(end=60_000)
    app = run.process(first_call=1000, first_work=9000, last_work=58_000, last_code=59_000, end=60_000)
    for tid in range(100, 300):
        thread = run.thread(app, tid, f"worker-{tid}")
        for _ in range(200):
            stack = run.stack(*MAIN, *(names[chance.randrange(4 ** min(depth, 7))] for depth in range(1, 10)))
            run.sample(thread, chance.uniform(1, 60_000), stack)
            run.observations += run.observations[-1:] * 24
        for start in range(9000, 58_000, 196):
            end = start + chance.uniform(0.01, 9)
            run.call(thread, "cuStreamSynchronize", start, end, umon.WAIT, site=stack)
    return run.write(folder)


def with_waits(folder, sleep_ms=600):
    """In steady's 900 ms it sleeps, spins 100 for the GPU, and is preempted for a tenth of the rest."""
    recording, thread = umon.cuda_run(umon.Recording(flags=umon.RUN_WAITS))
    recording.call(thread, "cuLaunchKernel", 50, 50.01, umon.LAUNCH)
    recording.wait(thread, 100, 800, "sleep", recording.stack("main", "load_batch"), sleep_ms)
    recording.wait(thread, 50, 950, "preempted", wall=(900 - sleep_ms) // 10)
    recording.wait(thread, 5, 15, "io", recording.stack("main", "read"))
    recording.call(thread, "cudaDeviceSynchronize", 850, 950, umon.WAIT, site=recording.stack("main", "step"))
    recording.call(thread, "cuCtxSynchronize", 850, 950, umon.WAIT, outer="cudaDeviceSynchronize")
    recording.sample(thread, 60, recording.stack("main", "step"), weight=150 * umon.MS)
    return recording.write(folder)
