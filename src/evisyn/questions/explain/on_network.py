"""`explain` for a network: leave-one-out, what-if, min-max, impact and discrimination."""

from evisyn.errors import InputError
from evisyn.inference.settings import Settings
from evisyn.model.network.findings import hypothesis_of
from evisyn.phrases import listed, option
from evisyn.provenance import Basis
from evisyn.questions.explain import network as analyses
from evisyn.questions.explain.measures import Thresholds
from evisyn.questions.explain.network_answer import Explained, NetworkExplainAnswer
from evisyn.questions.explain.options import ExplainOptions
from evisyn.subjects.network import NetworkSubject, observable


def answer(
    subject: NetworkSubject, options: ExplainOptions, settings: Settings
) -> NetworkExplainAnswer:
    case, network = subject.case(options["findings"]), subject.network
    thresholds = Thresholds(options["importance"], options["sufficiency"])
    versus, subsets = options["versus"], options["subsets"]
    rival = hypothesis_of(network, versus) if versus else None
    if rival is not None and rival.state is None:
        example = option("versus", f"{versus}=STATE")
        raise InputError(f"The competing hypothesis needs a state, as in {example}.")
    observed = {finding.node: finding for finding in case.findings}
    everything = subsets == ("all",) and "all" not in network.names
    chosen = list(observed if everything else dict.fromkeys(map(network.node, subsets)))
    if strangers := [network.names[node] for node in chosen if node not in observed]:
        raise InputError(f"Subsets are of findings, and there is none on {listed(strangers)}.")
    explained, warnings = [], []
    for hypothesis in subject.hypotheses(options["targets"]):
        target = hypothesis.node
        variables = observable(case, options["variables"], target) or case.unobserved(target)
        found = analyses.sensitivity(case, target, variables, thresholds, options["values"])
        omissions = found.omissions
        if chosen:
            members = [observed[node] for node in chosen]
            impact = analyses.subsets(
                case, target, members, omissions.log_posterior, thresholds, rival
            )
        else:
            impact = analyses.default_subsets(case, hypothesis, omissions, rival)
            if len(impact.findings) < len(observed):
                warnings.append(
                    f"Subsets cover only the {len(impact.findings)} of the {len(observed):,} "
                    f"findings that matter most. Choose others with {option('subsets')}."
                )
        if target in observed:
            warnings.append(f"The hypothesis {network.names[target]} is itself a finding.")
        explained.append(Explained(case, hypothesis, found, impact, rival))
    return NetworkExplainAnswer(basis=Basis(), warnings=warnings, case=case, explained=explained)


audited = answer
