"""Open pages and their forms, through refusals, signing in again and a network that drops."""

from playwright.sync_api import expect

from annotator.db.tables import Job
from annotator.jobs import queue
from annotator.jobs.kinds import VersionJob
from tests.browser.screen import landmark_frames
from tests.lab import edit
from tests.people import reset_password

PASSWORD = "a long secret"
CONTROLS = "input:not([type=hidden], [type=password], [hidden]), select, textarea"
VALUES = "controls => controls.map((each) => [each.name, each.value, each.checked])"


def fill_in(form):
    for summary in form.locator("summary").all():
        summary.click()
    for control in form.locator(f"{CONTROLS}, [type=password]").all():
        match control.evaluate("control => control.type"):
            case "select-one":
                control.select_option(index=control.locator("option").count() - 1)
            case "checkbox":
                control.check()
            case "number":
                control.fill("7")
            case _:
                control.fill("typed-by-hand")


def check_going_back(screen, form):
    """Fill a form in, have it refused, and go back."""
    fill_in(form)
    typed = form.locator(CONTROLS).evaluate_all(VALUES)
    form.locator("[name=csrf_token]").evaluate_all("fields => fields.forEach((field) => (field.value = 'wrong'))")
    form.locator("button").last.click()
    with screen.page.expect_navigation():
        screen.button("Go back")
    screen.page.wait_for_function("() => !sessionStorage['sent form']")
    assert form.locator(CONTROLS).evaluate_all(VALUES) == typed != []


def test_going_back_from_an_error_keeps_what_was_typed_in_every_form(lab, visit, few):
    lab.add(few, "--subject", "s1")
    screen, checked = visit("/"), 0
    page = screen.page
    forms = page.locator("form[method=post], form[action*=export]").filter(has=page.locator(CONTROLS))
    forms = forms.filter(has_not=page.locator("[type=file]"))  # No page may choose a file again.
    for path in (
        "/datasets/set",
        "/datasets/set/quality",
        "/datasets/set/team",
        "/account",
        "/jobs",
        "/versions",
        "/export",
    ):
        screen.open(path)
        for form in forms.all():
            check_going_back(screen, form)
            checked += 1
    assert checked >= 8

    # This page reloads after a change, and must still tell its outcome.
    edit(lab.client(), "attribute", "gaze=up")
    screen.open("/datasets/set/quality")
    screen.button("Undo")
    expect(page.get_by_role("cell", name="undone", exact=True)).to_be_visible()
    screen.shows("#outcome", "Undone: Gave 3 frames gaze=up.")

    # These two pages are themselves answers to forms.
    screen.open("/datasets/set/quality")
    page.locator("[name=subject]").fill("s1")
    screen.button("Erase…")
    expect(page.locator("[name=confirmation]")).to_be_visible()
    check_going_back(screen, forms.first)
    screen.open("/datasets/set/frames")
    screen.shows("#count", "3 frames")
    screen.button("Select all")
    page.get_by_label("Do with the selection").select_option("export")
    screen.button("Apply")
    expect(page.locator("[name=split]")).to_be_visible()
    check_going_back(screen, forms.first)


def test_open_pages_go_on_after_signing_in_again_and_a_job_is_followed_through_a_network_drop(lab, visit, tmp_path):
    lab.add(landmark_frames(tmp_path / "frames", 2))
    screen = visit()
    page = screen.page
    screen.find_landmarks()
    screen.context.clear_cookies()
    screen.sign_in()
    with page.expect_response(lambda answer: answer.url.endswith("/fit")) as fit:
        screen.click(30, 30)
    assert fit.value.status == 200

    screen.open("/datasets/set")
    page.locator("[name=guide]").fill("Half shut is open.")
    reset_password("owner", PASSWORD)
    screen.button("Save the guide")
    page.get_by_label("Name").fill("Owner")
    page.get_by_label("Password").fill(PASSWORD)
    screen.button("Sign in")
    expect(page.locator("[name=guide]")).to_have_value("Half shut is open.")

    job = queue.request(lab.workspace, VersionJob(name="v1", message=""))
    screen.open(f"/jobs/{job.id}")
    page.evaluate(
        """async (id) => {
          const { followJob } = await import("/static/lib/api.js");
          const show = (text) => (document.querySelector("h1").textContent = text);
          followJob(id, (job) => show(job.message)).then(show, (error) => show(`Ended: ${error.message}`));
        }""",
        job.id,
    )
    screen.context.set_offline(True)
    screen.shows("h1", "Still waiting")
    screen.context.set_offline(False)
    screen.shows("h1", "Waiting for `annotator worker`")
    screen.button("Cancel")  # Unless told otherwise, the browser answers no.
    page.wait_for_timeout(300)
    assert [each.status for each in lab.records(Job)] == ["queued"]
    with screen.context.new_page() as other:
        other.on("dialog", lambda dialog: dialog.accept())
        other.goto(f"{lab.address}/jobs")
        other.get_by_role("button", name="Cancel").click()
        screen.shows("h1", "Ended: It was cancelled.")
