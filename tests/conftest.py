import os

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
        np.random.default_rng = lambda seed=None: plain(
            [offset, seed] if isinstance(seed, int) else seed
        )
