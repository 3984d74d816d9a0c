"""Queries a trace with Perfetto's own trace processor, in the WebAssembly build that the Dart SDK carries."""
import struct
import subprocess

import pytest

import cuda
import harness

APPEND, FINALIZE, QUERY = 1, 2, 3


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def nested(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def varints(data):
    while data:
        length = next(at for at, byte in enumerate(data) if byte < 128) + 1
        yield sum((byte & 127) << 7 * at for at, byte in enumerate(data[:length])), (data := data[length:])


def fields(message, wanted):
    """The values of one field, in a message of only integers and nested values."""
    found, rest = [], memoryview(message)
    while rest:
        numbers = varints(rest)
        (key, _), (value, rest) = next(numbers), next(numbers)
        if key & 7 == 2:
            value, rest = bytes(rest[:value]), rest[value:]
        if key >> 3 == wanted:
            found.append(value)
    return found


def cells(batch):
    kinds, integers, reals, _, texts = (b"".join(fields(batch, number)) for number in range(1, 6))
    values = {2: (value - (value >> 63 << 64) for value, _ in varints(memoryview(integers))),
              3: (value for value, in struct.iter_unpack("d", reals)),
              4: iter(texts.decode(errors="replace").split("\0"))}
    return [next(values[kind]) if kind in values else None for kind in kinds]


def query(trace, *statements):
    """Each statement's rows."""
    module = next((cuda.TOOLS / "perfetto").glob("bin/**/trace_processor.wasm"), None)
    if not module:
        pytest.skip("Perfetto's trace processor is absent: run `scripts/bootstrap --only ci`")
    requests = [(APPEND, nested(101, trace.encode())), (FINALIZE, b""),
                *((QUERY, nested(103, nested(1, text.encode()))) for text in statements)]
    stream = b"".join(nested(1, b"\x08" + varint(place) + b"\x10" + varint(method) + body)
                      for place, (method, body) in enumerate(requests))
    done = subprocess.run([cuda.tool("node"), harness.PROGRAMS / "export/perfetto_host.cjs", module.parent],
                          input=stream, stdout=subprocess.PIPE, check=True, timeout=110)
    tables = []
    for reply in fields(done.stdout, 1):
        assert not fields(reply, 5), reply
        assert not any(any(fields(appended, 2)) for appended in fields(reply, 201)), reply
        for result in fields(reply, 203):
            assert not any(fields(result, 2)), result
            if columns := fields(result, 1):
                tables.append((len(columns), []))
            tables[-1][1].extend(cell for batch in fields(result, 3) for cell in cells(batch))
    return [list(zip(*[iter(values)] * width)) for width, values in tables]
