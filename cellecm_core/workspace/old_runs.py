"""Turning the finished jobs of format 1, which were found by key and named classes, into runs."""

import io
import json
import shutil
import zipfile
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from cellecm_core.analyses import registry
from cellecm_core.engine.digests import digest_of
from cellecm_core.engine.errors import InputError
from cellecm_core.study.model import Study, StudyPart
from cellecm_core.workspace.old_documents import ANALYSIS_OF_STEP
from cellecm_core.workspace.runs import RunRecord, write_run
from cellecm_core.workspace.store import SavedStudy

_WHOLE: tuple[StudyPart, ...] = ("images", "cells", "samples")
_TISSUE = _WHOLE[:2]
# Each step's version, and the parts of the study whose digests were in its key.
_STEPS: dict[str, tuple[int, tuple[StudyPart, ...]]] = {
    "map_silhouettes": (1, ("images",)),
    "tune_graph": (2, _WHOLE),
    "cell_communities": (1, _TISSUE),
    "permutation_tests": (2, _TISSUE),
    "check_sensitivity": (2, _WHOLE),
    "classify": (2, _WHOLE),
    "noise_curve": (1, _WHOLE),
    "predict_outcomes": (2, _WHOLE),
    "apply_model": (1, _WHOLE),
}
_VERSIONS = {name: version for name, (version, _) in _STEPS.items()} | {
    **dict.fromkeys(["ecm_patches", "ecm_clusters", "build_graphs", "read_outcomes"], 1),
    **{"niche_space": 1, "find_niches": 1, "measure_interactions": 2},
}


def migrate_runs(saved: SavedStudy, study: Study) -> None:
    """`study` is the saved one as it opens now. An old folder goes only once its run is written."""
    for result in saved.runs.glob("*/result.zip"):
        # A damaged job, or a folder that cannot be written, must not keep the study from opening.
        with suppress(OSError, ValueError, LookupError, zipfile.BadZipFile), saved.locked():
            _migrate(saved, study, result.parent)
            shutil.rmtree(result.parent)


def _migrate(saved: SavedStudy, study: Study, folder: Path) -> None:
    request = json.loads((folder / "request.json").read_bytes())
    name, values = request["step"].partition(":")[2], request["settings"]
    analysis = registry.analysis(ANALYSIS_OF_STEP[name])
    with zipfile.ZipFile(folder / "result.zip") as archive:
        result = _plain(json.loads(archive.read("manifest.json"))["value"], archive)
    version, parts = _STEPS[name]
    inputs = None
    if folder.name == f"{name}-{digest_of(version, values, [study.digest(p) for p in parts])}":
        with suppress(InputError):
            inputs = analysis.step.basis(study, analysis.settings_type.recorded(values))[1]
    made = datetime.fromtimestamp((folder / "result.zip").stat().st_mtime, UTC)
    record = RunRecord(
        analysis=analysis.id,
        schema=1,
        made=made.isoformat(timespec="seconds"),
        settings=values,
        design={name: values[name] for name in ("by", "covariates") if name in values},
        methods=_VERSIONS,
        inputs=inputs,
        versions={"cellecm": "0.1.0"},
    )
    write_run(saved, record, result, f"{analysis.id}-{folder.name[-12:]}")


def _plain(node: Any, archive: zipfile.ZipFile) -> Any:
    match node:
        case list():
            return [_plain(item, archive) for item in node]
        case {"array": name}:
            return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
        case {"table": name}:
            return pa.ipc.open_stream(archive.read(name)).read_pandas()
        case {"settings": _, "fields": fields}:
            return fields
        case {"dataclass": _, "fields": fields}:
            return {key: _plain(item, archive) for key, item in fields.items()}
        case {"dict": items}:
            return dict(_plain(items, archive))
        case {"tuple": items}:
            return tuple(_plain(items, archive))
    return node
