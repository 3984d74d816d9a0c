"""The self-test's job for CuPy: sums arrays, with kernels that are compiled as it runs."""
# mypy: disable-error-code="import"
import json
import os

STEPS = 100

os.environ["CUPY_CACHE_IN_MEMORY"] = "1"
import cupy  # noqa: E402

terms = cupy.arange(4096)
sums = cupy.zeros_like(terms)
for _ in range(STEPS):
    sums += terms
print(json.dumps({"result": f"sum {sums.get().sum()}", "launches": STEPS}))
