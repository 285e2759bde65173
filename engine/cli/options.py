"""Options that several commands share."""

from typing import Annotated

from cyclopts import Parameter

from engine.imaging import mask_formats

MaskFormatName = Annotated[str, Parameter(choices=tuple(mask_formats()))]
Overwrite = Annotated[
    bool,
    Parameter(
        help="Replace existing files. Without it, only what segladder wrote for the same input is replaced, "
        "and only if it has not changed since."
    ),
]
