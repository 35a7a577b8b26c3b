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
    // Saved charts go on white pages, whatever the theme.
    const title = this.chart.title.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    const layout = structuredClone(this.chart.layout);
    Object.assign(layout, {
      paper_bgcolor: "white",
      title: { text: title, y: 0.97 },
      showlegend: this.chart.key.length > 0,
    });
    layout.font.color = "#222";
    layout.margin.t = 100;
    const filename = this.chart.title.toLowerCase().split(":")[0].replace(/\W+/g, "-");
    const size = { width: 760, height: 480, scale: format === "png" ? 2 : 1 };
    Plotly.downloadImage({ data: this.chart.data, layout }, { format, filename, ...size });
  }

  remove() {
    this.resizing.disconnect();
    window.Plotly?.purge(this.plot);
    this.node.remove();
  }
}
