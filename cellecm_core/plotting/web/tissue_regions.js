// Regions over the tissue viewer, and a pen to draw them. Points are µm, as the viewer's are.

const CLOSING_REACH_PX = 9;
const STROKE_STEP_PX = 4;
const SMALLEST_LABELLED_PX = 34;
const DRAWING_HINT = "Drag around it, or click its corners and then the first again. Esc cancels.";

function svgElement(parent, tag, attributes = {}) {
  const node = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

class RegionLayer {
  constructor(canvas) {
    Object.assign(this, { canvas, points: null, labels: [] });
    this.svg = svgElement(canvas.frame, "svg", { class: "regions" });
    canvas.canvas.after(this.svg);  // Under the viewer's own buttons.
    this.plane = svgElement(this.svg, "g");
    this.shapes = svgElement(this.plane, "g");
    this.line = svgElement(this.plane, "path", { class: "stroke" });
    this.start = svgElement(this.svg, "circle", { class: "start" });
    this.texts = svgElement(this.svg, "g");
    const bar = element(canvas.frame, "div", "region-bar");
    this.button = element(bar, "button");
    this.hint = element(bar, "span");
    this.button.onclick = () => this.setPen(!this.points);
    canvas.frame.addEventListener("viewchange", () => this.place());
    canvas.frame.tabIndex = -1;
    canvas.frame.addEventListener("keydown", (event) => this.key(event));
    this.listen();
  }

  update({ roi, regions, kind }, send) {
    const stays = roi === this.roi && this.points;
    Object.assign(this, { roi, kind, send });
    this.shapes.replaceChildren();
    this.texts.replaceChildren();
    this.labels = [];
    for (const { rings, colour, look, label, anchor, size_um } of regions) {
      const d = rings.map((ring) => `M${ring.join(" ")}Z`).join("");
      svgElement(this.shapes, "path", { d, class: look }).style.color = colour;
      if (!label) continue;
      const text = Object.assign(svgElement(this.texts, "text"), { textContent: label });
      this.labels.push({ text, anchor, size_um });
    }
    this.setPen(Boolean(stays), stays || []);
  }

  setPen(isOn, points = []) {
    this.points = isOn ? points : null;
    this.svg.classList.toggle("drawing", isOn);
    this.button.textContent = isOn ? "Cancel" : `Draw ${this.kind}`;
    this.hint.textContent = isOn ? DRAWING_HINT : "";
    this.pointer = this.pressed = null;
    this.place();
  }

  place() {
    if (!this.canvas.width) return;
    const { scale, x0, y0 } = this.canvas.project(), points = this.points ?? [];
    this.plane.setAttribute("transform", `translate(${x0} ${y0}) scale(${scale})`);
    for (const { text, anchor, size_um } of this.labels) {
      text.setAttribute("x", x0 + anchor[0] * scale);
      text.setAttribute("y", y0 + anchor[1] * scale);
      text.style.display = size_um * scale < SMALLEST_LABELLED_PX ? "none" : "";
    }
    this.start.setAttribute("r", points.length ? 5 : 0);
    this.line.style.display = points.length ? "" : "none";
    if (!points.length) return;
    this.line.setAttribute("d", `M${[...points, this.pointer ?? points.at(-1)].flat().join(" ")}`);
    this.start.setAttribute("cx", x0 + points[0][0] * scale);
    this.start.setAttribute("cy", y0 + points[0][1] * scale);
  }

  apart([x, y], [u, v]) { return Math.hypot(x - u, y - v) * this.canvas.project().scale; }

  finish() {
    if (this.points.length < 3) return;
    this.send({ roi: this.roi, points: this.points });
    // It stays on screen until the stored one takes its place.
    svgElement(this.shapes, "path", { d: `M${this.points.flat().join(" ")}Z`, class: "kept" });
    this.setPen(false);
  }

  key(event) {
    if (!this.points) return;
    if (event.key === "Escape") this.setPen(false);
    else if (event.key === "Enter" && event.target !== this.button) this.finish();
    else if (event.key === "Backspace") this.setPen(true, this.points.slice(0, -1));
  }

  listen() {
    const svg = this.svg;
    const position = (event) => {
      const { left, top } = this.canvas.frame.getBoundingClientRect(), { scale, x0, y0 } = this.canvas.project();
      return [(event.clientX - left - x0) / scale, (event.clientY - top - y0) / scale];
    };
    const add = (point) => {
      const isNew = !this.points.length || this.apart(point, this.points.at(-1)) >= STROKE_STEP_PX;
      if (isNew) this.points.push(point);
      return isNew;
    };
    svg.onpointerdown = (event) => {
      const point = position(event);
      if (event.button) return;
      if (this.points.length > 2 && this.apart(point, this.points[0]) < CLOSING_REACH_PX) return this.finish();
      svg.setPointerCapture(event.pointerId);
      this.pressed = { isFirst: !this.points.length, added: 0 };
      add(point);
      this.place();
    };
    svg.onpointermove = (event) => {
      if (!this.points) return;
      this.pointer = position(event);
      if (this.pressed && add(this.pointer)) this.pressed.added++;
      this.place();
    };
    svg.onpointerup = () => {
      // One long stroke is a whole outline; a click that slipped is not.
      if (this.pressed?.isFirst && this.pressed.added > 4) this.finish();
      this.pressed = null;
    };
    svg.ondblclick = () => this.points && this.finish();
  }
}

function extendViewer(viewer, data, send) {
  const [canvas] = viewer.canvases;
  if (canvas) (canvas.regionLayer ??= new RegionLayer(canvas)).update(data, send);
}
