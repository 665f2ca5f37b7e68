"""Outcomes whose names leave no doubt that patients do not want them, or that they are death."""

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
# No conjunction is among these, since "death or stroke" is not death.
_OF_DEATH = re.compile(
    rf"""\b((?-x:{_TIME})|(all|any)\ cause|follow\ up|(hospital|icu)(\ discharge)?|discharge
    |the|at|by|in|to|within|during|total|overall|rate|sudden|maternal|neonatal|infant|child
    |cardiovascular|cv|cardiac|coronary|vascular|cancer|related
    )\b""",
    re.X,
)


def _words(outcome: str) -> str:
    return " ".join(re.sub(r"[-\u2010-\u2015_()]|\.$", " ", outcome.casefold()).split())


def is_plainly_vital(outcome: str, *, is_good: bool) -> bool:
    """Whether a bad outcome is death and nothing else, or a good one is being alive."""
    words = re.sub(r",(?= ?(all|any) cause)", " ", _words(outcome))
    if not re.search(r"\b(or|and|plus)\b", words):
        words = _CAUSE_OF_DEATH.sub("", words)
    vital = ("survival", "survived", "alive") if is_good else ("death", "died", "mortality")
    return _OF_DEATH.sub("", words).strip().removesuffix("s") in vital


def is_plainly_bad(outcome: str) -> bool:
    """Every word must be known, since any other could reverse it, as in "stroke avoided"."""
    words = _words(re.sub("[,;/]", " ", outcome))
    rest, harms = _HARM.subn("", _CAUSE_OF_DEATH.sub("", words))
    return harms > 0 and not _QUALIFIER.sub("", rest).strip()
