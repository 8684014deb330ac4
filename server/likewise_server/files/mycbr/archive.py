"""Opens a myCBR project: a zip of XML files."""

import math
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from likewise_server.errors import InvalidArgument, listing, show
from likewise_server.files.opening import check_expansion, label, size_of, start_of
from likewise_server.files.table import Source

FREE_ELEMENTS = 1_000_000
"""One file in the zip may have this many XML elements, or two for each byte of the zip if that is
more.
"""

_DEEPEST = 100
_REMEDY = "Save the project again in myCBR"


class Project(NamedTuple):
    """The XML of a project's model and of its cases. The parser adds `line` to each <instance>."""

    model: Element
    cases: Element


class Damaged(Exception):
    """The project lacks something that myCBR always writes, or cannot be parsed."""


def is_project(path: Path, file: IO[bytes]) -> bool:
    """Whether a file is a myCBR project: its name ends in .prj, or it is a zip with a
    .myCBR file.
    """
    if path.suffix.lower() == ".prj":
        return True
    if start_of(file, 2) != b"PK":
        return False
    try:
        with zipfile.ZipFile(file) as archive:
            return any(_role(name) == ".mycbr" for name in archive.namelist())
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError):
        return False
    finally:
        file.seek(0)


def unpack(source: Source, file: IO[bytes]) -> Project:
    """Parses the project's XML files, and adds a note about the parts that are not imported."""
    size = size_of(file)
    try:
        with zipfile.ZipFile(file) as archive:
            members = [
                member
                for member in archive.infolist()
                if not member.is_dir() and not member.filename.startswith("__MACOSX/")
            ]
            unpacked = sum(member.file_size for member in members)
            check_expansion(source.path, size, unpacked, "zip it again without compression")
            roots = {}
            for member in members:
                role = _role(member.filename)
                if role in roots:
                    raise Damaged(f"it has two {role} files")
                if role in (".mycbr", ".mycb", ".myexp"):
                    roots[role] = _parse(archive, member, max(FREE_ELEMENTS, 2 * size))
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise Damaged(f"it is no zip file, or is cut off: {error}") from None
    if ".mycbr" not in roots:
        raise Damaged("it has no .myCBR file")
    if others := [member.filename for member in members if _role(member.filename) not in roots]:
        source.note(f"not carried over: the files {listing(others)} in the project.")
    explained = [
        entry.get("obj", "")
        for entry in roots.get(".myexp", ())
        if entry.findtext("desc", "").strip() or entry.find("link") is not None
    ]
    if explained:
        source.note(f"not carried over: the explanations of {listing(explained)}.")
    return Project(roots[".mycbr"], roots.get(".mycb", Element("Project")))


def refusal(path: Path, damage: Damaged) -> InvalidArgument:
    """Turns the damage into an error for the user, which names the file and the remedy."""
    return InvalidArgument(f"{label(path)} cannot be read as a myCBR project: {damage}. {_REMEDY}.")


def text_of(element: Element, key: str) -> str:
    """Returns a required XML attribute, or raises `Damaged`."""
    if key not in element.attrib:
        raise Damaged(f"{_called(element)} has no {key}")
    return element.attrib[key]


def number_of(
    element: Element, key: str, least: float = -math.inf, most: float = math.inf
) -> float:
    """Returns a required XML attribute as a finite number within the bounds, or raises
    `Damaged`.
    """
    text = text_of(element, key)
    try:
        if math.isfinite(number := float(text)) and least <= number <= most:
            return number
    except ValueError:
        pass
    raise Damaged(f"{_called(element)} has the {key} {show(text)}")


def is_set(element: Element, key: str) -> bool:
    """Whether an XML attribute says true."""
    return element.get(key, "").lower() == "true"


def _called(element: Element) -> str:
    name = element.get("name")
    return f"the <{element.tag}> {show(name)}" if name else f"one <{element.tag}>"


def _role(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _parse(archive: zipfile.ZipFile, member: zipfile.ZipInfo, most_elements: int) -> Element:
    name = show(member.filename)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise Damaged(f"{name} is packed in a way whose expansion cannot be limited")
    builder, parser = TreeBuilder(), expat.ParserCreate()
    count = depth = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count, depth
        count, depth = count + 1, depth + 1
        if count > most_elements or depth > _DEEPEST:
            limit = f"{most_elements:,} elements, {_DEEPEST} deep"
            raise Damaged(f"{name} expands past the limit of {limit}")
        if tag == "instance":
            attributes["line"] = str(parser.CurrentLineNumber)
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_doctype(*_: object) -> NoReturn:
        raise Damaged(f"{name} has a DOCTYPE, whose entities could expand without limit")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.StartDoctypeDeclHandler = refuse_doctype
    parser.buffer_text = True
    # Only the file of explanations has text between its tags.
    if _role(member.filename) == ".myexp":
        parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(archive.read(member), True)
    except (expat.ExpatError, LookupError) as error:
        raise Damaged(f"{name} is not valid XML: {error}") from None
    return builder.close()
