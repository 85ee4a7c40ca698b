"""Interactions, niches and tuning on the paper-scale cohort, against squidpy and Mantpy."""

from benchmarks.harness import Row, seconds
from cellecm_core.analyses.interactions.measure import measure_interactions
from cellecm_core.analyses.niches.find import find_niches
from cellecm_core.graph.build import build_graphs
from cellecm_core.workspace.studies import load_study


def measure(bench):
    folder = bench.paper_scale
    study = load_study(folder)
    with bench.cold():
        # Both sides start from the same finished graphs, with their kernels compiled.
        bench.command("graph", folder)
        squidpy = bench.peer("squidpy_enrichment.py", bench.scratch / "out")["seconds"]
        mantpy = bench.peer("mantpy_niches.py", bench.scratch / "out")["seconds"]
        build_graphs(study)
        measure_interactions(study, permutations=20)
        find_niches(study, types=["B cell"])
        ours = seconds(lambda: measure_interactions(study))
        work = "1000 permutations, 36 ROIs, with the comparison"
        yield Row(work, ours, "squidpy nhood_enrichment", squidpy, "10x")
        ours = seconds(lambda: find_niches(study, types=["all"]))
        work = "Niches of all cells, 36 ROIs, with the comparison"
        yield Row(work, ours, "Mantpy neighbourhood_clustering", mantpy, "5x")
    for words, target in (
        (["interactions"], ""),
        (["niches", "--types", "all"], ""),
        (["tune", "--trials", "100"], "under 120 s"),
    ):
        with bench.cold():
            usage = bench.command(words[0], folder, *words[1:])
        yield Row(f"`cellecm {' '.join(words)}`, from files", usage.seconds, target=target)
