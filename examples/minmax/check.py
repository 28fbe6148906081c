"""Run a min/max kernel and compare it with NumPy: `python check.py minmax.cl`, or `minmax.nir`."""

import sys
from pathlib import Path

from irval.device import load_kernel, load_launch, run

kernel = Path(sys.argv[1])
results = run(load_kernel(kernel), load_launch(Path(__file__).with_name(f"launch-{kernel.suffix[1:]}.json")))
wrong = 0
for group, samples in enumerate(results["samples"].reshape(-1, 128)):
    for name, at in ("lowest", samples.argmin()), ("highest", samples.argmax()):
        if results[name][group] != samples[at]:
            print(f"{name}[{group}] is {results[name][group]!s}, but samples[{128 * group + at}] is {samples[at]!s}")
            wrong += 1
print(f"{wrong} wrong")
sys.exit(bool(wrong))
