"""What a study's report does not show, and what is amiss with this one."""

from collections.abc import Iterator, Sequence

from engine.core import texts
from engine.curves import STANDING_LIMITS, TRAINING_LIMITED
from engine.report.document import Bullets, Paragraph, Section
from engine.studies import Results, Study, Validity, is_converged, training_length_sentence

NOT_A_DEVICE = "segladder is a research tool, not a medical device."


def report_warnings(study: Study, validity: Validity, results: Results) -> Iterator[Paragraph]:
    """The warnings that stand above the answer, such as for an outdated, unfinished or shortened study."""
    record = study.record
    if notices := validity.notices(naming_cases=False):
        text = " ".join([*texts(notices), "The results are for the study as it was."])
        yield Paragraph(text, "warning", validity.heading)
    if len(results) < len(study.runs):
        text = f"Only {len(results)} of {len(study.runs)} runs have ended, so the answer may still change."
        yield Paragraph(text, "warning", "Unfinished.")
    source = record.training_length.source if record.training_length else None
    # The answer's own notes say when convergence was not shown; a box is for what the user may not expect.
    is_cut = source == "time_limit" or (record.plan.training.prescribes_length and source != "recipe")
    if is_cut and not record.trained_by and not is_converged(record):
        prescribed = record.plan.training.prescribes_length
        text = f"{training_length_sentence(record)} So {TRAINING_LIMITED}."
        if prescribed:
            text += " This is not the training length that the recipe prescribes."
        yield Paragraph(text, "warning", "Shortened." if source == "time_limit" else "Possibly too short.")
    if record.scored_on_remaining:
        text = (
            "As this recipe's paper did, each run is scored on every patient that it did not train on. "
            "Differences between sizes therefore partly reflect different test cases."
        )
        yield Paragraph(text, "warning", "No fixed test set.")


def limits_section(warnings: Sequence[Paragraph]) -> Section:
    entries = [
        f"{NOT_A_DEVICE} Neither this report nor the study's models may guide a patient's care.",
        *STANDING_LIMITS,
        "Another network, another start or longer training may score higher and need another number of "
        "cases.",
        "Scores measure agreement with the study's masks, errors in those masks included.",
        *(f"{warning.lead} {warning.text}" for warning in warnings),
    ]
    return Section("Limits", [Bullets(entries)])
