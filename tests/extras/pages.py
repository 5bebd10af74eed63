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
    expect(page.locator("#log > p")).to_have_text(list(texts))
    expect(button(page, "Send")).to_be_enabled()
