"""Rows of vectors: which are usable, and an order for them that their content decides."""

import hashlib
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.floating[Any]]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

_BLOCK_VALUES = 2**20


class Rows(Protocol):
    """A matrix, or something that gives its rows as one on demand. Read it in `blocks`."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice | Indices | Mask, /) -> NDArray[Any]: ...


def as_matrix(values: ArrayLike, name: str, dimensions: int | None = None) -> Matrix:
    """One vector a row, in float32 unless it came in more. A flat array is one dimension.

    Raises `ValueError`, which calls the values `name`, for any other shape or type.
    """
    matrix = np.asarray(values)
    if matrix.dtype.kind not in "fiub" or matrix.ndim not in (1, 2) or not matrix.size:
        raise ValueError(
            f"the {name} must be rows of numbers, "
            f"not an array of {matrix.dtype} and shape {matrix.shape}"
        )
    matrix = matrix.reshape(len(matrix), -1)
    if dimensions not in (None, matrix.shape[1]):
        raise ValueError(
            f"the {name} has {matrix.shape[1]} dimensions, and the reference has {dimensions}"
        )
    return matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False)


def blocks(matrix: Rows) -> Iterator[slice]:
    """Runs of rows small enough that a copy of one costs little memory."""
    step = max(1, _BLOCK_VALUES // max(1, matrix.shape[1]))
    return (slice(start, start + step) for start in range(0, max(1, len(matrix)), step))


def lengths(matrix: Matrix) -> Doubles:
    """Each row's Euclidean norm. Not finite for a row that holds NaN or infinity."""
    norms: Doubles = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
    return norms


def unit(matrix: Matrix) -> Floats:
    """Each row scaled to length 1."""
    scaled = np.empty(matrix.shape, np.float32)
    np.divide(matrix, lengths(matrix)[:, None], out=scaled, casting="same_kind")
    return scaled


def finite_rows(matrix: Matrix, name: str) -> Matrix:
    """The rows without NaN or infinity. Raises `ValueError` if there are fewer than 2."""
    is_finite = np.isfinite(matrix)
    if not is_finite.all():
        matrix = matrix[is_finite.all(axis=1)]
    if len(matrix) < 2:
        raise ValueError(f"the {name} has {len(matrix)} rows without NaN or infinity, and needs 2")
    return matrix


def fingerprints(matrix: Rows) -> NDArray[np.uint64]:
    """A fast hash of each row, which equal rows share. It is not cryptographic."""
    hashes = []
    for block in blocks(matrix):
        words = np.ascontiguousarray(matrix[block]).view(np.uint32)
        multipliers = np.random.PCG64(0).random_raw(words.shape[1]) | np.uint64(1)
        hashes.append(words @ multipliers)
    return np.concatenate(hashes)


def seeded_by(keys: NDArray[np.uint64]) -> np.random.PCG64:
    """A source of random bits that depends on these fingerprints, but not on their order.

    Its raw stream, unlike a Generator's, is the same in every version of NumPy.
    """
    digest = hashlib.sha256(np.sort(keys).astype("<u8").tobytes()).digest()
    return np.random.PCG64(int.from_bytes(digest))


def shuffle(keys: NDArray[np.uint64]) -> Indices:
    """A random order for the rows with these fingerprints, whatever order they came in.

    Its first rows are a fair sample, copies included.
    """
    by_content = np.argsort(keys, kind="stable")
    permutation = np.argsort(seeded_by(keys).random_raw(len(keys)), kind="stable")
    return by_content[permutation]
