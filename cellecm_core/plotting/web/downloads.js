// Figures as SVG and PNG files: on white, with their title, and as PNG at 300 dpi.

const DOTS_PER_INCH = 300;
const PIXEL_RATIO = DOTS_PER_INCH / 96;
const PRINT_INK = "#1c2430";

function escapeXml(text) {
  return String(text).replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function fileStem(title) {
  return title.replace(/[^\p{L}\p{N}]+/gu, "-").replace(/^-|-$/g, "").slice(0, 60).toLowerCase() || "figure";
}

function saveFile(name, ...parts) {
  const href = URL.createObjectURL(new Blob(parts));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

// The same calls as CanvasPen, collected as SVG elements.
class SvgPen {
  parts = [];
  shapes(count, trace, { fill = "none", stroke = "none", width = 1, opacity = 1 }) {
    const steps = [], short = (value) => +value.toFixed(2);
    const path = {
      moveTo: (x, y) => steps.push(`M${short(x)} ${short(y)}`),
      lineTo: (x, y) => steps.push(`L${short(x)} ${short(y)}`),
      closePath: () => steps.push("z"),
      rect: (x, y, w, h) => steps.push(`M${short(x)} ${short(y)}h${short(w)}v${short(h)}h${short(-w)}z`),
      arc: (x, y, radius) => {
        const r = short(radius);
        steps.push(`a${r} ${r} 0 1 0 ${-2 * r} 0a${r} ${r} 0 1 0 ${2 * r} 0`);
      },
    };
    for (let index = 0; index < count; index++) trace(path, index);
    this.parts.push(`<path fill="${escapeXml(fill)}" stroke="${escapeXml(stroke)}" stroke-width="${short(width)}" opacity="${+opacity}" d="${steps.join("")}"/>`);
  }
  picture(image, x, y, width, height) {
    this.parts.push(`<image x="${x}" y="${y}" width="${width}" height="${height}" preserveAspectRatio="none" xlink:href="${escapeXml(image.src)}"/>`);
  }
  text(text, x, y, colour, size, align = "left") {
    const anchor = align === "center" ? "middle" : "start";
    this.parts.push(`<text x="${x}" y="${y}" fill="${colour}" font-size="${size}" text-anchor="${anchor}">${escapeXml(text)}</text>`);
  }
  within(x, y, width, height, draw) {
    this.parts.push(`<svg x="${x}" y="${y}" width="${width}" height="${height}">`);
    draw();
    this.parts.push("</svg>");
  }
  document(width, height) {
    return `<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" width="${width}" height="${height}" font-family="sans-serif">${this.parts.join("\n")}</svg>`;
  }
}

// A viewer's panels as they are zoomed now, with titles and legend: the size, and how to draw it.
function tissueSheet(viewer, title) {
  const margin = 16, top = 58, line = 20, panelHeight = 620;
  const entries = legendEntries(viewer.canvases.map(({ panel }) => panel)).filter(({ name }) => !viewer.hidden.has(name));
  const ruler = Object.assign(document.createElement("canvas").getContext("2d"), { font: "14px sans-serif" });
  const legendWidth = Math.max(0, ...entries.map(({ name }) => ruler.measureText(name).width + 24 + margin));
  const widths = viewer.canvases.map(({ panel: { bounds }, view, width, height }) =>
    Math.round(panelHeight * (view.zoom > 1 ? width / height : Math.min((bounds[2] - bounds[0]) / (bounds[3] - bounds[1]), 3))));
  const legendLeft = widths.reduce((sum, width) => sum + width + margin, margin);
  const width = Math.ceil(legendLeft + legendWidth), height = top + Math.max(panelHeight, entries.length * line) + margin;
  const look = { ...viewer.look(), paper: "#ffffff", ink: PRINT_INK };
  const draw = (pen) => {
    box(pen, 0, 0, width, height, look.paper);
    pen.text(title, margin, 26, PRINT_INK, 17);
    let left = margin;
    viewer.canvases.forEach(({ panel, view }, index) => {
      pen.text(panel.title, left, top - 8, PRINT_INK, 14);
      pen.within(left, top, widths[index], panelHeight, () => drawPanel(pen, panel, view, widths[index], panelHeight, look));
      left += widths[index] + margin;
    });
    entries.forEach(({ name, colour, shape }, index) => {
      const y = top + 8 + index * line;
      if (shape === "line") box(pen, legendLeft, y - 1.5, 14, 3, colour);
      else pen.shapes(1, (path) => traceShape(path, shape, legendLeft + 7, y, 6.5), { fill: colour });
      pen.text(name, legendLeft + 22, y + 5, PRINT_INK, 14);
    });
  };
  return { width, height, draw };
}

async function tissueImage(viewer, title, format) {
  const { width, height, draw } = tissueSheet(viewer, title);
  if (format === "svg") {
    const pen = new SvgPen();
    draw(pen);
    return pen.document(width, height);
  }
  const canvas = new OffscreenCanvas(Math.round(width * PIXEL_RATIO), Math.round(height * PIXEL_RATIO));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.scale(PIXEL_RATIO, PIXEL_RATIO);
  draw(new CanvasPen(context));
  return new Uint8Array(await (await canvas.convertToBlob()).arrayBuffer());
}

async function chartImage({ figure, title, synthetic }, format) {
  const { data, layout } = structuredClone(figure);
  const text = escapeXml(title + (synthetic ? " (synthetic data)" : ""));
  Object.assign(layout, {
    paper_bgcolor: "#ffffff",
    font: { ...layout.font, color: PRINT_INK, family: "sans-serif" },
    title: { text, x: 0.01, y: 1, yanchor: "top", pad: { t: 12 }, font: { size: 16 } },
    margin: { ...layout.margin, t: (layout.margin?.t ?? 30) + 56 },
  });
  const size = { width: 900, height: (layout.height ?? 400) + 96, scale: format === "png" ? PIXEL_RATIO : 1 };
  const image = await window.Plotly.toImage({ data, layout }, { format, imageDataOnly: true, ...size });
  return format === "svg" ? image : unpack({ type: "uint8", data: image });
}

// Browsers write no resolution into a PNG, so its pHYs chunk is put in after the header.
function withResolution(png) {
  const chunk = new Uint8Array(21), view = new DataView(chunk.buffer), perMetre = Math.round(DOTS_PER_INCH / 0.0254);
  view.setUint32(0, 9);
  chunk.set(new TextEncoder().encode("pHYs"), 4);
  view.setUint32(8, perMetre);
  view.setUint32(12, perMetre);
  chunk[16] = 1;
  let crc = ~0;
  for (const byte of chunk.subarray(4, 17)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  view.setUint32(17, ~crc);
  return [png.subarray(0, 33), chunk, png.subarray(33)];
}

// `viewer` is the tissue viewer that shows the item, if it is a tissue view.
function downloadButtons(parent, item, viewer) {
  const row = element(parent, "div", "downloads"), stem = fileStem(item.title);
  for (const format of item.kind === "table" ? [] : ["svg", "png"]) {
    element(row, "button", "", format.toUpperCase()).onclick = async () => {
      const image = await (viewer ? tissueImage(viewer, item.title, format) : chartImage(item, format));
      saveFile(`${stem}.${format}`, ...(format === "png" ? withResolution(image) : [image]));
    };
  }
  if (item.csv) element(row, "button", "", "CSV").onclick = () => saveFile(`${stem}.csv`, "\ufeff", item.csv);
  return row;
}
