import http.client


def test_behind_a_proxy_cookies_are_secure_and_health_needs_no_sign_in(lab):
    lab.serve("--no-worker", "--public-url", "https://labels.example.org")
    link = lab.link().replace("https://labels.example.org", "")
    connection = http.client.HTTPConnection("127.0.0.1", lab.port)
    connection.request("GET", link, headers={"Host": "labels.example.org", "X-Forwarded-Proto": "https"})
    with connection.getresponse() as answer:
        assert ("Secure" in answer.headers["Set-Cookie"], "Strict-Transport-Security" in answer.headers) == (True, True)
    connection.close()
    assert lab.client(None).get("/health").json == {"database": True, "disk": True, "workers": False}
