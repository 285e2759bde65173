"""Stores the masks of one import: as the first of a new case, or as what they add to a case's own."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from engine.core import Notice, UserError, cases_text, counted, listed
from engine.imaging import OVERLAP_CODES
from engine.importing.binary_masks import PictureStyle, awaits_other_masks, name_binary_mask
from engine.importing.case_masks import ReadMask
from engine.importing.consensus import NumberedMask, choose_reading, name_values_after_other_readings
from engine.importing.former_names import former_names
from engine.importing.import_result import ImportResult
from engine.importing.labels import LabelBook
from engine.importing.loading import REPAIRED, LoadedFiles, storable_warnings
from engine.importing.mask_updates import name_as_in_project, update_mask
from engine.importing.nesting import CaseOverlaps
from engine.importing.proposal import ImportProposal
from engine.importing.readers import VOTES, in_order_of_choice
from engine.importing.undrawn import numbered, with_declared_unknown, with_unknown_of
from engine.project import (
    UNCODED,
    Case,
    Origin,
    Project,
    Reading,
    is_excluded,
    is_unapproved_draft,
    mask_digest_and_counts,
    repair_masks,
    retire_labels,
    save_readings,
    settle_case,
)

_DECLARED_NAME = "Marked what was not drawn"


class MaskImport:
    """The masks' part in one import."""

    def __init__(self, project: Project, proposal: ImportProposal, result: ImportResult) -> None:
        self._project, self._proposal, self._result = project, proposal, result
        self.labels = LabelBook(project, proposal)
        self.style = PictureStyle.of(proposal)
        self.overlaps: dict[str, CaseOverlaps] = {}  # by case id
        self._chosen: dict[str, str] = {}  # by case id, the reading that counts
        self._readers: dict[str, list[str]] = {}  # by case id, those whose readings were kept
        self._partly_drawn: set[str] = set()
        self._emptied: set[int] = set()  # labels that turned out to mean "not drawn"

    def must_wait(self, read: ReadMask) -> bool:
        """Whether a mask can be understood only once the cohort's others are in."""
        return awaits_other_masks(read, self.labels, self.style)

    def prepare(self, loaded: LoadedFiles) -> tuple[NumberedMask | None, list[NumberedMask]]:
        """The mask that counts for a case, if it has a usable one, and each reader's."""
        self.labels.discard()
        if len(loaded.masks) > 1:
            name_values_after_other_readings(loaded.masks, self.labels.name_of)
        if case := loaded.existing:
            for read in loaded.masks:
                if self._proposal.update_masks and case.mask:
                    name_as_in_project(self._project, case, read, self.labels)
                else:
                    self.labels.former_names |= dict(former_names(self._project, case, read, self.labels))
        masks = []
        for read in sorted(loaded.masks, key=self.must_wait):
            try:
                name_binary_mask(read, self.labels)
            except UserError as error:
                loaded.report_error(read.entries, error)
                continue
            if mask := numbered(read, self._proposal, self.labels):
                masks.append(mask)
            else:
                loaded.report(read.entries, "nothing-drawn", _nothing_drawn(loaded.existing))
        if not masks:
            return None, []
        chosen = choose_reading(masks, self._proposal.reading, self.labels.saved_ignore_value)
        if chosen is None:
            loaded.report(
                loaded.proposed.masks,
                "reader-missing",
                f"Not used: '{self._proposal.reading}' did not read this case, only "
                f"{listed(repr(mask.reader) for mask in masks)}. Import again with another reading.",
            )
        return chosen, [mask for mask in masks if mask.reader]

    def accept(self, loaded: LoadedFiles, mask: NumberedMask) -> None:
        """Stores the labels and regions of a mask that its case has, or is about to get."""
        read = mask.read
        for regions in (self._proposal.regions, *(entry.provenance.regions for entry in read.entries)):
            self.labels.add_regions(regions, read.mask)
        values = {
            name: self.labels.value_in(read.mask, name) for name, size in read.mask.sizes.items() if size
        }
        self.labels.save()
        self.overlaps[loaded.proposed.id] = CaseOverlaps(
            loaded.proposed, read.mask.overlaps, read.mask.sizes, values, mask.drawn_labels
        )
        self._chosen[loaded.proposed.id] = mask.reader

    def count_new(self, case: Case) -> None:
        """Lists a case that has got a mask."""
        self._result.labelled.append(case.id)
        if is_unapproved_draft(case):
            self._result.to_approve.append(case.id)
        if case.drawn_labels is not None or (case.mask and case.mask.unknown_voxels):
            self._partly_drawn.add(case.id)

    def keep_readings(self, case: Case, readings: Sequence[NumberedMask]) -> None:
        if readings:
            self.labels.save()
            records = (
                Reading(
                    reader=each.reader,
                    is_independent=each.read.is_independent and origin_of(each) != "model",
                    drawn_labels=each.drawn_labels,
                    shared_labels=tuple(filter(None, map(self.labels.value_of, each.read.shared))),
                )
                for each in readings
            )
            save_readings(self._project, case, zip(records, (each.voxels for each in readings), strict=True))
            self._readers[case.id] = [each.reader for each in readings]

    def add_to(self, loaded: LoadedFiles, case: Case, mask: NumberedMask, is_resolved_anew: bool) -> None:
        """Gives an existing case what its mask file adds. No one's work is replaced."""
        settle_case(self._project, case.id)
        case = self._project.case(case.id)
        if is_resolved_anew and case.mask and case.mask.unknown_voxels:
            mask = with_unknown_of(self._project, case, mask)
        digest, digests = (
            mask_digest_and_counts(mask.voxels)[0],
            [version.digest for version in case.versions],
        )
        is_untouched = case.state != "approved" and {each.origin for each in case.versions} <= {
            "imported",
            origin_of(mask),
        }
        is_chosen_anew = bool(self._proposal.reading and mask.reader) or is_resolved_anew
        if case.mask is None or (is_untouched and is_chosen_anew and digest != digests[-1]):
            self._save_version(loaded, case, mask)
            return
        if repair_masks(self._project, case, mask.voxels, digest):
            loaded.report(mask.read.entries, "repaired", REPAIRED)
        if self._proposal.update_masks and not mask.reader:
            self._update(loaded, case, mask)
        elif digest in digests:
            self.accept(loaded, mask)
            self._declare(case, mask, is_untouched)
        elif not self._declare_on_voxels(case, mask, is_untouched) and (is_chosen_anew or not mask.reader):
            message = (
                f"Not used: {case.id} already has another mask in the project, which was kept. To make this "
                f"one its new version, tick 'Update masks' in the window, or give --update-masks."
            )
            loaded.report(mask.read.entries, "mask-kept", message)

    def finish(self) -> None:
        """Says what the masks were understood to mean."""
        self._result.notes += [*self.style.notes, *self.labels.notes(), *self._notes()]
        self._result.problems += self.labels.problems()
        if self._proposal.reading and not self._readers:
            text = f"The reading '{self._proposal.reading}' was not used: no case has masks by named readers."
            self._result.problems.append(Notice("reader-missing", text))
        if self._emptied:
            held = {
                value for case in self._project.cases() if case.mask for value in case.mask.voxels_by_label
            }
            retire_labels(self._project, self._emptied - held)

    def _notes(self) -> Iterator[Notice]:
        if self._partly_drawn:
            yield Notice(
                "partly-drawn",
                f"In {counted(len(self._partly_drawn), 'case')}, what was declared not drawn is unknown: "
                "it is neither trained on nor scored.",
            )
        if self._readers:
            readers = in_order_of_choice(reader for own in self._readers.values() for reader in own)
            used = Counter(self._chosen[case] for case in self._readers if self._chosen.get(case))
            choice = (
                listed(f"'{reader}' in {cases_text(count)}" for reader, count in used.items()) if used else ""
            )
            yield Notice(
                "readings",
                f"The readings {listed(map(repr, readers))} were kept, for {cases_text(len(self._readers))}. "
                f"The mask that counts is {choice or 'still the one that each case had'}. To change that, "
                f"import again with another reading: a reader, or the readers' {', '.join(VOTES[:-1])} or "
                f"{VOTES[-1]}.",
            )

    def _update(self, loaded: LoadedFiles, case: Case, mask: NumberedMask) -> None:
        is_new, warning = update_mask(self._project, case.id, mask, self.labels)
        if is_new:
            self.count_new(self._project.case(case.id))
        if warning:
            loaded.report(mask.read.entries, warning.code, warning.text)

    def _save_version(self, loaded: LoadedFiles, case: Case, mask: NumberedMask) -> None:
        # A warning without a code may be about an overlap. Any that is not comes again with the files.
        outdated = (*OVERLAP_CODES, UNCODED) if loaded.scans else OVERLAP_CODES
        kept = [warning for warning in case.warnings if warning.code not in outdated]
        kept += loaded.scans.warnings if loaded.scans else ()
        # An approval given to the bare scan must not pass to a mask that nobody has seen.
        update = {
            "warnings": storable_warnings((*kept, *mask.read.mask.warnings), loaded.proposed),
            "state": "new" if case.state == "approved" else case.state,
        } | case_details(mask, case)
        self.accept(loaded, mask)
        self._project.update_case(
            case.id, lambda now: now.model_copy(update=update) if now.mask == case.mask else now
        )
        parent = case.mask.number if case.mask else None
        self.count_new(self._project.save_mask(case.id, mask.voxels, origin_of(mask), parent))

    def _declare(self, case: Case, mask: NumberedMask, is_untouched: bool) -> None:
        """Records on a case what is now declared about the mask that it was imported with."""
        update = case_details(mask, case) if is_untouched else {}
        if is_untouched and origin_of(mask) == "model" and not is_unapproved_draft(case):
            update["needs_approval"] = True
        if mask.drawn_labels is not None:
            update["drawn_labels"] = tuple(sorted({*mask.drawn_labels, *(case.drawn_labels or ())}))
        if case.model_copy(update=update) != case:
            changed = self._project.update_case(case.id, lambda now: now.model_copy(update=update))
            if changed.drawn_labels != case.drawn_labels:
                self._partly_drawn.add(case.id)
            if is_unapproved_draft(changed) and not is_unapproved_draft(case):
                self._result.to_approve.append(case.id)

    def _declare_on_voxels(self, case: Case, mask: NumberedMask, is_untouched: bool) -> bool:
        """Marks what was not drawn in a mask that came from this file. False if it did not come from it."""
        ignore_value = self.labels.saved_ignore_value
        if ignore_value is None or not (mask.voxels == ignore_value).any():
            return False
        voxels = with_declared_unknown(self._project, case, mask.voxels)
        if voxels is None or case.mask is None:
            return False
        self.labels.save()
        self._declare(case, mask, is_untouched)
        if mask_digest_and_counts(voxels)[0] != case.mask.digest:
            saved = self._project.save_mask(case.id, voxels, "imported", case.mask.number, _DECLARED_NAME)
            self._emptied |= case.mask.voxels_by_label.keys() - saved.versions[-1].voxels_by_label.keys()
            self.count_new(saved)
        return True


def origin_of(mask: NumberedMask) -> Origin:
    return "model" if any(entry.provenance.by_model for entry in mask.read.entries) else "imported"


def case_details(mask: NumberedMask, case: Case | None = None) -> dict[str, Any]:
    """The fields of a case's record that its mask's files decide."""
    provenances = [entry.provenance for entry in mask.read.entries]
    details: dict[str, Any] = {}
    if mask.drawn_labels is not None:
        details["drawn_labels"] = mask.drawn_labels
    if any(each.needs_approval for each in provenances):
        details["needs_approval"] = True
    if any(each.flagged for each in provenances) and not (case and is_excluded(case)):
        details["state"] = "flagged"
    return details


def _nothing_drawn(existing: Case | None) -> str:
    remedy = "If there is truly nothing to draw, import this mask by itself without that declaration."
    if existing and existing.mask:
        remedy = "The case's mask was left as it is. Exclude the case, unless there is truly nothing to draw."
    return f"Not used: it is empty, and what is empty was declared not drawn. {remedy}"
