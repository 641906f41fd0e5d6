"""Where a key lives: the partition that Kafka's Java client chooses."""

import struct
from functools import lru_cache

_SEED = 0x9747B28C
_MULTIPLIER = 0x5BD1E995
_32_BITS = 0xFFFFFFFF


@lru_cache(maxsize=65_536)
def home_partition(key: str, partitions: int) -> int:
    return (_murmur2(key.encode()) & 0x7FFFFFFF) % partitions


def _murmur2(data: bytes) -> int:
    """Austin Appleby's 32-bit MurmurHash2, with Kafka's seed."""
    tail_start = len(data) - len(data) % 4
    state = _SEED ^ len(data)
    for (word,) in struct.iter_unpack("<I", data[:tail_start]):
        mixed = _multiply(word)
        mixed ^= mixed >> 24
        state = _multiply(state) ^ _multiply(mixed)
    tail = data[tail_start:]
    if tail:
        state = _multiply(state ^ int.from_bytes(tail, "little"))
    state ^= state >> 13
    state = _multiply(state)
    return state ^ (state >> 15)


def _multiply(word: int) -> int:
    return (word * _MULTIPLIER) & _32_BITS
