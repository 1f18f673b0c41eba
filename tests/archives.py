"""Archives for tests, also ones that no sound program would write."""

import io
import tarfile
import warnings
import zipfile

_UTF8_FLAG = 1 << 11


class _RawName(zipfile.ZipInfo):
    """A name in some code page, without the flag for UTF-8."""

    def _encodeFilenameFlags(self):
        return self.raw, self.flag_bits & ~_UTF8_FLAG


def zipped(entries, *, method=zipfile.ZIP_DEFLATED, declared=None, **fields):
    """Names are text, or bytes to store as they are. `fields` are set on each entry, and `declared` is a lie."""
    output = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(output, "w") as archive:
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            if isinstance(name, bytes):
                info = _RawName(name.decode("cp437"))
                info.raw = name
            else:
                info = zipfile.ZipInfo(name)
            info.create_system = 3  # Unix. Python would name the system that runs the test.
            for field, value in fields.items():
                setattr(info, field, value)
            archive.writestr(info, content, method)
            for field, value in (declared or {}).items():
                setattr(info, field, value)
    return output.getvalue()


def tarred(entries, *, compression="gz", encoding="utf-8", **fields):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode=f"w:{compression}", format=tarfile.GNU_FORMAT, encoding=encoding) as archive:
        for name, content in entries.items() if isinstance(entries, dict) else entries:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            if name.endswith("/"):
                info.type = tarfile.DIRTYPE
            for field, value in fields.items():
                setattr(info, field, value)
            archive.addfile(info, io.BytesIO(content))
    return output.getvalue()
