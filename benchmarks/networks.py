"""Evidence sensitivity in networks, beside pyAgrum. Needs EVISYN_PUBLIC_DATA.

Each case has 20 findings from a simulated patient, on end nodes where possible. Planning is timed
on both sides; reading and formatting are not. pyAgrum gets the fastest of several engines and
strategies, and its expert answers are checked against ours. A loop that would run for long is timed
on a random sample of its questions and scaled up.
"""

import multiprocessing
import os
import resource
import signal
import sys
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from measure import command

from evisyn import explain, read_network
from evisyn.inference.exact.planning import plan
from evisyn.model.network.findings import case_of, finding
from evisyn.questions.explain.measures import Thresholds
from evisyn.questions.explain.network import sensitivity, subsets

STANDARD = ("alarm", "hepar2", "win95pts", "andes", "pathfinder", "pigs", "munin1")
UNTUNED = ("child", "agrum__insurance", "hailfinder", "agrum__carpo")
UNTUNED += ("agrum__test3", "agrum__bn_with_xp", "munin")
GOALS = {"sensitivity": {"loop": 10, "expert": 3}, "subsets": {"loop": 100, "expert": 2}}
REPEAT_SECONDS, PEER_SECONDS, PEER_BYTES = 0.15, 2, 3 * 10**9


def path_of(name):
    return min((Path(os.environ["EVISYN_PUBLIC_DATA"]) / "networks").glob(f"*/{name}.*"))


def problem(network, seed=1):
    """The findings, and as hypothesis the node that is an ancestor of most of them."""
    rng, drawn = np.random.default_rng(seed), {}
    for node in network.order:
        row = network.tables[node][tuple(drawn[parent] for parent in network.parents[node])]
        drawn[node] = int(rng.choice(len(row), p=row))
    inner = {parent for parents in network.parents for parent in parents}
    usable = [n for n in rng.permutation(len(drawn)).tolist() if n not in network.undefined]
    observed = sorted(usable, key=inner.__contains__)[: min(20, len(usable) - 6)]
    above = Counter(n for node in observed for n in sorted(network.ancestors([node])))
    target = next(node for node, _ in above.most_common() if node not in observed)
    return target, {node: drawn[node] for node in observed}


def cpu_time():
    """Unlike `time.process_time`, this stays precise under a CPU limit."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def timed(work):
    """The least CPU time of a few runs, and the result."""
    times = []
    while len(times) < 7 and sum(times) < REPEAT_SECONDS:
        start = cpu_time()
        result = work()
        times.append(cpu_time() - start)
    return min(times), result


def ours(network, target, evidence):
    given = [finding(network, network.names[n], f"#{state}") for n, state in evidence.items()]
    case = case_of(network, given)

    def sweep():
        plan.cache_clear()
        return sensitivity(case, target, case.unobserved(target), Thresholds())

    def impact():
        plan.cache_clear()
        return subsets(case, target, given[:12], found.omissions.log_posterior, Thresholds())

    sweep_seconds, found = timed(sweep)
    subset_seconds, all_subsets = timed(impact)
    without = np.exp(found.omissions.log_without)
    return (sweep_seconds, without), (subset_seconds, np.exp(all_subsets.log_probabilities))


class Peer:
    def __init__(self, network, target, evidence):
        import pyagrum

        self.gum, self.net = pyagrum, pyagrum.BayesNet()
        self.sizes, self.target, self.evidence = network.sizes, target, evidence
        self.free = [n for n in range(len(self.sizes)) if n != target and n not in evidence]
        for node, size in enumerate(self.sizes):
            self.net.add(pyagrum.LabelizedVariable(f"n{node}", "", size))
        for node, parents in enumerate(network.parents):
            for parent in reversed(parents):
                self.net.addArc(parent, node)
            self.net.cpt(node).fillWith(network.tables[node].ravel().tolist())

    def engine(self, kind, evidence):
        engine = getattr(self.gum, kind)(self.net)
        engine.setNumberOfThreads(1)
        for node, value in evidence.items():
            engine.addEvidence(node, value)
        return engine

    def almost_hard(self, node, state):
        """Soft evidence can change without a new junction tree. No state means no information."""
        size = self.sizes[node]
        return [1.0 if state in (None, other) else 1e-30 for other in range(size)]

    def loop(self, kind, questions, soft):
        start, times = cpu_time(), []
        while len(times) < 7 and cpu_time() - start < REPEAT_SECONDS:
            times.append(self.ask(kind, questions, soft))
        return min(times), None

    def ask(self, kind, questions, soft):
        """One engine, with only the evidence that differs changed between questions."""
        asked = self.evidence.keys() & set().union(*questions) if soft else ()
        start, done, held = cpu_time(), 0, dict.fromkeys(asked)
        engine = self.engine(kind, {node: self.almost_hard(node, None) for node in held})
        engine.addTarget(self.target)
        blocks = np.array_split(np.arange(len(questions)), max(len(questions) // 8, 1))
        for block in np.random.default_rng(0).permutation(len(blocks)):
            for evidence in (questions[index] for index in blocks[block]):
                evidence = dict.fromkeys(asked) | evidence
                for node in held.keys() - evidence.keys():
                    engine.eraseEvidence(node)
                for node, state in evidence.items() - held.items():
                    value = self.almost_hard(node, state) if soft else state
                    (engine.chgEvidence if node in held else engine.addEvidence)(node, value)
                held = evidence
                with suppress(self.gum.IncompatibleEvidence):
                    try:
                        engine.posterior(self.target).toarray()
                    except self.gum.NotFound:
                        # Its incremental update can fail after soft evidence is added.
                        engine = self.engine(kind, {n: self.almost_hard(n, held[n]) for n in held})
                        engine.addTarget(self.target)
                        engine.posterior(self.target).toarray()
                done += 1
            if cpu_time() - start > REPEAT_SECONDS:
                break
        return (cpu_time() - start) * len(questions) / done

    def sweep_loop(self, kind, soft):
        every = self.evidence
        questions = [{n: s for n, s in every.items() if n != left} for left in every]
        for node in (*every, *self.free):
            states = (s for s in range(self.sizes[node]) if s != every.get(node))
            questions += [every | {node: state} for state in states]
        return self.loop(kind, questions, soft)

    def subset_loop(self, kind, soft):
        """In Gray code order, so that one finding changes at a time."""
        chosen = list(self.evidence.items())[:12]
        codes = (row ^ row >> 1 for row in range(2 ** len(chosen)))
        return self.loop(
            kind, [dict(f for k, f in enumerate(chosen) if c >> k & 1) for c in codes], soft
        )

    def by_state(self, kind, evidence, nodes):
        """Each node's joint with the hypothesis, from one propagation for each of its states."""
        engine = self.engine(kind, evidence)
        chances = engine.posterior(self.target).toarray()
        joints = {node: np.zeros((self.sizes[node], len(chances))) for node in nodes}
        engine.addEvidence(self.target, 0)
        for state in np.flatnonzero(chances).tolist():
            engine.chgEvidence(self.target, state)
            for node in nodes:
                joints[node][:, state] = chances[state] * engine.posterior(node).toarray()
        return joints

    def joint(self, engine, node):
        engine.addJointTarget({node, self.target})
        table = engine.jointPosterior({node, self.target})
        values = table.reorganize([f"n{self.target}", f"n{node}"]).toarray().copy()
        engine.eraseJointTarget({node, self.target})
        return values

    def sweep_expert(self, kind, strategy):
        if strategy == "soft":
            # Findings that are all but hard can be divided out again.
            soft = {n: np.eye(self.sizes[n])[s] + 1e-30 for n, s in self.evidence.items()}
            joints = self.by_state(kind, {n: soft[n].tolist() for n in soft}, [*soft, *self.free])
            rows = [(joints[node] / soft[node][:, None]).sum(axis=0) for node in soft]
        else:
            engine, rows = self.engine(kind, self.evidence), []
            engine.addTarget(self.target)
            if strategy == "states":
                self.by_state(kind, self.evidence, self.free)
            else:
                for node in self.free:
                    self.joint(engine, node)
            for node, state in self.evidence.items():
                engine.eraseEvidence(node)
                rows.append(self.joint(engine, node).sum(axis=0))
                engine.addEvidence(node, state)
        return np.array(rows) / np.sum(rows, axis=1, keepdims=True)

    def subset_expert(self, kind):
        """An indicator node for each finding says whether it counts. Adding them is not timed."""
        switches, sensors = [], {}
        for node, state in list(self.evidence.items())[:12]:
            switch, sensor = (self.net.add(f"{prefix}{node}", 2) for prefix in "is")
            self.net.addArc(node, sensor)
            self.net.addArc(switch, sensor)
            self.net.cpt(switch).fillWith(0.5)
            fires = np.array([np.ones(self.sizes[node]), np.eye(self.sizes[node])[state]])
            self.net.cpt(sensor).fillWith(np.stack([1 - fires, fires], -1).ravel().tolist())
            switches.append(switch)
            sensors[sensor] = 1

        def work():
            engine = self.engine(kind, sensors)
            engine.addJointTarget({self.target, *switches})
            return self.gum.Tensor(engine.jointPosterior({self.target, *switches}))

        seconds, table = timed(work)
        names = [self.net.variable(node).name() for node in (self.target, *switches)]
        joint = table.reorganize(names).toarray().reshape(2 ** len(switches), -1)
        return seconds, joint / joint.sum(axis=1, keepdims=True)


def capped(work, seconds):
    """The result of `work` in a process of limited time and memory, or None if it ran out."""

    def child():
        resource.setrlimit(resource.RLIMIT_AS, (PEER_BYTES, PEER_BYTES))
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            sender.send(work())
        except Exception as error:
            # A strategy on which pyAgrum itself gives up counts as unfinished.
            its_own = type(error).__module__.startswith("pyagrum") or "bad_alloc" in str(error)
            if not its_own and not isinstance(error, MemoryError):
                sender.send(RuntimeError(f"pyAgrum failed: {error!r}"))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    sender.close()
    try:
        found = receiver.recv()
    except EOFError:
        found = None
    process.join()
    if isinstance(found, Exception):
        raise found
    return found


def limit(own_seconds):
    """Always longer than our own time, so that giving up on the peer cannot hide a loss."""
    return max(PEER_SECONDS, 1.25 * own_seconds)


def fastest(works, own_seconds, expected):
    best = None
    for work in works:
        found = capped(work, min(best or np.inf, limit(own_seconds)) + 2 * REPEAT_SECONDS)
        if found is not None:
            if found[1] is not None:
                np.testing.assert_allclose(found[1], expected, atol=1e-6)
            best = min(found[0], best or np.inf)
    return best


def compare(name):
    network = read_network(path_of(name))
    target, evidence = problem(network)
    sweep, impact = ours(network, target, evidence)
    peer, lazy, single = Peer(network, target, evidence), "LazyPropagation", "VariableElimination"
    experts = [(lazy, "soft"), (lazy, "states"), (lazy, "joints"), (single, "joints")]
    loops = [(single, False), (lazy, False), (lazy, True), ("ShaferShenoyInference", True)]
    contests = {
        ("sensitivity", "loop"): (sweep, [partial(peer.sweep_loop, *loop) for loop in loops]),
        ("sensitivity", "expert"): (
            sweep,
            [partial(timed, partial(peer.sweep_expert, *expert)) for expert in experts],
        ),
        ("subsets", "loop"): (impact, [partial(peer.subset_loop, *loop) for loop in loops]),
        ("subsets", "expert"): (impact, [partial(peer.subset_expert, k) for k in (single, lazy)]),
    }
    return {key: (own[0], fastest(works, *own)) for key, (own, works) in contests.items()}


def row(case, seconds, **more):
    return {"case": case, "evisyn": seconds, "clock": "cpu", **more}


def in_python(name):
    network = read_network(path_of(name))
    target, evidence = problem(network)
    findings = {network.names[node]: f"#{state}" for node, state in evidence.items()}

    def work():
        plan.cache_clear()
        return explain(network, targets=network.names[target], findings=findings).summary()

    return row(f"{name}: evisyn.explain, to its sentences", timed(work)[0])


def whole_command(name):
    """The CPU time and peak memory of `evisyn explain`, from start to finish."""
    network = read_network(path_of(name))
    target, evidence = problem(network)
    findings = [f"--finding={network.names[node]}=#{state}" for node, state in evidence.items()]
    found = command(
        "explain", path_of(name), "--json", *findings, "--target", network.names[target]
    )
    return row(f"{name}: evisyn explain --json", found.cpu, note=f"{found.megabytes:.0f} MB")


def folded(job, use, label, times):
    """The geometric mean over the networks that pyAgrum finished, and a row for each loss."""
    pairs = {name.removeprefix("agrum__"): pair for name, pair in times.items()}
    ratios = {name: other / own for name, (own, other) in pairs.items() if other}
    ends = [f"{ratios[name]:,.1f} ({name})" for name in sorted(ratios, key=ratios.get)]
    note = f"from {ends[0]} to {ends[-1]}" + "".join(
        f"; not in the mean: {name}, {own:.2g} s, where pyAgrum ran past {limit(own):.2g} s or 3 GB"
        for name, (own, other) in pairs.items()
        if not other
    )
    own, other = np.exp(np.log([pairs[name] for name in ratios]).mean(axis=0)).tolist()
    peer, target = f"pyAgrum, {use}", f"{GOALS[job][use]} times faster"
    case = f"{job}, geometric mean of {len(ratios)} {label} networks"
    yield row(case, own, peer=peer, peer_seconds=other, target=target, note=note)
    for name in (name for name, ratio in ratios.items() if ratio < 1):
        own, other = pairs[name]
        yield row(f"{job}, {name}", own, peer=peer, peer_seconds=other, note="a loss; in the mean")


def run(quick: bool) -> list[dict]:
    if not os.environ.get("EVISYN_PUBLIC_DATA"):
        return []
    reading = timed(lambda: read_network(path_of("pathfinder")))[0]
    rows = [
        whole_command("alarm"),
        whole_command("munin1") | {"target": "under 1.5 GB"},
        in_python("alarm"),
        in_python("pigs"),
        row("read pathfinder", reading, target="under 1 s"),
    ]
    sets = {"standard": STANDARD[:3]} if quick else {"standard": STANDARD, "untuned": UNTUNED}
    for label, names in sets.items():
        results = {name: compare(name) for name in names}
        for job, use in results[names[0]]:
            rows += folded(job, use, label, {name: results[name][job, use] for name in names})
    return rows


if __name__ == "__main__":
    for line in run("--quick" in sys.argv):
        ratio = f"{line['peer_seconds'] / line['evisyn']:.1f}x" if "peer_seconds" in line else ""
        text = f"{line['case']:55}{line['evisyn'] * 1000:9.1f} ms {ratio:>9}"
        print(text, line.get("peer", ""), line.get("note", ""))
