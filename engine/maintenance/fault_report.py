"""Text for a user to pass on: an examination's findings, or an error that nobody expected."""

import os
from collections.abc import Iterable

from engine.core import own_frames
from engine.maintenance.findings import Finding, versions

_MARKS = {"ok": "ok", "advice": "ADVICE", "fault": "FAULT"}


def findings_text(findings: Iterable[Finding]) -> str:
    lines = []
    for finding in findings:
        lines.append(f"{_MARKS[finding.status]:7}{finding.topic:12}{finding.text}")
        if finding.remedy:
            lines.append(f"{'':19}{finding.remedy}")
    return "\n".join(lines)


def describe_fault(error: BaseException) -> str:
    """An error's types and places in the code, with the versions.

    It holds no message, variable or path, since any of them may name a patient.
    """
    lines, seen = [], set()
    cause: BaseException | None = error
    while cause is not None and id(cause) not in seen:
        seen.add(id(cause))
        code = cause.errno if isinstance(cause, OSError) else None
        title = type(cause).__name__ if cause is error else f"Caused by {type(cause).__name__}"
        lines += [f"{title} ({os.strerror(code)})" if code else title]
        lines += [f"  in {place}" for place in own_frames(cause)]
        cause = cause.__cause__ or cause.__context__
    return "\n".join([*lines, "", *(f"{each.topic}: {each.text}" for each in versions())])
