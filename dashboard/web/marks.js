// Moves what Plotly has drawn to where another figure has it, in a fraction of a redraw's time.
//
// This depends on the structure of Plotly's SVG, so a test compares the result with Plotly's own redraw.

const SHAPE_ENDS = ["x0", "x1", "y0", "y1"];

// A figure without the values that can be moved. If two outlines are equal, moving the marks is enough.
function outline({ data, layout }) {
  const points = (values) => (values?.includes(null) ? values : values?.length);
  const trace = (one) => (one.type === "scatter" ? { ...one, x: points(one.x), y: points(one.y) } : one);
  const shape = ({ x0, x1, y0, y1, label, ...rest }) => [rest, label && { ...label, text: Boolean(label.text) }];
  const axis = ({ range, tickvals, ticktext, ...rest } = {}) => (ticktext ? rest : [rest, range, tickvals]);
  const { xaxis, yaxis, shapes, ...rest } = layout;
  return JSON.stringify([data.map(trace), shapes?.map(shape), axis(xaxis), axis(yaxis), rest]);
}

class Marks {
  // `figure` is what Plotly has just drawn in `plot`.
  constructor(plot, figure) {
    Object.assign(this, { plot, figure, outline: outline(figure), tickCopies: new Map() });
  }

  // Returns false, and changes nothing, where only a redraw can show the figure.
  moveTo(figure) {
    if (outline(figure) !== this.outline) return false;
    const before = this.figure;
    const { meta, shapes = [] } = figure.layout;
    const differs = (one, other) => String(one) !== String(other);
    const rescaled = ["x", "y"].filter((name) =>
      ["range", "ticktext"].some((key) => differs(...[figure, before].map((f) => f.layout[`${name}axis`]?.[key]))),
    );
    const moved = figure.data.filter(
      ({ x, y }, i) => rescaled.length || differs(x, before.data[i].x) || differs(y, before.data[i].y),
    );
    const canMove = ({ type, x, y }) => type === "scatter" && ![...x, ...y].includes(null);
    if (moved.length && !(meta?.hasFixedAxis && moved.every(canMove))) return false;

    const scales = this.scales(figure);
    for (const group of this.plot.querySelectorAll(".scatterlayer .trace")) {
      const trace = figure.data[group.__data__[0].trace.index];
      if (moved.includes(trace)) moveTrace(group, trace, scales);
    }
    const earlier = this.scales(before);
    shapes.forEach((shape, index) => {
      if (!rescaled.length && JSON.stringify(shape) === JSON.stringify(before.layout.shapes[index])) return;
      const from = this.corners(before.layout.shapes[index], earlier);
      this.moveShape(index, shape, from, this.corners(shape, scales));
    });
    for (const name of rescaled) this.moveTicks(name, figure.layout[`${name}axis`], scales[name]);
    this.figure = figure;
    return true;
  }

  // For each axis, a value's distance in pixels from the plot area's corner.
  scales({ layout }) {
    const scale = (name) => (value) => {
      const drawn = this.plot._fullLayout[`${name}axis`];
      const [low, high] = layout[`${name}axis`].range ?? drawn.range;
      const share = (drawn.d2l(value) - low) / (high - low);
      return Math.round(10 * drawn._length * (name === "x" ? share : 1 - share)) / 10;
    };
    return { x: scale("x"), y: scale("y") };
  }

  corners(shape, scales) {
    const { l, t, w, h } = this.plot._fullLayout._size;
    const x = (value) => l + (shape.xref === "paper" ? w * value : scales.x(value));
    const y = (value) => t + (shape.yref === "paper" ? h * (1 - value) : scales.y(value));
    return SHAPE_ENDS.map((end) => (end.startsWith("x") ? x : y)(shape[end]));
  }

  moveShape(index, shape, [oldX, , oldY], [x0, x1, y0, y1]) {
    const group = this.plot.querySelector(`.shape-group[data-index="${index}"]`);
    if (!group) return; // it is not visible
    const path = shape.type === "line" ? `M${x0},${y0}L${x1},${y1}` : `M${x0},${y0}H${x1}V${y1}H${x0}Z`;
    group.querySelector("path").setAttribute("d", path);
    const label = group.querySelector("text");
    if (!label) return;
    label.shift = [(label.shift?.[0] ?? 0) + x0 - oldX, (label.shift?.[1] ?? 0) + y0 - oldY];
    label.setAttribute("transform", `translate(${label.shift})`);
    setText(label, shape.label.text);
  }

  // Plotly's ticks and grid lines are bound to its data, so we hide them and show copies.
  moveTicks(name, { tickvals, ticktext }, scale) {
    const { _offset: start, _length: length } = this.plot._fullLayout[`${name}axis`];
    const isWithin = (value) => scale(value) > 1 && scale(value) < length - 1; // Plotly's rule for lines
    const place = (value) => (name === "x" ? [start + scale(value), 0] : [0, start + scale(value)]);
    const [lines, labels] = [`.gridlayer .${name}`, `.${name}axislayer-above`].map((selector) => {
      const own = this.plot.querySelector(selector);
      if (!this.tickCopies.has(own)) {
        own.after(this.tickCopies.set(own, document.createElementNS(own.namespaceURI, "g")).get(own));
        own.style.display = "none";
      }
      return { model: own.querySelector("path, text"), layer: this.tickCopies.get(own) };
    });
    for (const { model, layer } of [lines, labels].filter(({ model }) => model)) {
      layer.replaceChildren(
        ...tickvals.flatMap((value, i) => {
          if (layer === lines.layer && !isWithin(value)) return [];
          const copy = model.cloneNode();
          copy.setAttribute("transform", `translate(${place(value)})`);
          if (layer === labels.layer) copy.textContent = ticktext[i];
          return copy;
        }),
      );
    }
  }

  // Call this before Plotly draws again.
  restorePlotlysTicks() {
    for (const [own, copy] of this.tickCopies) {
      copy.remove();
      own.style.display = "";
    }
  }
}

function moveTrace(group, { x, y, line, fill }, scales) {
  const points = x.map((value, i) => [scales.x(value), scales.y(y[i])]);
  const segment = ([right, up], i) => {
    if (!i) return `M${right},${up}`;
    return line?.shape === "hvh" ? `H${(points[i - 1][0] + right) / 2}V${up}H${right}` : `L${right},${up}`;
  };
  const path = points.map(segment).join("");
  const closing = fill === "tozeroy" ? `V${scales.y(0)}H${points[0][0]}Z` : "Z";
  group.querySelector(".js-line")?.setAttribute("d", path);
  group.querySelector(".js-fill")?.setAttribute("d", path + closing);
  for (const point of group.querySelectorAll(".point")) {
    point.setAttribute("transform", `translate(${points[point.__data__.i]})`);
  }
}
