"""Runs the Python samples of each page of the manual. A text block right after one is its output."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"\n\n```text\n(.*?)```", re.DOTALL)
PAGES = [
    page for page in [*ROOT.glob("*.md"), *sorted(ROOT.glob("docs/*.md"))] if SAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_samples_run(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    for package in re.findall(r"^(?:import|from) (torch|botorch|optuna)\b", text, re.MULTILINE):
        pytest.importorskip(package, reason=f"{package} is not installed")
    names: dict[str, object] = {}
    for sample in SAMPLE.finditer(text):
        exec(compile("\n" * text.count("\n", 0, sample.start(1)) + sample[1], page, "exec"), names)
        printed = capsys.readouterr().out
        if shown := OUTPUT.match(text, sample.end()):
            assert printed == shown[1]
    assert "krig" in text
