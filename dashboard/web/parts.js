// How each part of a scene is drawn: (node, its data, the panel). All are called at every paint.

const HTML_PARTS = {
  lesson(node, { names, number, idea }, panel) {
    fill(node, [number], () => {
      const steps = element("nav", "cpll-row");
      names.forEach((name, index) => {
        const step = button("", index + 1, () => panel.change({ step: index + 1 }));
        steps.append(Object.assign(step, { title: name, ariaPressed: index + 1 === number }));
      });
      const head = element("div", "head");
      head.append(element("h2", "", `${number}. ${names[number - 1]}`), steps);
      return [head, element("p", "", idea)];
    });
  },

  introduction: (node, text) => setText(node, text),

  stories(node, stories, panel) {
    const offered = stories.filter(([, link]) => panel.host.can({ link }));
    const isShown = offered.map(([, link]) => panel.shows(link));
    fill(node, [offered, isShown], () =>
      offered.map(([title, link], index) =>
        Object.assign(button("", title, () => panel.change({ link })), { ariaPressed: isShown[index] }),
      ),
    );
  },

  subject(node, { usual, unusual, isDoubtful }, panel) {
    const doubts = isDoubtful[panel.step] ? ["⚠ see the warnings below"] : [];
    fill(node, [usual, unusual, doubts], () => [
      element("span", "", usual.join(" · ")),
      ...unusual.map((text) => element("span", "chip unusual", text)),
      ...doubts.map((text) => element("span", "chip alarm", text)),
    ]);
  },

  sliders(node, sliders, panel) {
    fill(node, sliders, () => sliders.map((slider) => sliderBox(slider, panel)));
    sliders.forEach(({ name, values, titles }, index) => {
      const [title, input] = node.children[index].querySelectorAll("strong, input");
      const position = values.indexOf(panel.state[name]);
      setText(title, titles[position]);
      Object.assign(input, { value: position, ariaValueText: titles[position] });
    });
  },

  verdict(node, lines, panel) {
    const { verdict = "", lead, badge, text, action } = atStep(lines, panel.step);
    if (!node.children.length) node.append(element("strong"), element("b"), element("span"), element("div"));
    node.dataset.verdict = verdict;
    [lead, badge].forEach((words, index) => setText(node.children[index], words ?? ""));
    fill(node.children[2], text, () => withCode(text));
    fill(node.lastChild, [action], () => actionButtons(action, panel));
  },

  pictures: cardGrid,

  tabs(node, tabs, panel) {
    const open = panel.detail ? null : panel.tab;
    fill(node, [tabs, open], () =>
      Object.entries(tabs).map(([chart, title]) => {
        const tab = button("", title, () => panel.change({ chart, image: null }));
        return Object.assign(tab, { ariaPressed: chart === open });
      }),
    );
  },

  key(node, entries) {
    fill(node, entries, () =>
      [...Map.groupBy(entries, (entry) => entry.name)].map(([name, sameName]) => {
        const [item, swatch] = [element("span"), element("span", "", `${sameName[0].glyph} `)];
        // An entry that stands for several methods takes none of their colours.
        if (sameName.every(({ colour }) => colour === sameName[0].colour)) swatch.style.color = sameName[0].colour;
        item.append(swatch, name);
        return item;
      }),
    );
  },

  explanation(node, texts, panel) {
    setText(node, atStep(texts, panel.step));
  },

  headline(node, { columns, rows, focus, verdictCell }, panel) {
    const marks = rows.map(({ key, name, colour, glyph }) => ({ key, name, colour, glyph }));
    fill(node, [columns, marks, focus], () => [headlineTable(columns, marks, focus, panel)]);
    rows.forEach(({ cells, verdicts }, index) => {
      const [, ...shown] = node.querySelector("tbody").rows[index].cells;
      cells.forEach((texts, i) => setText(shown[i], Array.isArray(texts) ? texts[panel.step] : texts));
      shown[verdictCell].className = verdicts[panel.step];
    });
  },

  warnings: noteList,

  notes: (node, notes, panel) => noteList(node, notes[panel.step], panel),

  gallery(node, gallery, panel) {
    if (!node.children.length) node.append(element("h2"), element("p", "cpll-text small"), element("div"));
    const [title, note, grid] = node.children;
    setText(title, gallery.title);
    setText(note, atStep(gallery.notes, panel.step));
    cardGrid(grid, gallery, panel);
  },

  onward(node, { names, number, invitation }, panel) {
    const action = invitation && { ...invitation, change: { ...invitation.change, ...panel.sliderAlpha } };
    fill(node, [number, action], () => [
      ...(number < names.length
        ? [button("next", `Next: ${names[number]}`, () => panel.change({ step: number + 1 }))]
        : []),
      ...actionButtons(action, panel),
    ]);
  },

  small: (node, text) => setText(node, text),
};

function actionButtons(action, panel) {
  if (!action || !panel.host.can(action.change)) return [];
  return [button("action", action.label, () => panel.change(action.change))];
}

function noteList(node, notes, panel) {
  fill(node, notes, () =>
    notes.map(({ kind, text, action }) => {
      const note = element("p", `cpll-note ${kind}`);
      note.append(...withCode(text), ...actionButtons(action, panel));
      return note;
    }),
  );
}

function sliderBox({ name, label, values, caption }, panel) {
  const input = Object.assign(element("input"), { type: "range", min: 0, max: values.length - 1, name });
  input.ariaLabel = label;
  input.oninput = () => panel.drag(name, values[input.value]);
  input.onchange = () => panel.change({ [name]: values[input.value] });
  input.onpointerup = input.onpointercancel = () => panel.letGo();
  const box = element("label");
  box.append(element("strong"), element("span", "", caption), input);
  return box;
}

function headlineTable(columns, marks, focus, panel) {
  const table = element("table");
  const header = table.createTHead().insertRow();
  for (const [name, title] of columns) {
    header.append(Object.assign(element("th", "", name), { scope: "col", title }));
  }
  const body = table.createTBody();
  for (const { key, name, colour, glyph } of marks) {
    const swatch = element("span", "swatch", glyph);
    swatch.style.color = colour;
    let label = name;
    if (marks.length > 1 && panel.host.can({ focus: key })) {
      label = button("method", name, () => panel.change({ focus: key }));
      Object.assign(label, { title: "Show this method's verdict and examples", ariaPressed: key === focus });
    }
    const head = Object.assign(element("th"), { scope: "row" });
    head.append(swatch, label);
    const row = body.insertRow();
    row.dataset.method = key;
    row.append(head, ...columns.slice(1).map(() => element("td")));
  }
  return table;
}

function cardBox({ row, id, title, picture }, isClickable, panel) {
  const box = isClickable ? button("", "", () => panel.toggleImage(row)) : element("div");
  Object.assign(box, { title: `Row ${id}` }).dataset.row = row;
  const [head, words] = [element("span", "head"), element("span")];
  words.append(element("strong", "", title), element("span", "status"));
  if (picture) head.append(Object.assign(element("img"), { src: picture, alt: "" }));
  head.append(words);
  box.append(head, element("span", "lines"));
  return box;
}

function chipLine({ title, chips }) {
  const line = element("span", "line");
  line.append(element("small", "", title), ...chips.map(([text, kind]) => element("span", `chip ${kind}`, text)));
  return line;
}

function cardGrid(node, { cards, clickable }, panel) {
  const isClickable = clickable || Boolean(panel.scene.details);
  node.classList.add("cards");
  const pictured = cards.map(({ row, title, picture }) => [row, title, picture?.length]);
  fill(node, [pictured, isClickable], () => cards.map((card) => cardBox(card, isClickable, panel)));
  cards.forEach((card, index) => {
    const box = node.children[index];
    const summary = atStep(card.by_alpha, panel.step);
    const lines = [...card.lines, ...summary.lines];
    box.className = `card ${summary.outcome}`;
    box.ariaCurrent = card.row === panel.openRow || null;
    setText(box.querySelector(".status"), summary.status);
    fill(box.lastChild, lines, () => lines.map(chipLine));
  });
}
