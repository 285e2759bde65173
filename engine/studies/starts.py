"""Which starts a study can take: from scratch, from pretrained features, or both for pilot runs to try."""

import math

from engine.core import UserError
from engine.project import Snapshot
from engine.studies.fingerprint import Fingerprint
from engine.studies.plan import Plan
from engine.studies.planning import with_pretrained_start, with_self_training
from engine.studies.study import Study
from engine.studies.unlabelled import pin_unlabelled
from engine.weights import FEATURE_WEIGHTS, installed_weights, missing_weights_notice

# About 40 minutes and 14 GB. Beyond that, only a GPU or the user's own choice encodes a cohort.
_MOST_SLICES_ON_A_CPU = 60_000


def with_plans(study: Study, scratch: Plan, pool: Fingerprint, snapshot: Snapshot) -> Study:
    """The study under the start that it asks for; under `auto`, with both plans if both can be tried."""
    record, pretrained = study.record, with_pretrained_start(scratch, pool)
    if pretrained and record.request.unlabelled != "no":
        pretrained = with_self_training(pretrained)
    if record.request.unlabelled == "yes":
        if not scratch.architecture.takes_features:
            raise UserError(
                "Only the network `fast` learns from unlabelled scans; the papers' stay as published."
            )
        scratch = with_self_training(scratch)
    plan, rival, remark = scratch, None, ""
    if record.request.start == "pretrained":
        if pretrained is None:
            raise UserError(
                "A pretrained start needs the network `fast`, and axial slices of at least 16 voxels a side. "
                "Start from scratch."
            )
        if not installed_weights(FEATURE_WEIGHTS):
            missing = missing_weights_notice(FEATURE_WEIGHTS)
            raise UserError(f"A pretrained start needs its weights. {missing}", code=missing.code)
        plan = pretrained
    elif record.request.start == "auto" and pretrained:
        if scratch.sized_for == "cpu" and _encoded_slices(study, pretrained, pool) > _MOST_SLICES_ON_A_CPU:
            remark = "too-large"
        elif not installed_weights(FEATURE_WEIGHTS):
            remark = "no-weights"
        elif record.patient_count(record.split.pool) > 1:
            rival = pretrained
        else:  # nobody can be held out, and the fewest cases gain the most
            plan = pretrained
    most_scans = max(
        (each.self_training.most_scans for each in (plan, rival) if each and each.self_training), default=0
    )
    return study.changed(
        plan=plan,
        rival_plan=rival,
        start_pilot=None,
        pretrained_untried=remark or None,
        unlabelled=pin_unlabelled(record, snapshot, most_scans),
    ).with_length_reset()


def _encoded_slices(study: Study, plan: Plan, pool: Fingerprint) -> float:
    """How many three-channel slices the encoder would read for all of the study's cases."""
    assert plan.network.encoder
    depth_mm = (pool.shapes_zyx * pool.spacings_zyx_mm)[:, 0].mean()
    slices = max(1, depth_mm / plan.preprocessing.spacing_zyx_mm[0] / plan.network.encoder.stride_zyx[0])
    return len(study.record.cases) * slices * math.ceil(len(pool.channels) / 3)
