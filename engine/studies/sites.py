"""Each site's curve, and what a site loses when no case of its own is trained on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engine.core import Notice, cases_text, counted
from engine.curves import Answer, Gap, Ladder, answer_from, interval_text, paired_difference
from engine.studies.ladders import StudyScores
from engine.studies.pooling import Results
from engine.studies.study import Study
from engine.studies.subsets import scored_by_site
from engine.studies.training_length import is_converged


@dataclass(frozen=True, slots=True)
class SiteResult:
    """One site's test patients under the study's networks, and under one that never saw the site."""

    name: str
    answer: Answer  # for the mean over labels; its sizes count cases from all sites
    loss: Gap | None  # without the site in training, minus with it, at one size

    @property
    def sentence(self) -> str:
        ladder = self.answer.ladder
        if not ladder.points:
            return f"Site {self.name} has no score yet."
        measure, last = ladder.measure, ladder.points[-1]
        text = (
            f"Site {self.name} ({counted(ladder.test_patients, 'test patient')}): the {measure.name} was "
            f"{measure.text(last.score)} with {cases_text(last.size)} from all sites."
        )
        return f"{text} Left out of training: {_loss_text(self.loss, ladder)}." if self.loss else text


def site_results(study: Study, results: Results) -> list[SiteResult]:
    """The result of each site that has enough test patients; none unless the cases come from several."""
    record = study.record
    if not (sites := scored_by_site(record)):
        return []
    scores, is_done = StudyScores.of(study, results), is_converged(record)
    losses = _losses(scores)
    ladders = {site: replace(scores.on_cases(cases).ladder(), name=site) for site, cases in sites.items()}
    return [
        SiteResult(site, answer_from(ladder, record.target_of(None), converged=is_done), losses.get(site))
        for site, ladder in ladders.items()
    ]


def site_notes(scores: StudyScores) -> Iterator[Notice]:
    """A note on the site that loses most by being left out, if its loss is beyond the noise."""
    sign = scores.measure.sign
    clear = {
        site: gap
        for site, gap in _losses(scores).items()
        if gap.low is not None and gap.high is not None and max(sign * gap.low, sign * gap.high) < 0
    }
    if clear:
        site = min(clear, key=lambda each: sign * clear[each].difference)
        loss = _loss_text(clear[site], scores.ladder())
        yield Notice(
            "site-gap",
            f"The answer does not carry over to a new site. With site {site} left out of training, its "
            f"{scores.measure.name} changed by {loss}. Label cases from every site that will use the model.",
        )


def _losses(scores: StudyScores) -> dict[str, Gap]:
    study, losses = scores.study, {}
    for run in study.site_runs:
        if result := study.result_of(run):
            peers = replace(
                scores, tested={each: sums for each, sums in scores.tested.items() if each.size == run.size}
            )
            with_site, without = (
                peers.on_cases(run.test_cases).ladder(),
                StudyScores.of(study, [(run, result)]).ladder(),
            )
            if with_site.points and without.points:
                losses[run.left_out_site] = paired_difference(with_site, without).overall
    return losses


def _loss_text(gap: Gap, ladder: Ladder) -> str:
    measure = ladder.measure
    text = f"{measure.text(gap.difference, signed=True)} at {cases_text(gap.size)}"
    text += interval_text(measure, gap.low, gap.high, signed=True, title="95% interval ")
    # The ladder's runs self-train on every site's scans, and the other on fewer or none.
    return f"{text}, without its unlabelled scans too" if gap.size in ladder.self_trained_sizes else text
