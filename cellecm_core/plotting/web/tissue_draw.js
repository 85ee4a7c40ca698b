// Draws one panel of a tissue view through a pen, so that screen and downloads share the code.

const PRINT_FONT = "Arial, Helvetica, sans-serif";
const TRIANGLES_FROM_PX = 11;
// Canvas fills and strokes slow down sharply as one path grows.
const SHAPES_PER_PATH = 150;

class CanvasPen {
  constructor(context) { Object.assign(this, { context, density: context.getTransform().a }); }
  snap(value) { return Math.round(value * this.density) / this.density; }
  shapes(count, trace, { fill, stroke, width = 1, opacity = 1 }) {
    const context = this.context;
    Object.assign(context, { fillStyle: fill, strokeStyle: stroke, lineWidth: width, globalAlpha: opacity });
    for (let index = 0; index < count;) {
      context.beginPath();
      for (let drawn = 0; index < count && drawn < SHAPES_PER_PATH; index++) drawn += trace(context, index);
      if (fill) context.fill();
      if (stroke) context.stroke();
    }
    context.globalAlpha = 1;
  }
  picture(image, x, y, width, height) {
    this.context.imageSmoothingEnabled = width < 4 * image.width;
    this.context.drawImage(image, x, y, width, height);
  }
  text(text, x, y, colour, size, align = "left") {
    Object.assign(this.context, { fillStyle: colour, font: `${size}px ${PRINT_FONT}`, textAlign: align });
    this.context.fillText(text, x, y);
  }
  within(x, y, width, height, draw) {
    const context = this.context;
    context.save();
    context.translate(this.snap(x), this.snap(y));
    context.beginPath();
    context.rect(0, 0, width, height);
    context.clip();
    draw();
    context.restore();
  }
}

function box(pen, x, y, width, height, fill, opacity = 1) {
  pen.shapes(1, (path) => (path.rect(x, y, width, height), 1), { fill, opacity });
}

function traceShape(pen, path, shape, x, y, radius) {
  if (shape === "circle") {
    path.moveTo(x + radius, y);
    path.arc(x, y, radius, 0, 2 * Math.PI);
  } else if (shape === "triangle") {
    path.moveTo(x, y - radius);
    path.lineTo(x + 0.92 * radius, y + 0.65 * radius);
    path.lineTo(x - 0.92 * radius, y + 0.65 * radius);
    path.closePath();
  } else {
    // Whole pixels leave no seams between neighbouring tiles.
    const left = pen.snap(x - radius), top = pen.snap(y - radius), side = 2 * radius;
    path.rect(left, top, pen.snap(x + radius) - left || side, pen.snap(y + radius) - top || side);
  }
  return 1;
}

// `view` is {x, y, zoom}: the µm position at the centre, and the magnification over a full fit.
function projection(panel, view, width, height) {
  const [left, top, right, bottom] = panel.bounds;
  const scale = view.zoom * Math.min(width / (right - left), height / (bottom - top));
  return { scale, x0: width / 2 - view.x * scale, y0: height / 2 - view.y * scale };
}

// The part of the tissue on screen, widened by `margin` of its size on every side.
function visibleBounds(panel, view, width, height, margin = 0) {
  const { scale } = projection(panel, view, width, height), [left, top, right, bottom] = panel.bounds;
  const [dx, dy] = [width, height].map((side) => ((0.5 + margin) * side) / scale);
  return [Math.max(view.x - dx, left), Math.max(view.y - dy, top), Math.min(view.x + dx, right), Math.min(view.y + dy, bottom)];
}

function covers(outer, inner) {
  const slack = 0.002 * (inner[2] - inner[0]);
  return Boolean(outer) && [0, 1].every((axis) => outer[axis] <= inner[axis] + slack && outer[axis + 2] >= inner[axis + 2] - slack);
}

// The nodes and edges to draw. Those of a whole slide are its `part`, where that covers the view.
function drawnLayers(panel, view, width, height) {
  return covers(panel.part?.window, visibleBounds(panel, view, width, height)) ? panel.part : panel;
}

function symbolOf(marks, scale) {
  return marks.shape !== "patch" ? marks.shape : 2 * marks.radius_um * scale < TRIANGLES_FROM_PX ? "square" : "triangle";
}

function backdropOf(panel, paper) { return panel.picture ? "#000" : paper; }

function drawTissue(pen, panel, view, width, height, { hidden, paper }) {
  const { scale, x0, y0 } = projection(panel, view, width, height), backdrop = backdropOf(panel, paper);
  const layers = drawnLayers(panel, view, width, height), xy = layers.xy;
  const isShown = (layer) => !hidden.has(layer.name), asTiles = (marks) => symbolOf(marks, scale) === "square";

  function drawPicture({ image, bounds_um: [left, top, right, bottom] }) {
    pen.picture(image, x0 + left * scale, y0 + top * scale, (right - left) * scale, (bottom - top) * scale);
  }

  function drawMarks(marks) {
    const shape = symbolOf(marks, scale), tiles = shape === "square", natural = marks.radius_um * scale;
    // Symbols grow more slowly than the zoom, which uncovers the edges between them.
    const radius = tiles ? natural : shape === "triangle" ? Math.min(0.68 * natural, 1.7 * Math.sqrt(natural))
      : Math.max(1.3, Math.min(0.85 * natural, 2.1 * Math.sqrt(natural)));
    const outlined = !tiles && radius > 3;
    const opacity = marks.opacity * (tiles && marks.shape === "patch" ? (panel.picture ? 0.5 : 0.72) : 1);
    pen.shapes(marks.nodes.length, (path, index) => {
      const node = marks.nodes[index], x = x0 + xy[2 * node] * scale, y = y0 + xy[2 * node + 1] * scale;
      if (x < -radius || y < -radius || x > width + radius || y > height + radius) return 0;
      return traceShape(pen, path, shape, x, y, radius);
    }, { fill: marks.colour, stroke: outlined ? backdrop : undefined, width: 0.8, opacity });
  }

  function drawLinks(links) {
    const pairs = links.pairs;
    pen.shapes(pairs.length / 2, (path, index) => {
      const a = 2 * pairs[2 * index], b = 2 * pairs[2 * index + 1];
      const xa = x0 + xy[a] * scale, ya = y0 + xy[a + 1] * scale;
      const xb = x0 + xy[b] * scale, yb = y0 + xy[b + 1] * scale;
      if ((xa < 0 && xb < 0) || (ya < 0 && yb < 0) || (xa > width && xb > width) || (ya > height && yb > height)) return 0;
      path.moveTo(xa, ya);
      path.lineTo(xb, yb);
      return 1;
    }, { stroke: links.colour, width: links.width * Math.min(1.6, 0.35 + 0.3 * scale), opacity: links.opacity });
  }

  const marks = layers.marks.filter(isShown), links = layers.links.filter(isShown), { sharp } = panel;
  box(pen, 0, 0, width, height, backdrop);
  if (panel.picture && !covers(sharp?.picture?.bounds_um, visibleBounds(panel, view, width, height))) drawPicture(panel.picture);
  if (sharp?.picture) drawPicture(sharp.picture);
  if (layers.raster) drawPicture(layers.raster);
  marks.filter(asTiles).forEach(drawMarks);
  if (sharp?.outlines && !hidden.has(sharp.outlines.legend[0][0])) drawPicture(sharp.outlines);
  links.filter((layer) => !layer.on_top).forEach(drawLinks);
  marks.filter((layer) => !asTiles(layer)).forEach(drawMarks);
  links.filter((layer) => layer.on_top).forEach(drawLinks);
}

// The scale bar, and the mark of synthetic data.
function drawNotes(pen, panel, scale, width, height, { paper, ink, synthetic }) {
  const backdrop = backdropOf(panel, paper), colour = panel.picture ? "#fff" : ink, em = 13, edge = 8;
  const longest = width / 5 / scale, decade = 10 ** Math.floor(Math.log10(longest));
  const barUm = decade * [5, 2, 1].find((step) => step * decade <= longest * 1.0001);
  const barPx = barUm * scale, plate = Math.max(barPx, 4 * em) + 2 * edge, floor = height - edge;
  box(pen, edge, floor - 2.6 * em, plate, 2.6 * em, backdrop, 0.8);
  box(pen, edge + (plate - barPx) / 2, floor - 0.8 * em, barPx, 0.3 * em, colour);
  pen.text(`${+barUm.toPrecision(1)} µm`, edge + plate / 2, floor - 1.25 * em, colour, em, "center");
  if (synthetic) {
    box(pen, width - edge - 8 * em, floor - 1.6 * em, 8 * em, 1.6 * em, backdrop, 0.8);
    pen.text("Synthetic data", width - edge - 4 * em, floor - 0.45 * em, colour, em, "center");
  }
}

// One entry per name over all of `shown`, each {panel, view, width, height}: channels, then nodes,
// then edges. An entry has the symbol that its layer has at this zoom.
function legendEntries(shown) {
  const groups = { channel: new Map(), square: new Map(), patch: new Map(), circle: new Map(), line: new Map() };
  const add = (group, name, colour, shape, inView) =>
    name && groups[group].set(name, { name, colour, shape, inView: inView || groups[group].get(name)?.inView });
  for (const { panel, view, width, height } of shown) {
    const { scale } = projection(panel, view, width, height), [left, top, right, bottom] = visibleBounds(panel, view, width, height);
    const { xy, marks, links, raster } = drawnLayers(panel, view, width, height);
    const isInside = (node) => xy[2 * node] >= left && xy[2 * node] <= right && xy[2 * node + 1] >= top && xy[2 * node + 1] <= bottom;
    for (const [name, colour] of panel.picture?.legend ?? []) add("channel", name, colour, "channel", true);
    for (const [name, colour] of panel.sharp?.outlines?.legend ?? []) add("line", name, colour, "outline", true);
    for (const layer of marks) add(layer.shape, layer.name, layer.colour, symbolOf(layer, scale), Boolean(raster) || layer.nodes.some(isInside));
    for (const layer of links) add("line", layer.name, layer.colour, "line", view.zoom > 1 ? layer.pairs.some(isInside) : layer.pairs.length > 0);
  }
  return Object.values(groups).flatMap((entries) => [...entries.values()]);
}
