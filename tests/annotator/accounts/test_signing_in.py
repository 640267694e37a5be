"""What signing in does to the pages that are open, and where it leads."""

from urllib.parse import quote, urlsplit

from tests.people import Person, csrf_token_in

PASSWORD = "a long secret"


def test_an_open_page_works_after_its_user_signs_in_again_but_not_for_another_user_or_site(lab):
    sam = Person.of(lab, "sam")
    form = {"csrf_token": csrf_token_in(sam.set_password(PASSWORD).text)}

    def send(name, **headers):
        return sam.client.post("/account/tokens", data=form | {"name": name}, headers=headers).status_code

    sam.post("/sign-out")
    left_open = csrf_token_in(sam.get("/").text)
    sam.sign_in("sam", PASSWORD)
    assert send("first", Origin="http://localhost") == 303
    again = sam.client.post("/sign-in", data={"name": "sam", "password": PASSWORD, "csrf_token": left_open})
    assert (again.status_code, send("second")) == (302, 303)
    assert send("third", Origin="http://localhost:1") == send("third", **{"Sec-Fetch-Site": "same-site"}) == 400
    sam.get(lab.link("owner").replace(lab.address, ""))
    assert send("third") == 400


def test_signing_in_returns_to_the_address_that_was_asked_for_and_never_to_another_site(lab):
    Person.of(lab, "sam").set_password(PASSWORD)
    asked = "/datasets/set/label?review=subject%3D%C3%AB&frame=2"
    by_password, by_link = Person(lab), Person(lab)
    wrong = by_password.sign_in("sam", "wrong", asked).text
    assert ('value="sam"' in wrong, "frame%3D2" in wrong) == (True, True)
    assert by_password.sign_in("sam", PASSWORD, asked).location == asked

    for address in (asked, "/favicon.ico", "/static/base.css", "/api/session", "/sign-in/used"):
        by_link.get(address)
    by_link.client.get("/jobs", headers={"X-Requested-With": "fetch"})
    assert by_link.client.get(urlsplit(lab.link("sam")).path).location == asked

    for elsewhere in ("//example.org", "/\\example.org", "/\t/example.org", "https://example.org", "example.org"):
        link = urlsplit(lab.link("sam")).path
        assert by_link.client.get(f"{link}?next={quote(elsewhere)}").location == "/"
