"""Moves on the chat page."""

import struct
import zlib

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def is_ready(page):
    """Unlike `to_be_enabled`, it does not wait for a button that is new to take clicks."""
    expect(page.locator("#send:enabled")).to_be_visible()


def send(page, prompt):
    is_ready(page)
    page.get_by_label("Message").fill(prompt)
    page.keyboard.press("Enter")


def shows(page, *texts):
    expect(page.locator(".user, .assistant")).to_have_text(list(texts))
    is_ready(page)


def drawn(locator):
    expect(locator.locator("[aria-disabled]")).to_have_count(0)
    return locator.inner_html()


def is_running(page, *texts):
    expect(page.locator(".user, .assistant")).to_have_text(list(texts))
    expect(button(page, "Stop")).to_be_visible()


def middle_of(control):
    """Once it takes clicks."""
    expect(control).to_be_enabled()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text(f"Signed in as {key}")


def session_of(page):
    return page.url.partition("#session=")[2]


def row(page, title):
    return page.get_by_role("listitem").filter(has=page.get_by_role("link", name=title))


def picture(width, height):
    """A PNG that a browser can draw."""

    def chunk(body):
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    rows = b"".join(b"\0" + bytes([y % 256]) * width for y in range(height))
    header = b"IHDR" + struct.pack(">IIB4x", width, height, 8)
    parts = header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))
