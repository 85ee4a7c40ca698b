"""What reading a source found: how it was understood, and what is wrong with it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cellecm_core.engine.errors import InputError, counted
from cellecm_core.study.regions import Region

# A button's label, and the import options that it sets.
Fixes = dict[str, dict[str, Any]]


class InputProblem(InputError):
    """Bad input that an import option can settle.

    The message is the `question` and then the flags; a page shows the `fixes` in their place.
    """

    def __init__(self, question: str, flags: str, fixes: Fixes | None = None) -> None:
        super().__init__(f"{question} {flags}")
        self.question = question
        self.fixes = fixes or {}


@dataclass
class Findings:
    """Filled in as reading goes, so that a page can show it even where reading stops halfway.

    problems: these forbid any analysis, but still allow a preview.
    choices: for an import option or a column role, the values that the files offer.
    cell_tables: the files whose rows are the cells.
    regions: of each slide, as the files have them. Those of `core_class` are the ROIs.
    accepted: the findings that the user lets pass.
    decided: each choice that affects results, in words, for the page and the methods.
    """

    layout: str = ""
    pixel_size_source: str = ""
    cell_tables: list[Path] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    choices: dict[str, list[str]] = field(default_factory=dict)
    regions: dict[str, list[Region]] = field(default_factory=dict)
    core_class: str = ""
    notes: list[str] = field(default_factory=list)
    problems: list[InputError] = field(default_factory=list)
    accepted: tuple[str, ...] = ()
    decided: dict[str, str] = field(default_factory=dict)

    @property
    def guessing(self) -> bool:
        """Whether to guess as 0.1.0 did, so that its studies are the same and keep their runs."""
        return "guesses" in self.accepted

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def refuse(self, question: str, flags: str, fixes: Fixes | None = None) -> None:
        self.problems.append(InputProblem(question, flags, fixes))

    def ask(self, question: str, flags: str, fixes: Fixes, *, guess: str) -> None:
        """A question that 0.1.0 answered by itself, with `guess`."""
        if self.guessing:
            self.note(f"{question} As in release 0.1.0, {guess}.")
        else:
            self.refuse(question, flags, fixes)

    def refuse_rois(self, message: str, rois: Iterable[str]) -> None:
        """A problem that leaving these ROIs out would settle."""
        rois = list(rois)
        names = ",".join(rois) if len(rois) <= 6 else "A,B"
        label = f"Leave out {rois[0] if len(rois) == 1 else counted(len(rois), 'ROI')}"
        self.refuse(message, f'Or give --leave-out "{names}".', {label: {"leave_out": rois}})


def damaged(path: Path, reason: object) -> InputError:
    return InputError(
        f"{path} is truncated, damaged or not what its name says ({str(reason)[:160]}). "
        "Copy or export it again."
    )


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Names the file in whatever a parser raises: damage surfaces as nearly any error."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(
            f"{path} cannot be read ({error.strerror}). Put it back, or check its permissions."
        ) from error
    except Exception as error:
        raise damaged(path, error) from error
