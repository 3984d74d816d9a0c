"""The self-test's job for PyTorch: trains a small network."""
# mypy: disable-error-code="import"
import json

import torch

STEPS = 100

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1)).cuda()
optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
inputs = torch.randn(128, 64).pin_memory()
targets = inputs.sum(dim=1, keepdim=True)
for _ in range(STEPS):
    optimiser.zero_grad()
    loss = torch.nn.functional.mse_loss(model(inputs.cuda(non_blocking=True)), targets.cuda())
    loss.backward()
    optimiser.step()
    last_loss = loss.item()
print(json.dumps({"result": f"loss {last_loss:.3g}", "launches": STEPS, "steps": STEPS}))
