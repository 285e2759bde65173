from .catalogue import PRETRAINED_MODELS as PRETRAINED_MODELS
from .catalogue import pretrained_model as pretrained_model
from .fetching import fetch_weights as fetch_weights
from .folder import WeightsState as WeightsState
from .folder import add_weights as add_weights
from .folder import installed_weights as installed_weights
from .folder import weights_folder as weights_folder
from .folder import weights_state as weights_state
