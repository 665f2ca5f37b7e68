from evisyn.inference.settings import Settings
from evisyn.inference.tasks import run_tasks


def test_a_tasks_seed_depends_on_its_key_and_not_on_its_label():
    def seed(key, stage):
        return run_tasks(key, {"a": lambda own: own.seed}, Settings(), stage=stage)["a"]

    assert seed("refits", "Fitting") == seed("refits", "Fitting again") != seed("other", "Fitting")
