"""The size of the page of `irval view`, the time to write it, and how quickly it answers in Chromium.

    python benchmarks/view.py [--megabytes 20] [--real LOGS] [--runs 3] [-j N]

LOGS is a folder of real per-pass logs, *.log.gz, which are joined. Without it, the log is generated.
"""

import argparse
import gzip
import itertools
import random
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from logs import OPCODES, PASSES, dump
from measure import IRVAL, measure, report
from playwright.sync_api import Browser, sync_playwright

from irval import parse, to_text

DUMPS_OF_A_SHADER = 50
IDLE_SHARE = 0.4  # Of the dumps of real logs, about so many repeat the one before.
CHANGED_SHARE = 0.03
LONG_SHADER_IFS = 850
ARITHMETIC = re.compile(rf"(?<== )(?:{'|'.join(OPCODES)})\b")
KEYS = {
    "the next pass": "j",
    "the dump": "1",
    "the diff side by side": "3",
    "the graph": "4",
    "the diff": "2",
    "the search box": "/",
    "a search": "x",
}
PAINTED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"


def history(rng: random.Random, text: str, length: int) -> Iterator[bytes]:
    """The dumps of one shader. A pass changes a few opcodes, or nothing."""
    text = to_text(parse(text))  # Laid out as Mesa would.
    text = text.replace("\n", f"\nsource_blake3: {{0x{rng.getrandbits(32):08x}}}\n", 1)
    for _ in range(length):
        yield f"{rng.choice(PASSES)}\n{text}".encode()
        if rng.random() > IDLE_SHARE:
            text = ARITHMETIC.sub(lambda found: rng.choice(OPCODES) if rng.random() < CHANGED_SHARE else found[0], text)


def write_log(path: Path, pieces: Iterable[bytes], megabytes: float) -> None:
    with path.open("wb") as file:
        for piece in pieces:
            file.write(piece)
            if file.tell() >= megabytes * 1e6:
                break


def writing(log: Path, page: Path, flags: list[str], runs: int) -> None:
    """Each pair of runs is taken in turn, so that a change in the machine's speed affects both."""
    view, blame = [IRVAL, "view", *flags, log, "-o", page], [IRVAL, "blame", *flags, log]
    pairs = [(measure(view, runs=1), measure(blame, runs=1)) for _ in range(runs)]
    size = log.stat().st_size
    report(f"{size / 1e6:.0f} MB log: the page's share of its size", page.stat().st_size / size, at_most=0.1)
    report("  seconds to write the page", min(ours.seconds for ours, _ in pairs))
    report("  against blame: time", statistics.median(a.seconds / b.seconds for a, b in pairs), at_most=3)
    report("  against blame: CPU time", statistics.median(a.cpu_seconds / b.cpu_seconds for a, b in pairs))
    report("  peak memory in MB", pairs[0][0].megabytes)


def browsing(browser: Browser, page: Path, what: str) -> None:
    tab = browser.new_page()
    start = time.perf_counter()
    tab.goto(page.as_uri())
    tab.wait_for_selector(".line")
    report(f"{what}: seconds to open the page", time.perf_counter() - start)
    for name, key in KEYS.items():
        start = time.perf_counter()
        tab.keyboard.press(key)
        tab.evaluate(PAINTED)
        report(f"  to show {name}", time.perf_counter() - start)
    tab.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=20)
    parser.add_argument("--real", type=Path, metavar="LOGS")
    parser.add_argument("--runs", type=int, default=3, help="of each command")
    parser.add_argument("-j", dest="jobs", help="for both commands; by default they take every core")
    args = parser.parse_args()
    rng = random.Random(1)
    if args.real:
        pieces = (gzip.decompress(path.read_bytes()) for path in sorted(args.real.glob("*.log.gz")))
    else:
        pieces = (piece for _ in itertools.count() for piece in history(rng, dump(rng), DUMPS_OF_A_SHADER))
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        log, page, long_log, long_page = (Path(folder, name) for name in ("a.log", "a.html", "b.log", "b.html"))
        write_log(log, pieces, args.megabytes)
        writing(log, page, ["-j", args.jobs] if args.jobs else [], args.runs)
        text = dump(rng, LONG_SHADER_IFS)
        long_log.write_bytes(b"".join(history(rng, text, 5)))
        measure([IRVAL, "view", long_log, "-o", long_page], runs=1)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-quic"])
        browsing(browser, page, "that log")
        browsing(browser, long_page, f"a shader of {len(text.splitlines()):,} lines")


if __name__ == "__main__":
    main()
