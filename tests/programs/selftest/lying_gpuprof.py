#!/usr/bin/env python3
"""Stands for gpuprof, which is `honest` beside it, and alters figures for each check of the self-test."""
import json
import subprocess
import sys
from pathlib import Path

answer = json.loads(subprocess.check_output([Path(__file__).with_name("honest"), *sys.argv[1:]]))


def row(table, **wanted):
    return next(row for row in table if wanted.items() <= row.items())


def alter_calls(calls):
    row(calls, name="cuCtxGetCurrent")["count"] -= 1
    row(calls, name="cuMemsetD8")["phase"] = "init"
    row(calls, name="cuGetProcAddress")["expected"] = 0
    row(calls, name="cuLaunchKernel")["wall_ns"] += 1_000_000_000
    calls.append({**row(calls, name="cuInit"), "name": "cuInvented"})


def alter_ioctls(ioctls):
    ioctls.remove(row(ioctls, name="UVM_INITIALIZE"))
    for request in ioctls:
        if request["name"].startswith("NV_ESC"):
            request.update(detail="0x1", errors=request["count"], failure="status 0xc1d00001")
        else:
            request["name"] = "UVM_0x1"


if "--phase=steady" in sys.argv:
    answer["functions"] = [function for function in answer["functions"] if function["kind"] != "driver"]
elif answer.get("gpus"):
    row(answer["gpus"], phase="steady").update(model="another", memory_bytes=1, utilization_percent=0)
elif answer.get("streams"):
    answer["streams"][0]["count"] -= 1
    answer["gpu_idle"]["wall_ns"] *= 2
    answer["migrations"][0]["to_host_bytes"] = 0
elif sys.argv[1] == "report":
    alter_calls(answer["calls"])
    alter_ioctls(answer["ioctls"])
    row(answer["processes"][0]["phases"], phase="steady")["start_ns"] -= 10_000_000
    row(answer["phases"], phase="teardown")["wall_ns"] += 1_000_000_000
    row(answer["phases"], phase="exit")["wall_ns"] = None
    row(answer["functions"], name="compute_on_cpu")["total_percent"] /= 2
    row(answer["sites"], name="cuInit")["stack"].remove("open_device")
    answer["kernels"][0]["block"].reverse()
    row(answer["copies"], direction="device-to-host")["pinned"] = False
    answer["device"]["peak_bytes"] //= 2
    answer["pinned"]["leaked_bytes"] = None
    answer["steps"].update(count=answer["steps"]["count"] + 3, median_ns=answer["steps"]["median_ns"] * 2)
    answer["gpu_idle"].update(wall_ns=answer["gpu_idle"]["wall_ns"] / 10, causes=[])
    answer["lost"]["samples"] = 3
    answer["findings"].append({"id": "leaks", "message": "invented"})
    answer.update(sampler="user", complete=False, errors=1)
json.dump(answer, sys.stdout)
