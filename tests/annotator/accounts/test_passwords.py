"""Setting passwords, and signing in with them."""

from concurrent.futures import ThreadPoolExecutor

from tests.people import Person, reset_password


def test_passwords_are_set_changed_and_reset_and_repeated_failures_are_slowed(any_lab):
    lab = any_lab
    invited, second = Person.of(lab, "sam"), Person(lab)
    assert invited.set_password("short").status_code == 400
    first_token = invited.make_token("early")
    assert "These tokens have ended too: early." in invited.set_password("first secret").text
    assert second.sign_in("SAM", "first secret").status_code == 302
    assert invited.set_password("x" * 10, old="no").status_code == 400
    second_token = invited.make_token("late")
    assert "These tokens have ended too: late." in reset_password("sam", "second secret")
    assert [each.roles() for each in (invited, second, first_token, second_token)] == [None] * 4

    def guess(name):
        return Person(lab).sign_in(name, "wrong").status_code

    with ThreadPoolExecutor(4) as pool:
        statuses = list(pool.map(guess, ["sam", "Sam", "sAm", "saM", "SAm", "sAM", "SAM", "\uff53am"]))
    assert 5 <= statuses.count(401) < 8 == statuses.count(401) + statuses.count(429)
