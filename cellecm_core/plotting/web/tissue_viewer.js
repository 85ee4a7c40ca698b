// The interactive tissue viewer: zoom, pan and hover. Users' text only ever enters the page
// through textContent.

const HOVER_REACH_PX = 12;
const REDRAW_AFTER_MS = 70;
// Asked for around the view, as a share of its size, so that a small move needs nothing new.
const WINDOW_MARGIN = 0.08;
const DECODERS = { part: decodeLayers, sharp: decodeSharp };
// Kept on the window, so that the look also survives leaving the page and coming back.
const savedViews = (window.cellecmViews ??= new Map());

function element(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

function kept(key, initial) {
  if (!savedViews.has(key)) savedViews.set(key, initial);
  return savedViews.get(key);
}

class PanelCanvas {
  constructor(viewer, position) {
    Object.assign(this, { viewer, position, paints: 0, requests: {}, root: element(viewer.stage, "div", "tissue-panel") });
    this.title = element(this.root, "div", "tissue-title");
    this.frame = element(this.root, "div", "tissue-frame");
    this.canvas = element(this.frame, "canvas");
    this.canvas.setAttribute("role", "img");
    this.tip = element(this.frame, "div", "tissue-tip");
    this.note = element(this.frame, "div", "tissue-note");
    const tools = element(this.frame, "div", "tissue-tools");
    for (const [text, label, action] of [
      ["+", "Zoom in", () => this.zoomBy(2)], ["−", "Zoom out", () => this.zoomBy(0.5)], ["⤢", "Show all", () => this.zoomBy(0)],
    ]) Object.assign(element(tools, "button", "", text), { title: label, ariaLabel: label, onclick: action });
    this.listen();
    new ResizeObserver(() => this.frame.clientWidth !== this.width || this.frame.clientHeight !== this.height ? this.paint() : null)
      .observe(this.frame);
  }

  // `seen` is a view to return to. Its `aspect` is the shape that its frame had.
  show(panel, seen) {
    const [left, top, right, bottom] = panel.bounds, before = this.panel;
    const key = JSON.stringify([this.viewer.key, this.position, panel.place, panel.bounds]);
    if (seen) savedViews.set(key, { x: seen.x, y: seen.y, zoom: seen.zoom });
    const view = kept(key, { x: (left + right) / 2, y: (top + bottom) / 2, zoom: 1 });
    const samePlace = view === this.view, samePicture = samePlace && panel.picture?.url === before.picture?.url;
    this.forget("part");
    if (!samePicture) this.forget("sharp");
    // The nodes on screen stay until their successors arrive.
    if (samePlace && panel.raster) panel.part ??= before.part;
    if (samePicture) panel.sharp ??= before.sharp;
    Object.assign(this, { panel, view });
    this.title.textContent = this.title.title = this.canvas.ariaLabel = panel.title;
    if (seen || !samePlace) this.aspect = this.viewer.keepsFrames && seen?.zoom > 1 ? seen.aspect : undefined;
    Object.assign(this.frame.style, {
      aspectRatio: this.aspect ?? Math.min(Math.max((right - left) / (bottom - top), 0.8), 2.2),
      maxWidth: this.aspect ? `calc(var(--tallest) * ${+this.aspect})` : "",
    });
  }

  forget(kind) {
    this.requests[kind]?.controller.abort();
    delete this.requests[kind];
  }

  // `density` is the pixels to fill for each one of the page.
  question(kind, density, margin) {
    const bounds = visibleBounds(this.panel, this.view, this.width, this.height, margin), { scale } = this.project();
    const hidden = kind === "part" ? [...this.viewer.hidden] : [];
    return { kind, panel: this.position, window: bounds, px_per_um: scale, density, hidden };
  }

  needs(kind) { return kind === "part" ? this.panel.raster : this.panel.picture?.has_more; }

  // Asks the server, where there is one, for whatever would show this view better.
  refine() {
    const visible = visibleBounds(this.panel, this.view, this.width, this.height);
    for (const kind of Object.keys(DECODERS).filter((one) => this.viewer.ask && this.needs(one))) {
      const question = this.question(kind, window.devicePixelRatio || 1, WINDOW_MARGIN), last = this.requests[kind]?.question;
      const asked = last?.px_per_um === question.px_per_um && `${last.hidden}` === `${question.hidden}`;
      if (asked && covers(last.window, visible)) continue;
      this.forget(kind);
      const request = (this.requests[kind] = { question, controller: new AbortController(), pending: true });
      this.viewer.ask(question, request.controller.signal).then(DECODERS[kind])
        .then((answer) => this.requests[kind] === request && (this.panel[kind] = answer), (error) => (request.error = error.message))
        .then(() => {
          request.pending = false;
          if (this.requests[kind] === request) this.paint();
        });
    }
  }

  // The panel with what a file needs, at `density` pixels for each one of the page. If the
  // server has gone, it is as on screen.
  async panelFor(density) {
    const panel = { ...this.panel };
    for (const kind of Object.keys(DECODERS).filter((one) => this.viewer.ask && this.needs(one)))
      panel[kind] = await this.viewer.ask(this.question(kind, density, kind === "part" ? WINDOW_MARGIN : 0))
        .then(DECODERS[kind], () => panel[kind]);
    return panel;
  }

  paint() {
    clearTimeout(this.redraw);
    const { panel, view } = this, { clientWidth: width, clientHeight: height } = this.frame, look = this.viewer.look();
    if (!panel || !width || !height) return;
    Object.assign(this, { width, height });
    this.refine();
    const requests = Object.values(this.requests), layers = drawnLayers(panel, view, width, height);
    this.canvas.ariaBusy = requests.some(({ pending }) => pending);
    // Drawing nodes that are about to be replaced would only delay the new ones.
    const state = JSON.stringify([view, width, height]);
    if (this.requests.part?.pending && state === this.paintedState) return;
    const density = window.devicePixelRatio || 1;
    Object.assign(this.canvas, { width: Math.round(width * density), height: Math.round(height * density) });
    // A software canvas draws many thin lines faster than an emulated GPU does.
    const context = this.canvas.getContext("2d", { willReadFrequently: true });
    context.scale(density, density);
    const pen = new CanvasPen(context);
    Object.assign(this, { painted: this.project(), paintedState: state });
    drawTissue(pen, panel, view, width, height, look);
    drawNotes(pen, panel, this.painted.scale, width, height, look);
    this.canvas.style.transform = "";
    this.frame.dispatchEvent(new Event("viewchange"));
    const lacksEdges = this.viewer.ask && layers.raster && layers.links.length;
    this.note.textContent = requests.find(({ error }) => error)?.error ?? (lacksEdges ? "Zoom in to see the edges" : "");
    this.viewer.showLegend();
    Object.assign(this.canvas.dataset, { paints: ++this.paints, view: JSON.stringify(view), nodes: layers.xy.length / 2 });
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
    this.frame.dispatchEvent(new Event("viewchange"));
    this.canvas.ariaBusy = true;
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
    const { scale, x0, y0 } = this.project(), { xy, marks, details } = drawnLayers(this.panel, this.view, this.width, this.height);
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
  // A page may set `ask(question, signal)`, which fetches a window.
  constructor(parent, key) {
    Object.assign(this, { key, canvases: [], updates: 0, root: element(parent, "div", "tissue") });
    this.hidden = kept(JSON.stringify([key, "hidden"]), new Set());
    this.stage = element(this.root, "div", "tissue-stage");
    this.legend = new TissueLegend(this);
  }

  // What only the browser knows, for pins, views and tables. `update` takes it back.
  state() {
    const zoomed = ({ panel, view, width, height }) => (view.zoom > 1 ? visibleBounds(panel, view, width, height) : null);
    return {
      views: this.canvases.map((one) => ({ ...one.view, px_per_um: one.project().scale, aspect: one.width / one.height })),
      windows: this.canvases.map(zoomed),
      hidden: [...this.hidden],
    };
  }

  look() {
    const style = getComputedStyle(this.root);
    return { hidden: this.hidden, paper: style.getPropertyValue("--paper"), ink: style.color, synthetic: this.synthetic };
  }

  // `views` and `hidden` are those of a `state`. With a `stamp` they are applied only once.
  async update({ panels, synthetic, height, views, hidden, stamp, keepsFrames = true }) {
    const update = ++this.updates;
    const decoded = await Promise.all(panels.map((panel, index) => decodePanel(panel, this.canvases[index]?.panel)));
    if (update !== this.updates) return;
    const applied = kept(JSON.stringify([this.key, "applied"]), {}), restores = !stamp || applied.stamp !== stamp;
    applied.stamp = stamp;
    Object.assign(this, { synthetic, keepsFrames });
    if (restores && hidden) {
      this.hidden.clear();
      hidden.forEach((name) => this.hidden.add(name));
    }
    if (height) this.root.style.setProperty("--tallest", `${height}px`);
    while (this.canvases.length > decoded.length) this.canvases.pop().root.remove();
    while (this.canvases.length < decoded.length) this.canvases.push(new PanelCanvas(this, this.canvases.length));
    decoded.forEach((panel, index) => this.canvases[index].show(panel, restores ? views?.[index] : undefined));
    this.root.dataset.panels = decoded.length;
    this.repaint();
  }

  showLegend() {
    this.legend.show(legendEntries(this.canvases.map(({ panel, view, width = 1, height = 1 }) => ({ panel, view, width, height }))));
  }

  repaint() {
    this.showLegend();  // First, because its width sets that of the panels.
    this.canvases.forEach((canvas) => canvas.paint());
  }
}
