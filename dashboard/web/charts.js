// Draws the figures that Python built. A step of α only swaps in values that came with them.

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function button(className, text, onclick) {
  return Object.assign(element("button", className, text), { type: "button", onclick });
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
    this.resizing = new ResizeObserver(() => {
      if (this.width && this.plot.clientWidth && this.width !== this.plot.clientWidth) this.draw(this.step);
    });
    this.resizing.observe(this.plot);
  }

  set(chart) {
    this.chart = chart;
    this.title.textContent = chart.title;
    this.plot.setAttribute("aria-label", chart.title);
    this.plot.style.height = `${chart.layout.height}px`;
    const { color, fontFamily } = getComputedStyle(this.plot);
    chart.layout.font = { color, family: fontFamily, size: 13 };
  }

  draw(step) {
    const { chart, plot } = this;
    this.step = step;
    for (const { path, values } of chart.steps) {
      path.slice(0, -1).reduce((inner, key) => inner[key], chart)[path.at(-1)] = values[step];
    }
    chart.layout.width = this.width = plot.clientWidth || 400;
    return Plotly.react(plot, chart.data, chart.layout, { displayModeBar: false });
  }

  save(format) {
    const withAlpha = (text) => text.replaceAll("{alpha}", this.alpha);
    const { name, layout: additions } = this.chart.saving;
    const layout = { ...structuredClone(this.chart.layout), ...JSON.parse(withAlpha(JSON.stringify(additions))) };
    layout.shapes = layout.shapes?.filter((shape) => shape.name !== "cursor");
    const size = { width: layout.width, height: layout.height, scale: format === "png" ? 2 : 1 };
    const figure = { data: structuredClone(this.chart.data), layout };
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
