import pytest

from langchain_dsr.errors import DSRError
from langchain_dsr.training import Skill0Config
from langchain_dsr.training.settings_file import read_settings

WANTED = Skill0Config(method="skill0", learning_rate=0.001, stop=("中",), rendering={})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "method: skill0\nlearning_rate: 0.001\nstop: [中]\nrendering: {Width: 392}\n"),
        ("a.yml", "Rendering: on\r\n\r\nLearning Rate: 1e-3\r\nSTOP: 中\r\nmethod: SKILL0"),
        (
            "a.JSON",
            '{\r\n\t"Learning-Rate": 1e-3,\r\n\t"stop": ["中"],'
            '\r\n\t"method": "skill0",\r\n\t"rendering": true\r\n}',
        ),
    ],
)
def test_settings_read_the_same_however_they_are_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert Skill0Config(**read_settings(tmp_path / name)) == WANTED


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", "seed: 1\nseed: 2", "seed is set twice"),
        ("a.json", '{"seed": 1, "Seed": 2}', "seed is set twice"),
        ("a.yaml", "rendering:\n\twidth: 400", "line 2"),
        ("a.yaml", "- seed", "settings by name"),
    ],
)
def test_an_ambiguous_file_is_refused_with_the_cause(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(DSRError, match=cause):
        read_settings(tmp_path / name)
