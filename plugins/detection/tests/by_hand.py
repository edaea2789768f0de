"""Each layer in NumPy, one box at a time, after its toolkit's definition."""

import itertools
import math

import numpy as np


def anchor(stride, scale, ratio, x, y, rounded=round):
    side = rounded(math.sqrt(stride**2 / ratio))
    reach = (np.array([side, rounded(side * ratio)]) * scale - 1) / 2
    centre = np.array([x, y]) * stride + (stride - 1) / 2
    return np.concatenate([centre - reach, centre + reach])


def sides(box):
    return box[2:] - box[:2] + 1


def moved(box, delta, most_growth=math.inf):
    centre = box[:2] + (sides(box) - 1) / 2 + delta[:2] * sides(box)
    reach = (np.exp(np.minimum(delta[2:], most_growth)) * sides(box) - 1) / 2
    return np.concatenate([centre - reach, centre + reach])


def clipped(box, info):
    return np.clip(box, 0, np.tile([info[1], info[0]], 2) - 1)


def overlap(a, b):
    shared = np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]) + 1, 0).prod()
    return shared / (sides(a).prod() + sides(b).prod() - shared)


def by_score(rows):
    return sorted(rows, key=lambda row: -row[0])


def suppressed(rows, threshold):
    """A row is a score, a box, and anything else."""
    kept = []
    for row in rows:
        if all(overlap(row[1], other[1]) <= threshold for other in kept):
            kept.append(row)
    return kept


def decoded_anchors(deltas, info, stride, scales, ratios, most_growth=math.inf, rounded=round):
    """Yield each anchor's place on the map, its box, and whether the image fills its cell."""
    kinds = list(itertools.product(ratios, scales))
    for y, x, kind in np.ndindex(*deltas.shape[1:], len(kinds)):
        start = anchor(stride, kinds[kind][1], kinds[kind][0], x, y, rounded)
        box = clipped(moved(start, deltas[4 * kind : 4 * kind + 4, y, x], most_growth), info)
        yield (kind, y, x), box, y < int(info[0] / stride) and x < int(info[1] / stride)


def padded(values, count, width, fill=0.0):
    rows = np.full((count, width), fill)
    rows[: len(values)] = np.reshape(values, (-1, width))[:count]
    return rows


def batched(function, *arrays):
    """Apply a function of one image's arrays, which returns a tuple, to each image."""
    return [np.stack(results) for results in zip(*map(function, *arrays))]


def pyramid_proposal(inputs, strides, least_sizes, attrs):
    rows, info = [], inputs[-1][0]
    for level, stride in enumerate(strides):
        scores, deltas = inputs[level][0], inputs[len(strides) + level][0]
        found = decoded_anchors(deltas, info, stride, attrs["scales"], attrs["ratios"])
        for place, box, is_inside in found:
            if is_inside and sides(box).min() >= least_sizes[level] * info[2]:
                rows.append((scores[len(scores) // 2 :][place], box))
    kept = suppressed(by_score(rows)[: attrs["rpn_pre_nms_top_n"]], attrs["threshold"])
    kept = itertools.cycle(kept or [(0.9, [1.0, 1, 2, 2])])
    rows = list(itertools.islice(kept, attrs["rpn_post_nms_top_n"]))
    return np.array([[0, *box] for _, box in rows]), np.array([[score] for score, _ in rows])


def simpledet_proposal(version, attrs, scores, deltas, info, valid_range=(0, math.inf)):
    settings = attrs["feature_stride"], attrs["scales"], attrs["ratios"]
    if version == 3:
        found = decoded_anchors(deltas, info, *settings, most_growth=math.log(1000 / 16))
    else:
        found = decoded_anchors(deltas, info, *settings, rounded=lambda x: math.floor(x + 0.5))
    rows, outwards = [], np.array([-0.5, -0.5, 0.5, 0.5])
    for place, box, is_inside in found:
        score = rank = scores[len(scores) // 2 :][place]
        if version == 3:
            least = max(attrs["rpn_min_size"], 1)
            if ((sides(box) - 1) / info[2] + 1).min() < least:
                score, box = -1, box + outwards * least
        else:
            least, size = attrs["rpn_min_size"] * info[2], math.sqrt(sides(box).prod())
            if sides(box).min() < least:
                score, box = -1, box + outwards * least
            if not is_inside or not valid_range[0] <= size <= valid_range[1]:
                score = -1
            rank = score
        rows.append((rank, box, score))
    count = attrs["rpn_post_nms_top_n"]
    kept = suppressed(by_score(rows)[: attrs["rpn_pre_nms_top_n"]], attrs["threshold"])[:count]
    return padded([row[1] for row in kept], count, 4), padded([row[2] for row in kept], count, 1)


def align(maps, box, bins, is_simpledet):
    def positions(start, end, size, parts, part):
        step = (end - start if is_simpledet else max(end - start, 1)) / parts
        low, high = np.clip(start + step * np.array([part, part + 1]), 0, size - is_simpledet)
        third = (high - low) / 3
        return [low + third, low + third + max(third, 0.01)] if high > low else []

    def weights(at, size):
        return np.maximum(1 - np.abs(np.arange(size) - min(at, size - 1)), 0)

    channels, height, width = maps.shape
    pooled = np.zeros((channels, *bins))
    for row, column in np.ndindex(bins):
        ys = positions(box[1], box[3], height, bins[0], row)
        xs = positions(box[0], box[2], width, bins[1], column)
        if samples := [weights(y, height) @ maps @ weights(x, width) for y in ys for x in xs]:
            pooled[:, row, column] = np.max(samples, 0)
    return pooled


def post_process(attrs, scores, boxes):
    rows, count = [], attrs["max_det_per_image"]
    for label in range(1, scores.shape[1]):
        own = boxes if boxes.shape[1] == 4 else boxes[:, 4 * label : 4 * label + 4]
        found = [(score, box, label - 1) for score, box in zip(scores[:, label], own)]
        found = [row for row in found if row[0] > attrs["min_det_score"]]
        rows += suppressed(by_score(found), attrs["nms_thr"])
    rows = by_score(rows)[:count]
    columns = [(0, 1, 0.0), (1, 4, 0.0), (2, 1, -1.0)]
    return [padded([row[at] for row in rows], count, width, fill) for at, width, fill in columns]


def retina_level(scores, found, least, count):
    """Return rows of a score, a box and a class. `found` is as from `decoded_anchors`."""
    rows = []
    for (kind, y, x), box, _ in found:
        rows += [(score, box, label + 1) for label, score in enumerate(scores[kind, :, y, x])]
    return by_score(row for row in rows if row[0] > least)[:count]


def retina_outputs(rows, count, columns):
    scores = [np.eye(columns)[label] * score for score, _, label in rows]
    return padded([row[1] for row in rows], count, 4), padded(scores, count, columns)


def fcos_level(attrs, centreness, scores, offsets, info):
    count, stride, weighed = attrs["pre_nms_top_n"], attrs["stride"], scores * centreness
    places = [tuple(place) for place in np.argwhere(scores > attrs["pre_nms_thresh"])]
    if len(places) >= count:
        places = sorted(np.ndindex(scores.shape), key=lambda place: -weighed[place])[:count]
    rows = []
    for label, y, x in places:
        centre = np.array([x, y, x, y]) * stride + stride / 2
        box = np.clip(centre + offsets[:, y, x] * [-1, -1, 1, 1], 0, np.tile(info[1::-1], 2))
        row = [label + 1, weighed[label, y, x], *box]
        rows.append([-1] * 6 if row[0] >= row[2] and row[1] >= row[3] else row)
    return [padded(rows, count, 6, -1.0)]
