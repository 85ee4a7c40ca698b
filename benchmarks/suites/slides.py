"""Analyses of one whole slide, from its files. This needs about 6 GB of scratch space.

`CELLECM_SLIDE_PX` gives the slide another side than 20,000 px.
"""

import json
import shutil

from benchmarks.harness import Row
from benchmarks.slide import SIDE_PX, planted_p, planted_q, write_slide, write_slides

_FIELD_PX = 2000
_PEER_PERMUTATIONS = 20


def measure(bench):
    write_slide(folder := bench.scratch / "slide", bench.seed, SIDE_PX)
    out = bench.scratch / "out"
    with bench.cold():
        yield from _rows("`niches`", bench.command("niches", folder))
    with bench.cold():
        yield from _rows("`interactions`, 1000 permutations", bench.command("interactions", folder))
        yield planted_p(out)
        ours = json.loads((out / "run.json").read_text())["seconds"]["Permuting labels"]
        usage = bench.command("graph", folder)
        yield Row("Slide, `graph` with its CSV files, from cached patches", usage.seconds)
        yield Row("Its memory", usage.peak_gb, target="under 6 GB", unit="GB")
    squidpy = bench.peer("squidpy_enrichment.py", out, _PEER_PERMUTATIONS)
    peer = f"squidpy nhood_enrichment, scaled from {_PEER_PERMUTATIONS}"
    yield Row("The 1000 permutations alone, with the graph", ours, peer, squidpy["seconds"])
    shutil.rmtree(folder)

    # A comparison needs subjects: the slide is one of four with the contact, against four without.
    fields = {f"field{n}": (_FIELD_PX, n < 3) for n in range(7)}
    write_slides(folder, bench.seed, {"slide": (SIDE_PX, True)} | fields)
    with bench.cold():
        yield from _rows("`discover`, with 7 fields of 4 mm²", bench.command("discover", folder))
        yield planted_q(out)
    shutil.rmtree(folder)


def _rows(work, usage):
    yield Row(f"Slide, {work}", usage.seconds, target="under 60 s")
    yield Row("Its memory", usage.peak_gb, target="under 4 GB", unit="GB")
