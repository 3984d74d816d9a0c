"""Writes recordings from the format's specification alone, so that tests can choose every figure in them."""

import os
import struct
import zlib

MS = 1_000_000
ORIGIN_NS = 5_000 * MS
ENTITIES, FINISHING, LAST = 1, 4, 8
SETUP, MODULE, ALLOCATION, FREE, LAUNCH, COPY, PREFETCH, WAIT, DESTROY, RANGE = range(1, 11)
EVENT_TIME, EVENT_DEVICE = 2, 16
PYTHON = 8
RUN_UNDER_INIT, RUN_WAITS, RUN_IDLE = 32, 16384, 32768
MARKS = (
    "first_call",
    "last_setup",
    "first_work",
    "last_work",
    "profiler_start",
    "profiler_stop",
    "last_code",
    "end",
)
MEMORY_KINDS = ("managed", "device", "pinned")
MEMORY_ACTIONS = ("allocate", "free", "leak", "prefetch", "advise", "faults")
REASONS = ["other", "sleep", "lock", "io", "poll", "child", "gpu", "preempted"]


def clock(time_ms):
    return 0 if time_ms is None else ORIGIN_NS + round(time_ms * MS)


def with_crc(data):
    return data + struct.pack("<I", zlib.crc32(data))


def zstd_frame(raw):
    """Uncompressed blocks, which need no library."""
    blocks = [raw[at:at + 65536] for at in range(0, len(raw), 65536)] or [b""]
    return (
        b"\x28\xb5\x2f\xfd\xa0"
        + struct.pack("<I", len(raw))
        + b"".join(
            struct.pack("<I", len(block) << 3 | (index == len(blocks) - 1))[:3] + block
            for index, block in enumerate(blocks)
        )
    )


def chunk(sequence, flags, raw, raw_bytes=None):
    stored = zstd_frame(raw)
    return (
        with_crc(
            struct.pack(
                "<4s5I", b"CHNK", sequence, flags, len(stored), raw_bytes or len(raw), zlib.crc32(stored)
            )
        )
        + stored
    )


def encode(records):
    """Each record is (type, flags, time, id or None, body)."""
    out, last_time, last_id = [], 0, 0
    for kind, flags, time_ns, entity_id, body in records:
        if entity_id is not None:
            body = struct.pack("<II", (entity_id - last_id) % 2**32, 0) + body
            last_id = entity_id
        body += bytes(-len(body) % 8)
        out.append(struct.pack("<IHHQ", 16 + len(body), kind, flags, (time_ns - last_time) % 2**64) + body)
        last_time = time_ns
    return b"".join(out)


class Recording:
    """Times are milliseconds from the start."""

    def __init__(
        self, level=4, host="node", job="", chosen_ranks="", flags=0, lost_samples=0, unix_ms=0, end=1000,
        file_count=1,
    ):
        self.entities, self.observations, self.known = [], [], {}
        self.run_id, self.unix_ns = os.urandom(16), (1_700_000_000_000 + unix_ms) * MS
        self.entity(
            6,
            struct.pack(
                "<8I5Q4I",
                self.string(host),
                0,
                0,
                0,
                0,
                level,
                999,
                file_count,
                lost_samples,
                0,
                0,
                MS,
                1 << 20,
                40,
                0,
                self.string(chosen_ranks),
                self.string(job),
            ),
            flags,
            end,
        )

    def entity(self, kind, body, flags=0, time=None):
        self.entities.append((kind, flags, clock(time), len(self.entities) + 1, body))
        return len(self.entities)

    def once(self, kind, body, flags=0):
        if (kind, body, flags) not in self.known:
            self.known[kind, body, flags] = self.entity(kind, body, flags)
        return self.known[kind, body, flags]

    def string(self, text):
        return self.once(1, (text if isinstance(text, bytes) else text.encode()) + b"\0") if text else 0

    def stack(self, *names, module="/bin/app", kernel=False, caller=0):
        """A name may be a tuple with a file and a line: of C, or else of Python."""
        module_id = self.once(2, struct.pack("<II", self.string(module), 0), int(kernel))
        frame = caller
        for name in names:
            if isinstance(name, tuple):
                name, file, line = name
                is_python = not file.endswith(".c")
                body = struct.pack("<IIQII", self.string(name), 0 if is_python else module_id, 0,
                                   self.string(file), line)
                function = self.once(3, body, PYTHON * is_python)
            else:
                function = self.once(3, struct.pack("<IIQ", self.string(name), module_id, 0x1000))
            if (frame, function) not in self.known:
                self.known[frame, function] = self.entity(
                    4, struct.pack("<II", len(self.entities) + 1 - frame, function)
                )
            frame = self.known[frame, function]
        return frame

    def event(self, name, flags=0, instance="", unit="", capacity=0, scale=0.0):
        return self.once(
            5,
            struct.pack(
                "<4IdQ", self.string(name), self.string(instance), self.string(unit), capacity, scale, 0
            ),
            flags,
        )

    def note(self, code, message):
        self.entity(9, struct.pack("<II", self.string(code), self.string(message)))

    def kernel(self, name, grid=(1, 1, 1), block=(1, 1, 1)):
        return self.entity(10, struct.pack("<10IB7x", self.string(name), 0, 0, 0, *grid, *block, 1))

    def process(
        self,
        pid=100,
        command="app",
        rank=None,
        rank_count=0,
        status=0,
        flags=1,
        start=0,
        start_wait=0,
        end_wait=0,
        **marks,
    ):
        flags |= (8 if rank is not None else 0) | (16 if marks.get("end") else 0)
        return self.entity(
            7,
            struct.pack(
                "<6I11Q",
                pid,
                1,
                self.string(command),
                rank or 0,
                rank_count,
                status,
                *(clock(marks.get(name)) for name in MARKS),
                start_wait * MS,
                end_wait * MS,
                0,
            ),
            flags,
            start,
        )

    def thread(self, process, tid=100, name="app", inside="", since=None, start=0, end=None):
        return self.entity(
            8,
            struct.pack(
                "<8I3Q",
                process,
                tid,
                self.string(name),
                self.string(inside),
                0,
                0,
                0,
                0,
                clock(since),
                0,
                clock(end),
            ),
            0,
            start,
        )

    def observe(self, kind, time, body, flags=0):
        self.observations.append((kind, flags, clock(time), None, body))

    def sample(self, thread, time, stack, cpu=0, event=None, weight=MS, whole=True):
        self.observe(
            16,
            time,
            struct.pack("<IIQH6xII", thread, event or self.event("cpu-clock", 3), weight, cpu, stack, 0),
            int(whole),
        )

    def tally(self, start, end, count, errors, wall):
        wall_ns = round((end - start if wall is None else wall) * MS)
        return struct.pack("<5Q", clock(end) - clock(start), count, errors, wall_ns, wall_ns // count)

    def call(
        self, thread, name, start, end, kind=0, count=1, errors=0, wall=None, site=0, outer="", result=0
    ):
        self.observe(
            17,
            start,
            self.tally(start, end, count, errors, wall)
            + struct.pack("<4IiHH", thread, self.string(name), self.string(outer), site, result, 0, kind),
        )

    def ioctl(self, thread, start, end, family, number, call="", outer="", status=0, flags=3):
        self.observe(
            18,
            start,
            self.tally(start, end, 1, int(status != 0), None)
            + struct.pack(
                "<Q3IHH3IHH",
                MS,
                thread,
                self.string(call),
                self.string(outer),
                family,
                0,
                number,
                0,
                status,
                0,
                0,
            ),
            flags,
        )

    def counter(self, owner, event, start, end, value, flags=0):
        self.observe(19, start, struct.pack("<QQII", clock(end) - clock(start), value, owner, event), flags)

    def wait(self, thread, start, end, reason, stack=0, wall=None):
        length_ns = clock(end) - clock(start)
        wall_ns = length_ns if wall is None else wall * MS
        body = struct.pack("<QQ3I4x", length_ns, wall_ns, thread, stack, REASONS.index(reason))
        self.observe(23, start, body)

    def steps(self, thread, start, lengths, loop=0, launches=3, waits=1, stall=0, flags=0):
        """One record, which is a fold if it has several lengths. Returns its end."""
        count, wall_ns = len(lengths), round(sum(lengths) * MS)
        bins = [(round(length * MS), lengths.count(length)) for length in set(lengths) if count > 1]
        body = struct.pack("<7Q4I", wall_ns, wall_ns, round(max(lengths, default=0) * MS), launches * count,
                           0, waits * count, round(stall * MS) * count, thread, loop, count, len(bins))
        self.observe(26, start, body + b"".join(struct.pack("<II", *each) for each in bins), flags)
        return start + sum(lengths)

    def idle(self, thread, start, end, wall=None, exact=False):
        length_ns = clock(end) - clock(start)
        body = struct.pack("<QQI4x", length_ns, length_ns if wall is None else round(wall * MS), thread)
        self.observe(28, start, body, int(exact))

    def memory(self, thread, action, time, size, amount=0, allocated=None, kind="managed", site=0):
        self.observe(
            20,
            time,
            struct.pack(
                "<3Q4I4H",
                clock(time if allocated is None else allocated),
                size,
                amount,
                thread,
                site,
                self.string("cudaMallocManaged"),
                1,
                MEMORY_KINDS.index(kind),
                MEMORY_ACTIONS.index(action),
                0,
                0,
            ),
        )

    def header(self, cpu=0, major=1, minor=0):
        return with_crc(
            struct.pack(
                "<8sHHI16sQQI", b"GPUPROF\x1a", major, minor, cpu, self.run_id, ORIGIN_NS, self.unix_ns, 0
            )
        )

    def chunks(self, per_chunk=4096, whole=True):
        parts = [
            (flags, records[at:at + per_chunk])
            for flags, records in ((ENTITIES, self.entities), (0, self.observations))
            for at in range(0, len(records), per_chunk)
        ]
        return [
            chunk(index, flags | (LAST if whole and index == len(parts) - 1 else 0), encode(records))
            for index, (flags, records) in enumerate(parts)
        ]

    def write(self, directory, whole=True, **header):
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "umon.out.0").write_bytes(self.header(**header) + b"".join(self.chunks(whole=whole)))
        return directory


def cuda_run(recording=None, **changes):
    """A process of 1 s: 10 ms of startup, 40 of init, 900 of steady, 30 of teardown and 20 of exit."""
    recording = recording or Recording()
    marks = {
        "first_call": 10,
        "last_setup": 45,
        "first_work": 50,
        "last_work": 950,
        "last_code": 980,
        "end": 1000,
    }
    process = recording.process(**{**marks, **changes})
    return recording, recording.thread(process, tid=changes.get("pid", 100))
