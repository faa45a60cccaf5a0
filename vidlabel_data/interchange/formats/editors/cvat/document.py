"""The XML itself, on its own or in the zip that CVAT hands out."""

import re
import zipfile
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError

from vidlabel_data.errors import LabelFileError, require
from vidlabel_data.interchange.format import LabelFile
from vidlabel_data.interchange.parsing.folder_walk import children
from vidlabel_data.interchange.parsing.text import check_document_size, check_not_utf16
from vidlabel_data.interchange.reading import Reading
from vidlabel_data.limits import DOCUMENT_BYTES, check_fits_in_memory

_MEMBER = "annotations.xml"
_TREE_RATIO = 4  # parsed XML takes at least that many times its size
_DOWNLOAD = re.compile(r"(job|task|project)_.*cvat.for.(video|images).1\.1.*\.zip", re.IGNORECASE)
_START = re.compile(r"<annotations(\s[^<>]*)?>\s*(<!--[^>]*>\s*)*<(version|meta|track|image)[\s/>]")


def documents_in(path: Path) -> list[Path]:
    """An export of several videos is a folder with a file for each, beside the list of labels."""
    return children(path, ".xml") if (path / "labels.json").is_file() else [path]


def layout_of(file: LabelFile) -> str | None:
    if file.path.is_dir() and (inside := documents_in(file.path)):
        file = LabelFile(inside[0])
    if file.has_suffix(".xml"):
        head = file.head
    elif file.has_suffix(".zip") and zipfile.is_zipfile(file.path):
        with zipfile.ZipFile(file.path) as archive:
            if _MEMBER not in archive.namelist():
                return None
            with archive.open(_MEMBER) as member:
                head = member.read(1 << 18).decode("ascii", "ignore")
    else:
        return None
    if not _START.search(head):
        return None
    return "images" if re.search(r"<image\s", head) else "video"


def parse(reading: Reading) -> Element:
    if reading.path.suffix.lower() != ".zip":
        check_document_size(reading.path)
        with reading.path.open("rb") as file:
            return _parsed(reading, file)
    if _DOWNLOAD.fullmatch(reading.source):  # the name holds the time, so a newer download would double the rows
        reading.source = _MEMBER
    with zipfile.ZipFile(reading.path) as archive:
        size = archive.getinfo(_MEMBER).file_size
        DOCUMENT_BYTES.check(size, f"{reading.path} unpacks to {size:,} bytes", "Export each job.", LabelFileError)
        check_fits_in_memory(_TREE_RATIO * size, f"{reading.path}: its XML", "Export each job.", LabelFileError)
        with archive.open(_MEMBER) as member:
            return _parsed(reading, member)


def _parsed(reading: Reading, file: IO[bytes]) -> Element:
    try:
        root: Element = require("defusedxml.ElementTree", "import").parse(file).getroot()
    except require("defusedxml", "import").DefusedXmlException:
        raise reading.error("it declares XML entities, which are never expanded. Export it again.") from None
    except ParseError:
        if not zipfile.is_zipfile(reading.path):
            check_not_utf16(reading.path)
        raise
    if root.tag != "annotations":
        raise reading.error(f"it holds <{root.tag}>, not <annotations>. Export it as 'CVAT for video 1.1'.")
    return root


def text_of(element: Element, path: str) -> str:
    return (element.findtext(path) or "").strip()


def is_set(element: Element, flag: str, default: str = "0") -> bool:
    return element.get(flag, default).strip().lower() in ("1", "true")
