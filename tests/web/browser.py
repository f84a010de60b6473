"""The system's Chromium, through Playwright. It can reach nothing but loopback."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from playwright.sync_api import Browser, expect, sync_playwright

from edge_runtime.plc.client import SimulatedPlc
from tests.needs import program

PANEL, SMALL_PANEL = (1280, 800), (1024, 600)
PATIENCE_MS = 30_000
VIEWS = (
    *("run", "teach", "review/unknown", "review/recent"),
    *("history/results", "history/report", "history/recalls"),
    *(f"setup/{step}" for step in ("aim", "locate", "places", "good", "try", "live")),
    *(f"memory/{tab}" for tab in ("taught", "classes", "suspects", "checkpoints", "recipes")),
    *("memory/changes", "system"),
)

_FLAGS = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


class PlcBeside:
    """A `SimulatedPlc` on a thread of its own, since Playwright holds this one's event loop."""

    def __init__(self, endpoint, **options):
        self._thread, self._plc = ThreadPoolExecutor(1), SimulatedPlc(endpoint, **options)

    def __getattr__(self, name):
        return lambda *arguments: self._thread.submit(getattr(self._plc, name), *arguments).result()

    def __enter__(self):
        self._thread.submit(self._plc.__enter__).result()
        return self

    def __exit__(self, *_):
        with self._thread:
            self._thread.submit(self._plc.__exit__).result()


class Tab:
    """A page in a profile of its own, or in one that is given for `browser`.

    `errors` is what its console and its scripts reported.
    """

    def __init__(self, browser, url, size=PANEL, **options):
        options = {"locale": "en-GB", **options} if isinstance(browser, Browser) else {}
        self.page = page = browser.new_page(**options)
        page.set_viewport_size({"width": size[0], "height": size[1]})
        self.errors, self.requested = [], []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        page.on("request", lambda request: self.requested.append(request.url))
        page.goto(url)
        self.dialog, self.toast = page.locator("dialog").last, page.locator(".toast")

    def sign_in(self, name, password):
        self.page.get_by_label("Name").fill(name)
        self.page.get_by_label("Password").fill(password)
        self.press("Sign in")
        self.page.locator(".view").wait_for()
        return self

    def show(self, view):
        """Returns once it has replaced the view before it, and has something to show."""
        self.page.bring_to_front()
        self.page.locator(".view").wait_for()
        self.page.evaluate(
            """(hash) => location.hash === hash || new Promise((done) => {
                addEventListener("hashchange", () => done(), { once: true });
                location.hash = hash;
            })""",
            f"#/{view}",
        )
        self.page.locator(
            "main :is(tbody, .frame, .facts, .tile, .empty, .report):visible"
        ).first.wait_for()

    def button(self, name, within=None):
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def press(self, name, within=None):
        self.page.bring_to_front()  # A tab behind another draws so seldom that a click takes 2 s.
        self.button(name, within).click()

    def confirm(self, verb):
        """Submits the topmost dialog, and waits for it to close."""
        dialog = self.dialog.element_handle()
        self.press(verb, self.dialog.locator("form"))
        dialog.wait_for_element_state("hidden")

    def row(self, text):
        return self.page.get_by_role("row").filter(has_text=text)

    def new_class(self, label, verdict=None, number=None):
        self.press("New class")
        self.dialog.get_by_label("Name").fill(label)
        if verdict:
            self.dialog.get_by_label(verdict, exact=True).check()
        if number:
            self.dialog.get_by_label("Number for the PLC").fill(str(number))
        self.confirm("Create")

    def add_files(self, files):
        with self.page.expect_file_chooser() as chooser:
            self.press("Add files")
        chooser.value.set_files(
            [{"name": n, "mimeType": "image/jpeg", "buffer": body} for n, body in files.items()]
        )

    def draw_region(self, left, top, right, bottom):
        self.press("Draw region")
        self.press("Whole frame")
        self.drag(left, top, right, bottom)

    def drag(self, left, top, right, bottom):
        """In fractions of the picture."""
        box, mouse = self.page.locator(".frame").bounding_box(), self.page.mouse
        mouse.move(box["x"] + left * box["width"], box["y"] + top * box["height"])
        mouse.down()
        mouse.move(box["x"] + right * box["width"], box["y"] + bottom * box["height"], steps=3)
        mouse.up()
