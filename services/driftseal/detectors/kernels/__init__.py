"""Tests of all dimensions together, on one Gaussian kernel, with p-values by permutation."""
