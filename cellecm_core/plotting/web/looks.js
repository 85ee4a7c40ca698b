// A figure's look: its zoom and what is hidden. Pins, views and downloads all take it from here.

function chartLook(plot) {
  const axes = Object.entries(plot.layout).filter(([name, axis]) => /^[xy]axis\d*$/.test(name) && !axis.fixedrange && !axis.autorange);
  return {
    ranges: Object.fromEntries(axes.filter(([, axis]) => axis.range).map(([name, axis]) => [name, [...axis.range]])),
    hidden: plot.data.flatMap((trace, number) => (trace.visible === "legendonly" ? [number] : [])),
  };
}

// `key` is the one that `ui.display.show` was given.
function lookOf(key) {
  const viewer = window.cellecmViewers?.get(key);
  if (viewer?.root.isConnected) return viewer.state();
  const plot = document.querySelector(`.st-key-${key.replace(/[^\w-]/g, "-")} .js-plotly-plot`);
  return plot?.layout ? chartLook(plot) : {};
}

// Of every figure on the page, by key. Each has a menu, whose class holds that key.
function looksOnPage() {
  const menus = [...document.querySelectorAll('[class*="st-key-menu-"]')].map(({ className }) => className.match(/st-key-menu-(\S+)/)[1]);
  const looks = [...menus, ...(window.cellecmViewers?.keys() ?? [])].map((key) => [key, lookOf(key)]);
  return Object.fromEntries(looks.filter(([, look]) => look.hidden));
}
