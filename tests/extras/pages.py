"""Moves on the chat page."""

from playwright.sync_api import expect

expect.set_options(timeout=30_000)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def send(page, prompt):
    expect(button(page, "Send")).to_be_enabled()
    page.get_by_label("Message").fill(prompt)
    page.keyboard.press("Enter")


def shows(page, *texts):
    expect(page.locator(".user, .assistant")).to_have_text(list(texts))
    expect(button(page, "Send")).to_be_enabled()


def is_running(page, *texts):
    expect(page.locator(".user, .assistant")).to_have_text(list(texts))
    expect(button(page, "Stop")).to_be_visible()


def session_of(page):
    return page.url.partition("#session=")[2]


def row(page, title):
    return page.get_by_role("listitem").filter(has=page.get_by_role("link", name=title))
