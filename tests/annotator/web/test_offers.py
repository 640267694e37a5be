"""Pages offer only what the role may do."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import parse_qs, urlencode, urljoin, urlsplit

import pytest
from sqlalchemy import update

from annotator.db.tables import Edit, now
from annotator.jobs import queue as job_queue
from annotator.jobs.kinds import EditJob
from annotator.workspace import report_file
from tests.lab import edit, queue, relabel, save_of, send, undo
from tests.people import Person

PASSWORD = "a long secret"
# What is typed into a field that must be filled in.
TYPED = {"user": "eve", "subject": "s1", "confirmation": "s1", "new": PASSWORD, "again": PASSWORD, "name": "v9"}
LAST = ("sign-out", "users/remove", "team/remove")  # These take something away, the first the most.


@dataclass
class Offer:
    address: str
    method: str = "get"
    fields: dict = field(default_factory=dict)

    @property
    def kind(self):
        """Links that differ only in their parameters' values lead to the same page."""
        parts = urlsplit(self.address)
        return self.method, parts.path, *sorted({*parse_qs(parts.query), *self.fields})


class Page(HTMLParser):
    """Collects a page's links, and its forms as a person would send them. Those with an id are its script's."""

    def __init__(self, address, html):
        super().__init__()
        self.address, self.offers, self._form, self._select = address, [], None, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        has = dict(attributes)
        if tag == "a" and has.get("href"):
            self.offers.append(Offer(urljoin(self.address, has["href"])))
        elif tag == "form" and "id" not in has and has.get("method") != "dialog":
            self._form = Offer(urljoin(self.address, has.get("action", "")), has.get("method", "get"))
        elif not self._form:
            return
        elif tag == "button" and "disabled" not in has:
            self.offers.append(self._form)
        elif tag == "input" and has.get("type") == "file":
            self._form = None  # A browser does not send it until a file is chosen.
        elif tag == "input" and "name" in has and has.get("type") != "checkbox":
            self._form.fields[has["name"]] = has.get("value") or (TYPED[has["name"]] if "required" in has else "")
        elif tag == "textarea":
            self._form.fields[has["name"]] = ""
        elif tag == "select":
            self._select = has["name"]
        elif tag == "option" and self._select and "value" in has:
            self._choose(has["value"])

    def handle_data(self, data):
        if self._select and self.lasttag == "option":
            self._choose(data.strip())

    def handle_endtag(self, tag):
        if tag == "form":
            self._form = None

    def _choose(self, value):
        self._form.fields[self._select], self._select = value, None


def crawl(person, starts):
    """Follow every link and then send every form, each kind once. Return what was refused, and the pages reached."""
    waiting, seen, refused, reached = [Offer(start) for start in starts], set(), [], set()
    while waiting:
        waiting.sort(key=lambda offer: (offer.method, [part in offer.address for part in LAST]))
        if (offer := waiting.pop(0)).kind in seen:
            continue
        seen.add(offer.kind)
        if offer.method == "post":
            answer = person.client.post(offer.address, data=offer.fields)
        else:
            answer = person.client.get(offer.address + (f"?{urlencode(offer.fields)}" if offer.fields else ""))
        with answer:
            if answer.status_code >= 400:
                refused.append((offer.method, offer.address, answer.status_code, answer.text.partition("<main")[2]))
            elif answer.location:
                waiting += [] if "sign-out" in offer.address else [Offer(answer.location)]
            elif answer.mimetype == "text/html":
                reached.add(urlsplit(offer.address).path)
                waiting += Page(offer.address, answer.text).offers
    return refused, reached


@pytest.mark.slow
@pytest.mark.parametrize(
    ("role", "deepest"),
    [
        ("labeller", "/datasets/set/sheet"),
        ("reviewer", "/datasets/set/team"),
        ("owner", "/datasets/set/erase"),
        ("admin", "/users/remove"),
    ],
)
def test_no_link_or_form_leads_to_a_refusal(lab, few, role, deepest):
    lab.add(few, "--subject", "s1")
    for name in ("other", "hidden"):
        lab.add(few, "--subject", "s1", dataset=name)
    admin = lab.client()
    lab.run("link", "--user", "ann", "--dataset", "set")
    person = Person.of(lab, "sam", "--dataset", "set", "--dataset", "other")
    lab.run("role", "sam", role, *([] if role == "admin" else ["--dataset", "set"]))
    send(admin, save_of(queue(admin)[0], {"only": {"state": "closed"}}, flag="Is this a blink?"))
    for state in ("hidden", "closed"):
        relabel(admin, 2, {"state": state})
    edit(admin, "approve", frames=[2])
    (report := report_file(lab.root, "other", "html")).parent.mkdir(exist_ok=True)
    report.write_text("<html><head></head><body>A report</body></html>")
    starts = ["/"]
    if role != "labeller":  # Scripts lead to these.
        job = job_queue.request(lab.workspace, EditJob(dataset="set", user="sam", undo=1))
        starts += [f"/jobs/{job.id}", "/datasets/set/frames/2/history", "/datasets/set/label?review=review%3Dwaiting"]
    refused, reached = crawl(person, starts)
    assert refused == []
    assert deepest in reached


def test_quality_offers_to_undo_only_what_can_be_and_calls_undone_only_what_was(lab, few):
    lab.add(few, "--subject", "s1")
    owner, reviewer = lab.client(), lab.client("rev", "reviewer")
    undo(owner, edit(owner, "attribute", "gaze=up"))
    standing, own = edit(owner, "attribute", "gaze=down"), edit(reviewer, "queue")
    edit(owner, "subject", "s2", frames=[1])
    lab.run("erase", "s2", "--dataset", "set", "--yes")
    blanked = edit(owner, "attribute", "gaze=left")
    with lab.workspace.database.writing() as session:  # as an erasure by 0.3.0 left it
        session.execute(update(Edit).filter_by(id=blanked).values(description=None, changes={}, undone_at=now()))
    for client, offered in ((owner, [own, standing]), (reviewer, [own])):
        page = client.get("/datasets/set/quality").text
        assert (list(map(int, re.findall(r'data-undo="(\d+)', page))), page.count("undone")) == (offered, 1)
