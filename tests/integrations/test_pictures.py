import pytest

from echo_storage.integrations.pictures import Picture, picture_of
from tests import documents


@pytest.mark.parametrize("kind", ["GIF", "JPEG", "PNG", "WEBP"])
def test_a_pictures_type_is_that_of_its_bytes_whatever_its_name(files, tools, kind):
    data = documents.picture(kind)
    files.write("a.png", data)
    assert picture_of(tools.call("read_file", {"path": "a.png"})) == Picture(f"image/{kind.lower()}", data)


@pytest.mark.parametrize(("kind", "padding"), [("BMP", 0), ("PNG", 4 * 2**20)])
def test_what_an_api_would_refuse_is_only_described(files, tools, kind, padding):
    files.write("a.png", documents.picture(kind) + bytes(padding))
    result = tools.call("read_file", {"path": "a.png"})
    assert result.media and picture_of(result) is None


def test_a_picture_that_is_gone_is_only_described(files, tools, picture):
    result = tools.call("read_file", {"path": "图.png"})
    files.purge("图.png")
    assert result.media and picture_of(result) is None
