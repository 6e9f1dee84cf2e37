"""Runs what write_stablehlo.py wrote on JAX's default device, and compares with the CPU's answers.

Usage: python scripts/run_stablehlo.py FOLDER        Needs only JAX and NumPy.
"""

import re
import sys
import time
from pathlib import Path

import jax
import numpy as np

jax.config.update("jax_enable_x64", True)

TOLERANCE = 1e-7
# Another order of summing may take one step more or fewer to the same weights.
MAY_DIFFER = ("answer steps", "answer losses")


def run(path, device):
    """The largest difference from the CPU's answers, this device's time, and the CPU's."""
    text, arrays = path.read_text(), np.load(path.with_suffix(".npz"))
    program = device.client.compile_and_load(text, executable_devices=[device])
    inputs = [arrays[name] for name in arrays if name.startswith("input")]
    arguments = re.search(r"@main\((.*)\) ->", text)[1]
    for shape in re.findall(r"tensor<([\dx]*)\w+\d+>", arguments)[len(inputs) :]:
        inputs.append(np.zeros([int(length) for length in shape.split("x") if length]))

    times = []
    for _ in range(5):
        on_device = jax.block_until_ready([jax.device_put(a.copy(), device) for a in inputs])
        start = time.perf_counter()
        outputs = jax.block_until_ready(program.execute(on_device))
        times.append(time.perf_counter() - start)

    names = [name for name in arrays if name.startswith("answer")]
    pairs = zip(names, outputs[: len(names)], strict=True)
    worst = max(difference(found, arrays[name]) for name, found in pairs if name not in MAY_DIFFER)
    return worst, np.median(times), arrays["seconds"]


def difference(found, expected):
    found, expected = np.asarray(found, float), expected.astype(float)
    same = (found == expected) | (np.isnan(found) & np.isnan(expected))
    with np.errstate(invalid="ignore"):
        relative = np.abs(found - expected) / (1 + np.abs(expected))
    return np.nan_to_num(np.where(same, 0, relative), nan=np.inf).max()


if __name__ == "__main__":
    device, paths = jax.devices()[0], sorted(Path(sys.argv[1]).glob("*.mlir"))
    if not paths:
        sys.exit(f"{sys.argv[1]} holds no programs. Write them with write_stablehlo.py.")
    print(f"StableHLO through JAX {jax.__version__} on {device.device_kind}")
    print(f"{'program':16}{'difference':>12}{'here':>12}{'TensorFlow CPU':>18}")
    agreed = True
    for path in paths:
        worst, seconds, on_cpu = run(path, device)
        agreed &= worst <= TOLERANCE
        print(f"{path.stem:16}{worst:12.1e}{1000 * seconds:9.1f} ms{1000 * on_cpu:15.1f} ms")
    sys.exit(0 if agreed else f"An answer differs by more than {TOLERANCE}.")
