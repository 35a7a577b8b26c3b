// Draws the figures that Python built. A step of α only swaps in values that came with them.

function loadPlotly(path) {
  return (window.cpllPlotly ??= window.Plotly ? Promise.resolve() : loadScript(path));
}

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
      this.draw(this.step);
    });
    this.resizing.observe(this.plot);
  }

  set(chart) {
    if (chart === this.chart) return;
    this.chart = chart;
    // Plotly writes into what it is given. One copy serves every α, so it redraws only what moved.
    this.figure = structuredClone({ data: chart.data, layout: chart.layout });
    setText(this.title, chart.title);
    this.plot.setAttribute("aria-label", chart.title);
    this.plot.style.setProperty("--height", `${chart.layout.height}px`);
  }

  draw(step) {
    const { chart, plot } = this;
    this.step = step;
    if (!this.size) {
      const { width, height } = plot.getBoundingClientRect();
      const { color, fontFamily, fontSize } = getComputedStyle(plot);
      this.size = { width: width || 400, height };
      this.font = { color, family: fontFamily, size: parseFloat(fontSize) };
    }
    for (const { path, values } of chart.steps) {
      path.slice(0, -1).reduce((inner, key) => inner[key], this.figure)[path.at(-1)] = atStep(values, step);
    }
    const layout = { ...this.figure.layout, ...this.size, font: this.font };
    return Plotly.react(plot, this.figure.data, layout, { displayModeBar: false });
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
    this.resizing.disconnect();
    window.Plotly?.purge(this.plot);
    this.node.remove();
  }
}
