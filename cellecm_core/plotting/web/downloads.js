// Figures as SVG and PNG files for a journal: on white, between their title and their notes.

const DOTS_PER_INCH = 600;
const PRINT_INK = "#1c2430";
// Figures are laid out in px with 13 px type, and then scaled so that it is 7 pt.
const MM_PER_PX = (25.4 / 72) * (7 / 13);
const WIDTHS_MM = { "One column, 89 mm": 89, "Two columns, 183 mm": 183 };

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
  snap(value) { return +value.toFixed(2); }
  shapes(count, trace, { fill = "none", stroke = "none", width = 1, opacity = 1 }) {
    const steps = [], short = this.snap;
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
    if (steps.length) this.parts.push(`<path fill="${escapeXml(fill)}" stroke="${escapeXml(stroke)}" stroke-width="${short(width)}" opacity="${+opacity}" d="${steps.join("")}"/>`);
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
  // An SVG image's own elements, so that its text stays text.
  drawing(image, x, y) {
    const source = decodeURIComponent(image.src.slice(image.src.indexOf(",") + 1));
    this.parts.push(`<g transform="translate(${x} ${y})">${source.replace(/^<svg[^>]*>|<\/svg>$/g, "")}</g>`);
  }
  document(width, height) {
    const size = `width="${(width * MM_PER_PX).toFixed(1)}mm" height="${(height * MM_PER_PX).toFixed(1)}mm" viewBox="0 0 ${width} ${height}"`;
    return `<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink" ${size} font-family="${PRINT_FONT}">${this.parts.join("\n")}</svg>`;
  }
}

function wrapped(text, size, width) {
  const lines = [];
  for (const word of text.split(/\s+/).filter(Boolean)) {
    if (lines.length && textWidth(`${lines.at(-1)} ${word}`, size) <= width) lines.push(`${lines.pop()} ${word}`);
    else lines.push(word);
  }
  return lines;
}

// A sheet with the item's title above it and its notes below.
function framed(sheet, item, width) {
  const title = wrapped(item.title, 15, width - 8);
  const notes = wrapped(`${item.caption}${item.synthetic ? " Synthetic data." : ""}`, 11.5, width - 8);
  const top = 6 + 19 * title.length, bottom = top + Math.ceil(sheet.height), height = bottom + 15 * notes.length + 8;
  const draw = (pen) => {
    box(pen, 0, 0, width, height, "#ffffff");
    title.forEach((line, number) => pen.text(line, 2, 17 + 19 * number, PRINT_INK, 15));
    pen.within(0, top, width, sheet.height, () => sheet.draw(pen));
    notes.forEach((line, number) => pen.text(line, 2, bottom + 15 * (number + 1), "#4a5361", 11.5));
  };
  return { width, height, draw };
}

async function sheetFile({ width, height, draw }, format) {
  if (format === "svg") {
    const pen = new SvgPen();
    draw(pen);
    return [pen.document(width, height)];
  }
  const scale = (MM_PER_PX / 25.4) * DOTS_PER_INCH;
  const canvas = new OffscreenCanvas(Math.round(width * scale), Math.round(height * scale));
  const context = canvas.getContext("2d", { willReadFrequently: true });
  context.scale(scale, scale);
  draw(new CanvasPen(context));
  return withResolution(new Uint8Array(await (await canvas.convertToBlob()).arrayBuffer()));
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

// `shown` is the tissue viewer or the plot that shows the item; without one, the item is drawn.
function downloadButtons(parent, item, shown) {
  const row = element(parent, "div", "downloads"), stem = fileStem(item.title);
  if (item.kind !== "table") {
    const choice = Object.assign(element(row, "select"), { ariaLabel: "Width" });
    for (const [text, mm] of Object.entries(WIDTHS_MM)) choice.add(new Option(text, mm));
    choice.value = window.cellecmWidthMm ?? 183;
    choice.onchange = () => (window.cellecmWidthMm = choice.value);
    const save = async (format, mm) => {
      const width = Math.round(mm / MM_PER_PX);
      const sheet = await (item.kind === "tissue" ? tissueSheet(shown, width) : chartSheet(item.figure, shown ? chartLook(shown) : { ranges: {}, hidden: [] }, width));
      if (sheet.legible === false && mm < 183) {
        remark.textContent = "Its labels are too many for one column, so it was saved at two.";
        return save(format, 183);
      }
      saveFile(`${stem}.${format}`, ...(await sheetFile(framed(sheet, item, width), format)));
    };
    for (const format of ["svg", "png"]) element(row, "button", "", format.toUpperCase()).onclick = () => save(format, +choice.value);
  }
  if (item.csv) element(row, "button", "", "CSV").onclick = () => saveFile(`${stem}.csv`, "\ufeff", item.csv);
  const remark = Object.assign(element(row, "small"), { role: "status" });
  return row;
}
