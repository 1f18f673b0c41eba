from tests.documents import zipped
from tests.text.readers.making import shown

NAMES = {"office": "office", "text": "text", "style": "style", "draw": "drawing", "table": "table"}
SPACES = " ".join(f'xmlns:{key}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for key, name in NAMES.items())
SPACES += ' xmlns:xlink="http://www.w3.org/1999/xlink"'


def content(kind, body, styles=""):
    body = f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    return f"<office:document-content {SPACES}>{styles}{body}</office:document-content>"


def lines(body, styles="", more=None):
    parts = {"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content("text", body, styles)}
    return shown("a.odt", zipped(parts | (more or {}))).splitlines()


def test_lists_go_on_where_they_say_so_and_headings_have_their_numbers():
    level = '<text:level text:level="1" style:num-format="I" style:num-suffix="."/>'
    styles = (
        f'<text:list-style style:name="L">{level}</text:list-style><text:outline-style>{level}</text:outline-style>'
    )
    listed = '<text:list text:style-name="L" {}><text:list-item><text:p>a</text:p></text:list-item></text:list>'
    body = "<text:h>h</text:h>" + "".join(map(listed.format, ["", 'text:continue-numbering="true"', ""]))
    assert lines(body, styles) == ["# I. h", "I. a", "II. a", "I. a"]


def test_a_hidden_section_and_a_chart():
    section = '<text:section text:display="none"><text:p>cost</text:p></text:section>'
    frame = '<text:p><draw:frame><draw:object xlink:href="./Object 1"/><draw:image/></draw:frame></text:p>'
    cell = '<table:table-cell table:number-columns-repeated="2"><text:p>7</text:p></table:table-cell>'
    table = f"<table:table><table:table-row>{cell}</table:table-row></table:table>"
    chart = content("chart", f"<chart><title><text:p>访客</text:p></title>{table}</chart>")
    assert lines(section + frame, more={"Object 1/content.xml": chart}) == ["[hidden: cost]", "Chart: 访客", "7\t7"]
