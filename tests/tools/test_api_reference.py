import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_the_page_is_current_and_describes_every_name():
    made = subprocess.run([sys.executable, ROOT / "tools/api_reference.py"], capture_output=True, check=True)
    page = made.stdout.decode()
    assert page == (ROOT / "docs/api.md").read_text("utf-8"), "run: python tools/api_reference.py > docs/api.md"
    without_summary = re.findall(r"(?m)^- `[^`]*`$", page)
    assert without_summary == []
