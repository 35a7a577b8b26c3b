// Loads plotly.js once per page, whoever asks first.

function loadPlotly(url) {
  window.cpllPlotly ??= window.Plotly
    ? Promise.resolve()
    : new Promise((onload, onerror) => {
        const script = document.createElement("script");
        document.head.append(Object.assign(script, { src: url, onload, onerror }));
      });
  return window.cpllPlotly;
}
