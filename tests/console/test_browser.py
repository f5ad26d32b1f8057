"""The console in Chromium."""

import os
import shutil

from playwright.sync_api import expect, sync_playwright
from project import Project, until

RELEASE = """\
import sq

version = input["version"]
print("built", version)
sq.http("POST", "SERVICE/canary", json={"version": version})
print("the canary is healthy")
details = {"canary": "5% of traffic for 10 minutes, no errors", "changes": "Faster search <script>alert(1)</script>"}
sq.approve(f"Ship {version} to everyone?", details=details)
sq.http("POST", "SERVICE/promote", json={"version": version})
"shipped"
"""
REFUND = """\
import sq

sq.http("POST", "SERVICE/refunds", json={"invoice": 4417, "cents": 12900}).text
"""
DIGEST = """\
import sq

sq.http("POST", "SERVICE/mail", json={"subject": "Weekly digest"})
open("archive.txt").read()
"""
BACKFILL = """\
import time
import sq

for batch in range(1, 601):
    sq.http("POST", "SERVICE/rows", json={"batch": batch})
    print("stored batch", batch)
    sq.progress(batch, 600)
    time.sleep(0.5)
"""
SIZES = {"wide": (1280, 800, "light"), "phone": (375, 720, "dark")}
expect.set_options(timeout=60_000)


class Console(Project):
    def setUp(self):
        super().setUp()
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = self.enterContext(sync_playwright()).chromium.launch(
            executable_path=shutil.which("chromium"), args=flags
        )
        self.page = self.enterContext(browser).new_page()
        self.complaints = []
        self.page.on("console", lambda said: "401" in said.text or self.complaints.append(said.text))
        self.page.on("pageerror", lambda error: self.complaints.append(error))
        self.page.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        self.page.on("request", lambda request: request.url.startswith(self.url) or self.complaints.append(request.url))

    def tearDown(self):
        self.assertEqual(self.complaints, [])

    def look_at(self, name, path):
        """No page is wider than its window."""
        self.page.goto(self.url + path)
        for size, (width, height, scheme) in reversed(SIZES.items()):
            self.page.set_viewport_size({"width": width, "height": height})
            self.page.emulate_media(color_scheme=scheme)
            if folder := os.environ.get("SCREENSHOTS"):
                self.page.screenshot(path=f"{folder}/{name}-{size}.png", full_page=True)
            self.assertLessEqual(self.page.evaluate("document.documentElement.scrollWidth"), width, name)

    def look_at_lists(self, state):
        for path in ["", "runs", "schedules", "evaluations", "workers"]:
            self.look_at(f"{state}-{path or 'needs'}", path)

    def status(self, run):
        return self.sq("work", "status", run)["status"]

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def test_an_empty_store_and_a_viewer(self):
        self.serve("--no-worker")
        self.look_at("login", "workers")
        self.page.get_by_label("Your token").fill(self.sq("token", "add", "reader")["token"])
        self.page.keyboard.press("Enter")
        expect(self.page.get_by_text("No workers")).to_be_visible()
        self.look_at_lists("empty")
        self.sq("token", "remove", "reader")
        expect(self.page.get_by_label("Your token")).to_be_visible()

    def test_a_morning(self):
        page = self.page
        page.goto(self.serve())
        expect(page.get_by_text("Nothing needs you")).to_be_visible()
        for name, source in {"release": RELEASE, "refund": REFUND, "digest": DIGEST, "backfill": BACKFILL}.items():
            self.write(f"{name}.py", source)
        self.sq("run", "release.py", "-A", "--id", "release", "--arg", "version=2.4.0")

        # What is being typed outlasts the page's updates.
        page.get_by_label("Reason, if you like").fill("the canary")
        self.sq("run", "refund.py", "-A", "--id", "refund")
        self.sq("run", "digest.py", "-A", "--id", "digest")
        patch = self.sq("work", "create", "Retry failed uploads three times", "--queue")["work_order_id"]
        expect(page).to_have_title("(4) Needs you · sq")
        page.keyboard.type(" is fine")
        expect(page.get_by_label("Reason, if you like")).to_have_value("the canary is fine")

        self.sq("schedule", "add", "backfill", "backfill.py", "-A", "--cron", "30 2 * * *", "--tz", "UTC")
        self.write(
            "cases.yaml",
            "tasks: [{id: right, code: 6 * 7, expect_number: 42}, {id: wrong, code: '1', expect_number: 2}]",
        )
        self.sq("eval", "run", "cases.yaml")
        page.get_by_role("link", name="Schedules").click()
        self.press("Run now")
        page.get_by_role("link", name="just now").click()
        backfill = page.url.removeprefix(self.url)
        later = len(self.posts("/rows")) + 4
        expect(page.get_by_role("log")).to_contain_text(f"stored batch {later}\n")
        page.locator(".call summary").first.click()
        expect(page.get_by_role("log")).to_contain_text(f"stored batch {later + 4}\n")
        expect(page.locator(".call[open]")).to_contain_text('line 5 sq.http("POST"')

        self.look_at_lists("full")
        details = {
            "running": backfill,
            "log": f"{backfill}/log",
            "waiting": "runs/release",
            "diff": f"runs/{patch}/diff",
        }
        for name, path in (details | {"schedule": "schedules/backfill", "evaluation": "evaluations/last"}).items():
            self.look_at(name, path)
        expect(page.locator("#count")).to_have_text("2 of 2")

        page.goto(self.url)
        page.get_by_label("Reason, if you like").focus()
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_have_text("Allowed.")
        page.get_by_text("It happened", exact=True).click()
        page.get_by_label("The body of its reply").fill("refunded\nin full")
        page.get_by_label("How you know").first.fill("it is in the ledger")
        self.press("Record it, and go on")
        self.write("archive.txt", "here")
        self.press("Retry, and send failed calls again")
        page.get_by_role("link", name="Read the diff").click()
        expect(page.locator(".added")).to_have_text("+RETRIES = 3")
        self.press("Approve")
        expect(page.get_by_text("accepted by lead")).to_be_visible()

        until(lambda: all(self.status(run) == "reviewing" for run in ["release", "refund", "digest"]))
        self.assertEqual([len(self.posts(path)) for path in ["/canary", "/promote", "/refunds", "/mail"]], [1, 1, 1, 1])
        self.assertEqual(self.sq("run", "refund.py", "-A", "--id", "refund")["value"], "refunded\nin full")
        self.look_at("done", "runs/release")

        page.goto(self.url + backfill)
        page.get_by_text("Cancel", exact=True).click()
        self.press("End it now")
        page.get_by_role("link", name="Runs").click()
        page.get_by_label("Status").select_option("cancelled")
        expect(page.locator("tbody tr")).to_have_count(1)
