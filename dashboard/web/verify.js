// The Verify page: one row, its candidates, and every other answer. Python saves each answer.

const DIGITS = "1234567890";
const MOST_OTHERS = 30;
const BLANK = -1;
const UNDECIDED_KEYS = { "can't tell": "?", "none of these": "!" };
const LOOK_MS = 250; // an answer that comes sooner than this was meant for the picture before
const RESEND_MS = 2000;
const STORAGE_KEY = "cpll-verify";

// This tab's name, the answers that it can take back, and the one that is not saved yet. A reload
// keeps them. A duplicated tab gets a copy of the storage too, but must count as another tab.
function tabMemory() {
  const isReload = performance.getEntriesByType("navigation")[0]?.type === "reload";
  const stored = isReload && JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  return stored || { tab: Math.random().toString(36).slice(2), serial: 0, saved: [], pending: null };
}

class Verifier {
  constructor(root) {
    this.root = root;
    this.memory = window.cpllVerifyMemory ??= tabMemory(); // outlasts a visit to another page
    this.figure = element("figure");
    this.progress = element("div", "cpll-row progress");
    this.candidates = element("div", "cpll-row candidates");
    this.others = element("div", "cpll-row others");
    this.undecided = element("div", "cpll-row");
    this.undo = element("div", "cpll-row");
    this.message = Object.assign(element("p", "cpll-note warning"), { role: "alert" });
    this.nextStep = element("p", "cpll-note next-step");
    this.search = Object.assign(element("input"), {
      type: "search",
      placeholder: "Type any class, then Enter",
      ariaLabel: "Find a class",
      hidden: true,
      oninput: () => this.drawChoices(),
    });
    const choices = element("div", "choices");
    choices.append(this.candidates, this.search, this.others, this.undecided, this.undo, this.message, this.nextStep);
    root.append(this.progress, this.figure, choices);
    root.ariaBusy = true;
  }

  // The server replies to a tab by name. After a restart it has forgotten the name, and any answer
  // that was on its way, so the picture stays until both have been sent again.
  receive(data, send) {
    this.send = send;
    const { reply } = data;
    const isKnown = reply.tab === this.memory.tab;
    if (isKnown && this.memory.pending && reply.serial === this.memory.pending.serial) this.settle(reply);
    if (isKnown && !this.memory.pending) {
      clearTimeout(this.resending);
      this.resending = null;
      this.show(data);
    } else if (!this.resending) {
      this.request();
    }
  }

  request() {
    const { tab, pending } = this.memory;
    this.send({ tab, pending, time: Date.now() }); // Streamlit passes on only a changed value
    clearTimeout(this.resending);
    this.resending = setTimeout(() => {
      if (!this.root.isConnected) return;
      if (pending) this.say("Your last answer is not saved yet. Keep this tab open, and it will be once the server replies.");
      this.request();
    }, RESEND_MS);
  }

  settle({ error, current }) {
    const sent = this.memory.pending;
    const { isUndo } = sent;
    const isConflict = current !== undefined;
    this.memory.pending = null;
    if (isUndo && (!error || isConflict)) this.memory.saved.pop();
    if (!isUndo && !error) this.memory.saved.push(sent);
    this.remember();
    if (!error || current === sent.answer) return this.say(error ?? "");
    this.say(`${error} ${isUndo ? "Nothing was undone." : `Your answer “${sent.text}” was not saved.`}`);
    if (isConflict && !isUndo) {
      this.message.append(button("", "Save mine instead", () => this.submit({ ...sent, seen: current })));
    }
  }

  remember() {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(this.memory));
  }

  say(text) {
    this.message.replaceChildren(...withCode(text).filter(Boolean));
  }

  show(data) {
    const { fit, next, progress } = (this.data = data);
    this.memory.saved = this.memory.saved.filter((sent) => sent.fit === fit);
    fill(this.progress, progress, () => [
      Object.assign(element("progress"), { max: progress.goal, value: progress.verified, ariaLabel: "Verified rows" }),
      element("span", "", progress.text),
    ]);
    fill(this.nextStep, progress, () => (progress.nextStep ? withCode(progress.nextStep) : []));
    fill(this.figure, [fit, next?.row], () => {
      this.shownAt = performance.now();
      const caption = element("figcaption", "", next?.id ?? "Every row has an answer.");
      return next?.picture ? [Object.assign(element("img"), { src: next.picture, alt: "The picture to label" }), caption] : [caption];
    });
    this.root.dataset.row = next?.row ?? "";
    this.drawChoices();
    const wait = this.shownAt + LOOK_MS - performance.now();
    this.root.ariaBusy = wait > 0;
    clearTimeout(this.looking);
    this.looking = setTimeout(() => (this.root.ariaBusy = Boolean(this.memory.pending)), wait);
  }

  // Classes that hold the typed text: an exact name first, and then those that start with it.
  matches() {
    const typed = this.search.value.trim().toLowerCase();
    const names = this.data.classes.map((name) => name.toLowerCase());
    const rank = (label) => [names[label] === typed, names[label].startsWith(typed), true].indexOf(true);
    return [...names.keys()].filter((label) => names[label].includes(typed)).sort((a, b) => rank(a) - rank(b));
  }

  keyedButton(key, text, act) {
    // The second click of a double click would land on the next picture.
    const node = button("", text, (event) => event.detail < 2 && act());
    node.disabled = !this.data.mayWrite;
    if (key) node.prepend(element("kbd", "", key));
    return node;
  }

  drawChoices() {
    const { fit, next, classes, undecided } = this.data;
    const last = this.memory.saved.at(-1);
    const typed = this.search.value.trim();
    const candidates = next?.candidates ?? [];
    const others = next ? this.matches().filter((label) => typed || !candidates.includes(label)) : [];
    this.numbered = typed ? [] : [...candidates, ...others];
    const choice = (label, key = DIGITS[this.numbered.indexOf(label)]) => this.keyedButton(key, classes[label], () => this.answer(label));
    const titled = (title, nodes) => (nodes.length ? [element("small", "", title), ...nodes] : []);
    const state = [fit, next?.row, typed];
    fill(this.candidates, state, () => titled("Candidates", candidates.map((label) => choice(label))));
    fill(this.others, state, () => {
      const shown = others.slice(0, MOST_OTHERS).map((label, i) => choice(label, typed && !i ? "Enter" : undefined));
      if (others.length > MOST_OTHERS) shown.push(element("span", "", `and ${others.length - MOST_OTHERS} more`));
      if (typed && !others.length) shown.push(element("span", "", "No class has that in its name."));
      return titled(typed ? "Matches" : "Other classes", shown);
    });
    fill(this.undecided, state, () =>
      (next ? undecided : []).map(({ answer, text }) => this.keyedButton(UNDECIDED_KEYS[text], text, () => this.answer(answer))),
    );
    fill(this.undo, last ?? null, () => (last ? [this.keyedButton("⌫", `Undo “${last.text}” for ${last.id}`, () => this.takeBack())] : []));
    this.search.hidden = !next;
  }

  answer(answer) {
    const { fit, next, classes, undecided } = this.data;
    if (!next || answer === undefined) return;
    const text = classes[answer] ?? undecided.find((choice) => choice.answer === answer).text;
    this.submit({ fit, row: next.row, id: next.id, answer, text, seen: BLANK });
  }

  takeBack() {
    const last = this.memory.saved.at(-1);
    if (last) this.submit({ ...last, answer: last.seen, seen: last.answer, isUndo: true });
  }

  // The server saves `answer` only if the row still has the answer that this tab has `seen`.
  submit(change) {
    if (this.root.ariaBusy === "true" || !this.data.mayWrite) return;
    this.root.ariaBusy = true;
    this.closeSearch();
    this.memory.pending = { ...change, serial: ++this.memory.serial };
    this.remember();
    this.request();
  }

  closeSearch() {
    this.search.value = "";
    this.search.blur();
    this.drawChoices();
  }

  press(event) {
    const { key, target } = event;
    if (!this.data || event.ctrlKey || event.metaKey || event.altKey) return;
    const undecided = this.data.undecided.find(({ text }) => UNDECIDED_KEYS[text] === key);
    if (target === this.search) {
      if (key === "Enter" && this.search.value.trim()) this.answer(this.matches()[0]);
      if (key === "Escape") this.closeSearch();
    } else if (event.repeat) {
      // A held key must not answer, or undo, row after row. Enter would click the focused button.
      if (this.root.contains(target)) event.preventDefault();
    } else if (key === "Escape") {
      this.closeSearch();
    } else if (DIGITS.includes(key)) {
      this.answer(this.numbered[DIGITS.indexOf(key)]);
    } else if (undecided) {
      this.answer(undecided.answer);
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
  verifier.receive(data, (request) => setStateValue("request", request));
  document.onkeydown = (event) => root.isConnected && verifier.press(event);
}
