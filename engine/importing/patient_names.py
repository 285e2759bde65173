"""Which cases are one patient's, going by the names of their files and folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from engine.core import listed
from engine.importing.file_names import is_visit, key_of, loose_key
from engine.importing.layouts.files import Group
from engine.importing.proposal import ImportProposal, Interpretation
from engine.project import Case

_FEW_VISITS = 5
_MOST_VISITS = 12
_FEWEST_FOLDERS_TO_ASK = 4
_DATE = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?[0-3]\d|[0-3]\d[-_.][0-3]\d[-_.](?:19|20)\d\d"
_PATIENT = re.compile(r"(?i)(?<![a-z])(patient|participant|subject|subj|sub|pat)[-_ ]?\d+(?![^\W_])")
# These words number cases as often as patients, so they count only with more of a name or a file after them.
_CASE_WITH_PARTS = re.compile(r"(?i)(case|pt|p)[-_ ]?(?!(19|20)\d\d\D)\d+(?=[-_ ][^\W_]|/)")
# What tells one patient's cases apart: a time point, a side, a view or a part of a scan.
_PART = re.compile(
    r"(?i)(?<![a-z])((visit|ses|session|time[-_]?point|time|tp|week|wk|month|day|year|cycle|fraction|frame|"
    r"slice|phase|patch|tile|crop|aug)[-_ ]?\d+|(visit|ses|session)[-_][a-z]+|(baseline|follow[-_ ]?up|"
    r"retest|rescan|(pre|post|mid)([-_]?(op|rt|tx|treatment|therapy|contrast))?|before|after|left|right|"
    r"flip(ped)?)\d{0,2}"
    rf"|(?<!\d)({_DATE}))(?![^\W_])"
)
# These are too short or too common to count anywhere but at the end of a name that has its number.
_LAST_PART = re.compile(
    r"(?i)(?<=\d)([-_ ]?(l|r|ed|es|sa|la|sax|lax|od|os|bl|fu\d?|cc|mlo|test|ax|axial|cor|sag|art|arterial|"
    r"ven|venous|portal|early|late|delayed|insp?|exp|[a-d])"
    r"|[-_ ]([24]ch|\d+(h|d|days?|w|wk|weeks?|m|mo|months?|y|yr)))+$"
)
_FIRST_PART = re.compile(r"(?i)^([vt]\d|bl|fu\d?)[-_ ](?=.*\d)")
_LAST_WORD = re.compile(r"(.*\d)[-_ .]+([^\W\d_]+|20[0-4]\d)")
_LAST_NUMBER = re.compile(r"(.*\d\D*?)[-_ .(]+[^\W\d_]*[-_ ]?(\d+)\D*|(.*\d)(?i:[vtsmw]|mr|scan)(\d+)")
_MAYBE_VISIT = re.compile(rf"(?i)(scan|series|acq|run|mri?|ct|us|[tvm])[-_ ]?\d\d?$|20[0-4]\d$|({_DATE})\D")
_NO_PERSON = re.compile(
    r"(site|cent(er|re)|hospital|clinic|inst\w*|scanner|vendor|batch|fold|part|split|set|group|cohort|dataset|"
    r"task|class|grade|stage|train\w*|test\w*|val\w*|release|disc)s?"
)
_YEAR = re.compile(r"(19[89]|20[0-4])\d")


def read_patients(proposal: ImportProposal, groups: Sequence[Group], known: Sequence[Case]) -> None:
    """Gives these groups' entries the patients that their names say, and asks where names leave it open.

    The project's cases take part, so that a later visit joins an earlier one.
    """
    new_ids = {group.id for group in groups}
    # `study1` to `study90`, or `study_0255`, in the chosen folder number cases, not one patient's visits.
    in_chosen_folder = [group for group in groups if group.folders[:1] == (group.patient,)]
    are_long = all(re.search(r"(?<!\d)\d{3,5}$", group.id) for group in in_chosen_folder)
    if are_long or len(in_chosen_folder) > _MOST_VISITS:
        for group in in_chosen_folder:
            group.patient = ""
    earlier = [Group(case.id) for case in known if case.id not in new_ids]
    in_folders, maybe_in_folders = _by_folders(groups)
    named = {g.id: patient for g in (*groups, *earlier) if (patient := _by_word(g) or in_folders.get(g.id))}
    rest = {g.id: g.patient or g.id for g in (*groups, *earlier) if g.id not in named}
    stripped = _without_parts(rest)
    numbered, maybe_numbered = _by_last_number(rest | stripped)
    inferred = stripped | numbered
    keys = Counter(loose_key(name) for name in (rest | inferred | named).values())
    if all(keys[loose_key(name)] == 1 for name in inferred.values()):
        inferred = {}
    # `017` is the patient of `017_followup`, and so its own.
    patients = {id: name for id, name in rest.items() if keys[loose_key(name)] > 1 and (inferred or named)}
    patients = {g.id: g.patient for g in groups if g.patient} | patients | inferred | named
    patients = {case_id: name for case_id, name in patients.items() if key_of(name)}
    _join_earlier_cases(proposal, patients, known, new_ids)
    for entry in proposal.entries:
        if entry.case_id in new_ids:
            entry.patient = patients.get(entry.case_id, "")
    doubtful = {id: name for id, name in (maybe_numbered or maybe_in_folders).items() if id in new_ids}
    if doubtful and not doubtful.keys() & (inferred | named).keys():
        _ask(proposal, doubtful)


def join_renamed_visits(groups: Sequence[Group]) -> None:
    """Makes one patient of DICOM visits in one folder, though each was anonymised under its own id."""
    visits: dict[tuple[str, ...], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for group in groups:
        for depth, name in enumerate(group.folders[2:], 2):
            if _is_part(name) and not _is_no_person(group.folders[depth - 1]):
                visits[group.folders[:depth]][name].add(group.patient)
    renamed: dict[str, str] = {}
    for folders, own in visits.items():
        patients = set().union(*own.values())
        if len(patients) > 1 and all(len(each) == 1 for each in own.values()):
            renamed |= dict.fromkeys(patients, folders[-1])
    for group in groups:
        for entry in group.scans:
            entry.patient = renamed.get(group.patient, entry.patient)


def _join_earlier_cases(
    proposal: ImportProposal, patients: dict[str, str], known: Sequence[Case], new_ids: set[str]
) -> None:
    """Gives new cases the code of their patient's earlier ones, and a patient to those that had none."""
    codes = {loose_key(patients[c.id]): c.patient for c in known if c.id in patients and c.patient != c.id}
    arriving = {loose_key(patients[case_id]) for case_id in new_ids & patients.keys()}
    for case_id, patient in patients.items():
        patients[case_id] = codes.get(loose_key(patient), patient)
    arriving |= {loose_key(code) for key, code in codes.items() if key in arriving}
    for case in known:
        if case.patient == case.id and loose_key(patients.get(case.id, "")) in arriving:
            proposal.listed_patients[case.id] = patients[case.id]


def _by_word(group: Group) -> str:
    for text in (group.id, *(f"{name}/" for name in reversed(group.folders))):
        if match := _PATIENT.search(text) or _CASE_WITH_PARTS.match(text):
            return match[0]
    return ""


def _by_folders(groups: Sequence[Group]) -> tuple[dict[str, str], dict[str, str]]:
    """The patient of each case that lies in a patient's folder, and of each that may.

    Patients' folders are many and hold few cases each, where sites' folders are few and hold many.
    """
    levels: dict[tuple[str, ...], dict[str, list[Group]]] = defaultdict(lambda: defaultdict(list))
    for group in groups:
        for depth in range(1, len(group.folders)):
            levels[group.folders[:depth]][group.folders[depth]].append(group)
    sure: dict[str, str] = {}
    maybe: dict[str, str] = {}
    for above, every in sorted(levels.items(), key=lambda level: len(level[0])):
        folders = {name: own for name, own in every.items() if not _is_no_person(name) and not _is_part(name)}
        shared = {name: own for name, own in folders.items() if own[1:]}
        if not shared:
            continue
        most = max(map(len, shared.values()))
        are_many = most <= min(len(folders), _MOST_VISITS)
        are_numbered = all(any(map(str.isdigit, name)) for name in shared)
        lead_ids = all(
            re.search(r"\d{3}", name) and g.id.startswith(name) for name, own in shared.items() for g in own
        )
        below = {_below(group, len(above)) for own in shared.values() for group in own}
        hold_visits = (are_numbered or most <= _MOST_VISITS) and all(
            _is_part(name) or (_MAYBE_VISIT.match(name) and (are_numbered or len(folders) > 2))
            for name in below
        )
        patients = {group.id: name for name, own in folders.items() for group in own}
        if lead_ids or hold_visits or (are_many and are_numbered):
            sure = patients | sure
        elif are_many and len(folders) >= _FEWEST_FOLDERS_TO_ASK:
            maybe = patients | maybe
    return sure, maybe


def _below(group: Group, depth: int) -> str:
    """The name of what lies in a case's folder at this depth: the next folder, or else the file."""
    return group.folders[depth + 1] if depth + 1 < len(group.folders) else group.scans[0].source.name


def _is_part(name: str) -> bool:
    return bool(is_visit(name) or _PART.fullmatch(name))


def _is_no_person(name: str) -> bool:
    return bool(_YEAR.fullmatch(name)) or any(map(_NO_PERSON.fullmatch, key_of(name)))


def _without_parts(names: Mapping[str, str]) -> dict[str, str]:
    """What is left of the names that hold a time point, a side or the like."""
    left = {}
    for case_id, name in names.items():
        rest = _LAST_PART.sub("", re.sub(r"[-_ .]{2,}", "_", _PART.sub("", name)).strip("-_ ."))
        rest = _FIRST_PART.sub("", rest)
        if key_of(rest) not in ((), key_of(name)):
            left[case_id] = rest
    lettered = [case_id for case_id in left if re.search(r"\d[A-D]$", names[case_id])]
    if 2 * len(lettered) < len(names):  # as codes such as A61A and A61B are, by chance
        left = {case_id: left[case_id] for case_id in left.keys() - lettered}
    left |= _without_last_word({id: left.get(id, name) for id, name in names.items()})
    counts = Counter(left.values())

    def is_one_person(rest: str) -> bool:
        """Hundreds of `tumour_frame7` are not, nor is a whole cohort of `covid19_slice7`."""
        is_small, has_peers = counts[rest] <= _MOST_VISITS, len(counts) > 1
        return (is_small or has_peers) if any(map(str.isdigit, rest)) else (is_small and has_peers)

    return {id: rest for id, rest in left.items() if is_one_person(rest) and not _numbers_no_person(rest)}


def _without_last_word(names: Mapping[str, str]) -> dict[str, str]:
    """The `k1` of `k1_initial` and `k1_relapse`, where a few such words recur after the cohort's numbers."""
    split = {id: match.groups() for id, name in names.items() if (match := _LAST_WORD.fullmatch(name))}
    pairs = set(split.values())
    words = {word.casefold() for _, word in pairs}
    if len(words) > _FEW_VISITS or len(words) == len(pairs):
        return {}
    counts = Counter(head for head, _ in pairs)
    return {case_id: head for case_id, (head, _) in split.items()} if max(counts.values()) > 1 else {}


def _numbers_no_person(name: str) -> bool:
    """Whether a name ends in a site or the like, as `trial_site2` does."""
    words = key_of(name)
    last_word = words[-2] if words[1:] and words[-1].isdigit() and len(words[-1]) < 3 else words[-1]
    is_data_set = words[-1].isdigit() and last_word.startswith(("train", "test", "val"))  # `training01`
    if words[-2:-1] in (("task",), ("dataset",)):
        return True
    return bool(_YEAR.fullmatch(name) or (_NO_PERSON.fullmatch(last_word) and not is_data_set))


def _by_last_number(names: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The patients of names such as `0012_1`, whose last number counts visits, and of those where it may.

    In `d1_001` it counts patients instead: that number is the longer, and takes the more values.
    """
    families: dict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for case_id, name in names.items():
        if match := _LAST_NUMBER.fullmatch(name):
            head, number = match[1] or match[3], match[2] or match[4]
            if not _numbers_no_person(head):
                families[re.sub(r"\d+", "#", head)][case_id] = head, number
    sure: dict[str, str] = {}
    maybe: dict[str, str] = {}
    for family in families.values():
        counts = Counter(head for head, _ in set(family.values()))
        head_digits = _varying_digits(counts)
        last_digits = max(len(number) for _, number in family.values())
        most, highest = max(counts.values()), max(int(number) for _, number in family.values())
        patients = {case_id: head for case_id, (head, _) in family.items()}
        is_patient_number = head_digits >= min(last_digits, 4) or (
            head_digits > 1 and highest <= _MOST_VISITS
        )
        is_patient_number |= head_digits > 1 and all(_YEAR.fullmatch(number) for _, number in family.values())
        if not is_patient_number or all(_YEAR.fullmatch(key_of(head)[-1]) for head in counts):
            continue
        if most <= _FEW_VISITS or (
            most <= _MOST_VISITS and (most <= len(counts) or head_digits > last_digits)
        ):
            sure |= patients
        else:
            maybe |= patients
    return sure, maybe


def _varying_digits(heads: Iterable[str]) -> int:
    """The length of the longest number that differs between these names, which are otherwise alike."""
    columns = zip(*(re.findall(r"\d+", head) for head in heads), strict=True)
    return max((max(map(len, numbers)) for numbers in columns if len(set(numbers)) > 1), default=0)


def _ask(proposal: ImportProposal, patients: Mapping[str, str]) -> None:
    counts = Counter(patients.values())
    name, count = counts.most_common(1)[0]
    examples = [case_id for case_id, patient in patients.items() if patient == name][:2]
    entries = [entry for entry in proposal.entries if entry.case_id in patients]
    proposal.ask(
        "patients-in-names",
        f"Is '{name}' one patient? {count:,} cases share it, such as {listed(examples)}. "
        "One patient's cases must stay on one side of a study's split.",
        "patient",
        Interpretation(
            f"Yes: the {len(patients):,} cases are of {len(counts):,} patients.",
            {entry: {"patient": patients[entry.case_id]} for entry in entries},
        ),
        Interpretation(
            "No: it is a site or a group, and each case is a patient of its own.",
            {entry: {"patient": entry.patient} for entry in entries},
        ),
    )
