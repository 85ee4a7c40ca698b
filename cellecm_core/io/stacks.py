"""Images with focal planes or time points, of which the user chooses one or a projection."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cellecm_core.engine.errors import InputError, listing
from cellecm_core.io.findings import Findings, InputProblem
from cellecm_core.io.options import ImportOptions
from cellecm_core.io.windows import Projection, WindowedImage

PLANE_RULES = {"max": "Maximum projection", "mean": "Mean projection", "middle": "Middle plane"}
UM_PER_UNIT = (
    dict.fromkeys(("nm", "nanometer"), 1e-3)
    | dict.fromkeys(("µm", "\u03bcm", "um", "micron", "microns", "micrometer", "\\u00B5m"), 1.0)
    | {"mm": 1e3, "millimeter": 1e3, "cm": 1e4, "centimeter": 1e4, "m": 1e6, "meter": 1e6}
)


def square_pixel_um(path: Path, width_um: float, height_um: float) -> float | None:
    if width_um and height_um and not math.isclose(width_um, height_um, rel_tol=0.01):
        raise InputError(
            f"{path} has pixels of {width_um:g} x {height_um:g} µm. Resample it to squares."
        )
    return width_um or None


@dataclass
class PlaneChooser:
    """Flattens each stack as the options say; without an answer, for a preview only."""

    options: ImportOptions
    findings: Findings
    depths: dict[str, int] = field(default_factory=dict)
    durations: dict[str, int] = field(default_factory=dict)
    has_deep_masks: bool = False

    def flattened(
        self,
        roi: str,
        counts: tuple[int, int],
        plane_at: Callable[[int, int], WindowedImage],
        *,
        is_mask: bool = False,
    ) -> WindowedImage:
        """`counts` and the arguments of `plane_at` are (focal plane, time point), from 0."""
        (depth, duration), rule = counts, self.options.focal_plane
        time = self._numbered("time_point", roi, duration, self.durations) or 0
        plane, middle = self._numbered("focal_plane", roi, depth, self.depths), (depth - 1) // 2
        if depth == 1 or rule not in ("max", "mean"):
            return plane_at(middle if plane is None else plane, time)
        self.has_deep_masks |= is_mask
        order = sorted(range(depth), key=lambda number: abs(number - middle))
        layers = tuple(plane_at(number, time) for number in order)
        first = layers[0]
        return Projection(
            first.channels, first.shape, first.paths, layers, "first" if is_mask else rule
        )

    def ask(self) -> None:
        rule, time = self.options.focal_plane, self.options.time_point
        if self.depths:
            among = _span(self.depths)
            if not rule:
                self.findings.refuse(
                    f"The images of {listing(self.depths, 3)} have {among} focal planes, and "
                    "CellECM works in one. Which plane, or which projection?",
                    "Give --focal-plane max, mean, middle or a number from 1.",
                    {title: {"focal_plane": name} for name, title in PLANE_RULES.items()},
                )
            else:
                words = f"{PLANE_RULES.get(rule, f'plane {rule}').lower()} of {among}"
                nearest = "; in masks, each pixel has the label nearest to the middle plane"
                self.findings.decided["Focal planes"] = words + nearest * self.has_deep_masks
        if self.durations and time:
            self.findings.decided["Time point"] = f"{time} of {_span(self.durations)}"
        elif self.durations:
            self.findings.refuse(
                f"The images of {listing(self.durations, 3)} have {_span(self.durations)} time "
                "points. Which one?",
                "Give --time-point, a number from 1.",
                {"The first time point": {"time_point": "1"}},
            )

    def _numbered(self, option: str, roi: str, count: int, counts: dict[str, int]) -> int | None:
        """The position that the option gives by number. Each stack is noted in `counts`."""
        if count == 1:
            return 0
        counts[roi] = count
        rules = [*PLANE_RULES] * (option == "focal_plane")
        self.findings.choices[option] = [*rules, *map(str, range(1, max(counts.values()) + 1))]
        if (chosen := getattr(self.options, option)) in ("", *rules):
            return None
        if not (chosen.isdecimal() and 1 <= int(chosen) <= count):
            what = option.replace("_", " ")
            raise InputProblem(
                f"{roi} has no {what} '{chosen}': it has 1 to {count}.",
                f"Give --{option.replace('_', '-')} {', '.join([*rules, 'a number from 1'])}.",
                {f"Choose another {what}": {option: ""}},
            )
        return int(chosen) - 1


def _span(counts: dict[str, int]) -> str:
    return " to ".join(dict.fromkeys(str(end(counts.values())) for end in (min, max)))
