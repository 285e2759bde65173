"""Options that several commands share."""

from typing import Annotated

from cyclopts import Parameter

from engine.imaging import mask_formats

MaskFormatName = Annotated[str, Parameter(choices=tuple(mask_formats()))]
