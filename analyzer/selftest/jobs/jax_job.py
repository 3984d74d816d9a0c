"""The self-test's job for JAX: sums arrays with a compiled function."""
# mypy: disable-error-code="import"
import json
import os

STEPS = 100

# By default JAX takes three quarters of the GPU's memory, and runs on the CPU where it finds no GPU.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
import jax  # noqa: E402

if jax.default_backend() == "cpu":
    raise SystemExit("JAX runs on the CPU here")
add = jax.jit(jax.numpy.add)
sums = terms = jax.numpy.arange(4096)
for _ in range(STEPS):
    sums = add(sums, terms).block_until_ready()
print(json.dumps({"result": f"sum {jax.device_get(sums).sum()}", "launches": STEPS}))
