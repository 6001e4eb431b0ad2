"""Which columns of a file are its labels: a count from either end, or those that a Mulan XML file names."""

import re
from pathlib import Path

from isoup.learners.errors import UserError
from isoup.producers.record import BadRecord, show
from isoup.producers.textfile import plain_name

Parents = dict[str, str | None]  # each label, in the order of the columns, and the label above it if any


def choose(names: list[str], choice: str) -> Parents:
    """The labels among `names`, given the value of --labels."""
    if re.fullmatch(r"[-+]?\d{1,18}", choice):
        count = int(choice)
        if not 0 < abs(count) <= len(names):
            raise BadRecord(f"there cannot be {abs(count)} labels among {len(names)} columns")
        return dict.fromkeys(names[:count] if count > 0 else names[count:])
    parents = read_xml(Path(choice))
    if absent := parents.keys() - names:
        raise BadRecord(f"{choice} names the label {show(min(absent))}, which is not in this file")
    return {name: parents[name] for name in names if name in parents}


def xml_beside(path: Path) -> Path | None:
    """birds.xml serves birds.arff, birds-train.arff and birds_test.arff.gz."""
    stem = plain_name(path).stem
    stems = stem, re.sub(r"[-_.](train|training|test|valid|validation)\d*$", "", stem, flags=re.IGNORECASE)
    candidates = (path.with_name(stem + suffix) for stem in stems for suffix in (".xml", ".XML"))
    return next(filter(Path.is_file, candidates), None)


def read_xml(path: Path) -> Parents:
    from xml.etree import ElementTree

    if not path.exists():
        raise UserError(f"--labels {path}: give an XML file, or a count (6: the first six; -6: the last six)")
    try:
        root = ElementTree.parse(path).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise UserError(f"{path}: not valid XML: {error}") from None
    parents = {
        label.get("name", ""): None if parent is root else parent.get("name")
        for parent in root.iter()
        for label in parent.iterfind("{*}label")
    }
    if not parents:
        raise UserError(f"{path}: it has no <label> elements")
    return parents
