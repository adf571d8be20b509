"""The examples run, and so does the Python code in the README and the docs."""

import doctest
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("alpha158.py", "145 features: 66 live rows have the bits of the batch"),
        ("volatility.py", "AAPL"),
        ("distinct_users.py", "exact"),
        ("fraud.py", "served the same bits as the batch: True"),
        ("own_aggregate.py", "[1, 2, 2, 2, 2, 3, 3, 3]"),
    ],
)
def test_example(script, line, capsys):
    runpy.run_path(str(ROOT / "examples" / script), run_name="__main__")
    assert line in capsys.readouterr().out


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/python.md",
        "docs/live.md",
        "docs/features.md",
        "docs/weights.md",
        "docs/regression.md",
        "docs/recipes.md",
    ],
)
def test_page(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    text = (ROOT / page).read_text(encoding="utf-8").replace("```", "")
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(text, {}, page, page, 0)
    )
    assert outcome.attempted > 0
    assert outcome.failed == 0
