// The live panel. Python computed every step of α, so this file only looks values up.
// `send` passes a change of view to Python. It is null in the offline file.

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

class Panel {
  constructor(root) {
    this.root = root;
    this.charts = [];
    this.step = 0;
    this.parts = {};
    for (const name of ["slider", "tabs", "charts", "key", "headline", "notes", "gallery"]) {
      root.append((this.parts[name] = element("div", name)));
    }
    this.parts.headline.classList.add("cpll-table");
    this.parts.headline.tabIndex = 0;
    this.buildSlider();
  }

  buildSlider() {
    const input = Object.assign(element("input"), { type: "range", step: 0.01 });
    input.setAttribute("aria-label", "α, the share of misses allowed");
    input.oninput = () => {
      this.held = true;
      this.step = this.data.slider.alphas.indexOf(Number(input.value));
      this.frame ??= requestAnimationFrame(() => this.paint());
    };
    input.onchange = () => this.change({});
    input.onpointerup = () => (this.held = false);
    this.slider = { input, value: element("strong"), caption: element("span") };
    const label = element("div");
    label.append(this.slider.value, this.slider.caption);
    this.parts.slider.append(label, input);
  }

  change(values) {
    // α goes along with every change, because a later event replaces one not yet read.
    this.held = false;
    this.sentAlpha = this.data.slider?.alphas[this.step];
    this.send?.(this.sentAlpha ? { alpha: this.sentAlpha, ...values } : values);
    if (this.sentAlpha === this.data.slider?.alpha) this.sentAlpha = undefined;
  }

  adoptAlpha({ alphas, alpha }) {
    const { input } = this.slider;
    Object.assign(input, { min: alphas[0], max: alphas.at(-1) });
    // An answer to an earlier release must not pull the slider back.
    if (this.sentAlpha === alpha) this.sentAlpha = undefined;
    if (this.held || this.sentAlpha) return;
    input.value = alpha;
    this.step = alphas.indexOf(alpha);
  }

  async show(data, send, plotlyUrl) {
    Object.assign(this, { data, send });
    for (const [name, node] of Object.entries(this.parts)) node.hidden = !data[name];
    if (data.slider) this.adoptAlpha(data.slider);
    else this.step = 0;
    this.buildHeadline();
    this.buildGallery();
    this.openTab(data.tab);
    this.shownNotes = null;
    if (data.charts && !window.Plotly) {
      this.paint();
      await loadPlotly(plotlyUrl);
    }
    this.paint();
  }

  openTab(open) {
    const { tabs = {}, charts = {} } = this.data;
    const focused = this.parts.tabs.contains(document.activeElement);
    this.parts.tabs.replaceChildren();
    for (const [key, title] of Object.entries(tabs)) {
      const tab = button("", title, () => {
        if (this.send) return this.change({ chart: key });
        this.openTab(key);
        this.paint();
      });
      tab.setAttribute("aria-pressed", key === open);
      this.parts.tabs.append(tab);
      if (focused && key === open) tab.focus();
    }
    const figures = charts[open] ?? [];
    for (const chart of this.charts.splice(figures.length)) chart.remove();
    figures.forEach((figure, i) => (this.charts[i] ??= new ChartView(this.parts.charts)).set(figure));
    this.buildKey(figures.flatMap((figure) => figure.key));
  }

  buildKey(entries) {
    const { key } = this.parts;
    key.hidden = !entries.length;
    key.replaceChildren();
    for (const [name, alike] of Map.groupBy(entries, (entry) => entry.name)) {
      const [item, swatch] = [element("span"), element("span", "", `${alike[0].glyph} `)];
      // An entry that stands for several methods takes none of their colours.
      if (alike.every(({ colour }) => colour === alike[0].colour)) swatch.style.color = alike[0].colour;
      item.append(swatch, name);
      key.append(item);
    }
  }

  buildHeadline() {
    this.cells = [];
    if (!this.data.headline) return;
    const { columns, rows, focus, verdictCell } = this.data.headline;
    const table = element("table");
    const header = table.createTHead().insertRow();
    for (const [name, title] of columns) {
      header.append(Object.assign(element("th", "", name), { scope: "col", title }));
    }
    const body = table.createTBody();
    for (const { key, name, colour, glyph, cells, verdicts } of rows) {
      const row = body.insertRow();
      row.dataset.method = key;
      const swatch = element("span", "swatch", glyph);
      swatch.style.color = colour;
      let label = name;
      if (this.send && focus && rows.length > 1) {
        label = button("method", name, () => this.change({ focus: key }));
        label.title = "Show this method's examples, scores and oracle";
        label.setAttribute("aria-pressed", key === focus);
      }
      const head = Object.assign(element("th"), { scope: "row" });
      head.append(swatch, label);
      row.append(head);
      cells.forEach((texts, position) =>
        this.cells.push([row.insertCell(), texts, position === verdictCell ? verdicts : []]),
      );
    }
    this.parts.headline.replaceChildren(table);
  }

  buildGallery() {
    this.cards = [];
    if (!this.data.gallery) return;
    const { title, cards, clickable, chosen } = this.data.gallery;
    const grid = element("div", "cards");
    for (const card of cards) {
      const node = clickable ? button("", "", () => this.change({ image: card.row })) : element("div");
      node.dataset.row = card.row;
      if (card.row === chosen) node.setAttribute("aria-current", true);
      node.title = `Row ${card.id}`;
      if (card.picture) node.append(Object.assign(element("img"), { src: card.picture, alt: "" }));
      const [status, text] = [element("span", "status"), element("span", "labels")];
      node.append(element("strong", "", card.title), status, text);
      grid.append(node);
      this.cards.push({ card, node, status, text });
    }
    this.galleryNote = element("p", "cpll-text small");
    this.parts.gallery.replaceChildren(element("h2", "", title), this.galleryNote, grid);
  }

  paintNotes(notes) {
    const key = JSON.stringify(notes);
    if (key === this.shownNotes) return;
    this.shownNotes = key;
    this.parts.notes.replaceChildren();
    for (const { kind, text, action } of notes) {
      const note = element("p", `cpll-note ${kind}`, text);
      if (action && this.send) note.append(button("", action.label, () => this.change(action.change)));
      this.parts.notes.append(note);
    }
  }

  paint() {
    this.frame = null;
    const { data, step } = this;
    // Charts first: they measure the page, which is cheapest before the text changes.
    for (const chart of this.charts) chart.alpha = data.slider?.alphas[step];
    if (window.Plotly) for (const chart of this.charts) chart.draw(step);
    if (data.slider) {
      setText(this.slider.value, `α = ${data.slider.alphas[step].toFixed(2)}`);
      setText(this.slider.caption, data.slider.captions[step]);
    }
    for (const [cell, texts, verdicts] of this.cells) {
      setText(cell, Array.isArray(texts) ? texts[step] : texts);
      cell.className = verdicts[step] === "below" ? "below" : "";
    }
    for (const { card, node, status, text } of this.cards) {
      const face = card.faces[card.steps[step] ?? 0];
      node.className = `card ${face.outcome}`;
      setText(status, face.status);
      setText(text, face.text);
    }
    if (data.gallery) setText(this.galleryNote, data.gallery.notes?.[step] ?? "");
    this.paintNotes(data.notes?.[step] ?? []);
    if (window.Plotly || !data.charts) {
      Object.assign(this.root.dataset, { alpha: data.slider?.alphas[step] ?? "", view: data.view ?? "" });
    }
  }
}

function showPanel(root, data, send, plotlyUrl) {
  root.panel ??= new Panel(root);
  root.panel.show(data, send, plotlyUrl);
  return () => root.panel.charts.splice(0).forEach((chart) => chart.remove());
}
