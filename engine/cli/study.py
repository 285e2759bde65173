"""`segladder study`, `pause` and `delete-study`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from engine.cli.output import note, terminal_progress
from engine.core import UserError

RecipeName = Literal["fast", "ms-brain", "prostate"]


def study(
    project: Path,
    /,
    *,
    name: str | None = None,
    sizes: str | None = None,
    repeats: int | None = None,
    independent_subsets: bool | None = None,
    folds: int | None = None,
    target: str | None = None,
    metric: str | None = None,
    at: str | None = None,
    start: Literal["auto", "scratch", "pretrained"] | None = None,
    unlabelled: Literal["auto", "yes", "no"] | None = None,
    recipe: RecipeName | None = None,
    plan_for: Literal["cpu", "gpu"] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    cases: Path | None = None,
    test_cases: Path | None = None,
    test_share: float | None = None,
    approved_only: bool | None = None,
    labels: str | None = None,
    channels: str | None = None,
    seed: int | None = None,
    workers: int | None = None,
    devices: str | None = None,
    scheduler: str | None = None,
    tls: Path | None = None,
    slurm: Path | None = None,
    protocol: RecipeName | None = None,
    preprocessing: RecipeName | None = None,
    network: str | None = None,
    skip_steps: str | None = None,
    minutes_per_case: float | None = None,
    leave_sites_out: Annotated[bool | None, Parameter(negative="--no-leave-sites-out")] = None,
    extend: bool = False,
    longer: bool = False,
    refresh: bool = False,
    retrain: bool = False,
    accept_unfinished: bool = False,
    estimate: bool = False,
    json: bool = False,
) -> None:
    """Train on a ladder of sizes, and say how many cases the target needs.

    Parameters
    ----------
    project
        The project's folder.
    name
        The study's name. An existing one is resumed, with any further sizes and repeats.
    sizes
        Numbers of training cases, such as 4,8,16. By default, doublings up to the whole pool.
    repeats
        Runs at each size, each on a fresh draw of cases.
    independent_subsets
        Draw each size's cases afresh, as the prostate paper did. By default each size adds to the one below.
    folds
        Cross-validate by patient in this many folds. Under 100 patients, a study does so by itself unless it
        is given a test set or share.
    target
        The score that is good enough, such as 0.85, or one for each structure: Liver=0.95,Tumour=0.7.
    metric
        What the target is of: dice (the default), surface-dice, hd95, volume-error, lesion-sensitivity,
        lesion-f1, or dice-above-0.8 for the share of cases above that Dice. Changing it trains nothing.
    at
        Also forecast the score for so many training cases or hours of labelling, such as 100,200,40h.
    start
        Start from scratch or from pretrained features. By default, pilot runs choose.
    unlabelled
        Also learn from scans without masks, by self-training. By default, with a pretrained start only.
    recipe
        How to train: fast (the default), or as one of the two papers did.
    plan_for
        Size the network, batch and training length for this. By default, for this machine's devices.
    steps
        The exact number of steps for every run. By default the study finds it.
    minutes
        A time limit. Training is shortened to fit, and the answer says if that may have limited it.
    cases
        A file of case ids, one a line: the training pool.
    test_cases
        A file of case ids, one a line: the test set.
    test_share
        The share of cases to set aside for testing, such as 0.2.
    approved_only
        Use only masks that someone has approved.
    labels
        The label values to learn, such as 1,2. By default, all.
    channels
        The channels to use, such as FLAIR,T1. By default, those that most cases have.
    seed
        Chooses the subsets and the starting weights.
    workers
        Runs at a time. By default, as many as the machine has room for. With --slurm: jobs to submit.
    devices
        Such as cpu, or cuda:0,cuda:1. By default, every GPU, else the CPU.
    scheduler
        Run on a Dask cluster, such as tls://HOST:8786.
    tls
        For a tls:// scheduler: a folder that holds ca.pem, cert.pem and key.pem.
    slurm
        Run as SLURM jobs, with the settings in this file.
    protocol
        Take the split, sizes and repeats from another recipe.
    preprocessing
        Take the preprocessing from another recipe.
    network
        Train another network, with its own training settings: fast, ms-brain or prostate.
    skip_steps
        Steps of the ms-brain preprocessing to leave out, such as skull-stripping,diffusion.
    minutes_per_case
        How long labelling one case takes, for the cost of more cases.
    leave_sites_out
        With several sites: also train without each large site, to see what it loses. On by default.
    extend
        With an existing name: add the sizes, repeats or longer training that the answer's notes advise.
    longer
        With an existing name: train every run again, with at least twice the steps.
    refresh
        With an existing name: take in corrected masks, newly labelled cases, exclusions and patient tables.
    retrain
        With an existing name: train its runs again if they come from another version of the training code.
    accept_unfinished
        Start although many masks look unfinished. What they leave out then counts as background.
    estimate
        Only say how long the study would take.
    json
        Print one JSON object.
    """
    from engine.runner import Hardware, pool_for

    hardware = Hardware(workers, devices, scheduler, tls and tls.absolute(), slurm and slurm.absolute())
    # First of all, so that a worker imports torch while this process reads the project.
    with pool_for(hardware) as pool, terminal_progress() as progress:
        from engine.cli.study_output import announce_run, print_estimate, print_study
        from engine.preprocessing import parse_steps
        from engine.project import Project
        from engine.runner import estimate_cost, remember_hardware, run_study, time_trial
        from engine.studies import Study, StudyRequest, read_case_list, typed_goal, whole_numbers
        from engine.workflows import MANY_UNFINISHED, study_for, study_warnings

        opened = Project.open(project)
        known_ids = [case.id for case in opened.cases()] if cases or test_cases else []
        given: dict[str, object] = {
            "name": name,
            "sizes": whole_numbers(sizes, "--sizes"),
            "repeats": repeats,
            "independent_subsets": independent_subsets,
            "folds": folds,
            "start": start,
            "unlabelled": unlabelled,
            "leave_sites_out": leave_sites_out,
            "recipe": recipe,
            "protocol": protocol,
            "preprocessing": preprocessing,
            "network": network,
            "skip_steps": None if skip_steps is None else parse_steps(skip_steps),
            "plan_for": plan_for,
            "steps": steps,
            "time_limit_minutes": minutes,
            "pool_cases": cases and read_case_list(cases, known_ids),
            "test_cases": test_cases and read_case_list(test_cases, known_ids),
            "test_share": test_share,
            "approved_only": approved_only,
            "labels": whole_numbers(labels, "--labels"),
            "channels": channels and tuple(each.strip() for each in channels.split(",")),
            "seed": seed,
            "minutes_per_case": minutes_per_case,
        }
        is_named = Study.exists(opened, name) if name else refresh or retrain or longer or extend
        given |= typed_goal(Study.open(opened, name) if is_named else None, metric, target, at)
        request = StudyRequest.model_validate(
            {key: value for key, value in given.items() if value is not None}
        )
        planned = study_for(opened, request, pool, refresh, retrain, progress, longer, extend)
        if extend and planned.is_finished:
            note("Its notes advise nothing that --extend could add.")
        for warning in (*study_warnings(planned), *(() if planned.is_finished else pool.notices())):
            if warning.code == MANY_UNFINISHED and not (accept_unfinished or estimate):
                remedy = "If they are as they should be, add --accept-unfinished."
                raise UserError(f"The study was not started. {warning} {remedy}", code=warning.code)
            note(f"Warning: {warning}")
        if estimate:
            trial = time_trial(planned, pool, progress)
            print_estimate(planned, estimate_cost(planned, trial), pool.description, json)
            return
        stored = planned.store()
        remember_hardware(stored, hardware)
        finished = run_study(stored, pool, progress, announce_run)
    print_study(finished, json)


def pause(project: Path, /, *, name: str | None = None) -> None:
    """Stop a running study. `study --name` resumes it.

    Parameters
    ----------
    project
        The project's folder.
    name
        The study; by default, the latest.
    """
    from engine.project import Project
    from engine.runner import pause_study
    from engine.studies import Study

    paused = Study.open(Project.open(project), name)
    pause_study(paused)
    print(f"{paused.name}: {paused.progress().activity}")


def delete_study_command(project: Path, /, *, name: str) -> None:
    """Remove a study with its runs and models. Cases and masks stay.

    Parameters
    ----------
    project
        The project's folder.
    name
        The study. There is no default, since this cannot be undone.
    """
    from engine.project import Project
    from engine.studies import Study, delete_study

    delete_study(Study.open(Project.open(project), name))
    print(f"Deleted study {name!r}.")
