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
# The axes to average, by the rank of the output: none, a transformer's patches, or a feature map
_POOLED_AXES = {2: (), 3: (1,), 4: (2, 3)}


class ImageExtractor(Extractor):
    """Takes paths, the bytes of image files, Pillow images or arrays of pixels."""

    method = "image/1"
    settings = ("config.json", "preprocessor_config.json")

    def read_folder(self, folder: str | Path) -> pa.Table:
        """Every image under it, as the columns `id`, its path there, and `embedding`.

        Hidden files and folders are skipped. Raises `BadInput` if there is no image.
        """
        paths = _image_paths(Path(folder))
        if not paths:
            raise BadInput(
                f"there are no images under {folder}; the formats read are {', '.join(_FORMATS)}"
            )
        ids = [path.as_posix().encode(errors="backslashreplace").decode() for path in paths]
        vectors = self.column(Path(folder) / path for path in paths)
        return pa.table({"id": ids, "embedding": vectors})

    def _set_up(self) -> Image.Image:
        self._preprocessing = self._read_preprocessing()
        return Image.new("RGB", self._preprocessing.size)

    def _read_preprocessing(self) -> "_Preprocessing":
        timm = self._read("config.json").get("pretrained_cfg")
        if timm:
            return _Preprocessing.of_timm(timm)
        transformers = self._read("preprocessor_config.json")
        if transformers:
            return _Preprocessing.of_transformers(transformers)
        raise BadInput(
            f"{self._folder} has no preprocessor_config.json, nor timm's config.json, "
            "to say how images are prepared"
        )

    def _prepare(self, item: Any) -> Floats | None:
        try:
            if isinstance(item, np.ndarray):
                item = Image.fromarray(item)
            if isinstance(item, Image.Image):
                return self._preprocessing.pixels(item)
            file = io.BytesIO(item) if isinstance(item, bytes) else Path(item)
            with Image.open(file, formats=_FORMATS) as image:
                return self._preprocessing.pixels(image)
        except Exception:  # a broken file fails in many ways, and spoils only its own row
            return None

    def _embed(self, prepared: Sequence[Floats]) -> Floats:
        features = self._run({self._session.get_inputs()[0].name: np.stack(prepared)})
        pooled: Floats = features.mean(axis=_POOLED_AXES[features.ndim])
        return pooled


def _image_paths(folder: Path) -> list[Path]:
    """Sorted, and relative to the folder."""
    formats = Image.registered_extensions()
    paths = []
    for found in folder.rglob("*"):
        path = found.relative_to(folder)
        is_hidden = any(part.startswith(".") for part in path.parts)
        if formats.get(path.suffix.lower()) in _FORMATS and not is_hidden:
            paths.append(path)
    return sorted(paths)


@dataclass(frozen=True)
class _Preprocessing:
    """How the model's own library prepares an image."""

    size: tuple[int, int]  # width, height
    crop: float | None  # the share of the shorter side to keep; None squeezes the whole image in
    resampling: Image.Resampling
    mean: Sequence[float]
    std: Sequence[float]

    @classmethod
    def of_timm(cls, config: dict[str, Any]) -> Self:
        _, height, width = config["input_size"]
        crop = None if config.get("crop_mode") == "squash" else config["crop_pct"]
        resampling = Image.Resampling[config["interpolation"].upper()]
        return cls((width, height), crop, resampling, config["mean"], config["std"])

    @classmethod
    def of_transformers(cls, config: dict[str, Any]) -> Self:
        size = _size(config["size"])
        crop = config.get("crop_pct")
        if config.get("do_center_crop"):
            cropped = _size(config["crop_size"])
            crop = min(cropped) / min(size)
            size = cropped
        resampling = Image.Resampling(config.get("resample", Image.Resampling.BILINEAR))
        if not config.get("do_normalize", True):
            return cls(size, crop, resampling, mean=[0], std=[1])
        return cls(size, crop, resampling, config["image_mean"], config["image_std"])

    def pixels(self, image: Image.Image) -> Floats:
        """The model's input, by channel, row and column."""
        image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):  # `convert` would clip 16-bit values at 255
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        image = image.convert("RGB")
        if self.crop:
            image = ImageOps.fit(image, self.size, self.resampling, bleed=(1 - self.crop) / 2)
        else:
            image = image.resize(self.size, self.resampling)
        normalised = (np.asarray(image) / 255 - self.mean) / self.std
        return np.asarray(normalised, np.float32).transpose(2, 0, 1)


def _size(size: int | dict[str, int]) -> tuple[int, int]:
    """Width and height, from any of the forms that transformers writes."""
    if isinstance(size, int):
        return size, size
    if "width" in size:
        return size["width"], size["height"]
    return size["shortest_edge"], size["shortest_edge"]
