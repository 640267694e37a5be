"""Somebody at a browser, who has only what the pages give them."""

import html
import re
from urllib.parse import urlsplit

from click.testing import CliRunner

from annotator.cli import main


def csrf_token_in(page):
    return re.search(r'csrf_token" value="(.+?)"', page)[1]


def link_in(page):
    found = re.search(r"/sign-in/[\w-]+", page.text)
    return found and found[0]


def reset_password(name, password):
    return CliRunner().invoke(main, ["password", name], input=f"{password}\n" * 2, catch_exceptions=False).output


class Person:
    def __init__(self, lab, link=None):
        self.lab, self.client = lab, lab.client(None)
        if link:
            self.client.get(link)

    @classmethod
    def of(cls, lab, name, *options):
        """Sign in by a link from the command line."""
        person = cls(lab)
        person.client.get(urlsplit(lab.run("link", "--user", name, *options).split()[-1]).path)
        return person

    def get(self, address):
        return self.client.get(address, follow_redirects=True)

    def post(self, address, **form):
        form["csrf_token"] = self.client.get("/api/session").json["csrf"]
        return self.client.post(address, data=form, follow_redirects=True)

    def sign_in(self, name, password, page="/"):
        form = self.client.get(page).text
        action = html.unescape(re.search(r'action="(/sign-in.*?)"', form)[1])
        return self.client.post(action, data={"name": name, "password": password, "csrf_token": csrf_token_in(form)})

    def invite(self, name, dataset, role="labeller"):
        """Return the link, if the page gives one."""
        page = self.post(f"/datasets/{dataset}/team", user=name, role=role)
        assert page.status_code == 200, page.text
        return link_in(page)

    def set_password(self, password, **more):
        return self.post("/account/password", new=password, again=password, **more)

    def make_token(self, name):
        """Return a program that has the token."""
        program, page = Person(self.lab), self.post("/account/tokens", name=name).text
        program.client.environ_base["HTTP_AUTHORIZATION"] = "Bearer " + re.search(r"pat_[\w-]+", page)[0]
        return program

    def roles(self):
        """Return them by dataset, or None if the person is not signed in."""
        answer = self.client.get("/api/datasets")
        return None if answer.status_code == 401 else {each["name"]: each["role"] for each in answer.json["datasets"]}
