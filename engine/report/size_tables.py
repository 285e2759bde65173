"""The report's tables of results by training size."""

from collections.abc import Iterator, Sequence

from engine.curves import Answer
from engine.report.analyses.panels import number
from engine.report.document import Block, Paragraph, Table
from engine.report.scores import SizeScores, scores_by_size
from engine.studies import Results, Study

_SPREADS = (
    "A size counts training cases. The SD over cases says how much one model's Dice differs from scan to "
    "scan. The SD over repeats says how much the mean changes with another seed and another draw of "
    "training cases; at the largest size the draws may be all but the same, so there it is too small. The "
    "standard error says how much the mean would change with other test patients; more repeats do not "
    "shrink it. The training Dice is that of the networks on their own training cases."
)


def size_tables(study: Study, results: Results, answers: Sequence[Answer]) -> Iterator[Block]:
    """A table of Dice for the mean and for each label, after one of the study's metric if that is another."""
    if study.record.metric != "dice":
        yield _metric_table(answers)
    yield Paragraph(_SPREADS)
    header = ["Size", "Repeats", "Tested", "Mean Dice", "SD over cases", "SD over repeats"]
    for label_index, answer in zip([None, *range(len(study.record.labels))], answers, strict=False):
        collapsed = answer.collapsed_sizes if study.record.metric == "dice" else ()
        rows = [
            [
                f"{row.size:,}{_size_remark(row, collapsed)}",
                str(row.runs),
                f"{row.cases:,}",
                *map(number, (row.mean, row.case_sd, row.repeat_sd, row.standard_error, row.train_dice)),
            ]
            for row in scores_by_size(study, results, label_index)
        ]
        is_mean = label_index is None and len(answers) > 1
        caption = "Mean of the structures." if is_mean else f"{answer.ladder.name}."
        overlaps = (row[label_index or 0] for _, each in results for row in each.overlaps.values())
        if not is_mean and (empty := sum(each.dice is None for each in overlaps)):
            caption += f" Left out over all runs, with mask and prediction both empty: {empty:,}."
        yield Table([*header, "Standard error", "Training Dice"], rows, caption)


def _metric_table(answers: Sequence[Answer]) -> Table:
    measure = answers[0].ladder.measure
    sizes = sorted({point.size for each in answers for point in each.ladder.points})
    scores = [{point.size: measure.number(point.score) for point in each.ladder.points} for each in answers]
    rows = [
        [each.ladder.name, *(by_size.get(size, "–") for size in sizes)]
        for each, by_size in zip(answers, scores, strict=True)
    ]
    return Table(
        ["Structure", *(f"{size:,}" for size in sizes)], rows, f"{measure.title}, by training cases."
    )


def _size_remark(row: SizeScores, collapsed: Sequence[int]) -> str:
    if row.chosen:
        return " (picked by a model)"
    return " (collapsed)" if row.size in collapsed else ""
