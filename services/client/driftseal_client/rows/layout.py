"""What a monitor keeps of each response."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Layout:
    """What a monitor keeps. Anything else is dropped where it enters."""

    numeric: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    output: bool = True
    topk: bool = True
    embedding: bool = True
    embeddings: tuple[str, ...] = ()  # the named ones

    def covers(self, other: "Layout") -> bool:
        """Whether it keeps all that the other does."""
        return self.joined(other) == self

    def joined(self, other: "Layout") -> "Layout":
        """What either keeps."""
        return Layout(
            numeric=tuple(dict.fromkeys([*self.numeric, *other.numeric])),
            categorical=tuple(dict.fromkeys([*self.categorical, *other.categorical])),
            output=self.output or other.output,
            topk=self.topk or other.topk,
            embedding=self.embedding or other.embedding,
            embeddings=tuple(dict.fromkeys([*self.embeddings, *other.embeddings])),
        )
