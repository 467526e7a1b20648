"""YAML in which every scalar is text, so that `no`, `007` and `null` can be names.

The schema turns text into numbers where it expects them.
"""

from pathlib import Path
from typing import Any

import yaml

from usermodel.errors import NetworkError, TooLargeError, quote
from usermodel.model.limits import MAX_ALIASED, MAX_YAML_BYTES, MAX_YAML_DEPTH


def read_yaml(path: Path) -> Any:
    """Lists, mappings and text; an empty value is None."""
    if path.stat().st_size > MAX_YAML_BYTES:
        raise TooLargeError(f"the limit for YAML is {MAX_YAML_BYTES:,} bytes. Use .npz.")
    try:
        return _Builder(path.read_bytes()).document()
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        hint = ' Put * in quotes: "*".' if "alias" in str(error.context) else ""
        raise NetworkError(f"{line}not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise NetworkError("not a YAML file in UTF-8 or UTF-16. Save it as UTF-8.") from None


def write_yaml(data: Any, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
        yaml.dump(data, file, yaml.CSafeDumper, default_flow_style=None, **options)


class _Builder:
    """Builds values from the parser's events, counting what aliases would expand to."""

    def __init__(self, content: bytes) -> None:
        self.events = yaml.parse(content, yaml.CBaseLoader)
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.values = self.aliased = 0

    def document(self) -> Any:
        starts = (event for event in self.events if isinstance(event, yaml.DocumentStartEvent))
        documents = [self.value(next(self.events), 0) for _ in starts]
        documents = [each for each in documents if each is not None]
        if len(documents) != 1:
            raise NetworkError(f"expected one YAML document, but found {len(documents)}.")
        return documents[0]

    def value(self, event: Any, depth: int) -> Any:
        line, before = event.start_mark.line + 1, self.values
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), line)
        if depth > MAX_YAML_DEPTH:
            raise TooLargeError(f"line {line}: the limit is {MAX_YAML_DEPTH} levels of nesting.")
        if event.tag and not event.tag.endswith((":str", ":int", ":float")):
            raise NetworkError(
                f"line {line}: the tag {quote(event.tag)} is not allowed. Remove it."
            )
        self.values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.value or event.style else None
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, depth + 1) for item in self.members()]
        else:
            value = self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def members(self) -> Any:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged = {}
        for event in self.members():
            key, line = self.value(event, depth), event.start_mark.line + 1
            if not isinstance(key, str):
                raise NetworkError(f"line {line}: a key must be a name.")
            if key in own:
                raise NetworkError(f"line {line}: the key {quote(key)} is given twice. Remove one.")
            own[key] = self.value(next(self.events), depth)
            if key == "<<" and not getattr(event, "style", None) and isinstance(own[key], dict):
                merged = own.pop(key)
        return merged | own

    def alias(self, anchor: str, line: int) -> Any:
        if anchor not in self.anchors:
            raise NetworkError(f"line {line}: the alias {quote(anchor)} has no anchor before it.")
        value, size = self.anchors[anchor]
        self.values += size
        self.aliased += size
        if self.aliased > MAX_ALIASED:
            raise TooLargeError(
                f"line {line}: aliases may stand for {MAX_ALIASED:,} values at most."
            )
        return value
