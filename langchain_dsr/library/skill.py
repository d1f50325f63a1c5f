"""A skill, and a notice about the file that it came from."""

from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

SKILL_FILE = "skill.md"  # matched in any case


class Skill(BaseModel):
    """One piece of know-how.

    Attributes:
        id: The skill's folder relative to its library, such as `finance/reconcile`.
        header: The front matter as it was written, fences included.
        body: The markdown after the front matter.
        source: The file that it was read from.
        routed: False when only the user may ask for it (`disable-model-invocation`).
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    name: str
    description: str = ""
    header: str = ""
    body: str = ""
    source: str = ""
    metadata: dict[str, Any] = Field(default_factory=dict)
    allowed_tools: tuple[str, ...] = ()
    routed: bool = True

    @property
    def markdown(self) -> str:
        """The whole text, front matter included."""
        return self.header + self.body

    @property
    def content_hash(self) -> str:
        """Changes when what a model would read changes, and not when the file moves."""
        return sha256("\0".join((self.name, self.description, self.body)).encode()).hexdigest()[:32]

    @property
    def folder(self) -> Path | None:
        """Where its bundled files lie. Only a SKILL.md has any."""
        path = Path(self.source)
        return path.parent if path.name.lower() == SKILL_FILE and path.is_file() else None

    @property
    def fields(self) -> dict[str, Any]:
        """What a filter sees, and what a retrieved document carries as metadata."""
        own = {"name": self.name, "description": self.description, "source": self.source}
        return self.metadata | own


class Notice(NamedTuple):
    """What happened to a file that did not load as it was written."""

    kind: Literal["repaired", "skipped", "shadowed"]
    path: str
    cause: str
