import functools
import inspect
import os

import pytest

# Test workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_addoption(parser):
    parser.addoption(
        "--seed-offset",
        type=int,
        default=0,
        help="Give every seed, the tests' and evisyn's, other draws.",
    )


def pytest_configure(config):
    if offset := config.getoption("--seed-offset"):
        import numpy as np

        plain = np.random.default_rng
        np.random.default_rng = functools.wraps(plain)(
            lambda seed=None: plain([offset, seed] if isinstance(seed, int) else seed)
        )


@pytest.fixture(scope="module")
def plain_seeds():
    """For comparing draws with those of another process, which the offset does not reach."""
    import numpy as np

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(np.random, "default_rng", inspect.unwrap(np.random.default_rng))
        yield
