"""Refits on a real Dask cluster on the loopback address."""

import os
import signal
import socket
import subprocess
import sys
import time

import pytest
from helpers import cli_json, run_cli

import evisyn
from evisyn.inference.cluster import cluster_executor

distributed = pytest.importorskip("distributed")
pytestmark = [
    pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::DeprecationWarning"),
    pytest.mark.usefixtures("plain_seeds"),
]


@pytest.fixture(scope="module")
def cluster():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(host="127.0.0.1", **options) as running:
        yield running


@pytest.fixture(scope="module")
def local():
    return evisyn.explain("example:hiv-pregnancy", draws=1000).to_dict()


def test_the_cluster_gives_the_local_results(cluster, local):
    arguments = ("example:hiv-pregnancy", "--draws", 1000, "--scheduler", cluster.scheduler_address)
    assert cli_json("explain", *arguments) == local


def test_killing_a_worker_loses_nothing(cluster, local):
    killed = []

    def kill_one_midway(stage, done):
        if stage.startswith("Leaving") and done > 0 and not killed:
            killed.append(cluster.workers[0].pid)
            os.kill(killed[0], signal.SIGKILL)

    with cluster_executor(cluster.scheduler_address) as executor:
        options = {"draws": 1000, "executor": executor, "progress": kill_one_midway}
        assert evisyn.explain("example:hiv-pregnancy", **options).to_dict() == local
    assert killed


@pytest.mark.slow
def test_a_missing_scheduler_is_bad_input():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = run_cli("explain", "example:hiv-pregnancy", "--scheduler", address)
    assert result.exit_code == 2
    assert "No Dask scheduler" in result.stderr


def test_ctrl_c_stops_without_output_files_or_a_traceback(tmp_path):
    command = ["-m", "evisyn", "audit", "example:hiv", "--draws", "400000", "--out", "report.html"]
    running = subprocess.Popen(
        [sys.executable, *command],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        # A shell's background job ignores the signal, and its children inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    time.sleep(5)
    running.send_signal(signal.SIGINT)
    assert b"Traceback" not in running.communicate(timeout=60)[1]
    assert running.returncode == 130
    assert not list(tmp_path.iterdir())


def test_the_sampler_never_takes_over_ctrl_c(monkeypatch):
    installed = []
    monkeypatch.setattr(signal, "signal", lambda *arguments: installed.append(arguments))
    evisyn.fit("example:hiv-pregnancy", workers=2)
    assert not installed
