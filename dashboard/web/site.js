// The static site. Its index has a row per scene: [page, file, ...the page's choices].
// Scenes are scripts, because a page opened from disk may not fetch.

const LIVE = ["alpha", "chart", "image"];

class Site {
  constructor(index, plotly) {
    Object.assign(this, { index, files: new Map(), loaded: new Map() });
    this.views = index.rows.map(([page, file, ...values]) => {
      const names = Object.keys(index.choices[page]);
      return { page, file, ...Object.fromEntries(names.map((name, i) => [name, values[i]])) };
    });
    this.host = { plotly, can: (change) => this.can(change), send: ({ change }) => this.go(change) };
    window.cpllLoaded = (name, scene) => this.loaded.set(name, scene);
    addEventListener("popstate", () => this.open());
  }

  // One page's scene that is nearest to some parameters, and the values on offer for each choice.
  choose(page, asked) {
    const { choices, defaults } = this.index;
    const options = {};
    let views = this.views.filter((view) => view.page === page);
    // With no data set named, one that has the profile is shown.
    const ofProfile = views.filter((view) => view.profile === asked.profile).map((view) => view.dataset);
    const usual = ofProfile.length ? { ...defaults, dataset: nearest(null, defaults.dataset, ofProfile) } : defaults;
    for (const name of Object.keys(choices[page])) {
      options[name] = [...new Set(views.map((view) => view[name]))];
      const value = nearest(asked[name], usual[name], options[name]);
      views = views.filter((view) => view[name] === value);
    }
    return { ...views[0], options };
  }

  // The nearest view, and the parameters that it does not meet. A test compares this with state.py.
  settle(asked) {
    const { defaults, alphas, charts, pages } = this.index;
    const page = Object.hasOwn(pages, asked.page) ? asked.page : "explore";
    // The other pages' choices stay in the view, so that they are there on the way back.
    const chosen = [...Object.keys(pages), page].map((name) => this.choose(name, asked));
    const { file, options, ...view } = Object.assign({}, ...chosen);
    view.alpha = nearest(asked.alpha, defaults.alpha, alphas);
    view.chart = nearest(asked.chart, defaults.chart, charts);
    view.image = /^\d+$/.test(asked.image) ? Number(asked.image) : null;
    const shown = { ...defaults, flips: view.candidates, ...view };
    return { view, file, options, refused: Object.keys(asked).filter((name) => !isSame(asked[name], shown[name])) };
  }

  wanted({ link, ...changes }) {
    const start = Object.fromEntries(new URLSearchParams(link ?? location.search));
    if ("profile" in changes) delete start.focus;
    if ("step" in changes || "page" in changes || "dataset" in changes) delete start.image;
    return Object.fromEntries(Object.entries({ ...start, ...changes }).filter(([, value]) => value !== null));
  }

  can(change) {
    const { refused } = this.settle(this.wanted(change));
    return change.link ? !refused.length : !refused.some((name) => name in change);
  }

  link(view) {
    const isNamed = ([name, value]) =>
      value !== null && (value !== this.index.defaults[name] || ["dataset", "epsilon", "alpha"].includes(name));
    const tab = view.page === "compare" ? [["compare", "overview"]] : [];
    return `?${new URLSearchParams([...Object.entries(view).filter(isNamed), ...tab])}`;
  }

  go(change) {
    history.pushState({}, "", this.link(this.settle(this.wanted(change)).view));
    this.open();
  }

  async scene(file) {
    if (!this.files.has(file)) this.files.set(file, loadScript(`cpll/${file}.js`));
    try {
      await this.files.get(file);
    } catch {
      this.files.delete(file);
      this.say([`The file cpll/${file}.js could not be loaded. Reload the page.`]);
    }
    return this.loaded.get(file);
  }

  say(messages) {
    document.querySelector(".messages").replaceChildren(...messages.map((m) => element("p", "cpll-note warning", m)));
  }

  async open() {
    const address = (this.address = location.search);
    const asked = Object.fromEntries([...new URLSearchParams(address)].map(([n, v]) => [n, v.trim().toLowerCase()]));
    if (asked.focus?.includes("@")) asked.profile ??= asked.focus.split("@")[1];
    if (asked.page === "compare" && "dataset" in asked) asked.compare ??= "leaderboard"; // as on the dashboard
    const { view, file, options, refused } = this.settle(asked);
    const refuse = (names) =>
      this.say(names.map((name) => `This site does not have ${name}=${asked[name]}, so it shows the nearest view.`));
    refuse(refused);
    this.drawControls(view, options);
    const scene = await this.scene(file);
    if (!scene || address !== this.address) return;
    if (view.page === "compare") return this.drawBlocks(scene);
    const slider = view.page === "learn" ? "lesson_epsilon" : "epsilon";
    const stage = JSON.stringify({ ...view, [slider]: null, ...Object.fromEntries(LIVE.map((name) => [name, null])) });
    if (this.page !== view.page) this.replaceMain(view.page, [(this.root = element("div"))]);
    await this.panelIn(this.root).show({ view: `${this.link(view)}&seed=0`, state: view, stage, scene });
    const { details = {}, tabs } = this.root.panel.scene ?? {};
    const lacks = { image: view.image !== null && !details[view.image], chart: tabs && !tabs[view.chart] };
    if (address === this.address) refuse([...refused, ...Object.keys(lacks).filter((name) => lacks[name])]);
    await Promise.all(options[slider].map((value) => this.supply(stage, value, { ...view, [slider]: value })));
  }

  async supply(stage, value, view) {
    const scene = await this.scene(this.settle(view).file);
    if (!scene || stage !== this.root.panel.stage) return;
    (window.cpllSupplies ??= new Map()).set(value, { stage, scene });
    dispatchEvent(new Event("cpll-supply"));
  }

  panelIn(root) {
    return (root.panel ??= new Panel(root, this.host));
  }

  replaceMain(page, nodes) {
    const main = document.querySelector("main");
    for (const node of main.children) node.panel?.clear();
    main.replaceChildren(...nodes);
    this.page = page;
  }

  // Each block is HTML that Python escaped, a scene of charts, and more such HTML.
  drawBlocks(blocks) {
    const html = (innerHTML) => Object.assign(element("div"), { innerHTML });
    const roots = blocks.map(() => element("div"));
    this.replaceMain("compare", blocks.flatMap(([above, , below], i) => [html(above), roots[i], html(below)]));
    blocks.forEach(([, scene], i) => this.panelIn(roots[i]).show({ view: location.search, state: {}, scene }));
  }

  drawControls(view, options) {
    const { pages, choices, titles } = this.index;
    fill(document.querySelector("nav"), [view.page], () =>
      Object.entries(pages).map(([page, title]) =>
        Object.assign(button("", title, () => this.go({ page })), { ariaPressed: page === view.page }),
      ),
    );
    const form = document.querySelector("form");
    const focused = form.contains(document.activeElement) && document.activeElement.name;
    const shown = Object.entries(choices[view.page]).filter(([name, title]) => title && options[name].length > 1);
    form.replaceChildren(
      ...shown.map(([name, title]) => {
        const select = Object.assign(element("select"), { name, onchange: () => this.go({ [name]: select.value }) });
        for (const value of options[name]) {
          select.add(new Option(titles[name]?.[value] ?? value, value, false, value === view[name]));
        }
        const label = element("label", "", `${title} `);
        label.append(select);
        return label;
      }),
    );
    if (focused) form.elements[focused]?.focus();
  }
}

function isSame(asked, value) {
  if (typeof value === "boolean") return [String(value), String(Number(value))].includes(String(asked));
  if (typeof value === "number") return asked !== "" && Number(asked) === value;
  return value !== undefined && value !== null && String(asked) === String(value);
}

function nearest(asked, fallback, options) {
  if (typeof options[0] !== "number") {
    return [asked, fallback].find((value) => options.includes(value)) ?? options[0];
  }
  const target = Number.isFinite(Number(asked ?? NaN)) ? Number(asked) : fallback;
  return options.reduce((best, value) => (Math.abs(value - target) < Math.abs(best - target) ? value : best));
}
