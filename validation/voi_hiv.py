"""Reproduce the figures of Jackson, Presanis, Conti and De Angelis (2019), JASA 114, 1436-1449.

    python validation/voi_hiv.py [--draws 150000] [--grid FILE.json]

Tolerances assume an effective sample size of 50,000. The best sizes are held to the values found
by summing over all outcomes, since the paper's come from a smoother's fit to noisy points.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import evisyn


def report(name, found, expected, tolerance):
    verdict = "ok" if abs(found - expected) <= tolerance else "OUTSIDE"
    print(f"{name} | {expected:g} | {found:.4g} | {tolerance:g} | {verdict}", flush=True)


def fitted(example, options):
    fit = evisyn.fit(example, targets=["mu_U", "mu_UN", "d_G"], draws=options.draws)
    table = fit.posterior.set_index("name")
    print(f"{example}: reliable {fit.reliable}, smallest ESS of these {table['ess'].min():,.0f}")
    return fit, table


def one(table, **wanted):
    for column, value in wanted.items():
        table = table[[cell == value for cell in table[column]]]
    [row] = table.itertuples()
    return row


def base_case(options):
    fit, table = fitted("example:hiv", options)
    report("mu_U median", table["median"]["mu_U"], 804, 8)
    report("mu_U SD", table["sd"]["mu_U"], 320, 7)
    report("mu_UN SD", table["sd"]["mu_UN"], 302, 7)
    report("mu_UN 2.5%", table["lower"]["mu_UN"], 279, 7)
    report("mu_UN 97.5%", table["upper"]["mu_UN"], 1442, 30)
    report("d_G median", table["median"]["d_G"], 0.06, 0.002)
    report("d_G SD", table["sd"]["d_G"], 0.13, 0.006)
    result = evisyn.voi(fit)
    left = one(result.evsi, study="More GMSHS", n=1000, target="mu_U").sd_left
    report("SD of mu_U after GMSHS, n = 1000", left, 279, 7)
    if options.grid:
        shares = json.loads(options.grid.read_text())["share"]
        gaps = {
            (row.parameters[0], row.target): row.share - shares[row.parameters[0]][row.target]
            for row in result.evppi.itertuples()
            if row.target != "mu_U"
        }
        apart = {cell: round(gap, 3) for cell, gap in gaps.items() if abs(gap) > 0.03}
        gaps = np.array(list(gaps.values()))
        print(f"Grid less the authors': {gaps.min():+.3f} to {gaps.max():+.3f}; over 0.03: {apart}")


def anonymous_survey_only(options):
    fit, table = fitted("example:hiv-a", options)
    report("(a) mu_U median", table["median"]["mu_U"], 5149, 70)
    report("(a) mu_U SD", table["sd"]["mu_U"], 3280, 75)
    report("(a) mu_UN SD", table["sd"]["mu_UN"], 2872, 70)
    result = evisyn.voi(fit, targets=["mu_U", "mu_UN"], parameters="pi_GA")
    report("(a) pi_GA, % of var(mu_UN)", 100 * one(result.evppi, target="mu_UN").share, 62, 1.5)
    report("(a) SD of mu_U given pi_GA", one(result.evppi, target="mu_U").sd_left, 1801, 45)
    left = one(result.evsi, study="More GUM Anon", n=500, target="mu_U").sd_left
    report("(a) SD of mu_U after GUM Anon, n = 500", left, 2184, 45)
    twice, once, half = result.sampling.itertuples()
    for name, row, best, tolerance in [
        ("lambda", once, 178, 8),
        ("2 lambda", twice, 304, 12),
        ("lambda / 2", half, 89, 5),
    ]:
        report(f"(a) best n at {name} (SE {row.n_se:.1f})", row.n, best, tolerance)
    joint = evisyn.voi(
        fit, targets=["u_N", "mu_UN"], loss="determinant", parameters=["pi_GA", "or_GM"], studies=[]
    )
    report("(a) D-criterion, GUM Anon", one(joint.evppi, parameters=["pi_GA"]).value, 425, 35)
    report("(a) D-criterion, GMSHS", one(joint.evppi, parameters=["or_GM"]).value, 135, 14)


def diagnoses_from_clinics(options):
    _, table = fitted("example:hiv-b", options)
    report("(b) d_G median", table["median"]["d_G"], 0.051, 0.0005)
    report("(b) d_G SD", table["sd"]["d_G"], 0.001, 0.0005)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=150_000)
    parser.add_argument("--grid", type=Path, help="the authors' grid: share, parameter, target")
    options = parser.parse_args()
    print("figure | expected | found | tolerance")
    for case in (anonymous_survey_only, base_case, diagnoses_from_clinics):
        case(options)


if __name__ == "__main__":
    main()
