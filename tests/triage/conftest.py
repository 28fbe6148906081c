import pytest


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Writes a file into the working directory, which is a fresh one, and gives back its name."""
    monkeypatch.chdir(tmp_path)

    def write(text, name="a.log"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return name

    return write
