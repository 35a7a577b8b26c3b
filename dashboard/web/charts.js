// Draws the figures that Python built. A step of α only swaps in values that came with them.

const REDRAW_DELAY_MS = 250; // after a slider is let go, so that a run of key presses is not held up

class ChartView {
  constructor(parent) {
    this.node = element("figure", "chart");
    this.title = element("strong");
    this.plot = element("div", "plot");
    this.plot.setAttribute("role", "img");
    const saves = ["svg", "png"].map((format) =>
      button("save", format.toUpperCase(), () => this.save(format)),
    );
    const caption = element("figcaption");
    caption.append(this.title, ...saves);
    this.node.append(caption, this.plot);
    parent.append(this.node);
    this.resizing = new ResizeObserver(([{ contentRect }]) => {
      const { width, height } = contentRect;
      if (!this.size || !width || (width === this.size.width && height === this.size.height)) return;
      this.size = { width, height };
      this.redraw();
    });
    this.resizing.observe(this.plot);
    this.plot.ontransitionend = () => this.size && this.redraw(); // the theme's colour has changed
  }

  set(chart, versions, step) {
    this.figure = withFixedAxis(figureAt(chart, step), versions, step);
    if (chart === this.chart) return;
    this.chart = chart;
    setText(this.title, chart.title);
    this.plot.setAttribute("aria-label", chart.title);
    this.plot.style.setProperty("--height", `${chart.layout.height}px`);
  }

  // Moves the marks at once. After the drag, Plotly redraws too, so that hovering shows the new values.
  draw(isDragging) {
    clearTimeout(this.redrawTimer);
    if (!this.marks?.moveTo(this.figure)) this.redraw();
    else if (!isDragging && JSON.stringify(this.figure) !== this.drawn) {
      this.redrawTimer = setTimeout(() => this.redraw(), REDRAW_DELAY_MS);
    }
  }

  redraw() {
    const { figure, plot } = this;
    if (!this.size) {
      const { width, height } = plot.getBoundingClientRect();
      this.size = { width: width || 400, height };
    }
    const { color, fontFamily, fontSize } = getComputedStyle(plot);
    const font = { color, family: fontFamily, size: parseFloat(fontSize) };
    const { data, layout } = structuredClone(figure); // Plotly writes into what it is given
    this.marks?.restorePlotlysTicks();
    Plotly.react(plot, data, { ...layout, ...this.size, font }, { displayModeBar: false });
    this.marks = new Marks(plot, figure);
    this.drawn = JSON.stringify(figure);
  }

  save(format) {
    const withAlpha = (text) => text.replaceAll("{alpha}", this.alpha);
    const { name, layout: additions } = this.chart.saving;
    const layout = { ...structuredClone(this.figure.layout), ...JSON.parse(withAlpha(JSON.stringify(additions))) };
    layout.shapes = layout.shapes?.filter((shape) => shape.name !== "cursor");
    const size = { width: layout.width, height: layout.height, scale: format === "png" ? 2 : 1 };
    const figure = { data: structuredClone(this.figure.data), layout };
    Plotly.toImage(figure, { format, ...size }).then((href) =>
      Object.assign(element("a"), { href, download: `${withAlpha(name)}.${format}` }).click(),
    );
  }

  remove() {
    clearTimeout(this.redrawTimer);
    this.resizing.disconnect();
    window.Plotly?.purge(this.plot);
    this.node.remove();
  }
}
