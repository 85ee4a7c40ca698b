"""A finished report, and its single HTML file."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

import jinja2

from cellecm_core.engine.versions import versions
from cellecm_core.io.file_names import file_stem
from cellecm_core.plotting.assets import figure_script, figure_styles, plotly_script, web_text
from cellecm_core.plotting.portable import Portable


@dataclass(frozen=True)
class Section:
    title: str
    items: Sequence[Portable]
    remark: str = ""


@dataclass(frozen=True)
class Report:
    title: str
    facts: dict[str, str]
    sections: Sequence[Section]
    notes: Sequence[str]
    methods: Sequence[str]
    citations: Sequence[str]
    synthetic: bool
    coded: bool
    # Of a coded report, by place: the user's words, which may identify someone in other ways.
    to_review: dict[str, list[str]] = field(default_factory=dict)

    @property
    def file_name(self) -> str:
        return f"{file_stem(self.title)}-{'coded' if self.coded else 'named'}.html"

    @property
    def items(self) -> list[Portable]:
        return [item for section in self.sections for item in section.items]

    @property
    def summary(self) -> list[str]:
        """The findings that its figures are evidence for, each once."""
        return list(dict.fromkeys(filter(None, (item.get("finding") for item in self.items))))

    def html(self) -> str:
        """Needs nothing else to open, and its content policy forbids every request."""
        template = jinja2.Environment(autoescape=True).from_string(web_text("report.html"))
        return template.render(
            report=self,
            items=self.items,
            today=datetime.date.today().isoformat(),
            versions=versions(),
            styles=figure_styles(),
            script=figure_script(),
            plotly=plotly_script(),
        )
