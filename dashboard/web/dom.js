// Small helpers. Text always goes in as text.

function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function button(className, text, onclick) {
  return Object.assign(element("button", className, text), { type: "button", onclick });
}

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// The library's messages put commands in backticks.
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", "", part) : part));
}

// A value that changes with α is a list, with one entry per step.
function atStep(values, step) {
  return values[Math.min(step, values.length - 1)];
}

// Builds a node's children anew only if `source` has changed, and keeps the keyboard's focus.
function fill(node, source, build) {
  const key = JSON.stringify(source);
  if (node.filledFrom === key) return;
  node.filledFrom = key;
  const place = [...node.querySelectorAll("button")].indexOf(document.activeElement);
  node.replaceChildren(...build());
  if (place < 0) return;
  const holder = node.hasChildNodes() ? node : node.parentElement; // an empty one is not displayed
  holder.tabIndex = -1;
  (node.querySelectorAll("button")[place] ?? holder).focus({ preventScroll: true });
}

function nextPaint() {
  return new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}

// Reverses `pack` in scenes.py.
function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("gzip"))).json();
}
