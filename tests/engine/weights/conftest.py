from tests.hub import hub as hub
