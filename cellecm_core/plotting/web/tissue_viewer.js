// The interactive tissue viewer: zoom, pan, hover and legend. Users' text only ever enters
// the page through textContent.

const ARRAY_TYPES = {
  uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array, float32: Float32Array, float64: Float64Array,
};
const HOVER_REACH_PX = 12;
const REDRAW_AFTER_MS = 90;
// Kept on the window, so that the zoom also survives leaving the page and coming back.
const savedViews = (window.cellecmViews ??= new Map());

function unpack({ type, data }) {
  const text = atob(data), bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  return new ARRAY_TYPES[type](bytes.buffer);
}

function element(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

async function decodeImage(url, previous) {
  // A pin may come from someone else's packed study, and must not make the browser fetch anything.
  if (!url.startsWith("data:image/")) throw new Error("A tissue picture must be embedded.");
  const image = previous?.src === url ? previous : Object.assign(new Image(), { src: url });
  await image.decode();
  return image;
}

async function decodePanel(packed, previous) {
  const rasters = packed.rasters?.map(async (raster, index) =>
    ({ ...raster, image: await decodeImage(raster.url, previous?.rasters?.[index]?.image) }));
  return {
    ...packed,
    image: packed.picture && (await decodeImage(packed.picture.url, previous?.image)),
    rasters: rasters && (await Promise.all(rasters)),
    xy: unpack(packed.xy),
    marks: packed.marks.map((layer) => ({ ...layer, nodes: unpack(layer.nodes) })),
    links: packed.links.map((layer) => ({ ...layer, pairs: unpack(layer.pairs) })),
    details: Object.entries(packed.details).map(([name, values]) => ({ name, values: unpack(values), texts: values.texts })),
  };
}

class PanelCanvas {
  constructor(viewer, position) {
    Object.assign(this, { viewer, position, paints: 0, root: element(viewer.stage, "div", "tissue-panel") });
    this.title = element(this.root, "div", "tissue-title");
    this.frame = element(this.root, "div", "tissue-frame");
    this.canvas = element(this.frame, "canvas");
    this.canvas.setAttribute("role", "img");
    this.tip = element(this.frame, "div", "tissue-tip");
    const tools = element(this.frame, "div", "tissue-tools");
    for (const [text, label, action] of [
      ["+", "Zoom in", () => this.zoomBy(2)], ["−", "Zoom out", () => this.zoomBy(0.5)], ["⤢", "Show all", () => this.zoomBy(0)],
    ]) Object.assign(element(tools, "button", "", text), { title: label, ariaLabel: label, onclick: action });
    this.listen();
    new ResizeObserver(() => this.frame.clientWidth !== this.width || this.frame.clientHeight !== this.height ? this.paint() : null)
      .observe(this.frame);
  }

  show(panel, view) {
    const [left, top, right, bottom] = panel.bounds;
    const key = JSON.stringify([this.viewer.key, this.position, panel.place, panel.bounds]);
    if (view) savedViews.set(key, { ...view });
    if (!savedViews.has(key)) savedViews.set(key, { x: (left + right) / 2, y: (top + bottom) / 2, zoom: 1 });
    Object.assign(this, { panel, view: savedViews.get(key) });
    this.title.textContent = this.canvas.ariaLabel = panel.title;
    this.frame.style.aspectRatio = Math.min(Math.max((right - left) / (bottom - top), 0.8), 2.2);
  }

  paint() {
    clearTimeout(this.redraw);
    const width = (this.width = this.frame.clientWidth), height = (this.height = this.frame.clientHeight);
    if (!this.panel || !width || !height) return;
    const density = window.devicePixelRatio || 1;
    Object.assign(this.canvas, { width: Math.round(width * density), height: Math.round(height * density) });
    // A software canvas draws many thin lines faster than an emulated GPU does.
    const context = this.canvas.getContext("2d", { willReadFrequently: true });
    context.scale(density, density);
    drawPanel(new CanvasPen(context), this.panel, this.view, width, height, this.viewer.look());
    this.painted = this.project();
    this.canvas.style.transform = "";
    Object.assign(this.canvas.dataset, { paints: ++this.paints, view: JSON.stringify(this.view), nodes: this.panel.xy.length / 2 });
    if (this.panel.rasters) this.viewer.askForWindows();
  }

  project() { return projection(this.panel, this.view, this.width, this.height); }

  // While the view moves, the last painting is stretched; the real one follows on a pause.
  move(x, y) {
    const [left, top, right, bottom] = this.panel.bounds, view = this.view;
    const clamp = (value, low, high) => {
      const margin = (high - low) / 2 / view.zoom;
      return Math.min(Math.max(value, low + margin), high - margin);
    };
    Object.assign(view, { x: clamp(x, left, right), y: clamp(y, top, bottom) });
    const now = this.project(), ratio = now.scale / this.painted.scale;
    this.canvas.style.transform =
      `translate(${now.x0 - ratio * this.painted.x0}px, ${now.y0 - ratio * this.painted.y0}px) scale(${ratio})`;
    this.tip.style.display = "none";
    clearTimeout(this.redraw);
    this.redraw = setTimeout(() => this.paint(), REDRAW_AFTER_MS);
  }

  zoomBy(factor, x = this.width / 2, y = this.height / 2) {
    const before = this.project(), most = Math.max(1, (40 * this.view.zoom) / before.scale);
    this.view.zoom = Math.min(Math.max(this.view.zoom * factor, 1), most);
    const { scale } = this.project();
    this.move((x - before.x0) / before.scale - (x - this.width / 2) / scale, (y - before.y0) / before.scale - (y - this.height / 2) / scale);
  }

  listen() {
    const canvas = this.canvas;
    const position = (event) => {
      const { left, top } = this.frame.getBoundingClientRect();
      return [event.clientX - left, event.clientY - top];
    };
    this.frame.addEventListener("wheel", (event) => {
      // Scrolling down past a fully zoomed-out picture scrolls the page.
      if (event.deltaY > 0 && this.view.zoom === 1 && !event.ctrlKey) return;
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : event.ctrlKey ? 0.01 : 0.002)), ...position(event));
    }, { passive: false });
    canvas.ondblclick = () => this.zoomBy(0);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.grip = { at: position(event), x: this.view.x, y: this.view.y };
    };
    canvas.onpointerup = canvas.onpointercancel = () => (this.grip = null);
    canvas.onpointerleave = () => (this.tip.style.display = "none");
    canvas.onpointermove = (event) => {
      const [x, y] = position(event), grip = this.grip, { scale } = this.project();
      if (grip) this.move(grip.x - (x - grip.at[0]) / scale, grip.y - (y - grip.at[1]) / scale);
      else this.hover(x, y);
    };
  }

  hover(x, y) {
    const { scale, x0, y0 } = this.project(), { xy, marks, details } = this.panel;
    let best = null, nearest = HOVER_REACH_PX ** 2;
    for (const layer of marks) {
      if (this.viewer.hidden.has(layer.name)) continue;
      // Cells lie on top of patches, so they win unless the pointer is clearly off them.
      const handicap = layer.shape === "circle" ? 1 : 3;
      for (const node of layer.nodes) {
        const distance = handicap * ((x0 + xy[2 * node] * scale - x) ** 2 + (y0 + xy[2 * node + 1] * scale - y) ** 2);
        if (distance <= nearest) [best, nearest] = [{ node, layer }, distance];
      }
    }
    this.tip.replaceChildren();
    this.tip.style.display = best ? "block" : "none";
    if (!best) return;
    element(this.tip, "b", "", best.layer.name);
    element(this.tip, "div", "", `x ${xy[2 * best.node].toFixed(1)} µm, y ${xy[2 * best.node + 1].toFixed(1)} µm`);
    for (const { name, values, texts } of details) {
      const value = values[best.node], text = texts ? texts[value] : Number.isInteger(value) ? value : value?.toPrecision(3);
      if (value !== undefined && !Number.isNaN(value) && text !== "") element(this.tip, "div", "", `${name}: ${text}`);
    }
    const beside = (at, size, room) => `${at + 14 + size > room ? Math.max(at - 14 - size, 0) : at + 14}px`;
    Object.assign(this.tip.style, {
      left: beside(x, this.tip.offsetWidth, this.width), top: beside(y, this.tip.offsetHeight, this.height),
    });
  }
}

class TissueViewer {
  constructor(parent, key) {
    Object.assign(this, { key, canvases: [], hidden: new Set(), updates: 0, root: element(parent, "div", "tissue") });
    this.stage = element(this.root, "div", "tissue-stage");
    this.legend = element(this.root, "div", "tissue-legend");
  }

  onScreen() {
    const windows = this.canvases.map(({ panel, view, width, height }) =>
      (view.zoom > 1 ? visibleBounds(panel, view, width, height, 0.25) : null));
    return { windows, hidden: [...this.hidden] };
  }

  // Whole slides only: tells the server, where there is one, what to send next.
  askForWindows() {
    const wanted = JSON.stringify(this.onScreen());
    if (wanted !== this.asked) this.onWindows?.(JSON.parse((this.asked = wanted)));
  }

  look() {
    const style = getComputedStyle(this.root);
    return { hidden: this.hidden, paper: style.getPropertyValue("--paper"), ink: style.color, synthetic: this.synthetic };
  }

  // `views` and `hidden` are those of a pinned figure.
  async update({ panels, synthetic, height, views, hidden }) {
    const update = ++this.updates;
    const decoded = await Promise.all(panels.map((panel, index) => decodePanel(panel, this.canvases[index]?.panel)));
    if (update !== this.updates) return;
    this.synthetic = synthetic;
    if (hidden) this.hidden = new Set(hidden);
    if (height) this.root.style.setProperty("--tallest", `${height}px`);
    while (this.canvases.length > decoded.length) this.canvases.pop().root.remove();
    while (this.canvases.length < decoded.length) this.canvases.push(new PanelCanvas(this, this.canvases.length));
    decoded.forEach((panel, index) => this.canvases[index].show(panel, views?.[index]));
    this.root.dataset.panels = decoded.length;
    this.repaint();
  }

  repaint() {
    this.legend.replaceChildren();
    for (const { name, colour, shape } of legendEntries(this.canvases.map(({ panel }) => panel))) {
      const entry = element(this.legend, "button", this.hidden.has(name) ? "off" : "");
      element(entry, "i", shape).style.background = colour;
      element(entry, "span", "", name);
      if (shape === "channel") entry.disabled = true;
      else entry.title = "Click to hide or show";
      entry.onclick = () => {
        if (!this.hidden.delete(name)) this.hidden.add(name);
        this.repaint();
      };
    }
    this.canvases.forEach((canvas) => canvas.paint());
  }
}
