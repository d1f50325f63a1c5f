import pytest

from langchain_dsr.agent import InternalizedSkill, SkillManifest
from langchain_dsr.errors import DSRError

MANIFEST = SkillManifest(model="tiny", skills=[InternalizedSkill(id="a", hash="0f")])


@pytest.mark.parametrize("name", ["checkpoint", "checkpoint-1.5", "learnt.json"])
def test_it_loads_from_where_it_was_saved(tmp_path, name):
    file = MANIFEST.save(tmp_path / name)
    assert SkillManifest.load(tmp_path / name) == SkillManifest.load(file) == MANIFEST


def test_version_1_as_windows_saves_it(tmp_path):
    text = '{"skills": [{"hash": "0f", "id": "a"}],\r\n"version": 1, "model": "tiny"}\r\n'
    (tmp_path / "m.json").write_text(text, "utf-8-sig")
    assert SkillManifest.load(tmp_path / "m.json") == MANIFEST


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"version": 2, "skills": []}', "version"), ("{}", "skills"), ("{", "JSON")],
)
def test_another_file_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(DSRError, match=cause):
        SkillManifest.load(tmp_path / "m.json")
