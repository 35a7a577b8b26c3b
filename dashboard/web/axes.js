// Y axes that stay fixed while ε is dragged, and their ticks.

const MOST_TICKS = 6;

// A figure at one step of α. Parts that do not change are shared with the chart, not copied.
function figureAt({ data, layout, steps }, step) {
  const put = (outer, [key, ...path], value) =>
    Object.assign(Array.isArray(outer) ? [...outer] : { ...outer }, {
      [key]: path.length ? put(outer[key], path, value) : value,
    });
  return steps.reduce((figure, { path, values }) => put(figure, path, atStep(values, step)), { data, layout });
}

function yRangeAt({ layout, steps }, step) {
  const moving = steps.find(({ path }) => path.join() === "layout,yaxis,range");
  return moving ? atStep(moving.values, step) : layout.yaxis.range;
}

// The figure with a y axis wide enough for all `versions` of its chart, one for each ε.
function withFixedAxis(figure, versions, step) {
  if (!figure.layout.meta?.hasFixedAxis) return figure;
  const { yaxis } = figure.layout;
  const ends = [...yaxis.range, ...versions.flatMap((chart) => yRangeAt(chart, step))];
  const range = [Math.min(...ends), Math.max(...ends)];
  const fixed = { ...yaxis, range, ...roundTicks(range, yaxis.tickformat ?? "") };
  return { ...figure, layout: { ...figure.layout, yaxis: fixed } };
}

// We choose the ticks ourselves, so that a drag can show the same ones without calling Plotly.
function roundTicks([low, high], format) {
  const least = (high - low) / MOST_TICKS;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
  const top = high - 0.01 * (high - low); // a label at the very top has no room
  const tickvals = [];
  for (let count = Math.ceil(low / gap - 1e-6); count * gap <= top; count++) tickvals.push(count * gap);
  const isShare = format.endsWith("%");
  const digits = Math.max(0, Math.ceil(-Math.log10(isShare ? 100 * gap : gap) - 1e-6));
  const text = (value) => {
    const sign = value < 0 ? "−" : value > 0 && format.startsWith("+") ? "+" : "";
    return sign + Math.abs(isShare ? 100 * value : value).toFixed(digits) + (isShare ? "%" : "");
  };
  return { tickvals, ticktext: tickvals.map(text) };
}
