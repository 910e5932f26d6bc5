"""scikit-learn's bundled 8x8 handwritten digits, which several examples learn."""

import numpy as np
from sklearn import datasets, model_selection

Split = tuple[np.ndarray, np.ndarray]


def load_digits(shape: tuple[int, ...] = (64,)) -> tuple[Split, Split]:
    """Return (images, labels) for training and for testing, with each image in `shape`."""
    digits = datasets.load_digits()
    images = digits.images.reshape(-1, *shape).astype(np.float32) / 16
    parts = model_selection.train_test_split(images, digits.target, random_state=0)
    return (parts[0], parts[2]), (parts[1], parts[3])
