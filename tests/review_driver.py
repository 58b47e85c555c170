"""Operates the review app in Chromium. With GAZEFOLD_SHOTS set, it saves pages and printouts there."""

import re

import pytest
from browser import SCREENSHOT_DIRECTORY, TIMEOUT_MS
from playwright.sync_api import expect
from review_builders import PASSWORD

PHONE_VIEWPORT, _LAPTOP_VIEWPORT = {"width": 360, "height": 800}, {"width": 1366, "height": 800}
_OVERFLOW_SCRIPT = """[...document.querySelectorAll("html, .scroll")]
    .filter(element => element.scrollWidth > element.clientWidth).map(element => element.tagName)"""
_MIN_FONT_SIZE_SCRIPT = """Math.min(...[...document.querySelectorAll("body *")]
    .filter(element => element.checkVisibility() && [...element.childNodes].some(node => node.data?.trim()))
    .map(element => parseFloat(getComputedStyle(element).fontSize) * element.currentCSSZoom))"""


class KeyboardDriver:
    """Locates controls by ARIA role and accessible name, and focuses them with Tab."""

    def __init__(self, page):
        self.page = page

    def focus_control(self, control):
        element = control.element_handle()
        for _ in range(80):
            if element.evaluate("control => control === document.activeElement"):
                return
            self.page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {control}")

    def activate_control(self, role, name, key="Enter"):
        self.focus_control(self.page.get_by_role(role, name=name).first)
        self.page.keyboard.press(key)

    def navigate_to(self, role, name):
        with self.page.expect_navigation():
            self.activate_control(role, name)

    def fill_field(self, label, text):
        self.focus_control(self.page.get_by_label(label, exact=True))
        self.page.keyboard.insert_text(text)

    def select_option(self, label, prefix):
        self.focus_control(self.page.get_by_label(label, exact=True))
        self.page.keyboard.type(prefix)

    def select_radio(self, name):
        self.activate_control("radio", "", "Space")
        for _ in range(3):
            if not self.page.get_by_role("radio", name=name).is_checked():
                self.page.keyboard.press("ArrowDown")
        expect(self.page.get_by_role("radio", name=name)).to_be_checked()

    def attach_file(self, label, path):
        self.focus_control(self.page.get_by_label(label, exact=True))
        with self.page.expect_file_chooser() as chooser:
            self.page.keyboard.press("Space")
        chooser.value.set_files(path)

    def expect_text(self, text):
        expect(self.page.locator("main")).to_contain_text(text, timeout=TIMEOUT_MS)

    def assert_page(self, text, page_name):
        """Assert that the page contains `text` and does not scroll sideways."""
        self.expect_text(text)
        assert self.page.evaluate(_OVERFLOW_SCRIPT) == [], page_name
        if SCREENSHOT_DIRECTORY:
            for device, viewport in {"laptop": _LAPTOP_VIEWPORT, "phone": PHONE_VIEWPORT}.items():
                self.page.set_viewport_size(viewport)
                self.page.screenshot(path=f"{SCREENSHOT_DIRECTORY}/{device} {page_name}.png", full_page=True)

    def read_printout(self, page_name):
        """Return the printed text, the number of A4 pages, and the smallest font size in points."""
        self.page.emulate_media(media="print")
        pdf = self.page.pdf(
            format="A4", path=SCREENSHOT_DIRECTORY and f"{SCREENSHOT_DIRECTORY}/{page_name}.pdf"
        )
        text, font_size_px = self.page.inner_text("body"), self.page.evaluate(_MIN_FONT_SIZE_SCRIPT)
        self.page.emulate_media(media="screen")
        return text, len(re.findall(rb"/Type\s*/Page\b", pdf)), font_size_px * 72 / 96

    def switch_account(self, name, password=PASSWORD):
        self.navigate_to("button", "Sign out")
        self.assert_page("Sign in", "sign in")
        self.fill_field("Name", name)
        self.fill_field("Password", password)
        self.navigate_to("button", "Sign in")
