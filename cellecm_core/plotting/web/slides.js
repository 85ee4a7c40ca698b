// Portable figures on a page, and as slides.

const PLOT_CONFIG = { displaylogo: false, showSendToCloud: false, responsive: true, modeBarButtonsToRemove: ["toImage", "lasso2d", "select2d"] };

// Returns the tissue viewer or the plot, if the item has one. `slide` is the room that a slide has for it.
async function drawItem(parent, item, key, slide) {
  if (item.kind === "tissue") {
    const viewer = new TissueViewer(parent, key);
    await viewer.update({ ...item, height: slide ? slide.height - (item.panels.length > 1 ? 90 : 30) : 560 });
    return viewer;
  }
  if (item.kind === "chart") {
    const { data, layout } = structuredClone(item.figure);
    layout.font = { ...layout.font, color: getComputedStyle(parent).color, family: "sans-serif", ...(slide && { size: 18 }) };
    // A long list scrolls, where its names would run into each other.
    if (slide) layout.height = Math.max(slide.height, 0.8 * layout.height);
    const config = slide ? { ...PLOT_CONFIG, displayModeBar: false } : PLOT_CONFIG;
    // On a resize, Plotly forgets its own height and takes this one.
    const plot = element(parent, "div");
    plot.style.height = `${layout.height}px`;
    return window.Plotly.newPlot(plot, data, { ...layout, ...(slide && { dragmode: false }) }, config);
  }
  const table = element(element(parent, "div", "numbers"), "table"), head = element(table.createTHead(), "tr");
  for (const name of item.columns) element(head, "th", "", name.replaceAll("_", " "));
  const body = table.createTBody();
  for (const row of item.rows) {
    const line = body.insertRow();
    for (const text of row) element(line, "td", "", text);
  }
  if (item.more_rows) element(parent, "p", "caption", `${item.more_rows} more rows are in the CSV file.`);
  return null;
}

// Covers the window. Arrow keys and space move on; Escape and the browser's Back leave.
function present(items, onLeave = () => {}) {
  const stage = element(document.body, "div", "slides");
  let position = 0;
  // The slides are an entry of their own in the history, so that Back closes them.
  history.pushState(history.state, "");
  const leave = () => history.back();
  const close = () => {
    window.removeEventListener("keydown", onKey, true);
    stage.remove();
    onLeave();
  };
  const go = (step) => {
    position = Math.min(Math.max(position + step, 0), items.length - 1);
    const item = items[position];
    stage.querySelectorAll(".js-plotly-plot").forEach((plot) => window.Plotly.purge(plot));
    stage.replaceChildren();
    element(stage, "h2", "", item.title);
    const body = element(stage, "div", "slide-body");
    if (item.users_caption) element(stage, "p", "", item.users_caption);
    element(stage, "p", "notes", item.caption);
    const footer = element(stage, "footer");
    element(footer, "span", "", item.synthetic ? "Synthetic data" : "");
    Object.assign(element(footer, "button", "", "‹"), { ariaLabel: "Previous", onclick: () => go(-1) });
    element(footer, "span", "", `${position + 1} / ${items.length}`);
    Object.assign(element(footer, "button", "", "›"), { ariaLabel: "Next", onclick: () => go(1) });
    Object.assign(element(footer, "button", "", "✕"), { ariaLabel: "Leave", onclick: leave });
    drawItem(body, item, `slide-${Math.random()}`, { height: body.clientHeight });
  };
  const steps = { ArrowRight: 1, ArrowDown: 1, PageDown: 1, " ": 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1 };
  const onKey = (event) => {
    // The app's own shortcuts must not fire behind the slides.
    event.stopPropagation();
    if (event.key === "Escape") leave();
    else if (event.key in steps) {
      event.preventDefault();
      go(steps[event.key]);
    }
  };
  window.addEventListener("keydown", onKey, true);
  window.addEventListener("popstate", close, { once: true });
  new ResizeObserver(() => stage.isConnected && go(0)).observe(stage);
  return stage;
}
