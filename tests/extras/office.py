"""Documents, made by the libraries that people make them with."""

import io
from datetime import date

import docx
import openpyxl
import pptx
import xlsxwriter
from msoffcrypto.format.ooxml import OOXMLFile


def saved(document):
    document.save(output := io.BytesIO())
    return output.getvalue()


def letter(words="Привет, Zoë"):
    document = docx.Document()
    document.add_heading("Offer", 1)
    document.add_paragraph(words)
    document.add_paragraph("Sign it", style="List Number")
    table = document.add_table(2, 3)
    for (row, column), text in {(0, 0): "Tea", (0, 1): "2", (1, 0): "Jam", (1, 2): "a|b"}.items():
        table.cell(row, column).text = text
    return saved(document)


def workbook():
    book = openpyxl.Workbook()
    book.active.title = "Stock"
    for row in ("Item", "Count", "Due"), ("Thé", None, date(2031, 5, 17)), ("Jam", 12.5), ("Old",):
        book.active.append(row)
    book.active.row_dimensions[4].hidden = True
    book.create_sheet("Цены").append(["Salt", 0])
    return saved(book)


def slides():
    deck = pptx.Presentation()
    first, second = (deck.slides.add_slide(deck.slide_layouts[n]) for n in (1, 5))
    first.shapes.title.text, first.placeholders[1].text = "Plan", "Grow in Łódź"
    first.notes_slide.notes_text_frame.text = "Say this slowly"
    table = second.shapes.add_table(2, 2, 0, 0, 4_000_000, 1_000_000).table
    table.cell(0, 0).text, table.cell(0, 1).text, table.cell(1, 1).text = "Year", "Goal", "40"
    return saved(deck)


def with_password(data):
    OOXMLFile(io.BytesIO(data)).encrypt("secret", output := io.BytesIO())
    return output.getvalue()


def repetitive(rows):
    """As Excel does, this writer stores a string once, however many cells hold it."""
    with xlsxwriter.Workbook(output := io.BytesIO()) as book:
        book.add_worksheet().write_column(0, 0, ["x" * 32_000] * rows)
    return output.getvalue()
