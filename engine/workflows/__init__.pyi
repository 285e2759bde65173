from .models import export_model as export_model
from .models import model_warnings as model_warnings
from .studies import Estimator as Estimator
from .studies import full_length_s as full_length_s
from .studies import study_for as study_for
from .studies import study_warnings as study_warnings
