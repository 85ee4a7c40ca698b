"""Applying a saved HiGINE model to any study. No outcomes are needed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from cellecm_core.analyses.survival.clinical import clinical_inputs, encode, stage_risk
from cellecm_core.analyses.survival.fusion import Fusion, risk_groups
from cellecm_core.analyses.survival.higine import apply_core, apply_window
from cellecm_core.analyses.survival.node_features import CellFeatures, cell_features
from cellecm_core.analyses.survival.packing import CARD_VERSION
from cellecm_core.analyses.survival.recipes import Recipe
from cellecm_core.analyses.survival.settings import SurvivalSettings
from cellecm_core.analyses.survival.staging import stage_table
from cellecm_core.analyses.survival.tissue import Tissue
from cellecm_core.analyses.survival.windows import COHORT_NODES, check_density, rois_with_cells
from cellecm_core.engine.errors import InputError, listing
from cellecm_core.engine.parallel import map_tasks
from cellecm_core.models.matching import MOST_UNKNOWN_SHARE, matching_names, stored_clusters
from cellecm_core.models.overlap import training_notes
from cellecm_core.models.store import StoredModel
from cellecm_core.stats.scaling import standardised
from cellecm_core.study import Study
from cellecm_core.study.design import Design


def predict_survival(study: Study, model: StoredModel) -> pd.DataFrame:
    """By `subject`: the tissue's `risk` and its `group`; then, where the study has the model's
    clinical columns, `risk_with_stage` and so on. `attrs["notes"]` says what was missing.
    """
    if model.card.get("survival_format") not in (1, CARD_VERSION):
        raise InputError("This model was saved by another release of CellECM. Train it again.")
    settings, design = SurvivalSettings.recorded(model.card["settings"]), study.design
    subjects = design.all_subjects[design.all_subjects.isin(design.subject[rois_with_cells(study)])]
    if subjects.empty:
        raise InputError("This study has no cells to score.")
    check_density(study, settings)
    notes = training_notes(study, model.card, "risks")
    if len(without := design.all_subjects.difference(subjects)):
        notes.append(f"These patients have no cells, and so no risk: {listing(without, 12)}.")
    features = _matched_features(study, model, settings, notes)
    clusters = model.card["ecm"] and stored_clusters(
        study, model.card["ecm"], settings.graphs, notes
    )
    groups = _in_groups(study, subjects)

    table = pd.DataFrame({"subject": subjects})
    for name, output in model.card["outputs"].items():
        clinical = None if name == "tissue" else _clinical(design, subjects, model, name, notes)
        if name != "tissue" and clinical is None:
            continue
        if clinical is not None and "fusion" in output:
            own = stage_risk(clinical) if name == "stage" else _cox_risk(model, clinical)
            risk = Fusion(**output["fusion"]).risk(own, table["risk"].to_numpy())
        else:
            inputs = None if clinical is None else clinical_inputs(clinical, name).to_numpy()
            risk = np.empty(len(subjects))
            for rows in groups:
                tissue = Tissue(study, subjects[rows], settings, features, clusters)
                known = None if inputs is None else inputs[rows]
                risk[rows] = _ensemble_risk(tissue, model, name, known)
        suffix = f"_with_{name}" * (name != "tissue")
        table[f"risk{suffix}"], table[f"group{suffix}"] = risk, risk_groups(risk, output["cutoff"])
    table.attrs["notes"] = list(dict.fromkeys(notes))
    return table


def _in_groups(study: Study, subjects: pd.Index) -> list[np.ndarray]:
    """Every cell is scored, so slides are taken a few patients at a time."""
    cells = pd.Series({roi: len(study.cell_xy_um(roi)) for roi in study.rois})
    group = cells.groupby(study.design.subject).sum()[subjects].cumsum() // (COHORT_NODES // 2)
    return [np.flatnonzero(group == own) for own in group.unique()]


def _ensemble_risk(
    tissue: Tissue, model: StoredModel, name: str, clinical: np.ndarray | None
) -> np.ndarray:
    settings, _ = SurvivalSettings.of(tissue.settings), tissue.window_graphs

    def recipe(own: Recipe) -> Recipe:
        if model.card["survival_format"] == 1:  # Its MLPs had ReLU in both presets.
            own = replace(own, architecture=replace(own.architecture, linear_mlp=False))
        return own.weighted(settings.edge_weights)

    def score(member: int) -> np.ndarray:
        fit = apply_window(
            tissue, model.under(f"{name}/{member}/window/"), recipe(tissue.preset.window)
        )
        if settings.hierarchy:
            weights = model.under(f"{name}/{member}/core/")
            fit = apply_core(tissue, weights, recipe(tissue.preset.core), fit, clinical)
        centre, spread = model.arrays[f"{name}/{member}/risk_scale"]
        return (fit.patient_risk - centre) / spread

    members = range(model.card["outputs"][name]["members"])
    return np.mean(map_tasks(score, members, "Scoring patients"), axis=0)


def _cox_risk(model: StoredModel, clinical: pd.DataFrame) -> np.ndarray:
    scaled = standardised(clinical_inputs(clinical).to_numpy(), model.arrays["cox/scale"])
    return scaled @ model.arrays["cox/coefficients"]


def _matched_features(
    study: Study, model: StoredModel, settings: SurvivalSettings, notes: list[str]
) -> CellFeatures:
    """The study's features in the model's order, matched by name whatever the letter case."""
    own, names = cell_features(study, settings.features), model.card["features"]
    matches = matching_names(own.names, names)
    values = np.zeros((len(own.values), len(names)), np.result_type(own.values, bool))
    unknown = []
    for name, column in zip(own.names, own.values.T, strict=True):
        if name in matches:
            values[:, names.index(matches[name])] += column
        else:
            unknown.append(name)
    if absent := [name for name in names if name not in matches.values()]:
        notes.append(f"The model was trained with {listing(absent)}, which no cell here has.")
    if unknown:
        share = own.values[:, np.isin(own.names, unknown)].any(axis=1).mean()
        message = f"The model has not seen {listing(unknown)}, which {share:.0%} of cells have."
        if share > MOST_UNKNOWN_SHARE:
            raise InputError(f"{message} Rename them to match its own: {listing(names, 30)}.")
        notes.append(f"{message} They take part without that label.")
    return replace(
        own, names=tuple(names), values=values, measured=np.array(model.card["measured"])
    )


def _clinical(
    design: Design, subjects: pd.Index, model: StoredModel, fusion: str, notes: list[str]
) -> pd.DataFrame | None:
    choice = model.card["settings"]["stage"]
    coding = model.card["covariates"] if fusion == "clinical" else {}
    try:
        stages = stage_table(design, choice, model.card["stages"]).loc[subjects]
        columns = {name: design.by_subject(name) for name in coding}
    except InputError as error:
        notes.append(f"There is no risk with {fusion} data. {error}")
        return None
    values = {name: own.texts if coding[name] else own.numbers for name, own in columns.items()}
    table = encode(stages, pd.DataFrame(values, subjects), coding)
    if (blank := table.isna().any(axis=1)).any():
        notes.append(
            f"Missing or unknown {fusion} data count as average for {listing(subjects[blank], 12)}."
        )
    return table
