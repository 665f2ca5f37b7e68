"""The server's guards, and many clients at once."""

import http.client
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import h5py
import pytest
from helpers import assert_close, run_cli

from evisyn.designs.trial.directives import new_trial
from evisyn.web import uploads
from evisyn.web.guard import MAX_FORM_BYTES, MAX_UPLOAD_BYTES

MODEL = "model { p ~ dbeta(1, 1)\n y ~ dbin(p, 20) }"
EXAMPLE = {"files": "example:metoprolol"}


def upload(client, files):
    parts = [("files", (name, text.encode())) for name, text in files.items()]
    return client.post("/files", files=parts).json()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 200),
        ({"host": "other.example"}, 403),
        ({"host": "localhost.other.example"}, 403),
        ({"host": "other.example", "origin": "http://other.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin(client, headers, status):
    assert client.get("/trial", headers=headers).status_code == status
    assert client.post("/trial/open", json=EXAMPLE, headers=headers).status_code == status


def test_pages_may_load_only_from_the_server(client):
    assert client.get("/audit").headers["content-security-policy"].startswith("default-src 'self';")
    assert client.get("/docs").status_code == 404


@pytest.mark.parametrize(
    ("path", "header", "value", "status"),
    [
        ("/files", "content-length", MAX_UPLOAD_BYTES + 1, 413),
        ("/tests/answer", "content-length", MAX_FORM_BYTES + 1, 413),
        ("/files", "transfer-encoding", "chunked", 411),
    ],
)
def test_too_much_is_refused_before_it_is_sent(server, path, header, value, status):
    connection = http.client.HTTPConnection("127.0.0.1", int(server.port), timeout=180)
    connection.putrequest("POST", path)
    connection.putheader(header, value)
    connection.endheaders()
    assert connection.getresponse().status == status
    connection.close()


@pytest.mark.parametrize(
    "keys",
    [
        "model = PATH",
        'model = "m.bug"\ndata = [PATH]',
        'model = "m.bug"\ninits = PATH',
        "draws = PATH",
        "table = PATH",
        'draws = "m.bug"\n[decision]\nnet_benefit = PATH',
    ],
)
def test_an_analysis_file_cannot_name_the_servers_files(client, tmp_path, keys):
    private = tmp_path / "private.csv"
    private.write_text("y\n3\n")
    for path in (str(private), "../private.csv", "..\\private.csv"):
        reply = upload(client, {"a.TOML": keys.replace("PATH", json.dumps(path)), "m.bug": MODEL})
        assert reply["error"].startswith(f"a.TOML: it names {path[:100]}, which was not opened")


def test_an_analysis_file_with_its_own_files_opens(client):
    toml = 'model = "m.bug"\ndata = "d.R"\ntargets = ["p"]'
    key = upload(client, {"a.toml": toml, "m.bug": MODEL, "d.R": "y <- 3"})
    assert client.post("/audit/open", json=key).json()["chosen"] == ["p"]


def test_other_ways_of_naming_a_path_are_refused(client, tmp_path):
    assert "not a plain file name" in upload(client, {"../m.bug": MODEL})["error"]
    assert "missing" in client.post("/trial/open", json={"files": str(tmp_path)}).json()
    key = upload(client, {"psa.csv": "a,b\n" + "1,2\n2,1\n3,5\n" * 100})
    for field, form in (("costs", {}), ("more", {"role": "net_benefit"})):
        form = {**form, field: str(tmp_path / "private.csv")}
        reply = client.post("/audit/start", json={**key, "form": form}).json()
        assert reply == {"error": "Name columns here, not files.", "field": field}


@pytest.mark.parametrize("way", ["link", "storage", "virtual", "cut short"])
def test_a_netcdf_file_must_be_whole(client, tmp_path, way):
    other, path = str(tmp_path / "other.nc"), tmp_path / "draws.nc"
    with h5py.File(path, "w") as file:
        group = file.create_group("posterior")
        group["a"] = [1.0, 2.0]
        if way == "link":
            group["x"] = h5py.ExternalLink(other, "/x")
        elif way == "storage":
            group.create_dataset("x", (2,), float, external=[(other, 0, 16)])
        elif way == "virtual":
            layout = h5py.VirtualLayout((2,), float)
            layout[:] = h5py.VirtualSource(other, "x", (2,))
            group.create_virtual_dataset("x", layout)
    content = path.read_bytes()[: 300 if way == "cut short" else None]
    error = client.post("/files", files=[("files", (path.name, content))]).json()["error"]
    assert ("cut short" if way == "cut short" else "in other files") in error


def test_impossible_findings_give_no_probabilities_even_without_a_hypothesis(client):
    view = {"files": "example:chest-clinic", "findings": {"tub": "yes", "either": "no"}}
    html = client.post("/network/answer", json=view).json()["html"]
    assert 'role="alert"></p>' not in html["case"]
    assert "%" not in html["graph"]


def test_old_uploads_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_STORED_BYTES", 10)
    store = uploads.Uploads(tmp_path)
    old, new = store.add({"a.csv": b"123456"}), store.add({"a.csv": b"654321"})
    assert store.get(new).only.read_bytes() == b"654321"
    with pytest.raises(uploads.MissingUploadError):
        store.get(old)
    assert [path.name for path in tmp_path.iterdir()] == [new]


def test_twenty_clients_get_their_own_results_while_a_long_job_runs(client):
    long = {"files": "example:hiv", "form": {"draws": "400000"}}
    job = client.post("/audit/start", json=long).json()
    together = Barrier(20)
    arm = {"name": "a", "n": 2000, "events": 5}
    start = new_trial("death", arm, {**arm, "name": "b"}).to_dict()

    def session(events):
        together.wait()
        edit = {"cohort": "experimental", "directive": "edit", "values": {"events": str(events)}}
        edited = client.post("/trial/apply", json={"trial": start, **edit}).json()
        assert f"death in {events}<" in edited["html"]["flow"]
        return client.post("/trial/download/json", json={"trial": edited["trial"]}).json()

    counts = range(100, 900, 40)
    with ThreadPoolExecutor(20) as pool:
        results = list(pool.map(session, counts))
    for events, result in zip(counts, results, strict=True):
        risk = result["risks"][0]
        assert_close(risk["mean"], (events + 1) / 2002, risk["mcse"])
    assert client.post("/audit/status", json=job).json()["status"] == "running"
    client.post("/audit/cancel", json=job)
    assert client.post("/audit/status", json=job).json()["status"] == "cancelled"


def test_a_port_in_use_is_explained(server):
    result = run_cli("serve", "--no-browser", "--port", server.port)
    assert result.exit_code == 2
    assert f"open {server.url}/" in result.stderr


def test_help_does_not_import_the_server():
    command = [sys.executable, "-X", "importtime", "-m", "evisyn", "serve", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--no-browser" in done.stdout
    assert "fastapi" not in done.stderr
