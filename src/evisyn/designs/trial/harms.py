"""Outcomes whose names leave no doubt that patients do not want them."""

import re

_HARM = re.compile(
    r"""\b(
    death|died|dead|mortality|fatality|suicide|stillbirth|miscarriage|stroke|infarction|mi|mace
    |heart\ attack|cardiac\ arrest|relapse|recurrence|progression|failure|(re)?infection|sepsis
    |pneumonia|bleed(ing)?|ha?emorrhage|thrombosis|(thrombo)?embolism|dvt|vte|fracture|fall
    |(re\ ?)?(admission|hospitali[sz]ation|operation|intubation)|amputation|exacerbation
    |complication|adverse\ (event|effect|reaction)|side\ effect|toxicity|rejection|injury|cancer
    |(cardiovascular|cardiac|coronary|vascular)\ event|metastas[ie]s|disease|diabetes|dementia
    |delirium|disability|nausea|vomiting|diarrho?ea|seizure|hypoglyca?emia|(pre\ ?)?eclampsia
    |(hearing|vision|graft|pregnancy)\ loss|preterm\ (birth|delivery)|malaria|influenza|tuberculosis
    )s?\b""",
    re.X,
)
_TIME = r"\d+(\.\d+)? ?(hour|h|day|d|week|month|year)s?|(day|week|month|year) \d+"
# Only words that cannot turn a harm into its absence or its relief.
_QUALIFIER = re.compile(
    rf"""\b((?-x:{_TIME})
    |(all|any)\ cause|non\ ?fatal|follow\ up|type\ [12]|covid(\ 19)?
    |a|an|the|of|or|and|at|by|in|for|within|during|after|any|first|new|total|overall|composite
    |rate|risk|incidence|major|severe|serious|acute|chronic|recurrent|fatal|sudden|symptomatic
    |confirmed|clinical|hospital|icu|treatment|surgery|surgical|site|wound|post\ ?operative
    |maternal|neonatal|perinatal|infant|child|cardiovascular|cv|cardiac|coronary|myocardial|heart
    |vascular|isch[ae]+mic|pulmonary|respiratory|renal|kidney|liver|lung|breast|prostate|hip|graft
    |venous|deep\ vein|intracranial|gastrointestinal|postpartum|urinary\ tract|hiv|related
    )\b""",
    re.X,
)
_CAUSE_OF_DEATH = re.compile(r"(?<=death|ality)s? (from|due to)( [a-z]+){1,3}$")


def is_plainly_bad(outcome: str) -> bool:
    """Every word must be known, since any other could reverse it, as in "stroke avoided"."""
    words = " ".join(re.sub(r"[-\u2010-\u2015_,;/()]|\.$", " ", outcome.casefold()).split())
    rest, harms = _HARM.subn("", _CAUSE_OF_DEATH.sub("", words))
    return harms > 0 and not _QUALIFIER.sub("", rest).strip()
