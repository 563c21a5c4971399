from afterword.cli.output import print_table


def test_columns_line_up_by_their_width_on_screen_and_the_last_is_folded_with_nothing_lost(capsys):
    print_table(("who", "text"), [("盘点", "[bold]short"), ("a\nb", "盘" * 70 + " end"), ("c", ["one", "two"])])
    assert capsys.readouterr().out.splitlines() == [
        "who   text",
        "盘点  [bold]short",
        "a     " + "盘" * 67,
        "b     盘盘盘 end",
        "c     one",
        "      two",
    ]


def test_a_table_that_is_too_wide_runs_over_and_is_not_cut(capsys):
    print_table(("name", "text"), [("x" * 150, "still here")], header=False)
    assert capsys.readouterr().out == "x" * 150 + "  still here\n"
