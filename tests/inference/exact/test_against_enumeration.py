from itertools import combinations

import numpy as np
import pytest
from brute_force import Enumerated, random_findings, random_nodes
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import entr, rel_entr

import evisyn
from evisyn import InputError, Network
from evisyn.inference.exact import contradiction, planning, queries, tensors
from evisyn.model.network.findings import findings_of

SEEDS = st.integers(0, 2**32)


def close(found, expected, tolerance=1e-11):
    assert_allclose(np.array(found, dtype=float), expected, rtol=1e-9, atol=tolerance)


def without(findings, name):
    return {other: value for other, value in findings.items() if other != name}


def setting(seed, gaussian, zeros):
    rng = np.random.default_rng(seed)
    nodes = random_nodes(rng, int(rng.integers(1, 7)), gaussian, zeros)
    truth, findings = Enumerated(nodes), random_findings(rng, nodes)
    while not truth.weights(findings).any():
        findings.popitem()
    shuffled = [nodes[index] for index in rng.permutation(len(nodes))]
    return Network(shuffled), truth, findings, str(rng.choice(list(truth.position)))


def column(rows, name, **keys):
    return [row[name] for row in rows if all(row[key] == keys[key] for key in keys)]


def check_explain(seed, gaussian, zeros):
    network, truth, findings, target = setting(seed, gaussian, zeros)
    result = evisyn.explain(network, targets=target, findings=findings, versus="d0=a")
    rows = {name: table.rows for name, table in result.tables.items()}
    prior, full = truth.posterior(target, {}), truth.posterior(target, findings)
    close(column(rows["posterior"], "prior"), prior)
    close(column(rows["posterior"], "probability"), full)
    close(rows["hypotheses"][0]["log_evidence"], np.log(truth.weights(findings).sum()))
    for name in findings:
        rest = truth.posterior(target, without(findings, name))
        close(column(rows["findings"], "probability_without", finding=name), rest)
        close(
            column(rows["findings"], "cost_of_omission", finding=name), rel_entr(full, rest).sum()
        )
        for value in set(column(rows["what_if"], "value", finding=name)):
            expected = truth.posterior(target, findings | {name: value})
            close(column(rows["what_if"], "probability", finding=name, value=value), expected)
    for node in truth.discrete:
        if node.name != target and node.name not in findings:
            each = [truth.posterior(target, findings | {node.name: s}) for s in node.states]
            close(column(rows["min_max"], "min", variable=node.name), np.nanmin(each, axis=0))
            close(column(rows["min_max"], "max", variable=node.name), np.nanmax(each, axis=0))
    sufficient = {}
    assert len(rows["subsets"]) == 2 ** len(findings) * len(full)
    for start in range(0, len(rows["subsets"]), len(full)):
        block = rows["subsets"][start : start + len(full)]
        subset = {name: findings[name] for name in block[0]["findings"]}
        expected, rival = truth.posterior(target, subset), truth.posterior("d0", subset)[0]
        close(column(block, "probability"), expected)
        with np.errstate(all="ignore"):
            close(column(block, "normalised_likelihood"), expected / prior)
            factors = expected / prior / (rival / truth.posterior("d0", {})[0])
            close(column(block, "bayes_factor"), factors)
            enough = (np.abs(expected / full - 1) < 0.05) | (expected == full)
        inside = [held for other, held in sufficient.items() if other < subset.keys()]
        assert column(block, "sufficient") == enough.tolist()
        assert column(block, "minimal") == (enough & ~np.any(inside, axis=0)).tolist()
        sufficient[frozenset(subset)] = enough
    assert result.summary() and result.to_json()


@settings(derandomize=True, max_examples=120, deadline=None)
@given(SEEDS, st.integers(0, 3), st.sampled_from([0, 0.35]))
def test_explain(seed, gaussian, zeros):
    check_explain(seed, gaussian, zeros)


@pytest.mark.parametrize("path", ["logarithms", "rescaled", "separate passes", "state by state"])
def test_the_paths_that_only_large_networks_take(monkeypatch, path):
    if path == "state by state":
        monkeypatch.setattr(queries.Elimination, "is_roomy", lambda self, backward: not backward)
    elif path == "separate passes":
        monkeypatch.setattr(queries, "_OVERHEAD", -(10**9))
        monkeypatch.setattr(planning, "_CELLS_PER_PLANNED_TABLE", 0)
    else:
        monkeypatch.setattr(tensors, "_SAFE", -0.5 if path == "logarithms" else -6.0)
    for seed in range(30):
        check_explain(seed, seed % 3, 0.3)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SEEDS, st.integers(0, 3), st.sampled_from([0, 0.35]))
def test_conflict(seed, gaussian, zeros):
    network, truth, findings, _ = setting(seed, gaussian, zeros)

    def measure(some):
        alone = sum(np.log(truth.weights({name: some[name]}).sum()) for name in some)
        return alone - np.log(truth.weights(some).sum())

    result = evisyn.audit(network, targets="d0", findings=findings).conflict
    close(result.measure, measure(findings), 1e-9)
    for row in result.tables["conflicts"].rows:
        name, rest = row["name"], without(findings, row["name"])
        close(row["contribution"], measure(findings) - measure(rest), 1e-9)
        if row["against"]:
            close(
                row["pair_conflict"],
                max(measure({n: findings[n] for n in (name, o)}) for o in rest),
            )
        if isinstance(findings[name], str):
            before, after = truth.posterior(name, {}), truth.posterior(name, rest)
            seen = "abc".index(findings[name])
            close(row["p"], after[before * after[seen] >= before[seen] * after * (1 - 1e-9)].sum())
    assert result.summary()


@settings(derandomize=True, max_examples=40, deadline=None)
@given(SEEDS, st.sampled_from([0, 0.35]))
def test_mutual_information(seed, zeros):
    network, truth, findings, target = setting(seed, 0, zeros)
    free = [node.name for node in truth.discrete if node.name not in (*findings, target)]
    groups = [[name] for name in free] + [list(pair) for pair in combinations(free, 2)]
    weights = truth.weights(findings) / truth.weights(findings).sum()
    states = truth.worlds[:, truth.position[target]]

    def entropy(*columns):
        return entr(np.bincount(np.ravel_multi_index(columns, [3] * len(columns)), weights)).sum()

    for hypothesis, outcome in ((target, states), (f"{target}=a", (states == 0).astype(int))):
        result = evisyn.voi(network, targets=hypothesis, findings=findings, parameters=groups)
        close(result.tables["evpi"].rows[0]["value"], entropy(outcome))
        assert len(result.tables["evppi"].rows) == len(groups)
        for row in result.tables["evppi"].rows:
            seen = [truth.worlds[:, truth.position[name]] for name in row["parameters"]]
            close(row["value"], entropy(outcome) + entropy(*seen) - entropy(outcome, *seen))


@pytest.mark.parametrize("seed", range(6))
def test_continuous_variables_against_a_fine_grid(seed):
    network, truth, findings, target = setting(seed, 3, 0.2)
    rest = without(without(findings, "g1"), target)
    grid = np.linspace(-25, 25, 1001)
    joint = np.array([truth.joint(target, rest | {"g1": value}) for value in grid])
    joint /= joint.sum()
    density = joint.sum(axis=1)
    expected = entr(density).sum() + entr(joint.sum(axis=0)).sum() - entr(joint).sum()
    valued = evisyn.voi(network, targets=target, findings=rest, parameters="g1")
    close(valued.evppi["value"][0], expected, 1e-8)

    mean = density @ grid
    values = mean + np.sqrt(density @ (grid - mean) ** 2) * np.linspace(-2, 2, 5)
    observed = evisyn.explain(network, targets=target, findings=rest | {"g1": 0.5}, values=2)
    close(column(observed.tables["what_if"].rows, "value", finding="g1", state="a"), values, 1e-8)
    ranges = evisyn.explain(network, targets=target, findings=rest, values=2, variables="g1")
    each = [truth.posterior(target, rest | {"g1": value}) for value in values]
    close(ranges.min_max["max"], np.max(each, axis=0), 1e-8)

    below = density[grid < 0.475].sum() + density[510] / 2
    conflicts = evisyn.conflict(network, findings=rest | {"g1": 0.5}).conflicts
    close(conflicts.set_index("name")["p"]["g1"], 2 * min(below, 1 - below), 1e-3)


@pytest.mark.parametrize("enumerated", [16, 0])
def test_impossible_evidence_names_a_smallest_set(monkeypatch, enumerated):
    monkeypatch.setattr(contradiction, "_MAX_ENUMERATED", enumerated)
    sizes = set()
    for seed in range(80):
        rng = np.random.default_rng(seed)
        nodes = random_nodes(rng, 7, 1, 0.25)
        truth, findings, network = (
            Enumerated(nodes),
            random_findings(rng, nodes, 0.9),
            Network(nodes),
        )
        if truth.weights(findings).any():
            continue
        culprits, smallest = contradiction.contradiction(network, findings_of(network, findings))
        names = [network.names[finding.node] for finding in culprits]
        assert smallest and not truth.weights({name: findings[name] for name in names}).any()
        for fewer in combinations(findings, len(names) - 1):
            assert truth.weights({name: findings[name] for name in fewer}).any()
        with pytest.raises(InputError, match=f"impossible: {names[0]} = "):
            evisyn.explain(network, targets="d0", findings=findings)
        sizes.add(len(names))
    assert sizes >= {1, 2, 3}
