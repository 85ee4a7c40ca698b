"""Synthetic cohorts as saved studies, generated on first use."""

from filelock import FileLock

from cellecm_core.simulate.catalogue import simulate_study
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.workspace.store import SavedStudy, Workspace

DEMOS = {"demo": "Allergic lung (demo)", "survival": "Tumour survival (demo)"}


def saved_demo(workspace: Workspace, simulation: str = "demo") -> SavedStudy:
    saved = SavedStudy(workspace.root / "studies" / simulation)
    saved.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(saved.folder / ".generating"):
        if not (saved.folder / "files").exists():
            write_simulation(simulate_study(simulation), saved.folder / "files")
        if not saved.exists:
            saved.create({"name": DEMOS[simulation], "source": "files", "options": {}})
    return saved
