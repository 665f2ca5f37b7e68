"""Random networks, and their joint distribution by enumeration, sharing no code with the engine."""

from itertools import product

import numpy as np

from evisyn import DiscreteNode, GaussianNode


def random_nodes(rng, discrete, gaussian=0, zeros=0.0):
    nodes, sizes = [], {}
    for index in range(discrete):
        parents = [name for name in rng.permutation(list(sizes)) if rng.random() < 0.45][:3]
        size = int(rng.choice([1, 2, 3], p=[0.08, 0.57, 0.35])) if index else 3
        table = rng.random((*(sizes[name] for name in parents), size)) + 0.02
        table *= rng.random(table.shape) >= zeros
        table[..., 0] += table.sum(axis=-1) == 0
        table /= table.sum(axis=-1, keepdims=True)
        sizes[f"d{index}"] = size
        nodes.append(DiscreteNode(f"d{index}", list("abc")[:size], table, list(map(str, parents))))
    for index in range(gaussian):
        parents = [str(name) for name in rng.permutation(list(sizes)) if rng.random() < 0.4][:2]
        shape = tuple(sizes[name] for name in parents)
        slopes = {f"g{k}": rng.normal(size=shape) for k in range(index) if rng.random() < 0.5}
        mean, variance = rng.normal(size=shape), 0.3 + rng.random(shape)
        nodes.append(GaussianNode(f"g{index}", mean, variance, parents, slopes))
    return nodes


class Enumerated:
    def __init__(self, nodes):
        self.discrete = [node for node in nodes if isinstance(node, DiscreteNode)]
        gaussian = [node for node in nodes if isinstance(node, GaussianNode)]
        self.position = {node.name: k for k, node in enumerate(self.discrete)}
        self.column = {node.name: k for k, node in enumerate(gaussian)}
        self.worlds = np.array(list(product(*(range(len(n.states)) for n in self.discrete))))
        self.prior = np.ones(len(self.worlds))
        for node in self.discrete:
            self.prior *= node.table[self._at([*node.parents, node.name])]
        count = len(gaussian)
        slopes, noise = np.zeros((2, len(self.worlds), count, count))
        intercepts = np.zeros((len(self.worlds), count, 1))
        for k, node in enumerate(gaussian):
            at = self._at(node.parents)
            intercepts[:, k, 0], noise[:, k, k] = node.mean[at], np.asarray(node.variance)[at]
            for parent, slope in node.slopes.items():
                slopes[:, k, self.column[parent]] = slope[at]
        spread = np.linalg.inv(np.eye(count) - slopes)
        self.means = (spread @ intercepts)[..., 0]
        self.covariances = spread @ noise @ spread.transpose(0, 2, 1)

    def _at(self, names):
        return tuple(self.worlds[:, self.position[name]] for name in names)

    def weights(self, findings):
        """A finding is a state's letter, a list of likelihoods, or a number."""
        weights = self.prior.copy()
        for name, value in findings.items():
            if name in self.position:
                (states,) = self._at([name])
                hard = isinstance(value, str)
                weights *= states == "abc".index(value) if hard else np.array(value)[states]
        seen = [name for name in findings if name in self.column]
        if seen:
            columns = [self.column[name] for name in seen]
            residual = np.array([findings[name] for name in seen]) - self.means[:, columns]
            covariance = self.covariances[:, columns][:, :, columns]
            square = np.einsum("wi,wij,wj->w", residual, np.linalg.inv(covariance), residual)
            weights *= np.exp(-square / 2) / np.sqrt(np.linalg.det(2 * np.pi * covariance))
        return weights

    def joint(self, name, findings):
        return np.bincount(self._at([name])[0], self.weights(findings))

    def posterior(self, name, findings):
        joint = self.joint(name, findings)
        return joint / joint.sum() if joint.any() else joint * np.nan


def random_findings(rng, nodes, share=0.55):
    findings = {}
    for node in nodes:
        if rng.random() >= share:
            continue
        if isinstance(node, GaussianNode):
            findings[node.name] = float(rng.normal())
        elif rng.random() < 0.3:
            weights = rng.random(len(node.states)) * (rng.random(len(node.states)) < 0.8)
            weights[rng.integers(len(weights))] = 1
            findings[node.name] = weights.tolist()
        else:
            findings[node.name] = str(rng.choice(node.states))
    return findings
