"""Launches kernels, and then some more under PyTorch's own profiler. Prints how many that one saw."""
import os

import torch

values = torch.ones(1024, device="cuda")
with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profiler:
    for _ in range(9):
        values.add_(1)
print(sum(event.device_type == torch.autograd.DeviceType.CUDA for event in profiler.events()), flush=True)
# On the stand-ins, the profiler often crashes in exit, also without gpuprof.
os._exit(0)
