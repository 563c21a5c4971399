import pytest

from afterword import InvalidInput
from afterword.importers import import_paths, tables

HEADER = "metric,design,treated_hits,treated_n,baseline_hits,baseline_n"


def test_a_row_is_an_outcome_of_the_lesson_that_it_names(memory, save):
    lesson = memory.interpret("Put the price in the headline.")
    row = f"clicks,randomised,300,1000,100,1000,{lesson.short_id}"
    path = save("m.csv", f"{HEADER},lesson,source,context.width,owner\n{row},a,390,Dana\n{row},b,390,Dana\n")
    assert (import_paths(memory, path).added, import_paths(memory, path).added) == (2, 0)
    assert memory.get(lesson).tally.helped == 2
    measured = memory.records()[-1]
    assert (measured.context, measured.meta["columns"]) == ({"width": 390}, {"owner": "Dana"})


@pytest.mark.parametrize(
    "table",
    [
        'metric,treated_mean,treated_sd,treated_n\nwait,1234.5,0.125,"2,000"\n',
        "\ufeffsep=;\r\nMetric;Treated Mean;Treated SD;Treated N;\r\nwait;1.234,5;0,125;2.000;\r\n;;;;\r\n",
        "Q1\n\nmetric\tvariant_avg\tvariant_std\tn_variant\nwait\t1 234.5\t1.25e-1\t2.000E+03\nTotal\t\t\t2000\n",
    ],
)
def test_a_table_reads_the_same_however_a_spreadsheet_saved_it(local, save, table):
    import_paths(local, save("m.csv", table))
    assert [one.treated for one in local.records()] == [{"mean": 1234.5, "sd": 0.125, "n": 2000}]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("clicks,control,1.200,5000,1,9", "line 3: treated_hits: '1.200' could be 1.2 or 1200"),
        ("clicks,control,#DIV/0!,5000,1,9", "line 3: treated_hits: '#DIV/0!' is not a number"),
        ("clicks,control,1,200,5000,1,9", "line 3: it has 7 cells"),
        ("clicks,control,10,5,1,9", "line 3: treated: 10 hits is more than n = 5"),
        ("clicks,,1,5,1,9", "line 3: design"),
    ],
)
def test_a_bad_or_ambiguous_cell_is_named_and_no_row_is_kept(local, save, row, message):
    with pytest.raises(InvalidInput, match=message):
        import_paths(local, save("m.csv", f"{HEADER}\nclicks,control,1,5,1,9\n{row}\n"))
    assert local.position == 0


def test_columns_with_the_same_heading_or_none_lose_no_cell(local, save):
    row = "clicks,control,1,5,1,9"
    import_paths(local, save("m.csv", f"{HEADER},tag,tag,,\n{row},a,b,c,d\n"))
    assert sorted(local.records()[0].meta["columns"].values()) == ["a", "b", "c", "d"]
    with pytest.raises(InvalidInput, match=r"both mean context\.device"):
        import_paths(local, save("n.csv", f"{HEADER},context.device,Context device\n{row},phone,tablet\n"))


def test_a_title_that_names_the_metric_is_not_the_header(local, save):
    assert import_paths(local, save("m.csv", f"Metric:,clicks,,,,\n{HEADER}\nclicks,control,1,5,1,9\n")).added == 1
    with pytest.raises(InvalidInput, match="the column treated_n is missing"):
        import_paths(local, save("n.csv", "metric,design,treated_hits\nclicks,control,1\n"))


def test_a_row_of_totals_is_skipped_in_a_table_that_starts_in_the_second_column(local, save):
    report = import_paths(local, save("m.csv", ",metric,treated_hits,treated_n\n,clicks,1,5\n,Total,1,5\n"))
    assert (report.added, report.skipped) == (1, {"rows of totals": 1})


def test_a_decimal_comma_in_the_context_is_a_number_too(local, save):
    import_paths(local, save("m.csv", "metric;treated_hits;treated_n;context.price;context.size\nc;1;5;9,5;S,M\n"))
    assert local.records()[0].context == {"price": 9.5, "size": "S,M"}


@pytest.mark.parametrize("cell", ["None.", "NA", "—", "–"])
def test_a_cell_that_says_there_were_no_concurrent_changes_is_not_one(local, save, cell):
    import_paths(local, save("m.csv", f"{HEADER},concurrent_changes\nclicks,control,1,5,1,9,{cell}\n"))
    assert not local.records()[0].details["concurrent_changes"]


def test_headings_in_capitals_give_the_same_context_and_a_sum_is_no_measurement(local, save):
    import_paths(local, save("m.csv", "METRIC,TREATED_HITS,TREATED_N,CONTEXT.DEVICE\nc,1,5,phone\nSum,1,5,\n"))
    assert [one.context for one in local.records()] == [{"device": "phone"}]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("metric,Variant conversions (%),Variant visitors\nsales,13,1000", "is not a plain count"),
        ("metric,Variant conversions,Variant visitors ('000)\nsales,13,100", "is not a plain count"),
        ("metric,treated_n,Variant mean (ms),Variant SD (s)\nwait,9,900,0.2", "different units: ms, s"),
        ("metric\ttreated_mean\ttreated_sd\ttreated_n\nsales\t1.250\t300,5\t9", "could be 1.25 or 1250"),
    ],
)
def test_a_figure_in_doubt_is_refused(local, save, table, message):
    with pytest.raises(InvalidInput, match=message):
        import_paths(local, save("m.csv", table))


def test_an_arms_letter_and_a_column_of_shares_change_no_figure(local, save):
    header = "metric,design,Test clicks (B),Test clicks (%),Test users,Control clicks (A),Control users (A)"
    import_paths(local, save("m.csv", f"{header}\nsales,randomised,130,13,1000,100,1000"))
    assert [one.text for one in local.records()] == ["sales: 130 of 1000 against 100 of 1000 (randomised)"]


def sheet(design, day, flag):
    row = f"clicks,{design},1,5,1,9,{day},{day},{day},{day},{flag}\n"
    return f"{HEADER},at,window_start,window_end,context.launch,context.new\n{row * 2}"


def test_a_table_that_a_spreadsheet_saved_again_adds_nothing_and_revives_nothing(local, save):
    assert import_paths(local, save("m.csv", sheet("randomised", "2026-03-14", "true"))).added == 2
    local.erase(local.records()[0], reason="Asked.")
    for spelling in (("Randomised", "3/14/2026", "TRUE"), ("randomized", "14.03.2026", "True")):
        assert import_paths(local, save("m.csv", sheet(*spelling))).added == 0
    assert import_paths(local, save("m.csv", sheet("randomised", "2026-03-15", "true"))).added == 2


def test_rows_that_were_stored_by_their_spelling_are_known_however_they_are_saved(local, save, monkeypatch):
    with monkeypatch.context() as patched:
        keys = tables._Keys.of
        patched.setattr(tables._Keys, "of", lambda *given: keys(*given)[1:2])
        import_paths(local, path := save("old.csv", sheet("Randomised", "3/14/2026", "TRUE")))
    assert import_paths(local, save("new.csv", sheet("randomised", "2026-03-14", "true"))).added == 0
    local.erase(local.records()[0], reason="Asked.")
    assert import_paths(local, path).added == 0
