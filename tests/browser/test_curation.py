from playwright.sync_api import expect

from tests.lab import read_rows, relabel


def test_the_grid_scrolls_filters_changes_and_undoes(lab, eyes, visit):
    lab.add(eyes)
    screen = visit("/datasets/set/frames")
    page = screen.page
    screen.shows("#count", "60 frames")
    expect(page.get_by_role("link", name="0059.png")).to_have_count(0)
    page.locator("#window").evaluate("element => element.scrollTop = 1e6")
    expect(page.get_by_role("link", name="0059.png")).to_be_visible()
    page.locator("[name=subject]").select_option("rendered-2")
    screen.shows("#count", "10 frames")
    assert page.url.endswith("?subject=rendered-2")
    page.locator(".drawn").nth(1).click()
    page.locator(".drawn").nth(4).click(modifiers=["Shift"])
    screen.shows("#count", "4 selected")
    page.get_by_label("Do with the selection").select_option("attribute")
    page.get_by_label("Value").fill("note=<b>")
    screen.button("Apply")
    screen.shows("#outcome", "Gave 4 frames note=<b>.")
    assert sum("note" in row for row in lab.rows()) == 4
    screen.button("Undo")
    screen.shows("#outcome", "Undone")
    assert not any("note" in row for row in lab.rows())

    screen.button("Select all")
    page.locator(".drawn").first.click()
    page.get_by_label("Do with the selection").select_option("export")
    screen.button("Apply")
    lab.start("worker", "--queue", "other")
    screen.button("Download")
    expect(page.get_by_role("link", name="Download set.zip")).to_be_visible()


def test_a_suspect_is_fixed_confirmed_or_sent_back_with_one_key(lab, eyes, visit):
    lab.add(eyes, "--frames-only")
    ann, truth = lab.client("ann"), read_rows(eyes / "labels.csv")
    for frame in [number for number, row in enumerate(truth, 1) if row["state"] == "open"][:12:4]:
        relabel(ann, frame, {"state": "closed"})
    lab.run("suspects", "--dataset", "set")
    screen = visit("/datasets/set/quality")
    screen.page.get_by_role("link", name="Review").first.click()
    screen.shows("#hint", "Suspect: the label says closed")
    order = []
    for keys in (["/"], ["Enter"], ["f", "x", "Enter"]):
        order.append(screen.frame)
        screen.press(*keys)
        expect(screen.page.locator(f"[data-frame='{order[-1]}']")).to_have_count(0)
    screen.shows("#phase", "last label to review")
    screen.revisions()
    rows = [lab.rows()[frame - 1] for frame in order]
    assert [(row["state"], row.get("reviewed")) for row in rows] == [
        ("open", "true"),
        ("closed", "true"),
        ("closed", None),
    ]

    screen.page.goto("about:blank")
    again = visit(user="ann")
    assert again.frame == order[2]
    again.shows("#flags", "owner: x")
