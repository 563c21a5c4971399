import pytest

from afterword import InvalidInput
from afterword.evaluation.files import read_rows
from afterword.evaluation.summary import summarise
from afterword.evaluation.tasks import Judged, Task
from afterword.workers.tuning.gold import GoldQuery


@pytest.fixture
def read(tmp_path):
    def read(name, text, schema):
        (tmp_path / name).write_text(text)
        return read_rows(tmp_path / name, schema)

    return read


def test_marks_are_read_as_a_spreadsheet_saves_them(read):
    text = "Task;Score with;Score without;Length with\na;9,33;8;1.000\nb;2;NA;40\nAverage;5,67;8;520\n"
    rows = read("marks.csv", text, Judged)
    assert [(one.score_with, one.score_without, one.length_with) for one in rows] == [
        (9.33, 8, 1000),
        (2, None, 40),
    ]
    assert summarise(rows).overall.mean_with == 9.33


def test_a_task_may_be_called_what_a_total_is(read):
    rows = read("marks.csv", "task;score_with;score_without\nsum;7.125;1\nsort;3;1\nmean;9;1\n", Judged)
    assert [one.score_with for one in rows] == [7.125, 3, 9]


def test_lists_and_mappings_can_be_cells(read):
    text = 'query,expect,context.page,where\nWhen?,"[""a"", ""b""]",blog,"{""team"": ""ops""}"\n'
    (query,) = read("gold.csv", text, GoldQuery)
    assert (query.expect, query.context, query.where) == (("a", "b"), {"page": "blog"}, {"team": "ops"})
    with pytest.raises(InvalidInput, match=r"line 2: context: .*context\.page"):
        read("gold.csv", "query,expect,context\nWhen?,a,page=blog\n", GoldQuery)


def test_a_number_can_be_an_answer(read):
    assert read("tasks.jsonl", '{"id": 1, "prompt": "2 + 2?", "reference": 4}', Task)[0].reference == "4"
