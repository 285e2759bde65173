from .studies import Proposer as Proposer
from .studies import StudyProposal as StudyProposal
from .studies import commit_study as commit_study
from .studies import study_for as study_for
