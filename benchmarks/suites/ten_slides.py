"""Ten whole slides beside one. This needs about 15 GB of scratch space, and is the longest suite.

Their images are links to one file, but each is read and analysed on its own. `niches` starts from
the files, and the other commands from the patches that it cached.
"""

import shutil

from benchmarks.harness import Row
from benchmarks.slide import SIDE_PX, planted_p, planted_q, write_slides


def measure(bench):
    folders = {count: bench.scratch / f"{count}-slides" for count in (1, 10)}
    for count, folder in folders.items():
        write_slides(folder, bench.seed, {f"s{n}": (SIDE_PX, n % 2 == 0) for n in range(count)})
    out, commands = bench.scratch / "out", ("niches", "discover", "interactions")
    with bench.cold():
        alone = {command: bench.command(command, folders[1]) for command in commands}
    with bench.cold():
        for command, one in alone.items():
            ten, work = bench.command(command, folders[10]), f"`{command}`, one slide"
            yield Row(f"{work}: time", one.seconds, "ten", ten.seconds, "at most 11x")
            yield Row(f"{work}: memory", one.peak_gb, "ten", ten.peak_gb, "at most 1.5x", "GB")
            if planted := {"interactions": planted_p, "discover": planted_q}.get(command):
                yield planted(out)
    for folder in folders.values():
        shutil.rmtree(folder)
