"""Trains a small classifier on `cuda`, the way most PyTorch jobs do. It knows nothing of gpuprof."""
import argparse
import statistics
import time

import torch
from torch import nn
from torch.cuda import nvtx
from torch.utils.data import DataLoader, Dataset, default_collate

BATCH, WIDTH, CLASSES = 32, 256, 10


class Noise(Dataset):
    def __init__(self, batches):
        self.batches = batches

    def __len__(self):
        return self.batches * BATCH

    def __getitem__(self, index):
        return torch.randn(WIDTH), index % CLASSES


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(),
                                    nn.Dropout(0.1), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, features):
        return features + self.layers(features)


def collate(samples):
    with nvtx.range("collate"):
        return default_collate(samples)


def collate_on_gpu(samples):
    features, labels = collate(samples)
    return features.cuda().clamp(-3, 3).cpu(), labels


def train(model, steps):
    optimiser = torch.optim.AdamW(model.parameters())
    loader = DataLoader(Noise(steps), BATCH, num_workers=2, pin_memory=True, collate_fn=collate)
    ends = []
    for features, labels in loader:
        with nvtx.range("step"):
            features, labels = features.cuda(non_blocking=True), labels.cuda(non_blocking=True)
            with nvtx.range("forward"):
                loss = nn.functional.cross_entropy(model(features), labels)
            with nvtx.range("backward"):
                loss.backward()
            with nvtx.range("optimiser"):
                optimiser.step()
                optimiser.zero_grad()
            loss.item()
        ends.append(time.monotonic())
    return ends


@torch.no_grad()
def evaluate(model, gpu_worker):
    """Copies from pageable memory. A worker that uses CUDA cannot be forked."""
    options = dict(collate_fn=collate)
    if gpu_worker:
        options = dict(collate_fn=collate_on_gpu, num_workers=1, multiprocessing_context="spawn")
    model.eval()
    with nvtx.range("evaluate"):
        return sum((model(features.cuda()).argmax(1) == labels.cuda()).sum().item()
                   for features, labels in DataLoader(Noise(20), BATCH, **options))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--gpu-worker", action="store_true", help="evaluate with a worker that uses CUDA")
    options = parser.parse_args()
    torch.manual_seed(0)
    model = nn.Sequential(*(Block() for _ in range(6)), nn.Linear(WIDTH, CLASSES)).cuda()
    ends = train(model, options.steps)
    evaluate(model, options.gpu_worker)
    median = statistics.median([end - start for start, end in zip(ends, ends[1:])] or [0])
    print(f"{options.steps} steps on {torch.cuda.get_device_name()}, ending from {ends[0]:.6f} "
          f"to {ends[-1]:.6f} with a median of {median:.6f}")


if __name__ == "__main__":
    main()
