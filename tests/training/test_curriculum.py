import pytest
from training_toys import toy_config

from langchain_dsr.errors import DSRError
from langchain_dsr.library import load_library
from langchain_dsr.training import Task
from langchain_dsr.training.batches import batch_of
from langchain_dsr.training.curriculum import active_skills, select_skills, skill_budget
from langchain_dsr.training.tasks import SkillBank
from langchain_dsr.training.validation import Evaluation, SkillScore

HELPFULNESS = {"t/a": 0.1, "t/b": 0.6, "t/c": 0.0, "t/d": -0.2, "t/e": 0.3, "t/general": -0.1}


@pytest.fixture
def library(tmp_path):
    for name in ("kitchen/general", "kitchen/heat", "kitchen/cool", "web/general", "web/find"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.md").write_text(f"About {name}.")
    return load_library(tmp_path).skills


def test_the_budget_is_the_papers():
    assert [skill_budget(6, stage, 3) for stage in (1, 2, 3)] == [6, 3, 0]
    assert [skill_budget(5, stage, 3) for stage in (1, 2, 3)] == [5, 3, 0]


def test_skills_are_filtered_ranked_and_cut_with_the_general_one_pinned():
    assert select_skills(HELPFULNESS, 6) == ["t/general", "t/b", "t/e", "t/a"]
    assert select_skills(HELPFULNESS, 2) == ["t/general", "t/b"]
    assert select_skills(HELPFULNESS, 0) == []


@pytest.mark.parametrize(
    ("method", "counts"),
    [
        ("distill", [4, 4, 3, 3, 0, 0]),
        ("skill0", [4, 4, 3, 3, 0, 0]),
        ("always_on", [6] * 6),
        ("grpo", [0] * 6),
    ],
)
def test_each_method_has_its_schedule(method, counts):
    config = toy_config(method=method, updates=6)
    assert [len(active_skills(config, n, HELPFULNESS)) for n in range(1, 7)] == counts


def test_groups_come_from_the_folder_layout(library):
    task = Task(instruction="Warm the soup.", skills=("kitchen/heat",))
    assert list(SkillBank(library, [task]).skills) == ["kitchen/general", "kitchen/heat"]


def test_a_mistyped_skill_is_refused_with_a_suggestion(library):
    with pytest.raises(DSRError, match="Did you mean 'kitchen/heat'"):
        SkillBank(library, [Task(instruction="Warm it.", skills=("kitchen/heet",))])


@pytest.mark.parametrize(
    ("with_", "without", "errors", "listed"),
    [
        (1.0, 1.0, 0, True),
        (0.8, 0.9, 0, True),
        (1.0, 0.9, 0, False),  # it still helps
        (0.0, 0.0, 0, False),  # it does not help, but nothing was learnt
        (0.9, 0.9, 1, False),  # the measurement is in doubt
    ],
)
def test_the_manifest_lists_only_what_was_shown_to_be_learnt(
    library, with_, without, errors, listed
):
    bank = SkillBank(library, [Task(instruction="Find it.", skills=("web/find",))])
    score = SkillScore(tasks=10, success_with=with_, success_without=without, errors=errors)
    manifest = Evaluation.model_construct(skills={"web/find": score}).manifest(bank, "m", 0.9)
    assert manifest.hashes == ({bank.skills["web/find"].content_hash} if listed else set())


def test_each_pass_meets_every_task_and_each_batch_mixes_the_kinds():
    kinds = list("aaaabbbbcccc")
    batches = [list(batch_of(kinds, number, 3, seed=5).values()) for number in range(1, 9)]
    assert all(sorted(kinds[index] for index in batch) == list("abc") for batch in batches)
    first, second = ([i for batch in lap for i in batch] for lap in (batches[:4], batches[4:]))
    assert sorted(first) == sorted(second) == list(range(12))
    assert first != second
