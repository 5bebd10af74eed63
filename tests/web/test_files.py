"""Files as people really send them."""

import base64

import pytest

from app.server.core.errors import ApiError
from app.server.core.files import File
from tests.harness.files import png


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize("media_type", [None, "", "application/octet-stream", "Text/CSV; q=1"])
@pytest.mark.parametrize("data", [b"a;\xc3\xa9\n", b"\xef\xbb\xbfa;\xc3\xa9\r\n"])
def test_text_goes_in_under_its_name(media_type, data):
    file = File.decode(" Q3 résumé.CSV", media_type, encoded(data))
    assert (file.text, file.data) == ('<file name="Q3 résumé.CSV">\na;é\n\n</file>', data)


@pytest.mark.parametrize("form", ["{}", "data:image/jpeg;base64,{}", "DATA:;BASE64,\r\n{}\r\n"])
def test_an_image_is_known_by_its_bytes(form):
    file = File.decode("photo.JPG", None, form.format(encoded(image := png())))
    assert (file.media_type, file.data) == ("image/png", image)


@pytest.mark.parametrize(
    ("media_type", "data", "status"),
    [
        (None, encoded(b"PK\x03\x04\xff\xfe"), 415),
        ("text/plain", encoded("caf\u00e9".encode("cp1252")), 415),
        ("text/plain", encoded("text".encode("utf-16-le")), 415),
        ("image/png", encoded(b"<html>Not found</html>"), 415),
        ("image/png", "http://127.0.0.1:1/cat.png", 400),
        (None, "not base64 \u00e9", 400),
    ],
)
def test_anything_else_is_refused_by_name(media_type, data, status):
    with pytest.raises(ApiError, match="the file") as caught:
        File.decode("the file", media_type, data)
    assert caught.value.status == status
