"""Runs: finished results that the user owns. They are found by listing a folder, never by key."""

import json
import shutil
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from cellecm_core.analyses import registry
from cellecm_core.analyses.declaration import Analysis
from cellecm_core.engine import cache, records
from cellecm_core.engine.atomic import scratch_folder, scratch_in, write_json
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.settings import Settings, differences
from cellecm_core.engine.versions import versions
from cellecm_core.study import Study
from cellecm_core.study.choices import DesignSettings
from cellecm_core.workspace.store import FORMAT_VERSION, RemovedStudyError, SavedStudy

RUN = "run.json"
# The choices that views and runs restore. The rest of the design is an edit of the study.
COHORT_FILTERS = ("where", "region", "compare_regions")
COHORT_CHOICES = (*COHORT_FILTERS, "by", "covariates", "rank_test")


@dataclass(frozen=True)
class RunRecord:
    """`run.json`.

    schema: of the result's files.
    methods: the version of each step that made it.
    inputs: a digest of each thing that it read; None where that is not known.
    about: the simulation that it was run on, if not on the study.
    """

    analysis: str
    schema: int
    made: str
    settings: dict[str, Any]
    design: dict[str, Any]
    methods: dict[str, int]
    inputs: dict[str, str] | None
    versions: dict[str, str]
    about: str = ""


@dataclass(frozen=True)
class Standing:
    """What has changed since a run, in words."""

    data: list[str]
    settings: list[str]
    is_older_method: bool

    @property
    def is_current(self) -> bool:
        """Whether running it again, with its own settings, would give the same."""
        return not (self.data or self.is_older_method)

    def sentences(self) -> list[str]:
        return [
            *[f"Changed since: {listing(self.data)}."] * bool(self.data),
            *["It was made by an older method."] * self.is_older_method,
            *[f"Other settings: {'; '.join(self.settings)}."] * bool(self.settings),
        ]


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def analysis(self) -> Analysis[Any, Any]:
        return registry.analysis(self.record.analysis)

    @property
    def settings(self) -> Settings:
        return self.analysis.settings_type.recorded(self.record.settings)

    @property
    def when(self) -> str:
        return f"{datetime.fromisoformat(self.record.made).astimezone():%Y-%m-%d %H:%M}"

    @property
    def cohort_choices(self) -> DesignSettings:
        design = self.record.design
        return DesignSettings(**{name: design[name] for name in COHORT_CHOICES if name in design})

    def result(self) -> Any:
        if (result := cache.recall(self.folder)) is None:
            result = self._read()
            cache.remember(self.folder, result)
        return result

    def compared_with(self, study: Study, settings: Settings) -> tuple[list[str], bool]:
        """What it read that is otherwise in this study, and whether a step has changed since."""
        try:
            methods, inputs = self.analysis.step.basis(study, settings)
        except InputError:
            return ["a column, cell type or file that it used"], False
        older = any(methods.get(name, 0) > then for name, then in self.record.methods.items())
        if (then := self.record.inputs) is None:
            return ["the data or the sample sheet"], older
        # A newer method may read more, which says nothing about the data.
        names = [name for name in then | inputs if not older or (name in then and name in inputs)]
        return [name for name in names if then.get(name) != inputs.get(name)], older

    def cohort_in(self, whole: Study) -> Study:
        """The unfiltered study under this run's filter and comparison."""
        return whole.choosing(**self.cohort_choices.changed())

    def standing(self, whole: Study, settings: Settings, choices: DesignSettings) -> Standing:
        """Against the unfiltered study, and the settings and cohort choices in use."""
        try:
            data, older = self.compared_with(self.cohort_in(whole), self.settings)
        except InputError:
            data, older = ["a column or value that it used"], False
        filters = map(filters_of, (self.cohort_choices, choices))
        return Standing(data, differences(*filters) + differences(self.settings, settings), older)

    def delete(self) -> None:
        hidden = scratch_in(self.folder.parent)
        with suppress(FileNotFoundError):
            shutil.rmtree(self.folder.rename(hidden))

    def _read(self) -> Any:
        analysis = self.analysis
        if self.record.schema > analysis.schema:
            raise InputError(f"The run of {self.when} is from a newer CellECM. Upgrade to open it.")
        try:
            stored = records.read_record(self.folder)
        except Exception as error:  # Damage can surface as nearly any error of the three parsers.
            raise InputError(
                f"The run of {self.when} is damaged. Delete it under Runs, and run it again."
            ) from error
        for upgrade in analysis.upgrades[self.record.schema - 1 :]:
            stored = upgrade(stored)
        return records.typed(stored, analysis.step.result_type)


def filters_of(choices: DesignSettings) -> DesignSettings:
    return DesignSettings(**{name: getattr(choices, name) for name in COHORT_FILTERS})


def runs_of(saved: SavedStudy) -> list[Run]:
    """The readable ones, newest first."""
    runs, known = [], {field.name for field in fields(RunRecord)}
    for path in saved.runs.glob(f"[!.]*/{RUN}"):
        with suppress(OSError, ValueError, TypeError, AttributeError):
            stored = json.loads(path.read_bytes())
            record = RunRecord(**{name: value for name, value in stored.items() if name in known})
            runs += [Run(path.parent, record)] * (record.analysis in registry.ENTRIES)
    return sorted(runs, key=lambda run: (run.record.made, run.id), reverse=True)


def matching_run(
    saved: SavedStudy, analysis: Analysis[Any, Any], study: Study, settings: Settings
) -> tuple[Run, bool] | None:
    """The newest run of these settings on these data, and whether its method is an older one."""
    study, own = study.bind(analysis.settings_type, settings, {})
    for run in runs_of(saved):
        if run.record.analysis == analysis.id and run.settings == own:
            changed, older = run.compared_with(study, own)
            if not changed:
                return run, older
    return None


def keep_run(
    saved: SavedStudy,
    analysis: Analysis[Any, Any],
    study: Study,
    settings: Settings,
    result: object,
    about: str = "",
) -> None:
    """Does nothing where the same run is there already."""
    study, own = study.bind(analysis.settings_type, settings, {})
    if (found := matching_run(saved, analysis, study, own)) and not found[1]:
        return
    methods, inputs = analysis.step.basis(study, own)
    made = datetime.now(UTC).isoformat(timespec="milliseconds")
    design = study.choices.as_json()
    record = RunRecord(
        analysis.id,
        analysis.schema,
        made,
        own.as_json(),
        design,
        methods,
        inputs,
        versions(),
        about,
    )
    write_run(saved, record, result, f"{analysis.id}-{uuid.uuid4().hex[:12]}")


def write_run(saved: SavedStudy, record: RunRecord, result: object, run_id: str) -> None:
    """A run appears whole or not at all."""
    if not saved.exists:
        raise RemovedStudyError
    with scratch_folder(saved.runs) as scratch:
        records.write_record(scratch, result)
        write_json(scratch / RUN, {"format": FORMAT_VERSION, **asdict(record)})
        if not (saved.runs / run_id).exists():
            scratch.rename(saved.runs / run_id)
