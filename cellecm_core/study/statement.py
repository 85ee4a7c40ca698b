"""How a study was read, in words: for the page, the terminal, `run.json` and the methods."""

from cellecm_core.engine.errors import counted
from cellecm_core.study.model import Study

_MOST = 8


def how_read(study: Study) -> dict[str, str]:
    """Each choice that affects results, by its title."""
    said = {"Pairing": pairing(study), "Odd values": odd_values(study)}
    return study.reading | {title: text for title, text in said.items() if text}


def reading_text(study: Study) -> str:
    return " ".join(f"{title}: {text}." for title, text in how_read(study).items())


def pairing(study: Study) -> str:
    """Empty where the comparison is unpaired."""
    design = study.design
    if not design.by or design.is_trend:
        return ""
    texts = design.column(design.by).texts
    paired = int((texts[texts != ""].groupby(design.matched_set).nunique() > 1).sum())
    unit = f"matched set{'s' * (paired > 1)} in '{study.choices.pairing}'"
    units = f"{paired} {unit}" if study.choices.pairing else counted(paired, "subject")
    return f"{units} paired by having more than one '{design.by}'" * bool(paired)


def odd_values(study: Study) -> str:
    """Bounds and unreadable values among numbers or dates, and whose they are."""
    design, found = study.design, []
    used = map(design.name, filter(None, [study.choices.by, *study.choices.covariates]))
    for name in dict.fromkeys([*used, *design.names]):
        column = design.whole_column(name)
        if column.kind == "category" or not (column.bounded | column.unread).any():
            continue
        column = design.subject_columns.get(name, column)
        for rows, verb in ((column.bounded, "a bound"), (column.unread, f"no {column.kind}")):
            found += [f"{verb} in '{name}', {column.cases(rows, 3)}"] if rows.any() else []
    return "; ".join(found[:_MOST] + [f"and {len(found) - _MOST} more"] * (len(found) > _MOST))
