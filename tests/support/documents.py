"""Documents, workbooks and pictures, as the usual libraries write them."""

import io
from datetime import date, datetime

import docx
import openpyxl
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

ROWS = [
    ["Readings, March"],
    [],
    ["Day", "°F", "Note"],
    [date(2026, 3, 1), 212, 'says "hot", twice'],
    [datetime(2026, 3, 2, 9, 30), 0.1 + 0.2, "007"],
]


def picture(format="PNG", size=(400, 300), colour="teal", mode="RGB", **options):
    Image.new(mode, size, colour).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def pdf(*pages, **options):
    """Each page is text, or a picture's bytes."""
    canvas = Canvas(file := io.BytesIO(), **options)
    for page in pages:
        if isinstance(page, bytes):
            canvas.drawImage(ImageReader(io.BytesIO(page)), 50, 300)
        else:
            text = canvas.beginText(50, 780)
            text.textLines(page)
            canvas.drawText(text)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def word():
    document = docx.Document()
    document.add_heading("Rules", 1)
    document.add_paragraph("Below 12 °C, take a coat_or_jacket.", style="List Bullet")
    for row, texts in zip(document.add_table(2, 2).rows, [("°F", "°C"), ("212", "100")], strict=True):
        row.cells[0].text, row.cells[1].text = texts
    document.add_picture(io.BytesIO(picture()))
    document.save(file := io.BytesIO())
    return file.getvalue()


def workbook(rows=ROWS, **cells):
    book = openpyxl.Workbook()
    book.active.title = "March"
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    book.create_sheet("Empty")
    book.create_sheet("Rates").append(["rate", 1.5])
    book["Rates"].sheet_state = "hidden"
    book.save(file := io.BytesIO())
    return file.getvalue()
