"""Requests are named, timed and judged by their device and the driver's version."""
from pathlib import Path

import pytest

import calls
import cuda
import harness

NODES = ("nvidiactl", "nvidia0", "nvidia-uvm", "nvidia-modeset", "nvidia-caps/nvidia-cap1", "nvidiactl.old",
         "dri/renderD128", "mali0")
OPEN_MODULE = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {}  Release Build  Mon Jan 5"
NO_MEMORY = 0x51


def rm(number, size):
    return hex(0xC0004600 | size << 16 | number)


def sent(folder, lines, version=None):
    """The rows of the requests that requests.c makes of lines, under a driver of this version."""
    if not Path("/proc/driver").is_dir():
        pytest.skip("there is no /proc/driver to put a version in")
    script = ('mount -t tmpfs none /proc/driver && mount -t tmpfs none /sys/module && '
              'mkdir /proc/driver/nvidia && echo "$0" >/proc/driver/nvidia/version && exec "$@"')
    prefix = [*cuda.private_dev_prefix(*NODES), "sh", "-c", script, OPEN_MODULE.format(version or "")]
    (folder / "plain").touch()
    cuda.preloaded([harness.compiled("calls/requests.c")], folder, {"GPUPROF_FREQ": 0}, prefix,
                   input="".join(line + "\n" for line in lines))
    report = harness.report(folder)
    assert report["runs"][0]["driver"] == version
    return report["ioctls"]


def summary(rows):
    return {(row["name"], row["detail"]): (row["count"], row["errors"]) for row in rows}


def test_requests_are_named(tmp_path):
    rows = sent(tmp_path, [
        f"/dev/nvidiactl {rm(0x2a, 32)} 5000 plain 8=0x20800102",
        f"/dev/nvidiactl {rm(0xd3, 16)} 2 xfer:2a:32 8=0x20800102 28={NO_MEMORY}",
        f"/dev/nvidiactl {rm(0x2a, 32)} 1 plain 8=0x20808159",
        f"/dev/nvidia0 {rm(0x2b, 48)} 3 plain 12=0x80",
        f"/dev/nvidiactl {rm(0x4a, 184)} 1 plain 8=2 20={NO_MEMORY}",
        f"/dev/nvidiactl {rm(0xf3, 8)} 1 plain",
        "/dev/nvidia-uvm 0x30000001 1 plain", "/dev/nvidia-uvm 0x30000002 1 null",
        "/dev/nvidia-uvm 0x1f4 1 plain",
        "/dev/nvidia-uvm 51 1 plain 72=0x10006", "/dev/nvidia-uvm 51 1 plain 72=0x4d",
        f"/dev/nvidia-uvm 51 1 plain 72={NO_MEMORY}",
        "/dev/nvidia-modeset 0xc0106d00 1 plain", "/dev/dri/renderD128 0xc0406400 1 plain",
        "/dev/dri/renderD128 0xc0186444 1 plain", "/dev/mali0 0x40108002 1 plain",
    ], "595.45.04")
    assert summary(rows) == {
        ("NV_ESC_RM_CONTROL", "NV2080_CTRL_CMD_GPU_GET_INFO_V2"): (5002, 2),
        ("NV_ESC_RM_CONTROL", "0x20808159"): (1, 0),
        ("NV_ESC_RM_ALLOC", "NV01_DEVICE_0"): (3, 0),
        ("NV_ESC_RM_VID_HEAP_CONTROL", "NVOS32_FUNCTION_ALLOC_SIZE"): (1, 1),
        ("NV_ESC_0xf3", None): (1, 0),
        ("UVM_INITIALIZE", None): (1, 0), ("UVM_DEINITIALIZE", None): (1, 0), ("UVM_0x1f4", None): (1, 0),
        ("UVM_MIGRATE", None): (3, 1),
        ("NVKMS_0x00", None): (1, 0), ("DRM_IOCTL_0x00", None): (1, 0), ("DRM_COMMAND_0x04", None): (1, 0),
        ("MALI_IOCTL_0x02", None): (1, 0),
    }
    assert all(0 < row["cpu_ns"] <= row["wall_ns"] for row in rows)
    assert harness.rows(rows, name="UVM_MIGRATE")[0]["failure"] == "NV_ERR_NO_MEMORY"


def test_the_same_number_elsewhere_gets_no_gpu_name(tmp_path):
    control = rm(0x2a, 32)
    rows = sent(tmp_path, [f"{path} {request} 1 plain 8=0x20800102" for path, request in [
        ("/dev/nvidiactl", control), ("plain", control), ("/dev/nvidiactl.old", control),
        ("/dev/nvidia-uvm", control),
        ("/dev/nvidia-caps/nvidia-cap1", control), ("/dev/nvidiactl", 37), ("plain", 37)]])
    assert summary(rows) == {("NV_ESC_RM_CONTROL", "NV2080_CTRL_CMD_GPU_GET_INFO_V2"): (1, 0),
                             (control, None): (4, 0), ("0x25", None): (2, 0)}


def test_no_argument_is_read_when_it_may_be_bad(tmp_path):
    rows = sent(tmp_path, [f"/dev/nvidiactl {rm(0x2a, 32)} 2 bad", f"/dev/nvidiactl {rm(0xd3, 16)} 1 bad",
                           "/dev/nvidia-uvm 37 1 bad", f"/dev/nvidiactl {rm(0x2b, 48)} 1 null"])
    assert summary(rows) == {("NV_ESC_RM_CONTROL", None): (2, 2), ("NV_ESC_IOCTL_XFER_CMD", None): (1, 1),
                             ("UVM_REGISTER_GPU", None): (1, 1), ("NV_ESC_RM_ALLOC", None): (1, 0)}


def test_success_does_not_vouch_for_the_argument(tmp_path):
    rows = sent(tmp_path, [f"/dev/nvidiactl {rm(0x2a, 32)} 2 wild", f"/dev/nvidiactl {rm(0xd3, 16)} 1 wild",
                           "/dev/nvidia-uvm 37 1 wild"])
    assert summary(rows) == {("NV_ESC_RM_CONTROL", None): (2, 0), ("NV_ESC_IOCTL_XFER_CMD", None): (1, 0),
                             ("UVM_REGISTER_GPU", None): (1, 0)}


@pytest.mark.parametrize("version, offsets", [
    ("520.61.05", (24, 32, 16, 32)), ("530.30.02", (24, 36, 16, 32)), ("550.67", (28, None, 16, 36)),
    ("595.45.04", (28, None, 8, 36)), ("470.256.02", (None,) * 4), (None, (None,) * 4)])
def test_a_status_is_read_where_that_version_keeps_it(tmp_path, version, offsets):
    requests = [(f"/dev/nvidiactl {rm(0x2b, 32)}", "12=0x80", ("NV_ESC_RM_ALLOC", "NV01_DEVICE_0")),
                (f"/dev/nvidiactl {rm(0x2b, 40)}", "12=0x2080", ("NV_ESC_RM_ALLOC", "NV20_SUBDEVICE_0")),
                ("/dev/nvidia-uvm 34", "", ("UVM_FREE", None)),
                ("/dev/nvidia-uvm 42", "", ("UVM_SET_PREFERRED_LOCATION", None))]
    # A failing status at each place in turn, as many times as its offset: the errors tell which was read.
    lines = [f"{request} {offset} plain {fields} {offset}={NO_MEMORY}"
             for request, fields, _ in requests for offset in (8, 16, 24, 28, 32, 36)]
    errors = summary(sent(tmp_path, [*lines, f"/dev/nvidia-uvm 37 1 plain 36={NO_MEMORY}"], version))
    assert [errors[row][1] for _, _, row in requests] == [offset or 0 for offset in offsets]
    assert errors["UVM_REGISTER_GPU", None] == (1, 1)


def test_a_request_has_its_calls_and_its_cpu_time_without_perf_events(tmp_path):
    _, report = calls.record(tmp_path, [calls.runtime("shared"), "start"],
                             prefix=cuda.standin_ioctls_prefix(),
                             env=cuda.need_level("timer"), cost="UVM_REGISTER_GPU=20ms",
                             sleep="UVM_REGISTER_GPU=30ms")
    row, = harness.rows(report["ioctls"], name="UVM_REGISTER_GPU")
    assert (row["outer_call"], row["call"], row["phase"]) == ("cudaSetDevice", "cuInit", "init")
    assert 20e6 <= row["cpu_ns"] <= row["wall_ns"] - 29e6


def test_a_hung_request_is_named_after_the_kill(tmp_path):
    with calls.running(tmp_path, [calls.runtime("static"), "start"], cuda.standin_ioctls_prefix(),
                       hang="NV_ESC_RM_CONTROL") as process:
        assert "hanging" in process.stderr.readline()
    inside, = calls.report_when(tmp_path, lambda report: not report["runs"][0]["live"])["in_progress"]
    assert (inside["call"], inside["ioctl"], inside["detail"]) == (
        "cuInit", "NV_ESC_RM_CONTROL", "NV0000_CTRL_CMD_GPU_ATTACH_IDS")


def test_the_name_table_takes_a_new_release(tmp_path):
    update = harness.ROOT / "scripts/update-nvidia-names"
    before = (harness.ROOT / "analyzer/model/nvidia_names.txt").read_text()
    table, source = tmp_path / "names.txt", tmp_path / "source"
    table.write_text(before)
    source.mkdir()
    assert "open-gpu-kernel-modules" in harness.run([update, "--table", table, source], status=2).stderr
    (source / "nv-ioctl-numbers.h").write_text("#define NV_ESC_NEW (NV_IOCTL_BASE + 40)\r\n")
    (source / "uvm_ioctl.h").write_text("#define UVM_RENAMED  UVM_IOCTL_BASE(37)\n"
                                        "#define UVM_FREE UVM_IOCTL_BASE(34)\n")
    (source / "ctrl2080new.h").write_text(
        '#define NV2080_CTRL_CMD_NEW (0x2080ff01U) /* finn: "(FINN_X_INTERFACE_ID << 8) | 1" */\n'
        "#define NV2080_CTRL_NEW_FLAG (0x1U)\n")
    harness.run([update, "--table", table, source])
    assert set(table.read_text().splitlines()) ^ set(before.splitlines()) == {
        "0x000000f0 NV_ESC_NEW", "0x00000025 UVM_RENAMED", "0x00000025 UVM_REGISTER_GPU",
        "0x2080ff01 NV2080_CTRL_CMD_NEW"}
    generated = harness.run(["awk", "-f", harness.ROOT / "scripts/nvidia-names.awk", table])
    assert '"NV_ESC_NEW"' in generated.stdout
