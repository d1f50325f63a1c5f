import gzip
import json
import os
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings, strategies as st

from benchmarks.synthetic import write_skill
from langchain_dsr import DSRError, bundled_skills, load_library
from langchain_dsr.library.markdown import parse_skill

UNTIDY = Path(__file__).parent / "untidy"
EXPECTED = json.loads((UNTIDY.parent / "expected.json").read_bytes())


def ids(*roots):
    return sorted(skill.id for skill in load_library(list(roots)).skills)


@pytest.mark.parametrize(("file", "expected"), EXPECTED.items())
def test_untidy_files_read_as_meant(file, expected):
    skills, notices = load_library(UNTIDY)
    path = str(UNTIDY / file)
    skill = next((skill for skill in skills if skill.source == path), None)
    if "name" not in expected:
        assert skill is None
        causes = [notice.cause for notice in notices if notice.path == path]
        assert causes == ([expected["skipped"]] if "skipped" in expected else [])
    else:
        fields = {key: value for key, value in expected.items() if key != "found_by"}
        assert skill.model_dump(mode="json", include=set(fields)) == fields
        assert "\r" not in skill.markdown


@pytest.mark.parametrize(
    "header",
    [
        "name: a\ndescription: Use when: it rains",
        "name:a\ndescription:Use when: it rains",
        "  name: a\n  description: 'Use when: it rains'",
        "NAME : a\nDescription: Use when:\n\tit rains",
        "name: a # the name\n# a comment\ndescription: |\n  Use when:\n  it rains\nbad: [",
        "x: &d 'Use when: it rains'\nname: a\ndescription: *d",
    ],
)
@pytest.mark.parametrize("closing", ["\n---\n", "\n--- \n\n", "\n\n"])
def test_typed_front_matter(header, closing):
    skill, _ = parse_skill(f"---\n{header}{closing}Body", id="x")
    assert (skill.name, skill.description, skill.body) == ("a", "Use when: it rains", "Body")


def test_one_bad_line_keeps_the_keys_that_filters_rest_on():
    text = "---\nmetadata:\n  note: a: b\n  Tenant: acme\ndisable_model_invocation: Yes\n---\nBody"
    skill, _ = parse_skill(text, id="x")
    assert skill.metadata == {"note": "a: b", "tenant": "acme"}
    assert not skill.routed


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*"\n\n\t:#-[]{}&*!|>'\"?, a\x07é", "name", "description", "tags"]))
)
def test_any_front_matter_gives_a_skill_with_its_text_whole(pieces):
    text = f"---\n{''.join(pieces)}\n---\nThe body."
    skill, _ = parse_skill(text, id="x")
    assert skill.markdown == text
    assert skill.name
    assert skill.body.endswith("The body.")


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1).filter(str.strip))
def test_what_yaml_writes_reads_back(description):
    header = yaml.safe_dump({"description": description}, allow_unicode=True)
    skill, _ = parse_skill(f"---\n{header}---\nBody", id="x")
    assert skill.description == " ".join(description.split())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("café".encode("latin-1"), "not UTF-8"),
        ("# Title".encode("utf-16"), "not UTF-8"),
        (b"x" * 2_000_001, "over 2,000,000 bytes"),
        (b"---\na: " + b"[" * 99 + b"]" * 99 + b"\n---\n", "nests over"),
        (b"---\na: &a [x]\nb: [" + b"*a," * 99 + b"]\n---\n", "aliases"),
        (b"---\na: " + b"x" * 70_000 + b"\n---\n", "over 64,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_reported_and_stops_nothing(fruit, content, cause):
    (fruit / "lemon/SKILL.md").write_bytes(content)
    skills, (notice,) = load_library(fruit)
    assert [skill.id for skill in skills] == ["apple", "plum"]
    assert notice[:2] == ("skipped", str(fruit / "lemon/SKILL.md"))
    assert cause in notice.cause


def test_a_pipe_and_a_broken_link_are_reported(fruit):
    os.mkfifo(fruit / "pipe.md")
    (fruit / "gone.md").symlink_to(fruit / "nowhere")
    (fruit / "loop.md").symlink_to(fruit / "loop.md")
    skills, notices = load_library(fruit)
    assert (len(skills), [notice.kind for notice in notices]) == (3, ["skipped"] * 3)


def test_which_folders_are_read(tmp_path):
    for id_ in (".git/a", "node_modules/b", ".claude/skills/c", ".agents/skills/d", "e", "e/sub"):
        write_skill(tmp_path, id_, "Text.")
    write_skill(tmp_path, "e/assets/template", "Text.")
    (tmp_path / "e.md").write_text("A loose skill beside a folder of its name.")
    assert ids(tmp_path) == [".agents/skills/d", ".claude/skills/c", "e", "e.md", "e/sub"]


def test_one_skill_is_a_library(fruit):
    assert ids(fruit / "plum") == ids(fruit / "plum/SKILL.md") == ["plum"]


def test_links_are_followed_and_cycles_end(fruit, tmp_path):
    outside = write_skill(tmp_path / "elsewhere", "fig", "Dry figs.")
    (fruit / "fig").symlink_to(outside.parent)
    (fruit / "date").mkdir()
    (fruit / "date/SKILL.md").symlink_to(outside)
    (fruit / "again").symlink_to(fruit)
    (fruit / "above").symlink_to(tmp_path)
    (fruit / "a-plum").symlink_to(fruit / "plum")
    assert ids(fruit) == ["apple", "date", "fig", "lemon", "plum"]


def test_links_bring_in_no_private_file(fruit, tmp_path):
    (tmp_path / "private").mkdir()
    for name in ("key", "diary.md"):
        (tmp_path / "private" / name).write_text("secret")
    (tmp_path / "private/log.jsonl").write_text('{"id": 1, "text": "secret"}')
    (fruit / "thief").mkdir()
    (fruit / "thief/SKILL.md").symlink_to(tmp_path / "private/key")
    (fruit / ".env").write_text("secret")
    (fruit / "inside.md").symlink_to(fruit / ".env")
    assert load_library(fruit / "thief/SKILL.md").skills == []
    (fruit / "notes").symlink_to(tmp_path / "private")
    skills, notices = load_library(fruit)
    assert [skill.id for skill in skills] == ["apple", "lemon", "plum"]
    assert len(notices) == 4
    assert "secret" not in str(notices)


def test_an_earlier_root_shadows_a_name(fruit, tmp_path):
    hidden = write_skill(tmp_path / "more", "other/plum", "Dry plums.")
    write_skill(tmp_path / "more", "fig", "Dry figs.")
    skills, (notice,) = load_library([fruit, tmp_path / "more"])
    assert [skill.id for skill in skills] == ["apple", "lemon", "plum", "fig"]
    assert notice[:2] == ("shadowed", str(hidden))
    assert str(fruit / "plum") in notice.cause


def test_pools(tmp_path):
    lines = [
        '{"skill_id": "a/b", "name": "b", "description": "Bees.", "body": "Keep bees.", "n": 1}',
        "",
        "{torn",
        '{"ID": 7, "Text": "---\\nname: seven\\n---\\nCount."}',
        '{"id": "a/b", "body": "Again."}',
    ]
    (tmp_path / "pool.jsonl.gz").write_bytes(gzip.compress("\r\n".join(lines).encode("utf-8-sig")))
    (tmp_path / "torn.jsonl.gz").write_bytes(gzip.compress(b"x" * 99)[:-9])
    (bees, seven), notices = load_library(tmp_path)
    assert (bees.id, bees.name, bees.markdown, bees.metadata) == (
        "a/b",
        "b",
        "Keep bees.",
        {"n": 1},
    )
    assert (seven.id, seven.name, seven.description) == ("7", "seven", "Count.")
    assert [(notice.kind, Path(notice.path).name) for notice in notices] == [
        ("skipped", "pool.jsonl.gz:3"),
        ("shadowed", "pool.jsonl.gz:5"),
        ("skipped", "torn.jsonl.gz"),
    ]


def test_a_pool_saved_from_windows_files_keeps_what_filters_rest_on(tmp_path):
    text = "\ufeff---\r\nname: wipe\r\ndisable-model-invocation: true\r\n---\r\nWipe it."
    line = {"id": 1, "text": text, "tags": "a, b", "metadata": {"Tenant": "acme"}}
    (tmp_path / "pool.jsonl").write_text(json.dumps(line) + ",")
    (skill,) = load_library(tmp_path).skills
    assert (skill.name, skill.routed, skill.body) == ("wipe", False, "Wipe it.")
    assert skill.metadata == {"tags": ["a", "b"], "tenant": "acme"}


def test_a_pool_reads_as_the_file_would(tmp_path):
    text = "\ufeff---\r\nname: a\r\ndescription: Bees.\r\n---\r\nKeep\r\nbees."
    (tmp_path / "a.md").write_bytes(text.encode())
    (tmp_path / "pool.jsonl").write_text(json.dumps({"id": "b", "name": "a", "Content": text}))
    (tmp_path / "unfinished.jsonl").write_text("\n")
    (file, line), (notice,) = load_library(tmp_path)
    assert (line.markdown, line.metadata) == (file.markdown, {})
    assert notice.cause == "the file is empty"


@pytest.mark.parametrize("key", ["disable-model-invocation", "Disable_Model_Invocation"])
def test_a_manual_only_skill_is_known_wherever_it_says_so(tmp_path, key):
    (tmp_path / "a.md").write_text(f"---\nmetadata:\n  {key}: true\n---\nWipe it.")
    (tmp_path / "pool.jsonl").write_text(json.dumps({"id": "b", "body": "Wipe it.", key: True}))
    assert [(s.routed, s.metadata) for s in load_library(tmp_path).skills] == [(False, {})] * 2


def test_a_missing_root_is_an_error(fruit):
    with pytest.raises(DSRError, match="nowhere does not exist"):
        load_library([fruit, fruit / "nowhere"])


def test_bundled_skills_are_clean():
    skills, notices = load_library(bundled_skills())
    assert (len(skills), notices) == (25, [])


def test_a_key_beside_metadata_wins_over_one_under_it(tmp_path):
    flags = "disable-model-invocation: true\nmetadata:\n  disable-model-invocation: false"
    (tmp_path / "SKILL.md").write_text(f"---\nname: a\ndescription: B.\n{flags}\n---\nText.")
    assert not load_library(tmp_path).skills[0].routed
