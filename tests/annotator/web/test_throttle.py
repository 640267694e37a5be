import threading

import pytest

from annotator.db.tables import User
from annotator.errors import TooManyError
from annotator.web.access import Throttle


@pytest.mark.parametrize(("user", "at_once", "rate"), [(None, 300, "20"), (User(id=1), 5000, "1,000")])
def test_each_client_may_send_so_many_at_once_and_no_request_starts_a_thread(user, at_once, rate, monkeypatch):
    throttle = Throttle()
    monkeypatch.setattr("time.time", lambda: 1000.0)
    monkeypatch.delattr(threading, "Timer")
    for _ in range(at_once):
        throttle.count_request(user, "one address")
    with pytest.raises(TooManyError, match=f"the limit is {rate} a second"):
        throttle.count_request(user, "one address")
    throttle.count_request(None, "another address")
    monkeypatch.setattr("time.time", lambda: 1030.0)
    throttle.count_request(user, "one address")
