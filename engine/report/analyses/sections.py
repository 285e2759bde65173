"""Every analysis of a study. Cases are counted here, and never named."""

from engine.core import Progress, no_progress
from engine.report.analyses.accuracy import accuracy_section, false_positive_section
from engine.report.analyses.example import example_section
from engine.report.analyses.lesions import lesion_section
from engine.report.analyses.panels import repeats_by_size
from engine.report.analyses.training import training_section
from engine.report.analyses.volumes import volume_section
from engine.report.document import Paragraph, Section
from engine.studies import Study, Validity, analyse


def analysis_sections(study: Study, validity: Validity, progress: Progress = no_progress) -> list[Section]:
    """The sections of every analysis; none until a run has scores."""
    if study.record.trained_by:  # it has no predictions to analyse
        return []
    analysis = analyse(study, validity, progress)
    lost = (
        f"The stored predictions of {analysis.unreadable_runs:,} of the runs are missing or damaged, so the "
        "analyses leave those out. To make them again, delete each run's result file and resume the study."
    )
    gaps = [Section("Runs not analysed", [Paragraph(lost, "warning")])] if analysis.unreadable_runs else []
    if not repeats_by_size(analysis):
        return gaps
    progress(0, 0, "Drawing the analyses")
    sections = [
        *gaps,
        accuracy_section(analysis),
        false_positive_section(analysis),
        *(lesion_section(analysis, index) for index in analysis.lesion_labels),
        volume_section(analysis),
        example_section(analysis),
        training_section(analysis),
    ]
    return [section for section in sections if section.blocks]
