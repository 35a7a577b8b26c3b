// The panel. Python computes a scene for each ε, with every step of α, so this code only looks values up.
//
// The host (Streamlit or the static site) shows a frame: the packed `scene`, the `state` of its sliders and the
// `view` as a link. Scenes for other ε arrive in `window.cpllSupplies`, and belong to the frame if they have its
// `stage`. The host says whether it `can` show a change of view, and may have a way to `send` one.

const PARTS = [
  "lesson", "introduction", "stories", "subject", "sliders", "verdict", "pictures", "tabs", "charts", "key",
  "explanation", "headline", "warnings", "notes", "gallery", "onward", "small",
];
const PAGE_KEYS = { ArrowLeft: -1, PageUp: -1, ArrowRight: 1, PageDown: 1 };
const PAUSE_MS = 120; // when a drag pauses this long, the parts outside the window are updated too
const NO_CHARTS = "The charts need plotly.js, which could not be loaded from ";

class Panel {
  constructor(root, host) {
    Object.assign(this, { root, host, charts: [], scenes: new Map(), state: {}, unanswered: {}, sent: 0 });
    this.nodes = Object.fromEntries(PARTS.map((name) => [name, element("div", name)]));
    Object.assign(this.nodes.headline, { className: "headline cpll-table", tabIndex: 0 });
    this.nodes.small.className = "cpll-text small";
    root.append(...Object.values(this.nodes));
    for (const node of root.children) node.hidden = true;
    const sight = new IntersectionObserver((entries) => {
      for (const { target, isIntersecting } of entries) target.isOutOfSight = !isIntersecting;
    });
    for (const node of root.children) sight.observe(node);
  }

  async show(frame) {
    const isNewSession = this.frame && frame.session !== this.frame.session;
    this.frame = frame;
    // A restarted server knows nothing of the changes that were made while it was down.
    if (isNewSession && Object.keys(this.unanswered).length) this.change(this.unanswered);
    if (!this.listening) this.listen();
    const scene = await unpack(frame.scene);
    if (frame !== this.frame) return;
    // An answer to an earlier change must not pull a slider back.
    if (!(frame.answered < this.sent)) this.unanswered = {};
    const dragged = this.dragged ? { [this.dragged]: this.state[this.dragged] } : {};
    this.state = { ...frame.state, ...this.unanswered, ...dragged };
    if (frame.stage !== this.stage) this.scenes.clear();
    if (scene.lesson?.number !== this.scene?.lesson?.number && this.scene) this.scrollToTop();
    const isFirst = !this.scene;
    Object.assign(this, { stage: frame.stage, scene, view: frame.view });
    this.scenes.set(frame.state[this.epsilonName], { packed: frame.scene, scene });
    this.paint();
    if (isFirst) this.focusLesson();
    if (this.figures.length && !window.Plotly) await this.loadCharts();
    this.hasDrawn = true;
    this.takeSupplies();
  }

  listen() {
    this.listening = new AbortController();
    const { signal } = this.listening;
    addEventListener("cpll-supply", () => this.hasDrawn && this.takeSupplies(), { signal });
    addEventListener("keydown", (event) => this.turnPage(event), { signal });
    addEventListener("click", ({ detail }) => detail && this.focusLesson(), { signal });
    // Back cancels any change that the server has not answered yet.
    addEventListener("popstate", () => Object.assign(this, { unanswered: {}, dragged: null }), { signal });
  }

  clear() {
    this.listening?.abort();
    this.listening = null;
    this.cancelPaints();
    for (const chart of this.charts.splice(0)) chart.remove();
  }

  async loadCharts() {
    await nextPaint(); // the pictures and the verdict come first
    if (!(await loadPlotly(this.host.plotly))) {
      const address = new URL(this.host.plotly, location.href);
      this.nodes.charts.replaceChildren(element("p", "cpll-note error", `${NO_CHARTS}${address}.`));
    }
    this.paint();
  }

  async takeSupplies() {
    for (const [value, { stage, scene: packed }] of window.cpllSupplies ?? []) {
      if (stage !== this.stage || this.scenes.get(value)?.packed === packed) continue;
      const scene = await unpack(packed);
      if (stage !== this.stage) return;
      // A late or outdated scene must not replace the frame's own, and a preview must not replace a final scene.
      const isFinal = this.scenes.has(value) && !this.scenes.get(value).scene.isPreview;
      if (isFinal && (scene.isPreview || value === this.frame.state[this.epsilonName])) continue;
      this.scenes.set(value, { packed, scene });
      this.paintSoon(); // any ε may widen the axes
    }
    this.root.dataset.scenes = [...this.scenes.values()].filter(({ scene }) => !scene.isPreview).length;
  }

  // The α that the user has set on this panel's slider, if it has one, as a change of view.
  get sliderAlpha() {
    return this.scene.sliders?.some(({ name }) => name === "alpha") ? { alpha: this.state.alpha } : {};
  }

  get epsilonName() {
    return this.scene.sliders?.find(({ name }) => name !== "alpha")?.name;
  }

  // Whether a link's settings are those on show, whatever α is.
  shows(link) {
    const named = (text) => Object.fromEntries(new URLSearchParams(text));
    const { alpha, image, focus, ...wanted } = named(link);
    const { alpha: a, image: i, focus: f, ...shown } = named(this.view);
    if (shown.epsilon) shown.epsilon = String(this.state.epsilon);
    return Object.keys({ ...wanted, ...shown }).every((name) => wanted[name] === shown[name]);
  }

  drag(name, value) {
    this.dragged = name;
    this.state[name] = value;
    this.paintSoon();
  }

  letGo() {
    this.dragged = null;
    this.paintSoon();
  }

  paintSoon() {
    this.painting ??= requestAnimationFrame(() => this.paint(Boolean(this.dragged)));
  }

  // Streamlit drops an unread event when the next arrives, so each event holds every unanswered change.
  change(values) {
    this.dragged = null;
    this.unanswered = values.link ? values : { ...this.unanswered, ...values };
    Object.assign(this.state, values);
    this.sent = Math.max(Date.now(), this.sent + 1);
    dispatchEvent(new CustomEvent("cpll-change", { detail: values }));
    this.host.send?.({ change: this.unanswered, serial: this.sent });
    this.paint();
  }

  toggleImage(row) {
    this.change({ image: this.detail && row === this.state.image ? null : row });
    if (this.detail) this.nodes.explanation.scrollIntoView({ block: "nearest" });
    if (this.detail) this.nodes.charts.scrollIntoView({ block: "nearest" });
  }

  // After a click on the navigation, the arrow keys would move within it. They should turn the lesson's pages.
  focusLesson() {
    if (!this.scene?.lesson || !document.activeElement?.closest("[role=radiogroup]")) return;
    this.root.tabIndex = -1;
    this.root.focus({ preventScroll: true });
  }

  turnPage(event) {
    const lesson = this.scene?.lesson;
    if (!lesson || event.altKey || event.metaKey || event.target.closest("input, select, [role=radiogroup]")) return;
    const step = (this.unanswered.step ?? lesson.number) + PAGE_KEYS[event.key];
    if (!(step >= 1 && step <= lesson.names.length)) return;
    event.preventDefault();
    this.change({ step });
  }

  scrollToTop() {
    for (let node = this.root; node; node = node.parentElement) node.scrollTop = 0;
  }

  // Works out what the state shows. Until the scene for a new ε or tab is here, the last one stays.
  choose() {
    const found = this.scenes.get(this.state[this.epsilonName]);
    const scene = (this.scene = found?.scene ?? this.scene);
    const built = Object.keys(scene.charts ?? {});
    const { alpha, chart, image } = this.state;
    this.step = scene.sliders?.find(({ name }) => name === "alpha")?.values.indexOf(alpha) ?? 0;
    this.tab = built.includes(chart) ? chart : built[0];
    this.openRow = scene.details?.[image] ? image : scene.opened;
    this.detail = scene.details?.[this.openRow];
    this.figures = this.detail ? [this.detail.chart] : (scene.charts?.[this.tab] ?? []);
    this.root.className = `cpll ${scene.look ?? ""}`;
    this.root.ariaBusy = !found || Boolean(scene.tabs?.[chart] && chart !== this.tab);
  }

  // The open tab's chart at this position, at every ε whose scene is here.
  versions(position) {
    return [...this.scenes.values()].flatMap(({ scene }) => scene.charts?.[this.tab]?.[position] ?? []);
  }

  cancelPaints() {
    cancelAnimationFrame(this.painting);
    clearTimeout(this.pausing);
    this.painting = null;
  }

  paint(isMidDrag = false) {
    this.cancelPaints();
    if (isMidDrag) this.pausing = setTimeout(() => this.paint(), PAUSE_MS);
    this.choose();
    const { nodes, figures } = this;
    const key = figures.flatMap((figure) => figure.key);
    const parts = { ...this.scene, key: key.length && key, explanation: this.detail?.texts };
    nodes.charts.hidden = !figures.length;
    for (const chart of this.charts.splice(figures.length)) chart.remove();
    figures.forEach((figure, i) => (this.charts[i] ??= new ChartView(nodes.charts)).set(figure, this.versions(i), this.step));
    // Charts first: they measure the page, which is cheapest before the text changes.
    for (const chart of window.Plotly ? this.charts : []) {
      chart.alpha = this.state.alpha;
      chart.draw(Boolean(this.dragged));
    }
    for (const [name, draw] of Object.entries(HTML_PARTS)) {
      if (isMidDrag && nodes[name].isOutOfSight && !nodes[name].hidden) continue;
      nodes[name].hidden = !parts[name];
      if (parts[name]) draw(nodes[name], parts[name], this);
    }
    const { alpha, [this.epsilonName]: epsilon = "" } = this.state;
    if (window.Plotly || !figures.length) Object.assign(this.root.dataset, { alpha, epsilon, view: this.view });
  }
}
