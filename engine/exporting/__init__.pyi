from .convert import convert_file as convert_file
from .masks import ExportResult as ExportResult
from .masks import SeriesMoved as SeriesMoved
from .masks import export_masks as export_masks
from .nnunet import export_nnunet as export_nnunet
from .preprocessed import case_settings as case_settings
from .preprocessed import export_preprocessed as export_preprocessed
