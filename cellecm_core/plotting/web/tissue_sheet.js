// A tissue viewer laid out for a file: its panels as they are zoomed now, and their legend.

// As a share of the sheet's width.
const TALLEST_PANEL = 0.75;
// Narrower than this, panels go one below the other.
const NARROWEST_PANEL_PX = 300, PANEL_GAP_PX = 20, LEGEND_LINE_PX = 18;
// Image pixels asked for each one of the sheet: about 450 per inch in print.
const SHEET_DENSITY = 3.4;

// A panel is drawn at its size on screen and scaled by this, so that its symbols stay as seen.
function scaledPen(pen, by) {
  const scaled = (path) => ({
    moveTo: (x, y) => path.moveTo(x * by, y * by),
    lineTo: (x, y) => path.lineTo(x * by, y * by),
    rect: (x, y, width, height) => path.rect(x * by, y * by, width * by, height * by),
    arc: (x, y, radius, from, to) => path.arc(x * by, y * by, radius * by, from, to),
    closePath: () => path.closePath(),
  });
  return {
    snap: (value) => pen.snap(value * by) / by,
    picture: (image, ...area) => pen.picture(image, ...area.map((length) => length * by)),
    shapes(count, trace, { width = 1, ...paint }) {
      let own;
      pen.shapes(count, (path, index) => trace((own ??= scaled(path)), index), { ...paint, width: width * by });
    },
  };
}

// A panel's size on screen, without the blank sides of a picture that is not zoomed.
function seenSize({ panel, view, width, height }) {
  const [left, top, right, bottom] = visibleBounds(panel, view, width, height);
  const { scale } = projection(panel, view, width, height);
  return view.zoom > 1 ? [width, height] : [(right - left) * scale, (bottom - top) * scale];
}

function drawSymbol(pen, { colour, shape }, x, y) {
  if (shape === "line") box(pen, x - 6, y - 1.5, 12, 3, colour);
  else if (shape === "channel") {
    box(pen, x - 6, y - 6, 12, 12, "#000");
    for (const from of [-4, -2, 0]) box(pen, x + from, y - 6, 6 - from, 12, colour, from ? 0.4 : 1);
  } else if (shape === "outline") {
    box(pen, x - 6, y - 6, 12, 12, "#000");
    pen.shapes(1, (path) => traceShape(pen, path, "circle", x, y, 4), { stroke: colour });
  } else pen.shapes(1, (path) => traceShape(pen, path, shape, x, y, 6), { fill: colour });
}

// Adds to `strokes` the lines of a text that starts at `top`, and returns where it ends.
function writeLines(strokes, text, left, top, width) {
  const lines = wrapped(text, 13, width);
  lines.forEach((line, row) => strokes.push((pen) => pen.text(line, left, top + 13 + row * LEGEND_LINE_PX, PRINT_INK, 13)));
  return top + LEGEND_LINE_PX * lines.length;
}

function writeLegend(strokes, entries, top, width) {
  const widest = Math.max(0, ...entries.map(({ name }) => textWidth(name, 13))) + 34;
  const columns = Math.max(2, Math.floor(width / widest)), rows = Math.ceil(entries.length / columns);
  const columnWidth = Math.min(widest + 12, width / columns), ends = Array(columns).fill(top);
  entries.forEach((entry, index) => {
    const column = Math.floor(index / rows), left = 2 + column * columnWidth, y = ends[column];
    strokes.push((pen) => drawSymbol(pen, entry, left + 6, y + 8.5));
    ends[column] = writeLines(strokes, entry.name, left + 18, y, columnWidth - 26);
  });
  return Math.max(...ends);
}

async function tissueSheet(viewer, sheetWidth) {
  const look = { ...viewer.look(), paper: "#ffffff", ink: PRINT_INK }, room = sheetWidth - 4, strokes = [], shown = [];
  const across = Math.min(viewer.canvases.length, Math.floor((room + PANEL_GAP_PX) / (NARROWEST_PANEL_PX + PANEL_GAP_PX)));
  const slot = (room - PANEL_GAP_PX * (across - 1)) / across, leftOf = (column) => 2 + column * (slot + PANEL_GAP_PX);
  let bottom = 2;
  for (let first = 0; first < viewer.canvases.length; first += across) {
    const row = viewer.canvases.slice(first, first + across);
    const top = Math.max(...row.map(({ panel }, column) => writeLines(strokes, panel.title, leftOf(column), bottom, slot))) + 2;
    for (const [column, canvas] of row.entries()) {
      const [width, height] = seenSize(canvas), view = { ...canvas.view };
      const by = Math.min(slot / width, (across > 1 || room > 2 * NARROWEST_PANEL_PX ? TALLEST_PANEL * room : 1.3 * room) / height);
      const panel = await canvas.panelFor(by * SHEET_DENSITY), area = [leftOf(column), top, width * by, height * by];
      shown.push({ panel, view, width, height });
      strokes.push((pen) => {
        pen.within(...area, () => {
          drawTissue(scaledPen(pen, by), panel, view, width, height, look);
          drawNotes(pen, panel, projection(panel, view, width, height).scale * by, width * by, height * by, look);
        });
        pen.shapes(1, (path) => (path.rect(...area), 1), { stroke: "#7d8594" });
      });
      bottom = Math.max(bottom, top + height * by + 8);
    }
  }
  const entries = legendEntries(shown).filter(({ name, inView }) => inView && !look.hidden.has(name));
  return { height: writeLegend(strokes, entries, bottom, room) + 4, draw: (pen) => strokes.forEach((stroke) => stroke(pen)) };
}
