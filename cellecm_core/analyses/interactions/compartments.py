"""Compartments: sets of labels that keep apart from the rest, such as tumour and stroma."""

import numpy as np

# Two sets keep apart where they touch at most this much as often as by chance...
MOST_MIXING = 0.75
# ...and the shortfall is far beyond counting noise.
_LEAST_DEVIANCE = 25


def by_chance(edges: np.ndarray, nodes: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """(ROI, label, label) mean `edges` if labels were shuffled within each of their `sets`.

    edges: symmetric, so that one within a label counts twice. nodes: (ROI, label). sets: (label,).
    """
    members = np.eye(sets.max(initial=0) + 1)[sets]

    def ordered_pairs(counts: np.ndarray) -> np.ndarray:
        return counts[:, :, None] * (counts[:, None] - np.eye(counts.shape[1]))

    chance = members.T @ edges @ members / ordered_pairs(nodes @ members).clip(1)
    return chance[:, sets[:, None], sets] * ordered_pairs(nodes).clip(0)


def find_compartments(edges: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """(label,) numbers, the largest compartment first. It sees all ROIs, and no condition.

    Labels are split in two for as long as the sides avoid each other. A pair that draws
    together stays a contact, unless it does so strongly enough to avoid all the others.
    """
    waiting, found = [np.arange(nodes.shape[1])] * bool(nodes.size), []
    while waiting:
        own = waiting.pop()
        side = _clearest_split(edges[:, own[:, None], own], nodes[:, own])
        if side is None:
            found.append(own)
        else:
            waiting += [own[side], own[~side]]
    sets = np.zeros(nodes.shape[1], int)
    for number, own in enumerate(sorted(found, key=lambda own: -nodes[:, own].sum())):
        sets[own] = number
    return sets


def _clearest_split(edges: np.ndarray, nodes: np.ndarray) -> np.ndarray | None:
    """A mask of one side. The candidates are the branches of an average linkage on avoidance."""
    if (size := nodes.shape[1]) < 2:
        return None
    observed, expected = edges.sum(axis=0), by_chance(edges, nodes, np.zeros(size, int)).sum(axis=0)
    ratio = (observed + 1) / (expected + 1)
    branches, tips, weights = list(np.eye(size, dtype=bool)), np.eye(size), nodes.sum(axis=0) + 1.0
    while len(tips) > 2:
        shares = tips * weights / (tips @ weights)[:, None]
        closeness = shares @ ratio @ shares.T - np.diag(np.full(len(tips), np.inf))
        pair = list(np.unravel_index(closeness.argmax(), closeness.shape))
        tips = np.vstack([np.delete(tips, pair, axis=0), tips[pair].sum(axis=0)])
        branches.append(tips[-1] > 0)
    sides = np.array(branches)
    seen, chance = ((sides @ counts * ~sides).sum(axis=1) + 1 for counts in (observed, expected))
    deviance = 2 * (seen * np.log(seen / chance) + chance - seen) * (seen < MOST_MIXING * chance)
    return sides[deviance.argmax()] if deviance.max() > _LEAST_DEVIANCE else None
