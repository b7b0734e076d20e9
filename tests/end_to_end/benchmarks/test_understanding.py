"""The understanding benchmark, run as a user would against a loopback endpoint whose model the test writes."""

import json
import os
import shutil
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from support import needs
from support.texts import told

ROOT = Path(__file__).parents[3]
DATA = tomllib.loads((ROOT / "benchmarks/understanding/questions.toml").read_text())
ENTRIES = [entry for entries in DATA["questions"].values() for entry in entries]
REPLACED = len(DATA["questions"]["replaced values"])


def versions(entry):
    found = [DATA["files"][entry["file"]]]
    for before, after in entry["edits"]:
        found.append(found[-1].replace(before, after))
    return found


@pytest.fixture(scope="module")
def histories():
    """Each question with its files and this checkout's deltas."""
    return [(entry, files := versions(entry), list(map(told, files, files[1:]))) for entry in ENTRIES]


@pytest.fixture
def reader(histories):
    """A model that knows the answers by each file, and takes the new one only when it has read every real delta."""

    def reply(messages):
        system, said = messages[0]["content"], "\n".join(message["content"] for message in messages[1:])
        text, a, b, _ = messages[-1]["content"].splitlines()[-4:]
        asked = [history for history in histories if history[0]["text"] == text and history[0]["new"] in (a[3:], b[3:])]
        for entry, files, deltas in asked:
            if system.endswith(files[-1]) or (system.endswith(files[0]) and all(delta in said for delta in deltas)):
                right = entry["new"]
                break
        else:
            right = next(entry["old"] for entry, files, _ in asked if system.endswith(files[0]))
        return "**A**" if a == f"A. {right}" else f"<think>A or B?</think>{b}"

    return reply


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], body["model"]))
        self.send_response(200)
        self.end_headers()
        content = self.server.model(body["messages"])
        self.wfile.write(json.dumps({"choices": [{"message": {"content": content}}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def endpoint():
    with HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def bench(endpoint, tmp_path):
    """Runs the benchmark, and gives its exit status and the table's cells by the first words of each row."""

    def run(model, *options, checkout=ROOT):
        endpoint.model = model
        command = [sys.executable, checkout / "benchmarks/run.py", "understanding", "--model", "mock", *options]
        command += ["--endpoint", f"http://127.0.0.1:{endpoint.server_port}/v1", "--cache", tmp_path / "cache"]
        environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LIVECTX_BENCH_API_KEY": "dummy"}
        done = subprocess.run(command, capture_output=True, text=True, env=environment)
        assert not done.stderr
        rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in done.stdout.splitlines()[4:]]
        return done.returncode, {row[0].partition(",")[0]: row[1:] for row in rows}

    return run


def copy_of_checkout(folder):
    for part in ("agent", "benchmarks", "tests/support"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def make_deltas_say_nothing(checkout):
    (checkout / "tests/support/texts.py").write_text("from livectx import told\n")
    (checkout / "agent/livectx/__init__.py").write_text("def told(before, after): return 'Something changed.'\n")


def test_a_model_that_follows_the_deltas_meets_the_target_and_is_asked_once(bench, endpoint, reader):
    status, rows = first = bench(reader)
    assert status == 0
    for kind, entries in DATA["questions"].items():
        assert rows[kind][0] == f"{len(entries)} of {len(entries)} (100%)"
    assert set(endpoint.requests) == {("/v1/chat/completions", "Bearer dummy", "mock")}

    endpoint.requests.clear()
    assert bench(reader) == first
    assert endpoint.requests == []


def test_a_model_that_ignores_the_deltas_misses_the_target(bench, reader):
    def ignoring(messages):
        return reader([messages[0], {"content": messages[-1]["content"].rpartition("\n\n")[2]}])

    status, rows = bench(ignoring)
    assert status == 1
    assert rows["replaced values"] == [f"0 of {REPLACED} (0%)", "", "85% of at least 14 (missed)"]
    assert rows["untouched rules"][0].endswith("(100%)")


@pytest.mark.parametrize("reply", ["A", "Either A or B."])
def test_no_question_is_kept_for_a_model_that_fails_the_controls(bench, reply):
    status, rows = bench(lambda messages: reply)
    assert status == 1
    assert {rows[kind][0] for kind in DATA["questions"]} == {"none kept"}


def test_the_deltas_of_another_checkout_are_scored_beside(bench, reader, tmp_path):
    other = copy_of_checkout(tmp_path / "other")
    make_deltas_say_nothing(other)
    _, rows = bench(reader, "--beside", other)
    assert rows["replaced values"][:2] == [f"{REPLACED} of {REPLACED} (100%)", f"{other}: 0 of {REPLACED} (0%)"]


def test_the_deltas_of_a_git_revision_are_scored_beside(bench, reader, tmp_path):
    checkout = copy_of_checkout(tmp_path / "checkout")
    make_deltas_say_nothing(checkout)
    git = [needs.program("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Say nothing"]):
        subprocess.run([*git, *arguments], cwd=checkout, env={"PATH": os.environ["PATH"]}, check=True)
    for part in ("agent/livectx/__init__.py", "tests/support/texts.py"):
        shutil.copy(ROOT / part, checkout / part)
    _, rows = bench(reader, "--beside", "HEAD", checkout=checkout)
    assert rows["replaced values"][:2] == [f"{REPLACED} of {REPLACED} (100%)", f"HEAD: 0 of {REPLACED} (0%)"]
