"""A command's `--out` folder. Its `run.json` lists the files that each command wrote there."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from cellecm_core.engine.atomic import leftovers, scratch_folder, write_json
from cellecm_core.engine.digests import file_digest
from cellecm_core.engine.errors import InputError, listing

RUN = "run.json"
Record = dict[str, Any]

# Release 0.1.0 listed no files. These are the ones that it could write.
_FIRST_NAMES = (
    "as_read_cells.csv as_read_rois.csv nodes.csv edges.csv clusters.csv trials.csv best.toml "
    "niches.csv proportions.csv niche_*.csv interactions.csv comparison.csv metrics.csv "
    "predictions.csv edge_types.csv kaplan_meier.csv added_value.csv model.json model.safetensors "
    "notes.json report.html cellecm.h5ad rois.csv *.graphml *.pt"
)


def written_files(folder: Path) -> set[str]:
    """The names of the results that lie there, as opposed to the user's files beside them."""
    moving = [path.parent for path in folder.glob(f".cellecm-*.run/*/{RUN}")]
    runs = [run for place in (folder, *moving) for run in _runs(place)]
    return {
        name
        for run in runs
        for name, facts in run["files"].items()
        if (folder / name).is_file() and (folder / name).stat().st_size == facts["bytes"]
    }


@contextmanager
def filling(folder: Path, command: str, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yields a scratch folder, whose files and `run.json` replace this command's last run.

    Nothing else is replaced, least of all one of the `inputs`. A failure changes nothing.
    """
    existed = folder.exists()
    for scratch in leftovers(folder):
        if scratch.suffix == ".run":
            _undo(scratch, folder)
            shutil.rmtree(scratch, ignore_errors=True)
    _check_replaceable(folder, [RUN], {RUN} if _runs(folder) else set())
    try:
        with scratch_folder(folder, ".run") as scratch:
            (new := scratch / "new").mkdir()
            yield new
            _move_in(scratch, folder, _outgoing(new, folder, command, inputs))
    finally:
        with suppress(OSError):
            if not existed:
                folder.rmdir()


def _runs(folder: Path) -> list[Record]:
    """The latest, and then those of other commands. None where `run.json` is not CellECM's."""
    try:
        latest = json.loads((folder / RUN).read_bytes())
        if not {"format", "settings", "versions", "input_digests"} <= latest.keys():
            return []
        if "files" not in latest:
            made = (folder / RUN).stat().st_mtime + 2  # Some file systems round times.
            found = (path for name in _FIRST_NAMES.split() for path in folder.glob(name))
            own = [p for p in found if p.stat().st_mtime <= made and "simulation" not in latest]
            latest["files"] = {path.name: {"bytes": path.stat().st_size} for path in own}
        runs = [latest, *latest.pop("other_runs", [])]
        whole = all(facts["bytes"] >= 0 for run in runs for facts in run["files"].values())
    except (OSError, ValueError, AttributeError, KeyError, TypeError):
        return []
    return runs if whole else []


def _outgoing(new: Path, folder: Path, command: str, inputs: Iterable[Path]) -> list[str]:
    """Completes the new `run.json`, and returns the files that make way, `run.json` first."""
    names, runs = sorted(path.name for path in new.iterdir() if path.name != RUN), _runs(folder)
    read, outgoing, others = {path.resolve() for path in inputs}, [RUN] * bool(runs), []
    for run in runs:
        if run.get("command") == command:
            outgoing += _unchanged(folder, run["files"])
        elif "command" not in run:
            outgoing += [name for name in run["files"] if name in names]
            others.append(
                run | {"files": {n: f for n, f in run["files"].items() if n not in names}}
            )
        elif clash := [name for name in names if name in run["files"] and (folder / name).exists()]:
            raise InputError(
                f"{listing(clash)} in {folder} would be replaced, and belong to a run of "
                f"`cellecm {run['command']}`. Give --out another folder."
            )
        else:
            others.append(run)
    outgoing = [name for name in outgoing if (folder / name).resolve() not in read]
    _check_replaceable(folder, [*names, RUN], set(outgoing))
    files = {n: {"bytes": (new / n).stat().st_size, "digest": file_digest(new / n)} for n in names}
    listed = {"command": command, "files": files, "other_runs": [r for r in others if r["files"]]}
    write_json(new / RUN, json.loads((new / RUN).read_bytes()) | listed)
    return outgoing


def _unchanged(folder: Path, files: Record) -> list[str]:
    """A result that the user has edited is theirs."""
    there = [path for path in folder.iterdir() if path.name in files and path.is_file()]
    return [path.name for path in there if file_digest(path) == files[path.name].get("digest")]


def _check_replaceable(folder: Path, names: list[str], own: set[str]) -> None:
    there = [name for name in names if (folder / name).exists() or (folder / name).is_symlink()]
    if taken := [name for name in there if name not in own]:
        raise InputError(
            f"{listing(taken)} in {folder} would be replaced, but is an input, has been edited, "
            "or was not written by this command. Give --out another folder, or move it away."
        )


def _move_in(scratch: Path, folder: Path, outgoing: list[str]) -> None:
    """`run.json` leaves first and arrives last, and no new file ever lies beside an old one."""
    (old := scratch / "old").mkdir()
    incoming = sorted((scratch / "new").iterdir(), key=lambda path: path.name == RUN)
    try:
        for name in outgoing:
            try:
                (folder / name).rename(old / name)
            except PermissionError as error:
                raise InputError(
                    f"{folder / name} cannot be replaced, so nothing was. If it is open in Excel "
                    "or another program, close it and run the command again."
                ) from error
        for path in incoming:
            path.rename(folder / path.name)
    except BaseException:
        _undo(scratch, folder)
        raise


def _undo(scratch: Path, folder: Path) -> None:
    """Puts back the run that an unfinished `_move_in` was replacing."""
    new, old = scratch / "new", scratch / "old"
    if not old.is_dir() or not (runs := _runs(new)):
        return
    for name in _unchanged(folder, runs[0]["files"]):
        if not (new / name).exists():
            (folder / name).rename(new / name)
    for path in sorted(old.iterdir(), key=lambda path: path.name == RUN):
        if not (folder / path.name).exists():
            path.rename(folder / path.name)
