"""The skills that a trained model no longer needs."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from langchain_dsr.errors import DSRError, cause_of

MANIFEST_FILE = "skill-manifest.json"


class InternalizedSkill(BaseModel):
    """One skill, and the validation that showed it was learnt.

    Attributes:
        hash: Its `Skill.content_hash`. Only this is matched, so a skill that moves stays
            internalized, and one that is edited is loaded again.
    """

    model_config = ConfigDict(frozen=True)

    id: str
    hash: str
    success_with: float | None = None
    success_without: float | None = None


class SkillManifest(BaseModel):
    """What `internalized=` takes. It lies in a checkpoint's folder as `skill-manifest.json`."""

    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    model: str = ""
    skills: list[InternalizedSkill]

    @property
    def hashes(self) -> frozenset[str]:
        """The content hashes of the skills to leave out."""
        return frozenset(skill.hash for skill in self.skills)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a manifest file, or the one in a checkpoint's folder."""
        file = _file_at(path)
        try:
            return cls.model_validate_json(file.read_text("utf-8-sig"))
        except OSError as error:
            raise DSRError(
                f"The manifest {file} cannot be read: {error.strerror}. "
                f"Pass a trained checkpoint's folder, or its {MANIFEST_FILE}."
            ) from error
        except UnicodeDecodeError as error:
            raise DSRError(f"The manifest {file} is not UTF-8 text. Save it as UTF-8.") from error
        except ValidationError as error:
            raise DSRError(
                f"{file} is not a skill manifest that this release reads ({cause_of(error)}). "
                "Pass the file that training wrote, or upgrade langchain-dsr."
            ) from error

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write it, all or nothing, to a .json file or into a folder. Return the file."""
        file = _file_at(path)
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".{file.name}.{os.getpid()}")
        draft.write_text(self.model_dump_json(indent=2) + "\n", "utf-8")
        return draft.replace(file)


def _file_at(given: str | os.PathLike[str]) -> Path:
    path = Path(given).expanduser()
    return path if path.is_file() or path.suffix.lower() == ".json" else path / MANIFEST_FILE
