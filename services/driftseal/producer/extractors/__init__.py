"""Text and images become vectors where they are served, so that neither leaves the process."""

from driftseal.contracts.errors import BadInput

try:
    from driftseal.producer.extractors.images import ImageExtractor
    from driftseal.producer.extractors.text import TextExtractor
except ModuleNotFoundError as error:
    raise BadInput(
        f"extractors need {error.name}: install Driftseal with its `extractors` extra"
    ) from None

__all__ = ["ImageExtractor", "TextExtractor"]
