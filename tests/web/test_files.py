"""Files as people really send them."""

import base64
import gzip
import random

import pytest

from app.server.core.errors import ApiError
from app.server.core.files import LONGEST_SHOWN, File
from tests.harness.files import FRENCH, RUSSIAN, pdf, png

POLISH = (
    "Imię;Miasto;Uwagi\r\nPaweł;Łódź;Zamówienie wysłano w środę\r\nMałgorzata;Gdańsk;Proszę\r\n"
)
JAPANESE = "名前,都市,備考\r\n山田太郎,東京,水曜日に発送しました\r\n佐藤花子,大阪,お願いします\r\n"
CSV_TYPES = [None, "", "application/octet-stream", "application/vnd.ms-excel", "Text/CSV; q=1"]


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize("data", [b"a;\xc3\xa9\n", b"\xef\xbb\xbfa;\xc3\xa9\r\n", b"a;\xc3\xa9\r"])
def test_text_goes_in_under_its_name(data):
    file = File.decode(" Q3 résumé.CSV", None, encoded(data))
    assert (file.text, file.data) == ('<file name="Q3 résumé.CSV">\na;é\n\n</file>', data)


@pytest.mark.parametrize("media_type", CSV_TYPES)
@pytest.mark.parametrize(
    ("text", "charset"),
    [
        (FRENCH, "cp1252"),
        (RUSSIAN, "cp1251"),
        (POLISH, "cp1250"),
        (JAPANESE, "cp932"),
        (RUSSIAN, "utf-8-sig"),
        (RUSSIAN, "utf-16"),
        (FRENCH, "utf-16-le"),
        (FRENCH, "utf-16-be"),
        ("", "utf-8"),
        ("x\f\n", "utf-8"),
        ("A PDF begins with %PDF-1.7", "utf-8"),
    ],
)
def test_a_spreadsheets_text_has_the_right_letters(media_type, text, charset):
    file = File.decode("list.csv", media_type, encoded(data := text.encode(charset)))
    assert (file.content, file.data) == (text, data)
    assert file.media_type.startswith("text/")


def test_letters_far_into_a_file_count():
    text = "1;2\n" * 100_000 + "Zoë"
    assert File.of("long.csv", None, text.encode()).content == text


@pytest.mark.parametrize(
    ("media_type", "form"),
    [
        ("text/csv; charset=ISO-8859-7", "{}"),
        ('application/vnd.ms-excel;Charset="iso-8859-7"', "{}"),
        (None, "data:text/csv;charset=iso-8859-7;base64,{}"),
        ("text/csv", "data:;charset=iso-8859-7;base64,{}"),
    ],
)
def test_a_declared_charset_holds(media_type, form):
    assert File.decode("a.csv", media_type, form.format(encoded(b"caf\xe9"))).content == "cafι"


def test_text_that_passes_for_binary_is_told_the_remedy():
    log = "\x1b[31mfailed\x1b[0m\n"
    with pytest.raises(ApiError, match="text/plain; charset=utf-8"):
        File.of("build.log", None, log.encode())
    assert File.of("build.log", "text/plain; charset=utf-8", log.encode()).content == log


@pytest.mark.parametrize("form", ["{}", "data:image/jpeg;base64,{}", "DATA:;BASE64,\r\n{}\r\n"])
def test_an_image_is_known_by_its_bytes(form):
    file = File.decode("photo.JPG", None, form.format(encoded(image := png())))
    assert (file.media_type, file.data) == ("image/png", image)


@pytest.mark.parametrize("before", [b"\n", b"\r\n\r\n", b"\xef\xbb\xbf", b"\xef\xbb\xbf\r\n "])
@pytest.mark.parametrize("media_type", [None, "application/pdf"])
def test_a_pdf_may_have_something_before_its_header(before, media_type):
    file = File.of("scan.pdf", media_type, data := before + pdf())
    assert (file.media_type, file.data) == ("application/pdf", data)


@pytest.mark.parametrize(
    ("media_type", "data", "status"),
    [
        (None, encoded(b"PK\x03\x04\xff\xfe"), 415),
        ("text/csv", encoded(random.Random(1).randbytes(500)), 415),
        ("text/csv", encoded(gzip.compress(FRENCH.encode(), mtime=0)), 415),
        ("text/plain; charset=latin-1", encoded(b"a\0b"), 415),
        ("text/plain; charset=utf-8", encoded(FRENCH.encode("cp1252")), 415),
        ("text/plain; charset=klingon", encoded(b"text"), 415),
        ("text/plain; charset=punycode", encoded(b"text-"), 415),
        ("text/plain; charset=utf-7", encoded(b"+2AA-"), 415),
        ("image/png", encoded(b"<html>Not found</html>"), 415),
        ("image/png", "http://127.0.0.1:1/cat.png", 400),
        (None, "not base64 \u00e9", 400),
    ],
)
def test_anything_else_is_refused_by_name(media_type, data, status):
    with pytest.raises(ApiError, match="the file") as caught:
        File.decode("the file", media_type, data)
    assert caught.value.status == status


def test_the_refusal_of_a_document_names_the_extra():
    with pytest.raises(ApiError, match="extra `documents`"):
        File.of("plan.docx", None, b"PK\x03\x04\x14\0\0\0\x08\0")


@pytest.mark.parametrize(
    ("name", "data", "media_type", "content"),
    [
        ("report.csv", RUSSIAN, "text/csv", RUSSIAN),
        ("report.csv", bytearray(RUSSIAN, "cp1251"), "text/csv", RUSSIAN),
        ("report.csv", "x" * (LONGEST_SHOWN + 1), "text/csv", None),
        ("all.zip", b"PK\x03\x04\0", "application/zip", None),
        ("broken.png", b"\0\1", "application/octet-stream", None),
    ],
    ids=["text", "bytes", "long", "binary", "misnamed"],
)
def test_a_tools_file_may_be_anything(name, data, media_type, content):
    file = File.from_tool(name, None, data)
    assert (file.media_type, file.content) == (media_type, content)
