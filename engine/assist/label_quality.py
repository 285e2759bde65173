"""Label quality: ranks masks by how far their most unusual label-error feature lies from the cohort's."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from engine.assist.assistance import Assistance
from engine.assist.label_error_features import Feature, FeatureKind, label_error_features_of
from engine.assist.out_of_fold import assign_out_of_fold_models
from engine.assist.predictions import Prediction, Predictor
from engine.assist.review_queue import ReviewEntry, ReviewQueue, review_folder
from engine.core import Progress, UserError, no_progress, texts
from engine.imaging import Volume
from engine.project import Case, Project, label_sizes
from engine.runner import Hardware
from engine.storage import locked
from engine.studies import (
    StudyRequest,
    check_numbers,
    choose_channels,
    choose_labels,
    missing_channel_notices,
)

# In robust standard deviations.
SUSPECT_SCORE = 3.5
_MOST_REASONS = 2
_LEAST_UNCERTAINTY = 0.01
_UPPER_QUANTILE, _UPPER_QUANTILE_SD = 0.8, 0.842


class _Scale(NamedTuple):
    """How one kind of feature is turned into a score."""

    least_spread: float  # so that a small or very even cohort makes no outlier of a tiny difference
    weight: float = 1
    # True for a specific fault, which most masks lack; False for a measure that every mask has.
    names_a_fault: bool = False
    two_sided: bool = False
    # The model's own errors raise it too, so it counts for less where the model is less sure than usual.
    rests_on_model: bool = False


# A reason is given in this order, the most telling first.
_SCALES: dict[FeatureKind, _Scale] = {
    "swap": _Scale(0.05, names_a_fault=True),
    "missing": _Scale(0.05, names_a_fault=True),
    "gap": _Scale(0.05, names_a_fault=True),
    "shift": _Scale(0.06, names_a_fault=True, rests_on_model=True),
    "island": _Scale(0.02, names_a_fault=True),
    "size": _Scale(0.07, two_sided=True, rests_on_model=True),
    "patch": _Scale(0.25, rests_on_model=True),
    "overlap": _Scale(0.12, rests_on_model=True),
    # People differ in size far more than masks do by error.
    "volume": _Scale(0.1, weight=0.6, two_sided=True),
}


class Suspicion(NamedTuple):
    """How unusual a mask is, in robust standard deviations, and the features that make it so."""

    score: float
    features: list[Feature]  # that explain it; never empty


def rank_cohort(
    features_by_case: Mapping[str, Sequence[Feature]], uncertainties: Mapping[str, float]
) -> dict[str, Suspicion]:
    """Scores each mask by the feature that lies furthest from the cohort's usual amount."""
    amounts = defaultdict(list)
    for features in features_by_case.values():
        for feature in features:
            amounts[feature.kind, feature.subject].append(feature.amount)
    usual = {key: _usual(found, _SCALES[key[0]], len(features_by_case)) for key, found in amounts.items()}

    usual_uncertainty = max(_LEAST_UNCERTAINTY, float(np.median([*uncertainties.values()] or 0)))

    def scored(feature: Feature, trust: float) -> float:
        scale, (centre, spread) = _SCALES[feature.kind], usual[feature.kind, feature.subject]
        distance = (feature.amount - centre) / spread
        return (
            scale.weight
            * (trust if scale.rests_on_model else 1)
            * (abs(distance) if scale.two_sided else distance)
        )

    suspicions = {}
    for case, features in features_by_case.items():
        score = partial(scored, trust=usual_uncertainty / max(usual_uncertainty, uncertainties[case]))
        ranked = sorted(features, key=score, reverse=True)
        strongest = {feature.kind: feature for feature in reversed(ranked) if score(feature) >= SUSPECT_SCORE}
        telling = [strongest[kind] for kind in _SCALES if kind in strongest] or ranked[:1]
        # A named fault explains the measures that it throws off.
        faults = [feature for feature in telling if _SCALES[feature.kind].names_a_fault]
        suspicions[case] = Suspicion(max(0.0, score(ranked[0])), (faults or telling)[:_MOST_REASONS])
    return suspicions


def _usual(amounts: list[float], scale: _Scale, case_count: int) -> tuple[float, float]:
    """A feature's robust centre and spread, which hold while under a fifth of the masks have one fault."""
    found = np.pad(amounts, (0, case_count - len(amounts) if scale.names_a_fault else 0))
    centre = float(np.median(found))
    upper_spread = (np.quantile(found, _UPPER_QUANTILE, method="lower") - centre) / _UPPER_QUANTILE_SD
    spread = upper_spread if scale.names_a_fault else 1.4826 * np.median(abs(found - centre))
    return centre, max(scale.least_spread, float(spread))


def review_masks(
    project: Project, hardware: Hardware, steps: int | None = None, progress: Progress = no_progress
) -> ReviewQueue:
    """Ranks every mask against an out-of-fold prediction, and stores the review queue.

    With `steps`, the folds' models are trained afresh for that many steps.
    """
    check_numbers(StudyRequest(steps=steps))
    snapshot = project.snapshot()
    channels = choose_channels(snapshot, StudyRequest())
    cases = snapshot.labelled(channels)
    labels = choose_labels(snapshot, list(cases.values()), None)
    units = {case.grid.size_unit for case in cases.values()}
    by_unit = {
        unit: _usual_sizes(each for each in cases.values() if each.grid.size_unit == unit) for unit in units
    }
    features: dict[str, list[Feature]] = {}
    uncertainties: dict[str, float] = {}
    notes = texts(missing_channel_notices(snapshot, channels))
    busy = f"{project.root}: its masks are being reviewed elsewhere. Let that finish."
    with locked(review_folder(project) / ".lock", busy, wait_s=1):
        models = assign_out_of_fold_models(project, snapshot, channels, labels, hardware, steps, progress)
        for model, case_ids in models.items():
            predictor = Predictor(project, model)
            for case in (cases[case_id] for case_id in case_ids):
                progress(len(features), len(cases), "Comparing the masks")
                try:
                    mask, prediction = project.load_mask(case).to_ras(), predictor.predict(case, "review")
                except UserError as error:
                    notes.append(f"Not reviewed: {error}")
                    continue
                undrawn, usual_sizes = case.unknown_labels(labels), by_unit[case.grid.size_unit]
                names = {label.value: label.name for label in labels if label.value in usual_sizes}
                if found := features_of_what_was_drawn(
                    mask, prediction, names, usual_sizes, undrawn, snapshot.ignore_value
                ):
                    features[case.id], uncertainties[case.id] = found, prediction.uncertainty
        suspicions = rank_cohort(features, uncertainties)
        entries = [_entry(cases[case], suspicion) for case, suspicion in suspicions.items()]
        entries.sort(key=lambda entry: (-entry.score, entry.id))
        queue = ReviewQueue(entries=tuple(entries), notes=tuple(notes))
        # A place at the head is a prompt to change the mask, even if the case is then opened another way.
        for entry in queue.head:
            Assistance(project).record_hint(entry.id)
        queue.save(project)
    return queue


def features_of_what_was_drawn(
    mask: Volume,
    prediction: Prediction,
    names: Mapping[int, str],
    usual_sizes: Mapping[int, float],
    undrawn_labels: Collection[int],
    ignore_value: int | None,
) -> list[Feature]:
    """A mask's label-error features, leaving out the voxels and the structures that were not drawn."""
    unknown = mask.voxels == (ignore_value or -1)
    is_whole = not unknown.any()
    unknown |= np.isin(prediction.labels, list(undrawn_labels))
    drawn_names = {value: name for value, name in names.items() if value not in undrawn_labels}
    if not drawn_names:
        return []
    known = replace(prediction, labels=prediction.labels * ~unknown)
    features = label_error_features_of(mask.voxels * ~unknown, known, mask.grid, drawn_names, usual_sizes)
    is_whole = is_whole and not mask.voxels[unknown].any()
    return [feature for feature in features if is_whole or feature.kind != "volume"]


def _usual_sizes(cases: Iterable[Case]) -> dict[int, float]:
    """Each label's median size: in the masks that are whole, if any of those holds it."""
    whole: dict[int, list[float]] = defaultdict(list)
    sparse: dict[int, list[float]] = defaultdict(list)
    for case in cases:
        for value, size in label_sizes(case).items():
            (sparse if case.versions[-1].unknown_voxels else whole)[value].append(size)
    return {value: statistics.median(sizes) for value, sizes in (sparse | whole).items()}


def _entry(case: Case, suspicion: Suspicion) -> ReviewEntry:
    reason = "; ".join(feature.reason for feature in suspicion.features)
    is_suspect = suspicion.score >= SUSPECT_SCORE
    x, y, z = suspicion.features[0].voxel
    return ReviewEntry(
        id=case.id,
        score=round(suspicion.score, 2),
        is_suspect=is_suspect,
        reason=f"{reason[0].upper()}{reason[1:]}." if is_suspect else f"Nothing clear; at most, {reason}.",
        voxel=(x, y, z),
        mask_digest=case.versions[-1].digest,
    )
