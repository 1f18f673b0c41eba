"""Documents for tests, made by the libraries that other programs write them with."""

import io
import zipfile

import docx
import openpyxl
import pptx
import pptx.chart.data
import pptx.enum.chart
import pypdf
import xlwt
from PIL import Image

from echo_storage.text.documents.formats import Format
from echo_storage.text.documents.reading import work
from echo_storage.text.source import converted_text


def text_of(reader, data, *, has_headings=False):
    """What a reader, given as its module, makes of a document. No process is started."""
    kind = Format(reader.__name__.rpartition(".")[2], has_headings=has_headings)
    work([io.BytesIO(data)], {"format": kind}, output := io.BytesIO())
    return b"".join(converted_text(output, "a").blocks()).decode()


def saved(save, *arguments):
    save(stream := io.BytesIO(), *arguments)
    return stream.getvalue()


def xlsx(rows=(), **cells):
    book = openpyxl.Workbook()
    book.active.title = "销售"
    for row in rows:
        book.active.append(row)
    for place, value in cells.items():
        book.active[place] = value
    return saved(book.save)


def xls(rows):
    book = xlwt.Workbook()
    sheet, dated = book.add_sheet("销售"), xlwt.easyxf(num_format_str="YYYY-MM-DD")
    for y, row in enumerate(rows):
        for x, value in enumerate(row):
            sheet.write(y, x, value, *[dated] * hasattr(value, "year"))
    return saved(book.save)


def zipped(parts):
    def save(stream):
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in parts.items():
                archive.writestr(name, content, zipfile.ZIP_STORED if name == "mimetype" else None)

    return saved(save)


def altered(document, part, change):
    archive = zipfile.ZipFile(io.BytesIO(document))
    parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped(parts | {part: change(parts[part].decode())})


def ods(rows, styles=""):
    urn = "urn:oasis:names:tc:opendocument:xmlns"
    spaces = " ".join(f'xmlns:{name}="{urn}:{name}:1.0"' for name in ("office", "table", "text", "style"))
    spaces += f' xmlns:number="{urn}:datastyle:1.0" xmlns:draw="{urn}:drawing:1.0" xmlns:calcext="urn:calcext"'
    spaces += ' xmlns:xlink="http://www.w3.org/1999/xlink"'
    table = f'<office:spreadsheet><table:table table:name="销售">{rows}</table:table></office:spreadsheet>'
    body = f"<office:automatic-styles>{styles}</office:automatic-styles><office:body>{table}</office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{urn}:manifest:1.0"/>',
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )


def contract():
    document = docx.Document()
    document.add_heading("采购合同", 1)
    document.add_paragraph("前言")
    table = document.add_table(2, 3)
    table.cell(0, 0).merge(table.cell(0, 1)).text, table.cell(0, 2).text = "合同金额", "100万"
    table.cell(1, 0).text, table.cell(1, 2).text = "两\n行", "末"
    document.add_paragraph("结语")
    document.sections[0].header.paragraphs[0].text = "机密"
    return saved(document.save)


def deck():
    slides = pptx.Presentation()
    slide = slides.slides.add_slide(slides.slide_layouts[5])
    slide.shapes.title.text = "季度回顾"
    table = slide.shapes.add_table(1, 2, 0, 0, 9, 9).table
    table.cell(0, 0).text, table.cell(0, 1).text = "华东", "1200"
    slide.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "组内"
    data = pptx.chart.data.CategoryChartData()
    data.categories = ["一月", "二月"]
    data.add_series("收入", (1, 2.5))
    slide.shapes.add_chart(pptx.enum.chart.XL_CHART_TYPE.LINE, 0, 0, 9, 9, data)
    slide.notes_slide.notes_text_frame.text = "慢慢讲"
    return saved(slides.save)


def pdf(*pages):
    """All ASCII, as some programs write them."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for text in pages:
        shown = f"BT /F 12 Tf 20 100 Td ({text}) Tj ET"
        objects.append(
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 200]/Resources{font}/Contents {len(objects) + 2} 0 R>>"
        )
        objects.append(f"<</Length {len(shown)}>>\nstream\n{shown}\nendstream")
    return pdf_of(*objects)


def pdf_of(*objects):
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    return f"{body}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def locked_pdf():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("secret")))
    writer.encrypt("password")
    return saved(writer.write)


def picture(kind):
    return saved(Image.new("RGB", (8, 8), "red").save, kind)
