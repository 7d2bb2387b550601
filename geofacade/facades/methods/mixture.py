"""A Gaussian mixture of temperatures, fitted to their histogram in place of every pixel."""

from dataclasses import dataclass

import numpy as np

from geofacade.arrays import Array

SIZES = range(2, 9)
_BINS = 2048
_SEED_BINS = 128
# scikit-learn's own, so that both stop at the same fit.
_TOLERANCE, _MOST_STEPS, _LEAST_VARIANCE = 1e-3, 100, 1e-6


@dataclass(frozen=True)
class Histogram:
    """The mean and the count of each bin that is not empty. A camera's few hundred levels each get their own."""

    means: Array
    counts: Array
    of_pixels: Array
    """Each pixel's bin."""

    @classmethod
    def of(cls, values: Array) -> Histogram:
        """Count some finite values."""
        low, high = float(values.min()), float(values.max())
        bins = ((values - low) * ((_BINS - 1) / (high - low or 1))).astype(np.intp)
        counts = np.bincount(bins)
        used = counts > 0
        return cls(np.bincount(bins, values)[used] / counts[used], counts[used], (np.cumsum(used) - 1)[bins])


@dataclass(frozen=True)
class Mixture:
    """The share, mean and variance of each component."""

    weights: Array
    means: Array
    variances: Array

    @classmethod
    def of(cls, histogram: Histogram, shares: Array) -> Mixture:
        """Return the mixture whose components have these shares of each bin."""
        counts = shares * histogram.counts
        totals = counts.sum(axis=1) + 1e-14
        means = counts @ histogram.means / totals
        variances = (counts * (histogram.means - means[:, None]) ** 2).sum(axis=1) / totals + _LEAST_VARIANCE
        return cls(totals / totals.sum(), means, variances)

    def logs(self, values: Array) -> Array:
        """Return the log of each component's weighted density at some values."""
        factors = np.log(self.weights) - 0.5 * np.log(2 * np.pi * self.variances)
        return np.asarray(factors[:, None] - (values - self.means[:, None]) ** 2 / (2 * self.variances[:, None]))

    def explain(self, histogram: Histogram) -> tuple[float, Array]:
        """Return the mean log-likelihood of a pixel, and each component's share of each bin."""
        logs = self.logs(histogram.means)
        top = logs.max(axis=0)
        densities = np.exp(logs - top)
        totals = densities.sum(axis=0)
        return float((top + np.log(totals)) @ histogram.counts / histogram.counts.sum()), densities / totals

    def bic(self, histogram: Histogram) -> float:
        """Return the Bayesian information criterion, which is lower for a better model."""
        pixels = histogram.counts.sum()
        return float((3 * len(self.means) - 1) * np.log(pixels) - 2 * pixels * self.explain(histogram)[0])


def best_mixture(histogram: Histogram) -> Mixture:
    """Return the fit of 2 to 8 components that has the lowest BIC."""
    return min((fitted(start, histogram) for start in starts(histogram)), key=lambda mixture: mixture.bic(histogram))


def fitted(mixture: Mixture, histogram: Histogram) -> Mixture:
    """Improve a mixture by expectation and maximisation."""
    last = -np.inf
    for _ in range(_MOST_STEPS):
        likelihood, shares = mixture.explain(histogram)
        mixture = Mixture.of(histogram, shares)
        if abs(likelihood - last) < _TOLERANCE:
            break
        last = likelihood
    return mixture


def starts(histogram: Histogram) -> list[Mixture]:
    """Return the best k-means clusters of each size. On one axis, they can be found exactly, with no random seed."""
    counts, values = histogram.counts, histogram.means - histogram.means.mean()
    sums = np.cumsum(np.pad([counts, counts * values, counts * values**2], ((0, 0), (1, 0))), axis=1)
    even = np.searchsorted(sums[0], np.linspace(0, sums[0, -1], _SEED_BINS // 2))
    cuts = np.union1d(even, np.linspace(0, len(counts), _SEED_BINS // 2).astype(int))
    number, total, squares = sums[:, None, cuts] - sums[:, cuts, None]
    costs = np.where(number > 0, squares - total**2 / np.maximum(number, 1), np.inf)
    best, paths, mixtures = costs[0], np.zeros((len(cuts), 1), int), []
    for size in SIZES[: max(len(cuts) - 2, 0)]:
        before = (best[:, None] + costs).argmin(axis=0)
        best, paths = best[before] + costs[before, np.arange(len(cuts))], np.column_stack([paths[before], before])
        clusters = np.searchsorted(cuts[paths[-1, 1:]], np.arange(len(counts)), side="right")
        mixtures.append(Mixture.of(histogram, clusters == np.arange(size)[:, None]))
    return mixtures or [Mixture.of(histogram, np.ones((1, len(counts))))]
