"""Tables."""

import pytest

from appium_mcp.client import terminal


@pytest.mark.parametrize("headings", [("name", "model", "tags"), ("", "", "")])
def test_a_table_that_fits_is_not_laid_out_by_rich_and_looks_the_same(
    headings, capsys, monkeypatch
):
    rows = [("pixel-8", "日本の電話", ""), ("a", "", "[bold]x, y"), ("", "é", "z")]
    terminal._print_folded(headings, rows, 10_000)
    folded = capsys.readouterr().out
    monkeypatch.delattr(terminal, "_print_folded")
    terminal.print_table(headings, rows)
    assert capsys.readouterr().out == folded


def test_a_cell_of_two_lines_stays_in_its_column(capsys):
    terminal.print_table(("", ""), [("failed", "Cause.\nRemedy.")])
    assert capsys.readouterr().out == "failed  Cause.\n        Remedy.\n"
