"""The methods paragraph, written from what the study stored and nothing else."""

from collections.abc import Iterator, Sequence

from engine.core import cases_text, counted, listed
from engine.curves import HORIZON, Answer, hardest, hardest_title, range_text, sized_text
from engine.metrics import target_metric
from engine.studies import (
    Results,
    Study,
    StudyRecord,
    Validity,
    is_converged,
    length_unit_of,
    steps_for_size,
    unlabelled_sentence,
)

_OPTIMISERS = {
    "muon": "Muon (Adam for the output layer and one-dimensional parameters)",
    "adam": "Adam",
    "nesterov": "stochastic gradient descent with Nesterov momentum",
}
_LOSSES = {
    "cross_entropy_and_dice": "the sum of cross-entropy and soft Dice loss",
    "balanced_dice": "a class-balanced soft Dice loss",
}


def methods_paragraph(study: Study, validity: Validity, results: Results, by_label: Sequence[Answer]) -> str:
    record = study.record
    # Another program's runs owe nothing to this study's plan.
    training = (
        ()
        if record.trained_by
        else (_preprocessing(record), _training(record), _unlabelled(study), _length(record, results))
    )
    parts = (_design(study, validity, results), *training, _scoring(study), _forecast(by_label))
    return " ".join(sentence for part in parts for sentence in part)


def _design(study: Study, validity: Validity, results: Results) -> Iterator[str]:
    record, split = study.record, study.record.split

    def group(ids: Sequence[str]) -> str:
        return f"{counted(len(ids), 'case')} from {counted(record.patient_count(ids), 'patient')}"

    yield (
        f"The number of labelled cases needed to segment {listed(label.name for label in record.labels)} "
        f"was estimated from a learning curve, with segladder {record.segladder_version}."
    )
    sides = {
        f"{len(split.folds)} folds for cross-validation" if split.folds else "a training pool": split.pool,
        "a validation set": split.validation,
        "a test set" if record.scored_on_remaining else "a fixed test set": split.test,
    }
    parts = listed(f"{name} ({group(ids)})" for name, ids in sides.items() if ids)
    yield f"The {len(record.cases):,} labelled cases were split by patient into {parts}."
    if leaked := len(validity.leaked):
        yield (
            f"Patients were later found on both sides of the split, which affects "
            f"{counted(leaked, 'scored case')}."
        )
    sizes, repeats = listed(f"{size:,}" for size in record.sizes), len(record.orders)
    kind = "" if split.folds else "independent " if record.request.independent_subsets else "nested "
    subsets = f"{kind}random subsets of {sizes}" if len(record.sizes) > 1 else f"a random subset of {sizes}"
    again = f"in each of {repeats} repeats, drawn afresh each time" if repeats > 1 else "in one repeat"
    start = "from scratch" if record.start == "scratch" else "on pretrained features"
    how = f"by {record.trained_by}" if record.trained_by else start
    yield f"Networks were trained {how} on {subsets} cases, {again} (seed {record.seed})."
    if record.start_pilot and not record.trained_by:
        yield (
            "That start was chosen by pilot runs on cases held out of training, which compared pretrained "
            "features with training from scratch."
        )
    if split.folds:
        together = "; the smaller sizes held out several folds at once" if record.runs_per_size else ""
        yield f"At each size, every fold was held out once{together}."
    if not all(map(study.is_random_draw, study.runs)):
        picked = counted(len(record.chosen_by_model), "case")
        yield f"A model had picked {picked} for labelling; runs that used them were left out of the fit."
    if assisted := len(record.assisted_test_cases):
        yield f"A model helped to make or correct the masks of {counted(assisted, 'test case')}."
    if len(results) < len(study.runs):
        yield f"At the time of writing, {len(results)} of these {len(study.runs)} runs had ended."
    if failed := sum(bool(result.failure) for _, result in results):
        yield f"{counted(failed, 'run')} failed and gave no score; no run was repeated for its result."


def _preprocessing(record: StudyRecord) -> Iterator[str]:
    settings = record.plan.preprocessing
    z, y, x = settings.spacing_zyx_mm
    if settings.slice_shape_yx:
        height, width = settings.slice_shape_yx
        grid = f"axial slices of {width} × {height} pixels, {z:.3g} mm apart"
    elif settings.picture_side_px:
        grid = f"{settings.picture_side_px} pixels on their longer side"
    else:
        grid = f"{x:.3g} × {y:.3g} × {z:.3g} mm"
    if settings.brain and settings.brain.described_steps:
        yield f"Each case was first preprocessed by {listed(settings.brain.described_steps)}."
    unit = "" if settings.brain else " HU"
    scalings = [
        f"clipped to {window[0]:.0f} to {window[1]:.0f}{unit} and scaled linearly"
        if window
        else "standardised within each scan (z-score)"
        for window in settings.windows_hu
    ]
    if len(set(scalings)) > 1:
        scalings = [f"{scaling} for {name}" for scaling, name in zip(scalings, record.channels, strict=True)]
    channels = f" ({listed(record.channels)})" if len(record.channels) > 1 else ""
    yield f"Scans{channels} were resampled to {grid}, and intensities were {listed(dict.fromkeys(scalings))}."


def _training(record: StudyRecord) -> Iterator[str]:
    plan, training = record.plan, record.plan.training
    z, y, x = plan.tiling.patch_zyx
    depth = z + 2 * plan.tiling.context_slices
    patch = f"{x} × {y} × {depth} voxels" if depth > 1 else f"{x} × {y} pixels"
    yield (
        f"One plan, derived from the {'cohort' if record.split.folds else 'training pool'}, served every "
        f"size: {plan.architecture.methods_text} (feature widths "
        f"{', '.join(map(str, plan.network.widths))}), with patches of {patch} in batches of "
        f"{training.batch_size}."
    )
    if encoder := plan.network.encoder:
        yield (
            "A frozen DINOv2-small encoder (Oquab et al. 2024) read each picture or axial slice; the first "
            f"{encoder.components} principal components of its layers {listed(map(str, encoder.layers))}, "
            f"fitted on each run's training cases, were added to the U-Net's first level, with dropout and "
            f"noise."
        )
    if plan.network.local_normalisation_cells:
        yield "The network first normalised its input by the local mean and standard deviation."
    schedule = {
        "linear": "with a short warm-up and a linear decay",
        "constant": "held constant",
        "plateau": f"multiplied by {training.plateau_factor:g} whenever the training loss had not improved "
        f"for {training.plateau_epochs} epochs",
    }[training.schedule]
    yield (
        f"Training minimised {_LOSSES[training.loss]} with {_OPTIMISERS[training.optimiser]}, at a learning "
        f"rate of {training.learning_rate:g} {schedule}."
    )
    if training.augmentation and training.augmentation.smallest_structure_only:
        yield "Each patch was a slice through its case's smallest structure, flipped and turned at random."
    elif training.augmentation:
        mirroring = ", left-right mirroring" if plan.mirror_left_right else ""
        mirroring = ", quarter turns, flips" if training.augmentation.quarter_turns else mirroring
        cutmix = ", CutMix" if training.augmentation.cutmix_share else ""
        yield (
            f"Augmentation comprised rotation, scaling, deformation{mirroring}, changes of intensity and "
            f"contrast, blur, noise{cutmix} and cutout."
        )
    if test_time := plan.tiling_after(steps_for_size(record, record.sizes[-1])).test_time_augmentation:
        poses = {"shifted": any(test_time.shift_zyx), "mirrored": test_time.mirrored}
        pose = listed(name for name, is_used in poses.items() if is_used)
        yield f"Each prediction was averaged with that of a {pose} copy."
    if training.keep_best and record.split.validation:
        yield "The weights that did best on the validation set were kept."


def _unlabelled(study: Study) -> Iterator[str]:
    yield unlabelled_sentence(study) or "No unlabelled scans were used."


def _length(record: StudyRecord, results: Results) -> Iterator[str]:
    training_length, steps = record.training_length, [run.steps for run, _ in results]
    if training_length is None:
        return
    if training_length.source == "recipe":
        epochs = record.plan.training.epochs
        length = " to ".join(f"{each:,}" for each in sorted({min(steps), max(steps)})) + " steps"
        yield (
            f"As the recipe prescribes, runs lasted {f'{epochs} epochs ({length})' if epochs else length}, "
            "so training length grew with the size."
        )
        return
    verdict = "convergence was not checked"
    if training_length.source == "probe":
        was_longer = training_length.pilots[-1].steps > training_length.steps
        change = "twice as many" if was_longer else "doubling from half as many"
        outcome = "brought no clear gain" if training_length.converged else "did not show convergence"
        verdict = f"in a pilot run on cases held out of training, {change} {outcome}"
        if training_length.converged and not is_converged(record):
            verdict += f", but it covered only sizes up to {training_length.checked_size:,}"
    instead = ", in place of the recipe's own length" if record.plan.training.prescribes_length else ""
    yield f"Every run had {training_length.steps:,} steps{instead}; {verdict}."


def _scoring(study: Study) -> Iterator[str]:
    record = study.record
    if not record.trained_by and (single := record.plan.preprocessing.single_component_classes):
        names = listed(record.labels[index - 1].name for index in single)
        yield f"Connected components under a tenth the size of the largest were removed from {names}."
    scored = "the test set"
    if record.split.folds:
        scored = "the patients held out from it, and the scores of all folds were pooled"
        if not record.trained_by:
            scored += ". The plan and any pilot runs drew on the same cohort"
    elif record.scored_on_remaining:
        scored = "the test set and every patient of the pool that it had not been trained on, so the scored "
        scored += "cases differed between sizes"
    elif not record.trained_by:
        scored += ", which was never used to train, stop or select a model"
    yield f"Each network was scored on {scored}."
    means = "over structures and then over cases" if len(record.labels) > 1 else "over cases"
    yield (
        f"The Dice coefficient was computed on each scan's own grid and averaged {means}; a structure "
        "that was absent from both the reference and the prediction was left out."
    )
    if record.metric != "dice":
        metric = target_metric(record.metric)
        yield f"The learning curve was of the {metric.name}."
        if metric.definition:
            yield metric.definition.format(length=length_unit_of(study))
    if any(map(study.result_of, study.site_runs)):
        yield "For each larger site, one more network was trained without that site and scored on it."
    for label in record.labels:
        if inside := [other.name for other in record.labels if other.value in label.includes]:
            yield f"{label.name} was trained and scored as a region that includes {listed(inside)}."
    if partial := sum(each.has_unknown_voxels or bool(each.undrawn_labels) for each in record.cases.values()):
        yield (
            f"In {cases_text(partial)}, some voxels or structures were declared not drawn, and were left out "
            "of the loss and the scores."
        )


def _forecast(by_label: Sequence[Answer]) -> Iterator[str]:
    answer = by_label[hardest(by_label)]
    curve, required, ladder = answer.curve, answer.required, answer.ladder
    which = f" for {ladder.name}" if len(by_label) > 1 else ""
    if curve is None:
        yield f"Too few sizes had a usable score to fit a curve{which}."
        return
    if collapsed := answer.collapsed_sizes:
        sizes = listed(map(str, collapsed))
        yield f"The {ladder.measure.name}{which} collapsed at size {sizes}, which the fit left out."
    evidence = ""
    if not curve.rests_on_means:
        evidence = ", with a prior on the slope from how far patients' scores moved between sizes"
        if ladder.usable[-1].train_score is not None:
            evidence += " and from the gap between training and test scores"
    yield (
        f"The score at each size was fitted by a Bayesian average over rising curves of fading "
        f"slope{evidence}, and extrapolated to at most {HORIZON} times the largest size."
    )
    if ladder.covers_patients:
        yield f"Its {curve.level:.0%} ranges include the noise between runs and the choice of test patients."
    else:
        yield "One test patient gave no estimate of the test set's sampling error."
    if len(by_label) > 1:
        yield f"Each structure had its own curve, and the answer is that of {hardest_title(by_label)}."
    if answer.target is not None and required.size is not None:
        bound = "at most " if required.size == curve.smallest else ""
        cases = sized_text(ladder, required.size)
        yield (
            f"The smallest training set with an {curve.planning_odds:.0%} chance of "
            f"{ladder.measure.goal(answer.target)}{which} was {bound}{cases}"
            f"{range_text(curve, required.low, required.high)}."
        )
