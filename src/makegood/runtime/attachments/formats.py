"""Turns a file into text and pictures, by what it holds and not by its name.

It runs as a program of its own, so that a file which exhausts or crashes a library ends only this process.
"""

import base64
import csv
import io
import json
import re
import resource
import sys
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, time
from typing import IO, Any

from makegood.core.decode import decode
from makegood.core.errors import UsageError
from makegood.core.text import count

MOST_PAGES = 500
MOST_PICTURES = 20
_MEMORY_BYTES = 3 << 30
_LONGEST_SIDE = 1568  # providers shrink a larger picture, or refuse it
_SMALLEST_SIDE = 200  # within a document, anything smaller is a logo or an icon
_OLE = b"\xd0\xcf\x11\xe0"
_PICTURE_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif")
_DATA_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
_LOCKED = "is locked with a password. Save a copy without one."
_OTHER_KIND = "is not a kind of file that makegood reads. Save it as PDF, Word (.docx), Excel, CSV, PNG or text."


class Unreadable(Exception):
    """Its text follows the file's name in a sentence."""


@dataclass
class Content:
    about: str
    text: str = ""
    pictures: list[bytes] = field(default_factory=list)
    is_data: bool = False
    notes: list[str] = field(default_factory=list)


def read(name: str, data: bytes) -> Content:
    if not data:
        raise Unreadable("is empty.")
    try:
        content = _by_kind(name.lower(), data)
    except (Unreadable, MemoryError):
        raise
    except Exception as error:  # each library has exceptions of its own
        raise Unreadable("is damaged, or cut short. Save it again.") from error
    if not (content.text.strip() or content.pictures):
        raise Unreadable("has no text in it.")
    return content


def _by_kind(name: str, data: bytes) -> Content:
    if data.lstrip().startswith(b"%PDF-") or name.endswith(".pdf"):
        return _pdf(data)
    if data.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            names = package.namelist()
            is_sheet = "mimetype" in names and b"spreadsheet" in package.read("mimetype")
        if any(each.startswith("word/") for each in names):
            return _word(data)
        if is_sheet or any(each.startswith("xl/") for each in names):
            return _workbook(data)
        raise Unreadable(_OTHER_KIND)
    if data.startswith(_OLE):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Unreadable(_LOCKED)
        if "WordDocument".encode("utf-16-le") in data or not name.endswith((".xls", ".xlsx", ".xlt")):
            raise Unreadable(_OTHER_KIND)
        return _workbook(data)
    if name.endswith((".docx", ".xlsx", ".xlsm", ".ods")):
        raise zipfile.BadZipFile
    if name.endswith(_PICTURE_SUFFIXES) or data.startswith((b"\x89PNG", b"\xff\xd8\xff")):
        if data[4:8] == b"ftyp" and b"avi" not in data[8:32]:  # a phone's HEIC
            raise Unreadable(_OTHER_KIND)
        return Content("a picture", pictures=[_png(_opened(io.BytesIO(data)))])
    return _text(name, data)


def _text(name: str, data: bytes) -> Content:
    try:
        text = decode(data, name)
    except UsageError:
        raise Unreadable(_OTHER_KIND) from None
    if name.endswith(".json") and text.strip().count("\n") == 0:
        with suppress(ValueError, RecursionError):  # one long line could not be searched, or read in parts
            text = json.dumps(json.loads(text), indent=1, ensure_ascii=False)
    is_data = name.endswith(_DATA_SUFFIXES) or (name.endswith(".json") and text.lstrip().startswith("["))
    return Content("data" if is_data else "text", text, is_data=is_data)


def _pdf(data: bytes) -> Content:
    import pypdfium2 as pdfium

    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise Unreadable(_LOCKED) from None
        raise
    if len(document) > MOST_PAGES:
        raise Unreadable(f"has {len(document):,} pages, and the most is {MOST_PAGES}. Attach the part that matters.")
    # PDFium marks a hyphen at the end of a line with a character of its own.
    texts = [page.get_textpage().get_text_bounded().replace("\r\n", "\n").replace("\x02", "-") for page in document]
    if not any(map(str.strip, texts)):
        raise Unreadable("has no text in it: it may be a scan. Run OCR on it, or attach its pages as pictures.")
    content, parts = Content(f"a PDF of {count(len(document), 'page')}"), []
    for number, (page, text) in enumerate(zip(document, texts, strict=True), 1):
        images = page.get_objects(filter=[pdfium.raw.FPDF_PAGEOBJ_IMAGE])
        mark = ""
        if any(min(image.get_px_size()) >= _SMALLEST_SIDE for image in images):
            mark = _add_picture(content, page.render(scale=_LONGEST_SIDE / max(page.get_size())).to_pil())
        parts.append(f"[page {number}] {mark}".strip() + f"\n{text.strip()}")
    content.text = "\n\n".join(parts)
    return content


def _word(data: bytes) -> Content:
    import mammoth
    from markdownify import markdownify

    content = Content("a Word document")

    def convert_image(image: Any) -> dict[str, str]:
        try:
            with image.open() as file:
                picture = _opened(io.BytesIO(file.read()))
        except OSError:
            content.notes[:] = {*content.notes, "A drawing in it could not be read."}
            return {"src": "", "alt": "[a drawing]"}
        return {"src": "", "alt": _add_picture(content, picture) if min(picture.size) >= _SMALLEST_SIDE else ""}

    html = mammoth.convert_to_html(io.BytesIO(data), convert_image=mammoth.images.img_element(convert_image)).value
    text = markdownify(
        html, heading_style="ATX", escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    content.text = re.sub(r"!\[(\[[^\]]*\])?\]\(\)", r"\1", text)
    return content


def _workbook(data: bytes) -> Content:
    """Each sheet as CSV. A line's place gives its row, so blank rows and columns at the start are kept."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise Unreadable(_LOCKED) from None
    text, sheets = io.StringIO(), 0
    for sheet in workbook.sheets_metadata:
        rows = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(skip_empty_area=False)
        if any(cell != "" for row in rows for cell in row):
            sheets += 1
            hidden = "" if sheet.visible == SheetVisibleEnum.Visible else ", hidden"
            text.write(f"[sheet {sheet.name}: {count(len(rows), 'row')}{hidden}]\n")
            csv.writer(text, lineterminator="\n").writerows([_cell(cell) for cell in row] for row in rows)
    return Content(f"a workbook of {count(sheets, 'sheet')}", text.getvalue(), is_data=True)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.15g}"  # as a spreadsheet shows it: 0.3 and 12, not 0.30000000000000004 and 12.0
    return value.date() if isinstance(value, datetime) and value.time() == time() else value


def _opened(file: IO[bytes]) -> Any:
    from PIL import Image, ImageOps

    try:
        return ImageOps.exif_transpose(Image.open(file, formats=_PICTURE_FORMATS))
    except Image.DecompressionBombError:
        raise MemoryError from None


def _add_picture(content: Content, picture: Any) -> str:
    """Returns what stands for the picture in the text."""
    if len(content.pictures) == MOST_PICTURES:
        content.notes[:] = {*content.notes, f"Only its first {MOST_PICTURES} pictures were read."}
        return "[a picture, left out]"
    content.pictures.append(_png(picture))
    return f"[picture {len(content.pictures)}]"


def _png(picture: Any) -> bytes:
    from PIL import Image

    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    # Providers show what is transparent as black or as white, so dark text could vanish.
    flat = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA")).convert("RGB")
    flat.save(file := io.BytesIO(), "PNG")
    if file.tell() > 3_500_000:  # Anthropic takes 5 MB, in base64
        flat.quantize().save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def main() -> None:
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    try:
        content = read(sys.argv[1], sys.stdin.buffer.read())
    except Unreadable as error:
        print(json.dumps({"fault": str(error)}))
    else:
        print(json.dumps(vars(content) | {"pictures": [base64.b64encode(each).decode() for each in content.pictures]}))


if __name__ == "__main__":
    main()
