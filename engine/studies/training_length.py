"""How many steps a study gives each size. Too few flatten the curve, and fake a plateau."""

import math
import statistics

from engine.studies.plan import Plan
from engine.studies.records import PilotRun, StudyRecord, TrainingLength
from engine.studies.runs import RunResult
from engine.studies.split import Groups, apart_from, take_patients
from engine.studies.training_settings import MAX_STEPS

# Training has converged when doubling the steps gains less than this, on the mean and on any one label.
_MEAN_GAIN = 0.005
_LABEL_GAIN = 0.02
# Two runs that both learned nothing also agree.
_LEARNED_DICE = 0.1
_MAX_PLAN_MULTIPLE = 8
_HELD_OUT_SHARE = 0.2
_MAX_HELD_OUT_CASES = 40


def length_without_pilot(record: StudyRecord) -> TrainingLength | None:
    """The length that the request, time limit or recipe fixes; None where pilot runs must find it."""
    plan, sizes = record.plan, record.sizes
    if record.request.steps and not record.min_steps:
        return TrainingLength(steps=record.request.steps, source="user")
    ends, is_prescribed = (sizes[0], sizes[-1]), plan.training.prescribes_length and not record.min_steps
    wanted = _prescribed_steps(plan, sizes[-1], ends) if is_prescribed else expected_steps(record)
    if record.max_steps and record.max_steps < wanted:
        return TrainingLength(steps=record.max_steps, source="time_limit")
    if is_prescribed:
        return TrainingLength(steps=wanted, source="recipe", scaled_between_sizes=ends)
    # One size draws no curve, and one patient leaves none to hold out.
    needs_pilot = len(sizes) > 1 and record.patient_count(record.split.pool) > 1
    return None if needs_pilot else TrainingLength(steps=wanted, source="plan")


def expected_steps(record: StudyRecord) -> int:
    """The length that pilot runs try first."""
    return record.min_steps or record.plan.steps


def steps_for_size(record: StudyRecord, size: int) -> int:
    """How many steps a run of this size takes; until that is known, the plan's guess."""
    length = record.training_length
    if length is None:
        return expected_steps(record)
    ends = length.scaled_between_sizes
    return _prescribed_steps(record.plan, size, ends) if ends else length.steps


def is_converged(record: StudyRecord) -> bool:
    """Whether pilot runs showed that training converges. They hold up to twice the size that they checked."""
    training_length = record.training_length
    return (
        training_length is not None
        and training_length.converged
        and record.sizes[-1] <= 2 * training_length.checked_size
    )


def pilot_cases(record: StudyRecord, groups: Groups) -> tuple[list[str], list[str]]:
    """The pilot runs' training cases, as near the largest size as can be, and their held-out cases.

    Both come from the pool, and they share no patient.
    """
    pool, largest = record.orders[0], record.sizes[-1]
    wanted = min(_MAX_HELD_OUT_CASES, max(math.ceil(_HELD_OUT_SHARE * len(pool)), len(pool) - largest))
    held_out = take_patients(pool, groups, wanted, "probe")
    if len(held_out) == len(pool):
        held_out = take_patients(pool, groups, 1, "probe")
    return apart_from(held_out, pool, groups)[:largest], held_out


def first_pilot_steps(record: StudyRecord) -> list[int]:
    """The lengths of the first two pilot runs: the expected number of steps, and twice as many."""
    return [expected_steps(record), 2 * expected_steps(record)]


def length_from_pilots(record: StudyRecord, results: dict[int, RunResult]) -> TrainingLength | None:
    """The training length that the pilot runs show; None asks for another, twice as long.

    `results` holds each pilot run's result by its number of steps. A length has converged if twice as many
    steps did not help.
    """
    longest = max(results)
    converged = not _still_learning(results[longest // 2], results[longest], len(record.labels))
    limit = min(_MAX_PLAN_MULTIPLE * expected_steps(record), record.max_steps or MAX_STEPS, MAX_STEPS)
    if not converged and 2 * longest <= limit:
        return None
    return TrainingLength(
        steps=longest // 2 if converged or longest > limit else longest,
        source="probe",
        converged=converged,
        checked_size=record.sizes[-1],
        pilots=tuple(PilotRun(steps=each, dice=results[each].dice() or 0) for each in sorted(results)),
    )


def epoch_steps(plan: Plan, size: int) -> int:
    """The number of steps in one epoch over `size` cases."""
    return math.ceil(size * plan.patches_per_scan / plan.training.batch_size)


def _prescribed_steps(plan: Plan, size: int, end_sizes: tuple[int, int]) -> int:
    """The recipe's length for a size. One beyond the first ladder's ends trains as long as the nearer end."""
    if plan.training.steps_smallest_to_largest is None:
        return (plan.training.epochs or 1) * epoch_steps(plan, size)
    (fewest, most), (smallest, largest) = plan.training.steps_smallest_to_largest, end_sizes
    share = (size - smallest) / (largest - smallest) if largest > smallest else 1
    return round(fewest + min(1, max(0, share)) * (most - fewest))


def _still_learning(shorter: RunResult, longer: RunResult, label_count: int) -> bool:
    if shorter.failure or longer.failure:
        return True
    # However noisy the gain: few held-out cases are no reason to believe that training has converged.
    if (longer.dice() or 0) - (shorter.dice() or 0) > _MEAN_GAIN:
        return True
    for label in range(label_count):
        present = any(row[label].truth_voxels for row in longer.overlaps.values())
        if present and (longer.dice(label) or 0) < _LEARNED_DICE:
            return True
        if _gains(shorter.case_dice(label), longer.case_dice(label), _LABEL_GAIN):
            return True
    return False


def _gains(before: dict[str, float], after: dict[str, float], threshold: float) -> bool:
    """Whether the mean gain passes both the threshold and its own standard error."""
    gains = [after[case] - before[case] for case in before.keys() & after.keys()]
    error = statistics.stdev(gains) / math.sqrt(len(gains)) if len(gains) > 1 else 0
    return bool(gains) and statistics.fmean(gains) > max(threshold, error)
