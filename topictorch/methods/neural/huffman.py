"""The binary tree over the vocabulary that DocNADE's hierarchical softmax walks."""

import numpy as np
import torch

from topictorch.kernels.tree import PATH_PADDING, Tree


def huffman_tree(mass: np.ndarray, shape: np.ndarray | None = None) -> Tree:
    """Huffman's tree on the weights `shape` (by default `mass`), with odds that give each word its `mass`."""
    n_words = len(mass)
    parent, turn, masses = _merge(mass, mass if shape is None else shape)
    root = 2 * n_words - 2
    odds = np.zeros(root + 1)
    np.add.at(odds, parent[:root], turn[:root] * np.log(masses[:root]))

    depth = np.zeros(root + 1, np.int64)
    for node in range(root - 1, -1, -1):  # parents come after their children
        depth[node] = depth[parent[node]] + 1
    size = n_words, max(1, -(-depth.max() // PATH_PADDING)) * PATH_PADDING
    paths, turns, path_odds = np.full(size, root + 1, np.int32), np.zeros(size, "f4"), np.zeros(size, "f4")
    words = nodes = np.arange(n_words if root else 0)
    while len(words):
        cells = words, depth[nodes] - 1
        paths[cells], turns[cells], path_odds[cells] = parent[nodes], turn[nodes], odds[parent[nodes]]
        climbing = parent[nodes] != root
        words, nodes = words[climbing], parent[nodes][climbing]
    return Tree(*map(torch.from_numpy, (paths, turns, path_odds)))


def _merge(mass: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Join the two lightest until one is left. Nodes are numbered after the words, as they are made."""
    n_words = len(mass)
    leaves, weights, masses = np.argsort(shape, kind="stable").tolist(), shape.tolist(), mass.tolist()
    parent, turn = [0] * (2 * n_words - 1), [0] * (2 * n_words - 1)
    next_leaf, next_node = 0, n_words  # nodes are made in order of weight, so two queues replace a heap
    for node in range(n_words, 2 * n_words - 1):
        weight = total = 0.0
        for side in (1, -1):
            if next_leaf < n_words and (
                next_node == node or weights[leaves[next_leaf]] <= weights[next_node]
            ):
                child, next_leaf = leaves[next_leaf], next_leaf + 1
            else:
                child, next_node = next_node, next_node + 1
            parent[child], turn[child] = node, side
            weight, total = weight + weights[child], total + masses[child]
        weights.append(weight)
        masses.append(total)
    return np.array(parent), np.array(turn), np.array(masses)
