"""A graph as GraphML, written in parts. NetworkX would need a kilobyte for each edge."""

import re
from collections.abc import Iterable, Iterator
from xml.sax.saxutils import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cellecm_core.graph.model import RoiGraph
from cellecm_core.graph.parts import edge_parts, node_parts, texts_of

_HEAD = (
    '<?xml version="1.0" encoding="utf-8"?>\n'
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'
)
# By the id of its key: what an attribute is for, its name and its type.
_KEYS = {
    "roi": ("graph", "roi", "string"),
    "kind": ("node", "kind", "string"),
    "label": ("node", "label", "string"),
    "x": ("node", "x_um", "double"),
    "y": ("node", "y_um", "double"),
    "niche": ("node", "niche", "string"),
    "joins": ("edge", "kind", "string"),
    "d": ("edge", "distance_um", "double"),
}
_NAMED = ("kind", "label")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def graphml_text(graph: RoiGraph, niches: pd.Categorical) -> Iterator[bytes]:
    """niches: of the ROI's cells; missing for one that has none."""
    keys = "".join(
        f'<key id="{key}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'
        for key, (owner, name, kind) in _KEYS.items()
        if key != "niche" or len(niches.categories)
    )
    yield f'{_HEAD}{keys}<graph edgedefault="undirected">{_data("roi", graph.roi)}\n'.encode()
    # The last entry serves all ECM nodes.
    niche_codes = np.append(niches.codes, -1)

    def nodes(table: pd.DataFrame, _: int) -> bytes:
        codes = niche_codes.take(table["node"], mode="clip")
        return _lines(
            *('<node id="', table["node"], '">'),
            *(_texts(key, table[key].cat.categories, table[key].cat.codes) for key in _NAMED),
            *('<data key="x">', table["x_um"], '</data><data key="y">', table["y_um"], "</data>"),
            *(_texts("niche", niches.categories, codes), "</node>\n"),
        )

    def edges(table: pd.DataFrame, _: int) -> bytes:
        return _lines(
            *('<edge source="', table["source"], '" target="', table["target"], '">'),
            _texts("joins", table["kind"].cat.categories, table["kind"].cat.codes),
            *('<data key="d">', table["distance_um"], "</data></edge>\n"),
        )

    yield from texts_of(node_parts(graph), nodes)
    yield from texts_of(edge_parts(graph), edges)
    yield b"</graph></graphml>\n"


def _data(key: str, text: str) -> str:
    legal = escape(_NOT_IN_XML.sub("\ufffd", text), {"\r": "&#13;"})
    return f'<data key="{key}">{legal}</data>'


def _texts(key: str, names: Iterable[str], codes: pd.Series | np.ndarray) -> pa.Array:
    """An element for each code, and none for -1."""
    return pa.array(["", *(_data(key, name) for name in names)]).take(np.asarray(codes, int) + 1)


def _lines(*pieces: str | pd.Series | pa.Array) -> bytes:
    """The pieces of each row joined, and then the rows."""
    texts = [pa.array(p).cast(pa.string()) if isinstance(p, pd.Series) else p for p in pieces]
    rows = pc.binary_join_element_wise(*texts, "")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "")[0].as_buffer()
