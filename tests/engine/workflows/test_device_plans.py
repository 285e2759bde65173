from engine.studies.study import Study
from tests.cohorts import blob_project


def test_a_gpu_gets_a_larger_plan_which_resuming_elsewhere_keeps(cli, tmp_path, instant_training):
    project = blob_project(tmp_path)

    def plan_after(name, kind, *options):
        instant_training.kind = kind
        assert cli("study", project.root, "--name", name, "--steps", 1, *options).code == 0
        return Study.open(project, name).record.plan

    small, large = plan_after("a", "cpu", "--sizes", 2), plan_after("b", "gpu", "--sizes", 2)
    assert large.network.widths[0] > small.network.widths[0]
    assert plan_after("b", "cpu", "--sizes", 4) == large
    assert plan_after("c", "gpu", "--sizes", 2, "--plan-for", "cpu") == small
