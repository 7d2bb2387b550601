"""The bridge paper's first steps, written plainly with scikit-learn."""

import numpy as np
from sklearn.cluster import DBSCAN
from sklearn.mixture import GaussianMixture

from geofacade.facades.methods.dbscan import LEAST_NEIGHBOURS, RADIUS_PX


def clusters(celsius, seed=0):
    """Return the mask of abnormal pixels in winter, and the cluster of each, with -1 for noise."""
    values = celsius.reshape(-1, 1).astype(float)
    fits = [GaussianMixture(size, random_state=seed).fit(values) for size in range(2, 9)]
    labels = min(fits, key=lambda fit: fit.bic(values)).predict(values)
    sizes = np.bincount(labels)
    means = np.bincount(labels, values[:, 0]) / np.maximum(sizes, 1)
    mask = (means > means[sizes.argmax()])[labels].reshape(celsius.shape)
    return mask, DBSCAN(eps=RADIUS_PX, min_samples=LEAST_NEIGHBOURS).fit_predict(
        np.argwhere(mask)
    ) if mask.any() else []
