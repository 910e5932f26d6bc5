"""Plain NumPy definitions that several families of layer rows share."""

import itertools
import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[float])
lgamma = np.vectorize(math.lgamma, otypes=[float])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def log_softmax(x, axis=-1):
    return x - np.logaddexp.reduce(x, axis, keepdims=True)


def softmax(x, axis=-1):
    return np.exp(log_softmax(x, axis))


def gelu_tanh(x):
    return x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2


def selu(x):
    return 1.0507009873554805 * np.where(x > 0, x, 1.6732632423543772 * np.expm1(x))


def pulled_back(function, g, x):
    """The gradient of `sum(g * function(x))`, by central differences."""
    result = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        step = np.zeros_like(x)
        step[index] = 1e-6
        result[index] = np.sum(g * (function(x + step) - function(x - step))) / 2e-6
    return result


def transposed(linear, g, shape):
    return pulled_back(linear, g, np.zeros(shape))


def first(x):
    return np.moveaxis(x, -1, 1)


def last(x):
    return np.moveaxis(x, 1, -1)


def windows(x, size, stride, padding=0, dilation=1, fill=0.0):
    """(batch, channels, output..., cells of a window). `padding` is as for `np.pad`."""
    rank = x.ndim - 2
    size, stride, dilation = (np.broadcast_to(v, rank) for v in (size, stride, dilation))
    x = np.pad(x, [(0, 0), (0, 0), *np.broadcast_to(padding, (rank, 2))], constant_values=fill)
    room = x.shape[2:] - (size - 1) * dilation
    starts = (np.array(tap) * dilation for tap in np.ndindex(*size))
    return np.stack([x[(..., *map(slice, start, start + room, stride))] for start in starts], -1)


def convolved(x, w, stride=1, padding=0, dilation=1, groups=1):
    cells = np.split(windows(x, w.shape[2:], stride, padding, dilation), groups, 1)
    kernels = np.split(w.reshape(*w.shape[:2], -1), groups)
    parts = [np.einsum("nc...k,ock->no...", a, b) for a, b in zip(cells, kernels, strict=True)]
    return np.concatenate(parts, 1)


def max_pooled(x, *window):
    """The maxima, and their positions within a channel."""
    cells = windows(x, *window, fill=-np.inf)
    numbers = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:]) + np.zeros(x.shape, np.int64)
    places = np.take_along_axis(windows(numbers, *window), cells.argmax(-1)[..., None], -1)
    return cells.max(-1), places[..., 0]


def adaptive(x, sizes, reduce=np.mean):
    for axis, size in enumerate(sizes, x.ndim - len(sizes)):
        n = x.shape[axis]
        spans = [range(i * n // size, -(-(i + 1) * n // size)) for i in range(size)]
        x = np.stack([reduce(x.take(span, axis), axis) for span in spans], axis)
    return x


def normalised(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def response_normalised(x, radius, bias, alpha, beta):
    near = [x[:, max(c - radius, 0) : c + radius + 1] for c in range(x.shape[1])]
    return x / (bias + alpha * np.stack([(part**2).sum(1) for part in near], 1)) ** beta


def hat(distance):
    return np.maximum(1 - np.abs(distance), 0)


def keys(a):
    def kernel(distance):
        d = np.abs(distance)
        return np.where(
            d < 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d**3 - 5 * d**2 + 8 * d - 4) * (d < 2)
        )

    return kernel


POSITIONS = {
    "asymmetric": lambda n, size: np.arange(size) * n / size,
    "half_pixel": lambda n, size: (np.arange(size) + 0.5) * n / size - 0.5,
    "align_corners": lambda n, size: np.linspace(0, n - 1, size),
}


def resized(x, sizes, alignment, kernel=hat, outside=True):
    """Filter with `kernel`, or take the nearest for None. `outside` repeats the ends."""
    for axis, size in enumerate(sizes, 2):
        n = x.shape[axis]
        at = POSITIONS[alignment](n, size)
        if kernel is None:
            x = x.take(np.floor(at + (alignment != "asymmetric") / 2 + 1e-9).astype(int), axis)
            continue
        cells = np.arange(-2, n + 2) if outside else np.arange(n)
        weights = kernel(at[:, None] - cells)
        weights /= weights.sum(1, keepdims=True)
        x = np.moveaxis(
            np.tensordot(weights, x.take(cells.clip(0, n - 1), axis), (1, axis)), 0, axis
        )
    return x


def read_between(image, *position):
    """The channels of an image at a fractional position, with zeros all around it."""
    for at in position:
        image = np.tensordot(image, hat(at - np.arange(image.shape[1])), (1, 0))
    return image


def grid_sampled(x, grid, nearest=False, padding="zeros", corners=False):
    result = np.zeros((*grid.shape[:-1], x.shape[1]))
    n = np.array(x.shape[2:])
    for index in np.ndindex(grid.shape[:-1]):
        unit = grid[index][::-1]
        if padding == "reflection":
            unit = np.arcsin(np.sin(unit * np.pi / 2)) * 2 / np.pi
        at = (unit + 1) / 2 * (n - 1) if corners else ((unit + 1) * n - 1) / 2
        at = at if padding == "zeros" else at.clip(0, n - 1)
        result[index] = read_between(x[index[0]], *(at.round() if nearest else at))
    return first(result)


def affine_points(theta, sizes, corners=False):
    lines = [np.linspace(-1, 1, n) * (1 if corners else (n - 1) / n) for n in sizes]
    points = np.stack([*np.meshgrid(*lines, indexing="ij")[::-1], np.ones(sizes)], -1)
    return np.einsum("...k,nik->n...i", points, theta)


def regions_aligned(x, rois, bins, scale, samples, end):
    result = np.zeros((len(rois), x.shape[1], *bins))
    n = np.array(x.shape[2:])
    for r, (image, x1, y1, x2, y2) in enumerate(rois.astype(float)):
        start = np.array([y1, x1]) * scale
        span = (np.array([y2, x2]) + end) * scale - start
        width = (span if end else np.maximum(span, 1)) / bins
        counts = np.array([samples] * 2) if samples else np.maximum(width, 1).astype(int)
        for cell, sample in itertools.product(np.ndindex(*bins), np.ndindex(*counts)):
            at = start + width * (cell + (np.array(sample) + 0.5) / counts)
            if np.all((at >= -1) & (at <= n)):
                value = read_between(x[int(image)], *at.clip(0, n - 1))
                result[r, :, cell[0], cell[1]] += value / counts.prod()
    return result


def smooth_l1(x, y, beta):
    gap = np.abs(x - y)
    return np.where(gap < beta, gap**2 / (2 * beta), gap - beta / 2)


def binary_entropy(p, y, positive=1):
    return -(positive * y * np.log(p) + (1 - y) * np.log(1 - p))


def multi_margin(x, labels, p=1, margin=1.0):
    hinges = np.maximum(margin - np.take_along_axis(x, labels[:, None], 1) + x, 0) ** p
    return (hinges.sum(1) - margin**p) / x.shape[1]


def multilabel_margin(x, targets):
    losses = []
    for row, target in zip(x, targets, strict=True):
        listed = list(itertools.takewhile(lambda label: label >= 0, target))
        others = np.delete(row, listed)
        losses.append(np.maximum(1 - row[listed, None] + others, 0).sum() / len(row))
    return np.array(losses)
