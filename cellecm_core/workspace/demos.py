"""Synthetic cohorts as saved studies, generated on first use."""

from pathlib import Path

from filelock import FileLock

from cellecm_core.simulate.catalogue import simulate_study
from cellecm_core.simulate.writer import write_simulation
from cellecm_core.workspace.store import SavedStudy, Workspace

DEMOS = {"demo": "Allergic lung (demo)", "survival": "Tumour survival (demo)"}


def demo_files(workspace: Workspace, simulation: str) -> Path:
    folder = workspace.root / "studies" / simulation
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".generating"):
        if not (folder / "files").exists():
            write_simulation(simulate_study(simulation), folder / "files")
    return folder / "files"


def saved_demo(workspace: Workspace, simulation: str = "demo") -> SavedStudy:
    saved = SavedStudy(demo_files(workspace, simulation).parent)
    with FileLock(saved.folder / ".generating"):
        if not saved.exists:
            saved.create({"name": DEMOS[simulation], "source": "files", "options": {}})
    return saved
