"""The shifts of Rabanser, Günnemann and Lipton, "Failing Loudly" (NeurIPS 2019), on MNIST: the
share detected at 5%.

The paper averages MNIST with CIFAR-10, and its best row is KS on a classifier's softmax outputs.
Here only MNIST's test digits are used, the vectors are raw pixels, and the probabilities come from
a network with one hidden layer. One of the 30 shifted windows is worth 0.03.

Run as `python -m tests.benchmarks.failing_loudly [REPEATS]`.
"""

import gzip
import json
import sys
from collections import defaultdict
from functools import partial

import numpy as np
from scipy.ndimage import affine_transform
from scipy.special import softmax

import driftseal
from tests.support.machine import SHARED

PAPER = {100: 0.47, 1_000: 0.70}  # its best row: KS on a classifier's softmax outputs
SHARES = (0.1, 0.5, 1.0)
TRAINED_ROWS, POOL_ROWS = 4_000, 3_000


def digits():
    images, labels = (
        np.frombuffer(
            gzip.decompress((SHARED / f"data/images/mnist/t10k-{name}-ubyte.gz").read_bytes()),
            np.uint8,
        )
        for name in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 784).astype(np.float32) / 255, labels[8:]


class Network:
    """One hidden layer. It stands for the model that is served, and is what FGSM attacks."""

    def __init__(self, images, labels, random):
        self.first, self.second = (
            random.normal(0, 0.05, shape).astype(np.float32) for shape in ((784, 128), (128, 10))
        )
        for batch in random.integers(len(images), size=(1_500, 50)):
            hidden, by_hidden, by_output = self._gradients(images[batch], labels[batch])
            self.first -= 0.004 * images[batch].T @ by_hidden
            self.second -= 0.004 * hidden.T @ by_output

    def probabilities(self, images):
        return softmax(np.maximum(images @ self.first, 0) @ self.second, axis=1)

    def attacked(self, images, labels, random):
        return (images + 0.1 * np.sign(self._gradients(images, labels)[1] @ self.first.T)).clip(
            0, 1
        )

    def _gradients(self, images, labels):
        hidden, by_output = np.maximum(images @ self.first, 0), self.probabilities(images)
        by_output[np.arange(len(labels)), labels] -= 1
        return hidden, by_output @ self.second.T * (hidden > 0), by_output


def noisy(sigma, images, labels, random):
    return (images + random.normal(0, sigma / 255, images.shape)).clip(0, 1)


def warped(degrees, move, zoom, images, labels, random):
    results, centre = np.empty_like(images), np.full(2, 13.5)
    for at, image in enumerate(images):
        angle = np.radians(random.uniform(-degrees, degrees))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrix = turn * random.uniform(1 - zoom, 1 + zoom, 2)
        offset = centre - matrix @ centre + 28 * random.uniform(-move, move, 2)
        results[at] = affine_transform(
            image.reshape(28, 28), matrix, offset, order=1, mode="nearest"
        ).ravel()
    return results


def windows(images, labels, size, network, random):
    """Each shift at each share, as its name and a window."""

    def window(change=None, share=0.0, zeros_removed=0.0, only_zeros=False):
        kept = (
            labels == 0
            if only_zeros
            else (labels != 0) | (random.random(len(labels)) >= zeros_removed)
        )
        rows = random.permutation(np.flatnonzero(kept))[:size]
        chosen, count = images[rows], round(share * len(rows))
        if change:
            chosen[:count] = change(chosen[:count], labels[rows[:count]], random)
        return chosen

    medium = partial(warped, 40, 0.2, 0.2)
    changes = {f"noise {sigma}": partial(noisy, sigma) for sigma in (1, 10, 100)} | {
        "image small": partial(warped, 10, 0.05, 0.1),
        "image medium": medium,
        "image large": partial(warped, 90, 0.4, 0.4),
        "FGSM": network.attacked,
    }
    for share in SHARES:
        yield from ((name, window(change, share)) for name, change in changes.items())
        yield "class 0 removed", window(zeros_removed=share)
        yield "image medium, class 0 removed", window(medium, 0.5, zeros_removed=share)
        yield "image medium, class 0 alone", window(medium, share, only_zeros=True)
        yield "none", window()


def main(repeats=1):
    random, (images, labels) = np.random.default_rng(0), digits()
    order = random.permutation(len(images))
    trained, rest = order[:TRAINED_ROWS], order[TRAINED_ROWS:]
    network, alarms = (
        Network(images[trained], labels[trained], random),
        defaultdict(lambda: defaultdict(list)),
    )

    def table(pixels):
        return {"pixels": pixels, "chances": network.probabilities(pixels).tolist()}

    for _ in range(repeats):
        source, target = np.split(random.permutation(rest), [POOL_ROWS])
        for size, reference_rows in ((100, 100), (100, POOL_ROWS), (1_000, 1_000)):
            reference = table(images[source[:reference_rows]])
            baseline = driftseal.fit(
                reference, embedding="pixels", probabilities="chances", alpha=0.05
            )
            for name, pixels in windows(images[target], labels[target], size, network, random):
                alarms[size, reference_rows][name].append(
                    baseline.check(table(pixels)).finding_status == "FINDING"
                )

    figures = {
        "accuracy": round(
            float((network.probabilities(images[rest]).argmax(axis=1) == labels[rest]).mean()), 3
        )
    }
    for (size, reference_rows), by_shift in alarms.items():
        false = by_shift.pop("none")
        figures[f"{size} against {reference_rows}"] = {
            "detected": round(float(np.mean(list(by_shift.values()))), 2),
            "paper": PAPER[size],
            "false alarms": f"{sum(false)} of {len(false)}",
            "by shift": {name: round(float(np.mean(seen)), 2) for name, seen in by_shift.items()},
        }
    return figures


if __name__ == "__main__":
    print(json.dumps(main(*map(int, sys.argv[1:]))))
