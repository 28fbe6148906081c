"""Running one OpenCL kernel on Oclgrind, to hold the device's results against."""

import re
import subprocess

import numpy as np

from irval.device import make_launch

GROUPS, LOCAL = 3, 40
OUT_WORDS = GROUPS * LOCAL * 32


def input_words(seed=1):
    """Random words, with every fourth one a value at which arithmetic tends to go wrong."""
    random = np.random.default_rng(seed)
    words = random.integers(0, 1 << 32, 1024, dtype=np.uint32)
    edges = [0, 1, 2, 31, 32, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
    words[random.permutation(1024)[:256]] = random.choice(np.array(edges, np.uint32), 256)
    words[7 * 20 : 7 * 21] = words[7 * 30 + 1] = 0x80000000
    words[7 * 22 : 7 * 23] = words[7 * 31 + 1] = 0x8000
    words[7 * 24 : 7 * 25] = words[7 * 32 + 1] = 0x80
    return words


def standard_launch(words):
    """Every kernel under test is `(global const uint *in, global uint *out)`."""
    return make_launch(groups=(GROUPS, 1, 1), local=(LOCAL, 1, 1), args=[words, np.zeros(OUT_WORDS, np.uint32)])


def oclgrind(source, kernel, words, folder):
    simulation = folder / f"{kernel}.sim"
    simulation.write_text(
        f"{source.name}\n{kernel}\n{GROUPS * LOCAL} 1 1\n{LOCAL} 1 1\n"
        f"<size={words.nbytes} uint>\n{' '.join(map(str, words))}\n<size={4 * OUT_WORDS} uint fill=0 dump>\n"
    )
    command = ["oclgrind-kernel", "--num-threads", "1", "--build-options", "-cl-opt-disable", simulation]
    done = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, check=True, timeout=120)
    found = re.findall(r"out\[\d+\] = (\d+)", done.stdout)
    assert len(found) == OUT_WORDS, done.stderr
    return np.array(found, np.uint32)
