"""`voi` for a network: each unobserved variable's mutual information with each hypothesis."""

from evisyn.inference.settings import Settings
from evisyn.provenance import Basis
from evisyn.questions.voi.network import information
from evisyn.questions.voi.network_answer import NetworkVoiAnswer
from evisyn.questions.voi.options import VoiOptions
from evisyn.subjects.network import NetworkSubject, observable


def answer(subject: NetworkSubject, options: VoiOptions, settings: Settings) -> NetworkVoiAnswer:
    case, valued = subject.case(options["findings"]), []
    names = [
        ([group] if group in case.network.names else group.split(","))
        if isinstance(group, str)
        else group
        for group in options["parameters"]
    ]
    for hypothesis in subject.hypotheses(options["targets"]):
        groups = [observable(case, group, hypothesis.node) for group in names if group]
        groups = groups or [[node] for node in case.unobserved(hypothesis.node)]
        valued.append(information(case, hypothesis, groups))
    return NetworkVoiAnswer(basis=Basis(), case=case, valued=valued)


audited = answer
