"""Signing in and leases, on a server of several processes."""

import json
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from threading import Barrier
from urllib.parse import urlencode, urlsplit

import psutil
import pytest

from benchmarks.services import wait_for
from tests.lab import API, save_of
from tests.people import csrf_token_in, reset_password

PROCESSES, CLIENTS = 3, 9
PASSWORD = "a long secret"


class Server:
    """Has connections open to each web process, so that a test chooses which one answers."""

    def __init__(self, lab):
        parent = psutil.Process(lab.serve("--no-worker", "--processes", PROCESSES).pid)

        def web_processes():
            return [each for master in parent.children() for each in master.children()]

        wait_for(lambda: len(web_processes()) == PROCESSES)
        self.connections = []
        for process in (processes := web_processes()):
            others = [each for each in processes if each != process]
            for other in others:
                other.suspend()
            for _ in range(CLIENTS // PROCESSES):
                self.connections.append(connection := HTTPConnection("127.0.0.1", lab.port, timeout=60))
                Browser(connection).ask("/health")
            for other in others:
                other.resume()

    def browsers(self, headers=None):
        return [Browser(connection, headers) for connection in self.connections]

    def statuses(self, headers):
        return {browser.ask("/api/session")[0] for browser in self.browsers(headers)}

    def close(self):
        for connection in self.connections:
            connection.close()


class Browser:
    def __init__(self, connection, headers=None):
        self.connection, self.headers = connection, dict(headers or {})

    def ask(self, address, form=None, **body):
        content_type = "application/json" if body else "application/x-www-form-urlencoded"
        data = json.dumps(body) if body else form and urlencode(form)
        self.connection.request("POST" if data else "GET", address, data, self.headers | {"Content-Type": content_type})
        with self.connection.getresponse() as answer:
            for name, cookie in SimpleCookie(answer.headers.get("Set-Cookie", "")).items():
                self.headers["Cookie"] = f"{name}={cookie.value}"
            return answer.status, answer.read().decode()

    def send(self, address, **form):
        return self.ask(address, form | {"csrf_token": csrf_token_in(self.ask("/account")[1])})[0]


def at_once(action, browsers):
    start = Barrier(len(browsers))

    def act(browser):
        start.wait()
        return action(browser)

    with ThreadPoolExecutor(len(browsers)) as pool:
        return list(pool.map(act, browsers))


def check_signing_in(lab, server):
    def signed_in():
        link, browsers = urlsplit(lab.link("sam")).path, server.browsers()
        statuses = at_once(lambda browser: browser.ask(link)[0], browsers)
        assert Counter(statuses) == {302: 1, 401: CLIENTS - 1}
        winner = browsers[statuses.index(302)]
        assert server.statuses(winner.headers) == {200}
        return winner

    def token():
        headers = {"Authorization": f"Bearer {lab.run('token', 'rig', '--user', 'sam').strip()}"}
        assert server.statuses(headers) == {200}
        return headers

    browser = signed_in()
    copied = dict(browser.headers)
    browser.send("/sign-out")
    assert server.statuses(copied) == {401}
    for end in (lambda: lab.run("remove-user", "sam"), lambda: reset_password("sam", PASSWORD)):
        lab.run("link", "--user", "sam", "--dataset", "set")
        browser, program = signed_in(), token()
        end()
        assert server.statuses(browser.headers) == server.statuses(program) == {401}

    assert server.browsers()[0].send("/sign-in", name="sam", password=PASSWORD) == 302
    guesses = at_once(lambda browser: browser.send("/sign-in", name="sam", password="wrong"), server.browsers())
    # Five are free, and on a slow machine the next one's wait of a second may pass.
    assert Counter(guesses) in ({401: 5, 429: 4}, {401: 6, 429: 3})


def check_leases(lab, server):
    browsers = server.browsers()
    for number, browser in enumerate(browsers):
        browser.ask(urlsplit(lab.link(f"user{number % 4}")).path)  # Some have several tabs.
        browser.headers["X-CSRFToken"] = json.loads(browser.ask("/api/session")[1])["csrf"]

    def label_all(browser):
        handed = []
        address = f"{API}/queue?order=imported&count=2&tab={browsers.index(browser)}"
        while frames := json.loads(browser.ask(address)[1])["frames"]:
            handed += [frame["id"] for frame in frames]
            _, outcomes = browser.ask(
                "/api/saves", saves=[save_of(each, {"only": {"state": "closed"}}) for each in frames]
            )
            assert set(re.findall(r'"status":"(\w+)"', outcomes)) == {"saved"}
        return handed

    handed = at_once(label_all, browsers)
    assert sorted(frame for frames in handed for frame in frames) == list(range(1, 61))
    assert sum(map(bool, handed)) > PROCESSES


@pytest.mark.slow
def test_signing_in_and_leases_hold_across_web_processes(any_lab, eyes):
    any_lab.add(eyes, "--frames-only")
    with closing(Server(any_lab)) as server:
        check_signing_in(any_lab, server)
        check_leases(any_lab, server)
