"""What a training run may be told."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from langchain_dsr.errors import DSRError, suggest

Method = Literal["distill", "skill0", "always_on", "grpo"]

# A checkpoint may move to a machine where these differ.
MACHINE_SETTINGS = {"batch_tokens", "device", "bf16"}


class _Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **settings: Any) -> None:
        try:
            super().__init__(**settings)
        except ValidationError as error:
            first = error.errors()[0]
            if isinstance(nested := first.get("ctx", {}).get("error"), DSRError):
                raise nested from None
            name = ".".join(map(str, first["loc"]))
            if first["type"] == "extra_forbidden":
                hint = suggest(name, type(self).model_fields)
                raise DSRError(f"There is no training setting {name!r}.{hint}") from None
            raise DSRError(
                f"The training setting {name}={first['input']!r} is wrong. {first['msg']}."
            ) from None


class Rendering(_Options):
    """What goes into the image that a vision-language model reads, and how it is drawn.

    Attributes:
        skills: Draw the skills. If false they stay text.
        history: Draw the earlier steps. If false they stay text.
        width: Of the image before compression, in pixels.
        font_size: In pixels.
        font: A font file, for scripts that DejaVu Sans Mono lacks.
    """

    skills: bool = True
    history: bool = True
    width: int = Field(392, ge=112, le=2048)
    font_size: int = Field(10, ge=6, le=48)
    font: str | None = None


class Skill0Config(_Options):
    """The settings of a `Skill0Trainer`.

    Attributes:
        method: `distill` is SKILL0, plus training on successes with the skills removed. `skill0`
            is the published method alone. `always_on` never withdraws skills, `grpo` never
            shows them.
        updates: How many batches of rollouts to learn from.
        tasks_per_update: Tasks in a batch, over all processes.
        group_size: Rollouts per task, G.
        stages: Stages of the curriculum, N_S. The last has no skills.
        validate_every: Updates between validations, d. Each one also saves a checkpoint.
        internalized_at: The success without a skill that is needed to call it internalized.
        warm_start_epochs: Passes over the demonstrations, if any, before the first rollout.
        max_steps: An episode that is not done after this many steps has failed.
        max_new_tokens: The longest reply.
        stop: Strings that end a reply, such as a line break.
        temperature: Of sampling. Validation is greedy.
        lora_rank: 0 trains the full weights.
        learning_rate: By default 2e-4 for LoRA and 1e-6 for full weights.
        cooldown: The share of the run, at its end, over which the learning rate falls to zero.
        passes: Optimizer steps on each batch of rollouts.
        clip: The epsilon of the clipped objective.
        kl: The beta of the penalty for leaving the starting model.
        compression_weight: The lambda of the `ln c` reward.
        invalid_penalty: Taken off a step that the environment calls invalid.
        rendering: Feed the context as an image. Needs a vision-language model.
        batch_tokens: Tokens in one forward pass, on top of one whole sequence. It bounds memory.
            By default 512 on a CPU and 4,096 elsewhere.
        device: By default CUDA, MPS or the CPU, whichever is there first.
        bf16: By default, where the hardware computes in it.
    """

    method: Method = "distill"
    updates: int = Field(60, ge=1)
    tasks_per_update: int = Field(8, ge=1)
    group_size: int = Field(8, ge=2)
    stages: int = Field(3, ge=2)
    validate_every: int = Field(10, ge=1)
    internalized_at: float = Field(0.9, gt=0, le=1)
    warm_start_epochs: int = Field(3, ge=0)
    max_steps: int = Field(30, ge=1)
    max_new_tokens: int = Field(256, ge=1)
    stop: tuple[str, ...] = ()
    temperature: float = Field(1.0, gt=0)
    lora_rank: int = Field(16, ge=0)
    learning_rate: float | None = Field(None, gt=0)
    cooldown: float = Field(0.0, ge=0, le=1)
    passes: int = Field(1, ge=1)
    clip: float = Field(0.2, gt=0, lt=1)
    kl: float = Field(0.0, ge=0)
    compression_weight: float = Field(0.01, ge=0)
    invalid_penalty: float = Field(0.1, ge=0)
    rendering: Rendering | None = None
    batch_tokens: int | None = Field(None, ge=1)
    device: str | None = None
    bf16: bool | None = None
    seed: int = 0

    @field_validator("method", mode="before")
    @classmethod
    def _in_any_case(cls, method: Any) -> Any:
        return str(method).lower()

    @field_validator("stop", mode="before")
    @classmethod
    def _one_or_several(cls, stop: Any) -> Any:
        return (stop,) if isinstance(stop, str) else stop

    @field_validator("rendering", mode="before")
    @classmethod
    def _on_or_off(cls, rendering: Any) -> Any:
        return {True: {}, False: None}[rendering] if isinstance(rendering, bool) else rendering
