import re
from pathlib import Path

PAGE = Path(__file__).parents[1] / "docs" / "content-team.md"


def test_the_journey_runs_as_documented(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)), {})
    assert "More independent sources" in capsys.readouterr().out
