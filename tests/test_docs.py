import re
from pathlib import Path

import pytest
from scenes import command

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("*_data/README.md")]


def test_the_python_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/scripting.md").read_text(encoding="utf-8"), re.DOTALL)[1], {})
    assert "traditional" in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_commands_shown_have_the_options_shown():
    lines = [
        line
        for page in PAGES
        for line in re.findall(r"^geofacade (\w+)(.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    ]
    helps = {name: command(name, "--help").stdout for name in dict(lines)}
    assert len(helps) > 4
    assert [
        (name, option) for name, rest in lines for option in re.findall(r"--[\w-]+", rest) if option not in helps[name]
    ] == []
