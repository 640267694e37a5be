import base64
import json
import shutil
import subprocess
import time

import pytest
import redis

from annotator.db.tables import Job
from annotator.jobs.broker import is_redis_down
from annotator.jobs.kinds import EraseJob
from annotator.jobs.queue import request
from benchmarks import services

ERASURE = EraseJob(dataset="set", subject="Ann Lee")


def test_whoever_queues_a_job_publishes_its_id_and_nothing_else(lab, redis_url, monkeypatch):
    monkeypatch.setenv("ANNOTATOR_REDIS_URL", redis_url)
    monkeypatch.setenv("CELERY_BROKER_WRITE_URL", f"redis://127.0.0.1:{lab.port}")  # where nothing listens
    job = request(lab.workspace, ERASURE)
    with redis.Redis.from_url(redis_url, decode_responses=True) as server:
        (text,) = server.lrange(f"annotator-{lab.workspace.identity}:other", 0, -1)
    message = json.loads(text)
    assert message["headers"]["task"] == "annotator.erase"
    assert json.loads(base64.b64decode(message["body"]))[:2] == [[], {"job_id": job.id}]
    assert "Ann Lee" not in text


@pytest.mark.parametrize("fault", ["kill", "suspend"])
@pytest.mark.usefixtures("redis_url")
def test_a_redis_that_does_not_answer_is_reported_and_keeps_nobody_waiting(lab, monkeypatch, fault):
    client = lab.client()
    assert "redis" not in client.get("/health").json
    with services.redis() as server:
        monkeypatch.setenv("ANNOTATOR_REDIS_URL", server.url)
        assert ((answer := client.get("/health")).status_code, answer.json["redis"]) == (200, True)
        getattr(server.processes()[0], fault)()
        start = time.monotonic()
        request(lab.workspace, ERASURE)
        assert ((answer := client.get("/health")).status_code, answer.json["redis"]) == (503, False)
        assert time.monotonic() - start < 5
        if fault == "kill":  # Otherwise each would take its second.
            assert "Waiting for Redis" in client.get("/api/jobs/1").json["message"]
            assert "Redis does not answer" in client.get("/jobs").text
    assert [job.status for job in lab.records(Job)] == ["queued"]


@pytest.mark.usefixtures("redis_url")
def test_over_tls_the_certificate_and_its_name_are_verified(lab, tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        pytest.skip("OpenSSL is not installed")
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    openssl = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -addext subjectAltName=IP:127.0.0.1".split()  # noqa: SIM905
    subprocess.run([*openssl, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    command = ["redis-server", "--bind", "127.0.0.1", "--port", 0, "--save", "", "--tls-port", lab.port]
    command += ["--tls-key-file", key, "--tls-cert-file", certificate, "--tls-auth-clients", "no"]
    with services.Service(command, is_ready=lambda: services.is_listening(lab.port)):
        for host, query, is_refused in (
            ("127.0.0.1", f"?ssl_ca_certs={certificate}", False),
            ("127.0.0.1", "", True),
            ("localhost", f"?ssl_ca_certs={certificate}", True),
        ):
            monkeypatch.setenv("ANNOTATOR_REDIS_URL", f"rediss://{host}:{lab.port}/0{query}")
            assert is_redis_down(lab.workspace) == is_refused
