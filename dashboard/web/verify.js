// The Verify page: one row, its candidates, and every other class. Python saves each answer.

const DIGITS = "1234567890";
const MOST_OTHERS = 30;

class Verifier {
  constructor(root) {
    this.figure = element("figure");
    this.candidates = element("div", "cpll-row candidates");
    this.others = element("div", "cpll-row others");
    this.undo = element("div", "cpll-row");
    this.search = Object.assign(element("input"), {
      type: "search",
      placeholder: "Type any class, then Enter",
      ariaLabel: "Find a class",
      oninput: () => this.drawChoices(),
    });
    this.choices = element("div", "choices");
    this.choices.append(this.candidates, this.search, this.others, this.undo);
    root.append(this.figure, this.choices);
    Object.assign(this, { root, serial: 0 });
  }

  show(data, send) {
    Object.assign(this, { data, send });
    // Until the server has saved an answer, further keys would go to a picture not yet seen.
    if (data.answered >= this.serial) this.root.ariaBusy = false;
    const { row, picture, caption } = data.next ?? { caption: "Every row is verified." };
    this.root.dataset.row = row ?? "";
    fill(this.figure, [data.fit, row], () => [
      ...(picture ? [Object.assign(element("img"), { src: picture, alt: "The picture to label" })] : []),
      element("figcaption", "", caption),
    ]);
    this.drawChoices();
  }

  // Classes that hold the typed text: an exact name first, and then those that start with it.
  matches() {
    const typed = this.search.value.trim().toLowerCase();
    const names = this.data.classes.map((name) => name.toLowerCase());
    const rank = (label) => [names[label] === typed, names[label].startsWith(typed), true].indexOf(true);
    return [...names.keys()].filter((label) => names[label].includes(typed)).sort((a, b) => rank(a) - rank(b));
  }

  drawChoices() {
    const { next, last, classes, mayWrite } = this.data;
    const isTyping = Boolean(this.search.value.trim());
    const candidates = next?.candidates ?? [];
    const others = next ? this.matches().filter((label) => isTyping || !candidates.includes(label)) : [];
    this.numbered = isTyping ? [] : [...candidates, ...others];
    const keyed = (key, text, onclick) => {
      const node = Object.assign(button("", text, onclick), { disabled: !mayWrite });
      if (key) node.prepend(element("kbd", "", key));
      return node;
    };
    const choice = (label, key = DIGITS[this.numbered.indexOf(label)]) => keyed(key, classes[label], () => this.answer(label));
    const titled = (title, nodes) => (nodes.length ? [element("small", "", title), ...nodes] : []);
    const shown = others.slice(0, MOST_OTHERS).map((label, i) => choice(label, isTyping && !i ? "Enter" : undefined));
    if (others.length > MOST_OTHERS) shown.push(element("span", "", `and ${others.length - MOST_OTHERS} more`));
    if (isTyping && !others.length) shown.push(element("span", "", "No class has that in its name."));
    this.candidates.replaceChildren(...titled("Candidates", candidates.map((label) => choice(label))));
    this.others.replaceChildren(...titled(isTyping ? "Matches" : "Other classes", shown));
    this.undo.replaceChildren(...(last ? [keyed("⌫", `Undo: ${last.text}`, () => this.takeBack())] : []));
    this.search.hidden = !next;
  }

  answer(label) {
    if (this.data.next && label !== undefined) this.submit(this.data.next.row, label);
  }

  takeBack() {
    if (this.data.last) this.submit(this.data.last.row, null);
  }

  submit(row, label) {
    if (this.root.ariaBusy === "true" || !this.data.mayWrite) return;
    this.root.ariaBusy = true;
    this.search.value = "";
    this.search.blur();
    this.serial = Math.max(Date.now(), this.serial + 1);
    this.send({ fit: this.data.fit, row, label, serial: this.serial });
  }

  press(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target === this.search) {
      if (key === "Enter" && this.search.value.trim()) this.answer(this.matches()[0]);
      if (key === "Escape") this.search.blur();
    } else if (event.repeat) {
      return; // a held key must not answer, or undo, row after row
    } else if (DIGITS.includes(key)) {
      this.answer(this.numbered[DIGITS.indexOf(key)]);
    } else if (key === "Backspace") {
      this.takeBack();
    } else if (key.length === 1 && key !== " ") {
      if (key === "/") event.preventDefault(); // opens the search for a name that starts with a digit
      this.search.focus();
    }
  }
}

export default function ({ parentElement, data, setStateValue }) {
  const root = parentElement.querySelector(".verify");
  const verifier = (root.verifier ??= new Verifier(root));
  verifier.show(data, (answer) => setStateValue("answer", answer));
  document.onkeydown = (event) => root.isConnected && verifier.press(event);
}
