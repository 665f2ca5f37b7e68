"""Results do not depend on where the work is done."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import evisyn

pytestmark = pytest.mark.usefixtures("plain_seeds")

# The multivariate normal uses Stan's autodiff tape, which not every thread has.
MODEL = """model {
  for (i in 1:3) { y[i, 1:2] ~ dmnorm(mu[], precision[,]) }
  for (j in 1:2) {
    mu[j] ~ dt(0, 1, 4)
    for (k in 1:2) { precision[j, k] <- tau * equals(j, k) }
  }
  tau ~ dlnorm(0, 4)
}"""
DATA = {"y": [[0.1, 1.0], [2.5, -1.0], [0.4, 0.3]]}


def explained(**options):
    return evisyn.explain(MODEL, DATA, targets="mu", seed=5, draws=1000, **options).to_json()


@pytest.fixture(scope="module")
def serial():
    found = explained(workers=1)
    assert '"refit"' in found
    return found


def test_any_number_of_workers_gives_the_same_output(serial):
    assert explained(workers=3) == serial


def test_a_call_from_another_thread_gives_the_same_output(serial):
    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(explained, workers=1).result() == serial


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(
    "start", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})
)
def test_a_pool_of_processes_gives_the_same_output(serial, start):
    with ProcessPoolExecutor(2, multiprocessing.get_context(start)) as pool:
        assert explained(executor=pool) == serial


def test_a_program_that_imported_stanli_first_still_works():
    program = f"import stanli, evisyn; print(evisyn.fit({MODEL!r}, {DATA!r}, workers=1).reliable)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "True"
