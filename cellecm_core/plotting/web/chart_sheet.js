// A chart laid out again for a page of a journal.

const WIDE_PX = 963;
// Plotly's 13 px type is printed at 7 pt, so this is 5 pt: the least that journals take.
const SMALLEST_TYPE_PX = 9.3;
const LARGEST_SQUARE_PX = 620;
const NARROWEST_PLOT_PX = 130;
const FLATTEST = 0.42;

function textWidth(text, size) {
  const ruler = (textWidth.ruler ??= document.createElement("canvas").getContext("2d"));
  ruler.font = `${size}px ${PRINT_FONT}`;
  return ruler.measureText(text).width;
}

// The axes that name rows or columns, each with its names and the room that one has.
function namingAxes(plot) {
  return Object.entries(plot._fullLayout).flatMap(([name, axis]) => {
    if (!/^[xy]axis\d*$/.test(name) || !axis.visible || !axis.showticklabels) return [];
    const texts = axis.type === "category" ? axis._categories : axis.fixedrange && axis.ticktext;
    return texts?.length > 1 ? [{ name, axis, texts, room: axis._length / texts.length }] : [];
  });
}

// Turns and shrinks names until they no longer touch.
async function fitNames(plot) {
  const changes = {};
  for (const { name, axis, texts, room } of namingAxes(plot)) {
    const size = Math.min(axis.tickfont.size, room / 1.05);
    const lines = texts.flatMap((text) => String(text).split("<br>")).map((line) => line.replace(/<[^>]*>/g, ""));
    if (name[0] === "x" && Math.max(...lines.map((line) => textWidth(line, size))) > room - 4)
      changes[`${name}.tickangle`] = room > 2 * size ? -40 : -90;
    if (axis.type === "category") changes[`${name}.dtick`] = 1;
    changes[`${name}.tickfont.size`] = size;
  }
  await window.Plotly.relayout(plot, changes);
}

// Its height, how to draw it, and whether its type is `legible` at that width.
async function chartSheet(figure, { ranges, hidden }, width) {
  const { data, layout } = structuredClone({ ...figure, data: figure.data.filter((_, number) => !hidden.includes(number)) });
  // Plotly would drop the legend of a lone series.
  if (hidden.length) layout.showlegend = true;
  for (const [axis, range] of Object.entries(ranges)) layout[axis] = { ...layout[axis], range, autorange: false };
  Object.assign(layout, { width: WIDE_PX, autosize: false, font: { ...layout.font, size: 13, color: PRINT_INK, family: PRINT_FONT } });
  for (const [name, axis] of Object.entries(layout)) if (/^[xy]axis/.test(name) && axis.title) axis.title.font = { size: 13 };
  const plot = element(document.body, "div");
  plot.style.cssText = "position: fixed; left: -9999px; top: 0";
  try {
    await window.Plotly.newPlot(plot, data, layout, { staticPlot: true });
    const area = () => plot._fullLayout._size, designedHeight = area().h;
    const isSquare = Boolean(layout.yaxis?.scaleanchor), hasRows = layout.yaxis?.fixedrange || layout.yaxis?.type === "category";
    await window.Plotly.relayout(plot, { width });
    // Turned names and a wrapped legend take room from the plot, which changes both again.
    for (let pass = 0; pass < 2; pass++) {
      await fitNames(plot);
      const wanted = isSquare ? Math.min(area().w, LARGEST_SQUARE_PX) : Math.max(designedHeight, hasRows ? 0 : FLATTEST * area().w);
      await window.Plotly.relayout(plot, { height: Math.round(plot.layout.height + wanted - area().h) });
    }
    const texts = [...plot.querySelectorAll("text")].filter((text) => text.textContent);
    const legible = texts.every((text) => parseFloat(text.style.fontSize) >= SMALLEST_TYPE_PX) && area().w >= NARROWEST_PLOT_PX;
    const { height } = plot.layout, image = new Image();
    image.src = await window.Plotly.toImage(plot, { format: "svg", width, height });
    await image.decode();
    return { height, legible, draw: (pen) => (pen.drawing ?? pen.picture).call(pen, image, 0, 0, width, height) };
  } finally {
    window.Plotly.purge(plot);
    plot.remove();
  }
}
