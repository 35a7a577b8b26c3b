// Loads scripts. Every page asks for plotly.js first, since it is the largest file.

window.loadScript ??= (src) =>
  new Promise((onload, onerror) =>
    document.head.append(Object.assign(document.createElement("script"), { src, onload, onerror })),
  );

// Resolves to whether it could be loaded.
window.loadPlotly ??= (path) =>
  (window.cpllPlotly ??= loadScript(path).then(
    () => true,
    () => false,
  ));
