"""Turn a rendered image into visual tokens, fewer as it shrinks, for each family of models."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, partial
from hashlib import blake2b
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image


class Patch(NamedTuple):
    """One visual token.

    Attributes:
        features: Returns the embeddings of the whole image. The encoder runs on the first call.
        number: This token's row in them.
        row: With `column`, its offset in a model whose positions have three axes.
        advance: How far the position moves on after it.
    """

    features: Callable[[], torch.Tensor]
    number: int
    row: int = 0
    column: int = 0
    advance: int = 1


class Picture(NamedTuple):
    """What takes the place of the image token in a prompt.

    Each patch has a negative token of its own, so that only equal images share a prefix.
    """

    tokens: list[int]
    patches: dict[int, Patch]


class Vision(ABC):
    """The frozen image encoder of a model."""

    position_axes = 1

    def __init__(self, model: Any, tokenizer: Any, image_processor: Any) -> None:
        self._model = model
        self._tokenizer = tokenizer
        self._processor = image_processor

    def look(self, image: Image.Image) -> Picture:
        """Lay the image out as tokens. That is cheap: the encoder waits until they are used."""
        digest = int.from_bytes(blake2b(image.tobytes(), digest_size=8).digest())
        picture = Picture([], {})
        for item in self._lay_out(image):
            if isinstance(item, Patch):
                token = -1 - (digest << 24 | item.number)
                picture.patches[token] = item
            picture.tokens.append(token if isinstance(item, Patch) else item)
        return picture

    @abstractmethod
    def _lay_out(self, image: Image.Image) -> list[int | Patch]: ...

    @torch.no_grad()
    def _encode(self, images: list[Image.Image], **options: Any) -> torch.Tensor:
        inputs = self._processor(images=images, return_tensors="pt", do_resize=False, **options)
        output = self._model.get_image_features(**inputs.to(self._model.device), return_dict=True)
        return torch.cat(list(output.pooler_output))


class TiledVision(Vision):
    """SmolVLM and Idefics3, which read square tiles of one size at a fixed cost each.

    Their own processor stretches any image over as many tiles as before, so shrinking it would
    save nothing. Here it keeps its size and flows over the tiles in columns, like a newspaper.
    """

    def tiles(self, image: Image.Image) -> list[Image.Image]:
        """The images that the encoder sees."""
        side = self._model.config.vision_config.image_size
        if image.width > side:
            image = image.resize((side, ceil(image.height * side / image.width)))
        brightness = np.asarray(image.convert("L")).mean(axis=1)
        tiles: list[Image.Image] = []
        top, left = 0, side
        while top < image.height:
            bottom = min(top + side, image.height)
            if bottom < image.height:  # cut between two lines of text
                bottom -= int(brightness[bottom : bottom - side // 16 : -1].argmax())
            if left + image.width > side:
                tiles.append(Image.new("RGB", (side, side), "white"))
                left = 0
            tiles[-1].paste(image.crop((0, top, image.width, bottom)), (left, 0))
            top, left = bottom, left + image.width
        return tiles

    def _lay_out(self, image: Image.Image) -> list[int | Patch]:
        tiles, each = self.tiles(image), self._model.model.image_seq_len
        features = cache(partial(self._encode, tiles, do_image_splitting=False))
        edge = "<fake_token_around_image>"
        before, after = (
            self._tokenizer.encode(text, add_special_tokens=False)
            for text in (f"{edge}<global-img>", edge)
        )
        return [
            item
            for first in range(0, len(tiles) * each, each)
            for item in (*before, *(Patch(features, first + n) for n in range(each)), *after)
        ]


class GridVision(Vision):
    """Qwen2-VL and Qwen2.5-VL, which read an image of any size as a grid of cells."""

    position_axes = 3

    def _lay_out(self, image: Image.Image) -> list[int | Patch]:
        cell = self._processor.patch_size * self._processor.merge_size
        rows, columns = ceil(image.height / cell), ceil(image.width / cell)
        padded = Image.new("RGB", (columns * cell, rows * cell), "white")
        padded.paste(image)
        features = cache(partial(self._encode, [padded]))
        patches = [Patch(features, n, n // columns, n % columns, 0) for n in range(rows * columns)]
        return [*patches[:-1], patches[-1]._replace(advance=max(rows, columns))]


VISION_FAMILIES: dict[str, type[Vision]] = {
    "idefics3": TiledVision,
    "smolvlm": TiledVision,
    "qwen2_vl": GridVision,
    "qwen2_5_vl": GridVision,
}
