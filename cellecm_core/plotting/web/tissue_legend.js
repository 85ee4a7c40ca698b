// The viewer's legend, whose entries hide and show their layers.

// Past this many entries it takes two columns and a box to find one.
const LONG_LEGEND = 30;

class TissueLegend {
  constructor(viewer) {
    Object.assign(this, { viewer, entries: [], root: element(viewer.root, "div", "tissue-legend") });
    const tools = element(this.root, "div", "legend-tools");
    this.finder = Object.assign(element(tools, "input"), { type: "search", placeholder: "Find", ariaLabel: "Find in the legend" });
    this.finder.oninput = () => this.show(this.entries);
    // The app's own shortcuts must not fire on what is typed here.
    this.finder.onkeydown = (event) => event.stopPropagation();
    element(tools, "button", "", "All").onclick = () => this.hide(this.found(), false);
    element(tools, "button", "", "None").onclick = () => this.hide(this.found(), true);
    this.list = element(this.root, "div", "legend-entries");
  }

  found() {
    const wanted = this.isLong ? this.finder.value.trim().toLowerCase() : "";
    return this.entries.filter(({ name }) => name.toLowerCase().includes(wanted));
  }

  hide(entries, isHidden) {
    for (const { name, shape } of entries) if (shape !== "channel") this.viewer.hidden[isHidden ? "add" : "delete"](name);
    this.viewer.repaint();
  }

  // The buttons are kept, so that the list stays scrolled and keeps the keyboard's focus.
  show(entries) {
    // Outlines come and go with the zoom, which must not change the layout.
    Object.assign(this, { entries, isLong: entries.filter(({ shape }) => shape !== "outline").length > LONG_LEGEND });
    const found = this.found(), { hidden } = this.viewer;
    this.root.classList.toggle("long", this.isLong);
    while (this.list.children.length > found.length) this.list.lastChild.remove();
    while (this.list.children.length < found.length)
      element(this.list, "button").append(document.createElement("i"), document.createElement("span"));
    found.forEach((entry, index) => {
      const { name, colour, shape, inView } = entry, button = this.list.children[index];
      const isChannel = shape === "channel", isOff = !isChannel && hidden.has(name);
      Object.assign(button, {
        className: isOff ? "off" : inView ? "" : "elsewhere", disabled: isChannel, ariaPressed: isChannel ? null : !isOff,
        title: isChannel ? "" : `${inView ? "" : "Not drawn in this view. "}Click to hide or show`,
        onclick: () => this.hide([entry], !isOff),
      });
      Object.assign(button.firstChild, { className: shape }).style.color = colour;
      button.lastChild.textContent = name;
    });
  }
}
