"""Read training settings from YAML or JSON."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from langchain_dsr.errors import DSRError


def read_settings(file: Path) -> dict[str, Any]:
    """The arguments of a `Skill0Config`. `Learning-Rate` reads as `learning_rate`."""
    try:
        with file.open("rb") as stream:
            if file.suffix.lower() == ".json":  # YAML refuses JSON that is indented with tabs
                settings = json.load(stream, object_pairs_hook=_by_plain_name)
            else:
                settings = yaml.load(stream, _Loader) or {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise DSRError(f"The settings in {file} cannot be read: {error}") from error
    if not isinstance(settings, dict):
        raise DSRError(f"{file} must hold settings by name, such as `learning_rate: 0.001`.")
    return settings


def _by_plain_name(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    settings = {}
    for key, value in pairs:
        if (name := re.sub(r"[\s-]+", "_", str(key).strip().lower())) in settings:
            raise ValueError(f"{name} is set twice. Keep one.")
        settings[name] = value
    return settings


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return _by_plain_name(self.construct_pairs(node, deep=True))
