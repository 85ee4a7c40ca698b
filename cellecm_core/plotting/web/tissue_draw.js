// Draws one panel of a tissue view through a pen, so that screen and downloads share the code.

const TRIANGLES_FROM_PX = 11;
// Canvas fills and strokes slow down sharply as one path grows.
const SHAPES_PER_PATH = 150;

class CanvasPen {
  constructor(context) { this.context = context; }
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
    Object.assign(this.context, { fillStyle: colour, font: `${size}px sans-serif`, textAlign: align });
    this.context.fillText(text, x, y);
  }
  within(x, y, width, height, draw) {
    const context = this.context;
    context.save();
    context.translate(x, y);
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

function traceShape(path, shape, x, y, radius) {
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
    const left = Math.round(x - radius), top = Math.round(y - radius);
    path.rect(left, top, Math.round(x + radius) - left || 1, Math.round(y + radius) - top || 1);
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
  return Boolean(outer) && outer[0] <= inner[0] && outer[1] <= inner[1] && outer[2] >= inner[2] && outer[3] >= inner[3];
}

function drawPanel(pen, panel, view, width, height, { hidden, paper, ink, synthetic }) {
  const { scale, x0, y0 } = projection(panel, view, width, height);
  const xy = panel.xy;
  const place = ([left, top, right, bottom]) =>
    [x0 + left * scale, y0 + top * scale, (right - left) * scale, (bottom - top) * scale];
  const asTiles = (marks) => marks.shape === "square" ||
    (marks.shape === "patch" && 2 * marks.radius_um * scale < TRIANGLES_FROM_PX);
  const backdrop = panel.image ? "#000" : paper;

  function drawMarks(marks) {
    const tiles = asTiles(marks), shape = tiles ? "square" : marks.shape === "patch" ? "triangle" : "circle";
    const natural = marks.radius_um * scale;
    // Symbols grow more slowly than the zoom, which uncovers the edges between them.
    const radius = tiles ? natural : shape === "triangle" ? Math.min(0.68 * natural, 1.7 * Math.sqrt(natural))
      : Math.max(1.3, Math.min(0.85 * natural, 2.1 * Math.sqrt(natural)));
    const outlined = !tiles && radius > 3;
    const opacity = marks.opacity * (tiles && marks.shape === "patch" ? (panel.image ? 0.5 : 0.72) : 1);
    pen.shapes(marks.nodes.length, (path, index) => {
      const node = marks.nodes[index], x = x0 + xy[2 * node] * scale, y = y0 + xy[2 * node + 1] * scale;
      if (x < -radius || y < -radius || x > width + radius || y > height + radius) return 0;
      return traceShape(path, shape, x, y, radius);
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

  const marks = panel.marks.filter((layer) => !hidden.has(layer.name));
  const links = panel.links.filter((layer) => !hidden.has(layer.name));
  box(pen, 0, 0, width, height, backdrop);
  if (panel.image) pen.picture(panel.image, ...place(panel.picture.bounds_um));
  // A whole slide shows its coarse raster until the window's own raster or nodes cover the view.
  const raster = panel.rasters?.[covers(panel.window, visibleBounds(panel, view, width, height)) ? 1 : 0];
  if (raster) pen.picture(raster.image, ...place(raster.bounds_um));
  marks.filter(asTiles).forEach(drawMarks);
  links.filter((layer) => !layer.on_top).forEach(drawLinks);
  marks.filter((layer) => !asTiles(layer)).forEach(drawMarks);
  links.filter((layer) => layer.on_top).forEach(drawLinks);

  const overlayInk = panel.image ? "#fff" : ink;
  const longest = width / 5 / scale, decade = 10 ** Math.floor(Math.log10(longest));
  const barUm = decade * [5, 2, 1].find((step) => step * decade <= longest * 1.0001);
  const barPx = barUm * scale, plate = Math.max(barPx, 52) + 16;
  box(pen, 8, height - 42, plate, 34, backdrop, 0.8);
  box(pen, 8 + (plate - barPx) / 2, height - 18, barPx, 4, overlayInk);
  pen.text(`${+barUm.toPrecision(1)} µm`, 8 + plate / 2, height - 24, overlayInk, 13, "center");
  if (synthetic) {
    box(pen, width - 104, height - 28, 96, 20, backdrop, 0.8);
    pen.text("Synthetic data", width - 56, height - 14, overlayInk, 12, "center");
  }
}

// One entry per name over all panels: channels, then nodes, then edges.
function legendEntries(panels) {
  const entries = new Map();
  const add = (name, colour, shape) => name && entries.set(`${shape} ${name}`, { name, colour, shape });
  for (const panel of panels) for (const [name, colour] of panel.picture?.legend ?? []) add(name, colour, "channel");
  for (const shape of ["square", "patch", "circle"])
    for (const panel of panels)
      for (const marks of panel.marks)
        if (marks.shape === shape) add(marks.name, marks.colour, shape === "patch" ? "triangle" : shape);
  for (const panel of panels) for (const links of panel.links) add(links.name, links.colour, "line");
  return [...entries.values()];
}
