"""Pooled features from an image model."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from PIL import Image, ImageOps

from driftseal.contracts.errors import BadInput
from driftseal.producer.extractors.extractor import Extractor, Floats

_FORMATS = ("BMP", "GIF", "JPEG", "PNG", "PPM", "TIFF", "WEBP")


class ImageExtractor(Extractor):
    """Takes paths, the bytes of image files, Pillow images or arrays of pixels."""

    method = "image/1"
    settings = ("config.json", "preprocessor_config.json")

    def read_folder(self, folder: str | Path) -> pa.Table:
        """Every image under it, as the columns `id`, its path there, and `embedding`."""
        suffixes = {
            suffix for suffix, kind in Image.registered_extensions().items() if kind in _FORMATS
        }
        found = (
            path.relative_to(folder)
            for path in Path(folder).rglob("*")
            if path.suffix.lower() in suffixes
        )
        paths = sorted(
            path for path in found if not any(part.startswith(".") for part in path.parts)
        )
        if not paths:
            raise BadInput(
                f"there are no images under {folder}; the formats read are {', '.join(_FORMATS)}"
            )
        ids = [path.as_posix().encode(errors="backslashreplace").decode() for path in paths]
        return pa.table(
            {"id": ids, "embedding": self.column(Path(folder) / path for path in paths)}
        )

    def _set_up(self) -> Image.Image:
        if timm := self._read("config.json").get("pretrained_cfg"):
            self._recipe = _Recipe.of_timm(timm)
        elif transformers := self._read("preprocessor_config.json"):
            self._recipe = _Recipe.of_transformers(transformers)
        else:
            raise BadInput(
                f"{self._folder} has no preprocessor_config.json, nor timm's config.json, to prepare images"
            )
        return Image.new("RGB", self._recipe.size)

    def _prepare(self, item: Any) -> Floats | None:
        try:
            if isinstance(item, np.ndarray | Image.Image):
                return self._recipe.pixels(
                    Image.fromarray(item) if isinstance(item, np.ndarray) else item
                )
            with Image.open(
                io.BytesIO(item) if isinstance(item, bytes) else Path(item), formats=_FORMATS
            ) as image:
                return self._recipe.pixels(image)
        except Exception:  # a broken file fails in many ways, and spoils only its own row
            return None

    def _embed(self, prepared: Sequence[Floats]) -> Floats:
        features = self._run({self._session.get_inputs()[0].name: np.stack(prepared)})
        # A mean over the places of a feature map, or over a transformer's patches.
        pooled: Floats = features.mean(axis={2: (), 3: (1,), 4: (2, 3)}[features.ndim])
        return pooled


@dataclass(frozen=True)
class _Recipe:
    """How the model's own library prepares an image."""

    size: tuple[int, int]  # width, height
    crop: (
        float | None
    )  # the share of the shorter side that is kept; None squeezes the whole image in
    resampling: Image.Resampling
    mean: Sequence[float]
    spread: Sequence[float]

    @classmethod
    def of_timm(cls, config: dict[str, Any]) -> Self:
        _, height, width = config["input_size"]
        crop = None if config.get("crop_mode") == "squash" else config["crop_pct"]
        return cls(
            (width, height),
            crop,
            Image.Resampling[config["interpolation"].upper()],
            config["mean"],
            config["std"],
        )

    @classmethod
    def of_transformers(cls, config: dict[str, Any]) -> Self:
        resized = _size(config["size"])
        size = _size(config["crop_size"]) if config.get("do_center_crop") else resized
        crop = min(size) / min(resized) if config.get("do_center_crop") else config.get("crop_pct")
        mean, spread = (
            (config["image_mean"], config["image_std"])
            if config.get("do_normalize", True)
            else ([0], [1])
        )
        return cls(size, crop, Image.Resampling(config.get("resample", 2)), mean, spread)

    def pixels(self, image: Image.Image) -> Floats:
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):  # converting would cut it off at 255
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        if self.crop:
            fitted = ImageOps.fit(
                image.convert("RGB"), self.size, self.resampling, bleed=(1 - self.crop) / 2
            )
        else:
            fitted = image.convert("RGB").resize(self.size, self.resampling)
        return np.asarray(
            (np.asarray(fitted) / 255 - self.mean) / self.spread, np.float32
        ).transpose(2, 0, 1)


def _size(size: int | dict[str, int]) -> tuple[int, int]:
    if isinstance(size, int):
        return size, size
    return (
        (size["width"], size["height"])
        if "width" in size
        else (size["shortest_edge"], size["shortest_edge"])
    )
