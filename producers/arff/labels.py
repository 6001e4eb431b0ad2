"""Where an ARFF file's labels are declared, and Clus's hierarchies of classes."""

import re

from isoup.producers import label_columns
from isoup.producers.arff.header import Header, Kind
from isoup.producers.record import BadRecord, as_name, show
from isoup.producers.textfile import TextFile

MEKA_COUNT = re.compile(r"(?:^|[\s:])-[Cc]\s*(-?\d{1,18})")


def find_labels(file: TextFile, header: Header, choice: str | None) -> label_columns.Parents:
    """By --labels, else a Mulan XML file, else MEKA's -C, else a Clus attribute."""
    names = [attribute.name for attribute in header.attributes]
    if declared := choice or label_columns.xml_beside(file.path):
        with file.blame(0):
            return label_columns.choose(names, str(declared))
    if count := MEKA_COUNT.search(header.relation[header.relation.find(":") + 1 :]):
        with file.blame(header.relation_line):
            return label_columns.choose(names, count[1])
    for attribute in header.attributes:
        if attribute.kind is Kind.HIERARCHICAL:
            return {attribute.name: None}
    raise file.error(
        "it does not say which attributes are labels; give --labels 6 (the first six), "
        "--labels -6 (the last six) or --labels FILE.xml",
        0,
    )


class Hierarchy:
    """A tree declared by its paths (a,a/b), or a graph declared by its edges (root/a,a/b)."""

    def __init__(self, declared: tuple[str, ...]) -> None:
        self.parents: dict[str, list[str]] = {}
        paths = [as_name(path, "a class").split("/") for path in declared]
        if all(len(path) == 2 for path in paths) and any(path[0] == "root" for path in paths):
            edges = [(parent if parent != "root" else "", child) for parent, child in paths]
        else:
            edges = [
                ("/".join(path[:end]), "/".join(path[: end + 1]))
                for path in paths
                for end in range(len(path))
            ]
        for parent, child in edges:
            if parent:
                self.parents.setdefault(parent, [])
            self.parents.setdefault(as_name(child, "a class"), []).extend([parent] if parent else [])
        self.order = {name: place for place, name in enumerate(self.parents)}

    def classes(self, text: str) -> list[str]:
        """The classes in `a/b@c`, with all their ancestors."""
        found: set[str] = set()
        waiting = text.split("@")
        while waiting:
            if (name := waiting.pop()) not in found:
                if name not in self.parents:
                    raise BadRecord(f"the class {show(name)} is not in the declared hierarchy")
                found.add(name)
                waiting.extend(self.parents[name])
        return sorted(found, key=self.order.__getitem__)
