import os
import shutil

import pytest

import lminfer as lm

CHROMIUM = shutil.which("chromium")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<img src=x onerror=alert(1)></pre><b>"


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_the_page_is_quiet_fits_a_phone_and_keeps_markup_as_text(rows, tmp_path):
    from playwright.sync_api import sync_playwright

    long, path = "unbroken" * 20, tmp_path / "page.html"
    data = {"y": rows["y"], MARKUP: rows["x"], long: [f"<i>{level}</i>" for level in rows["g"]]}
    lm.fit(f"y ~ `{MARKUP}` * {long}", data).report(path, title="</title><script>alert(1)</script>")

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    faults, requests = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=QUIET, chromium_sandbox=not is_root
        )
        page = browser.new_page(viewport={"width": 390, "height": 800})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())

        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 6
        assert page.locator("script, b, i, [onerror]").count() == 0
        assert page.title() == "</title><script>alert(1)</script>"
        for part in ("#findings", "#tables", "#python"):
            assert MARKUP in page.inner_text(part)
        browser.close()
    assert not faults
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
