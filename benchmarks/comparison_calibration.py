"""Error rates and power of the comparison between conditions, over many cohorts.

`python -m benchmarks.comparison_calibration [real|nulls|power] [COHORTS]` prints the tables of
docs/methods/comparing.md.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import designs
from benchmarks.scratch import scratch_home
from cellecm_core.analyses.features.comparison import compare_conditions, ranked
from cellecm_core.analyses.features.composition import type_shares
from cellecm_core.analyses.features.table import Features
from cellecm_core.analyses.interactions.contacts import contacts_in, count_contacts
from cellecm_core.analyses.niches.find import fit_niches, niches_in
from cellecm_core.analyses.niches.settings import NicheSettings
from cellecm_core.analyses.niches.space import space_in
from cellecm_core.graph.roi_graphs import RoiGraphs
from cellecm_core.graph.settings import GraphSettings
from cellecm_core.stats.fdr import ALPHA, q_by_family
from cellecm_core.workspace.studies import load_study

REAL = ("crc_codex", "breast_imc", "lung_mif")
PAGES = {
    "shares": ["share"],
    "niches": ["niche"],
    "interactions": ["contact", "mixing"],
    "together": ["share", "niche", "contact", "mixing"],
}
# More of a type is more of its niche, and larger nests do mix otherwise with the stroma.
TRULY_DIFFER = {
    "abundance": ["niche"],
    "nests": ["niche", "mixing"],
    "follicles": ["niche", "mixing"],
}


def split_rates(study, size, splits, seed=0):
    """The share of random splits, `size` subjects a side, with any finding: by page."""
    parts = [type_shares(study), fit_niches(study).features(), count_contacts(study).features]
    features = Features.joined(parts)
    # The comparison reads only the sheet, and each new study would digest all its cells.
    study = replace(study, cells=study.cells.drop_duplicates("roi", ignore_index=True))
    rng, subject, found = np.random.default_rng(seed), study.samples["subject"], []
    for _ in range(splits):
        sides = dict(zip(rng.permutation(subject.unique()), "ab" * size, strict=False))
        samples = study.samples.assign(split=subject.map(sides).fillna(""))
        split = replace(study, samples=samples).choosing(by="split")
        tests = ranked(compare_conditions(split, features).tests)
        pages = {page: tests[tests["family"].isin(own)] for page, own in PAGES.items()}
        found.append({page: _any_finding(own) for page, own in pages.items()})
    return pd.DataFrame(found).mean()


def _any_finding(tests):
    """A family's p does not depend on the other families, but its q does."""
    return (q_by_family(tests["p"].to_numpy(), tests["family"].to_numpy(str)) < ALPHA).any()


def contact_tests(study):
    graphs = RoiGraphs.of(study, GraphSettings(k_ecm=3))
    return compare_conditions(study, contacts_in(graphs).features).tests


def null_rates(studies, real=(), **niche_settings):
    """The share of cohorts with any finding on each page, but for the families that are `real`."""
    found, settings = [], NicheSettings(**niche_settings)
    for study in studies:
        tests = contact_tests(study)
        called = set(tests.loc[tests["q"] < ALPHA, "family"])
        found.append({"interactions": bool(called - set(real))})
        if "mixing" in real:
            found[-1]["mixing (real)"] = "mixing" in called
        if "niche" not in real:
            space = space_in(RoiGraphs.of(study, settings.graphs), {}, settings)
            niches = compare_conditions(study, niches_in(study, space, settings).features())
            found[-1]["niches"] = (niches.tests["q"] < ALPHA).any()
    return pd.DataFrame(found).mean()


def power(studies):
    """The share of cohorts in which A's planted contact is found, and is the first contact."""
    outcomes = []
    for study in studies:
        contacts = ranked(contact_tests(study)).query("family == 'contact'")
        planted = contacts["feature"] == ("A>ECM-1" if study.has_ecm else "A>B")
        own = contacts[planted & (contacts["q"] < ALPHA) & (contacts["effect"] > 0)]
        fold = 2 ** contacts.loc[planted, "effect"].mean()
        outcomes.append({"found": len(own), "first": len(own) and planted.iloc[0], "fold": fold})
    return pd.DataFrame(outcomes).astype(float).mean()


def real_table(cohorts):
    data = Path(os.environ.get("CELLECM_TEST_DATA") or Path(__file__).parents[2] / "shared/data")
    for name in REAL:
        study = load_study(data / name)
        for size in (3, 5, 10):
            yield f"{name}, {size} a side", split_rates(study, size, cohorts)


def null_table(cohorts):
    for name, sides in designs.NULLS.items():
        studies = (designs.cohort(sides, seed) for seed in range(cohorts))
        yield name, null_rates(studies, TRULY_DIFFER.get(name, ()))
    batched = (designs.batched_cohort(seed).choosing(batch="run") for seed in range(cohorts))
    yield "an adjusted batch", null_rates(batched)


def power_table(cohorts):
    for name, sides in designs.PLANTED.items():
        size = 3 if "fourfold" in name else 10
        studies = (designs.cohort(sides, seed, size) for seed in range(cohorts))
        yield f"{name}, {size} a side", power(studies)


def main(words):
    tables = {"real": real_table, "nulls": null_table, "power": power_table}
    cohorts = next((int(word) for word in words if word.isdigit()), 100)
    for name in [word for word in words if word in tables] or tables:
        for title, rates in tables[name](cohorts):
            print(f"{title}: {rates.round(3).to_dict()}", flush=True)


if __name__ == "__main__":
    with scratch_home():
        main(sys.argv[1:])
