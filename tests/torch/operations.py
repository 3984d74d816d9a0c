"""Marks every operation with PyTorch's emit_nvtx(), which numbers each one, and only then marks steps."""
import sys

import torch
from torch.cuda import nvtx

model, features = torch.nn.Linear(64, 10).cuda(), torch.randn(8, 64).cuda()
with torch.autograd.profiler.emit_nvtx(record_shapes=sys.argv[1] == "True"):
    for name in [f"iteration {index}" for index in range(1100)] + ["step"] * 50:
        with nvtx.range(name):
            model(features).sum().backward()
