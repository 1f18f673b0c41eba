import io

from PIL import Image


def picture(width=40, height=20, kind="PNG", colour="navy", **options):
    output = io.BytesIO()
    Image.new("RGB", (width, height), colour).save(output, kind, **options)
    return output.getvalue()
