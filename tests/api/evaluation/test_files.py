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


MARKS = "task,score_with,score_without\nt1,8,5\nt2,7,6\nt3,8,6\nt4,6,6\n"


@pytest.mark.parametrize(
    "end",
    [
        "Avg,7.25,5.75",
        "Average:,7.3,5.8",
        "Overall score,7,6",
        "Mittelwert,7.25,5.75",
        "Total,29,23\nMean,7.25,5.75",
        "Mean,7.25,5.75\nMedian,7.5,6\nStd dev,0.96,0.5\nDifference,1.5,",
        "Average,7.25,5.75\n```",
    ],
)
def test_rows_that_sum_up_the_marks_are_no_tasks(read, end):
    assert [one.task for one in read("marks.csv", f"```csv\n{MARKS}{end}\n", Judged)] == ["t1", "t2", "t3", "t4"]


@pytest.mark.parametrize(
    "end", ["t5,7,6", "t5,7.5,6", "average,7,2", "max_depth,8,6", "Sum the rows,7,6", "mean,7,6\nt6,1,1"]
)
def test_a_task_that_only_looks_like_a_summary_is_kept(read, end):
    assert len(read("marks.csv", f"{MARKS}{end}\n", Judged)) == 5 + end.count("\n")
