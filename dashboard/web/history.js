// One entry in the history for each step of the user's. Moving a slider is none, and nor is
// completing an address that was opened or gone back to: these only renew the address.

if (!history.addEntry) {
  const withoutSliders = (address) => {
    const parameters = new URL(address, location.href).searchParams;
    for (const name of ["alpha", "epsilon", "lesson_epsilon"]) parameters.delete(name);
    return String(parameters);
  };
  let hasActed = false;
  let hasJumped = false; // to a ready-made view, which may differ in its sliders alone
  for (const type of ["pointerdown", "keydown", "click", "input", "drop"]) {
    addEventListener(type, () => (hasActed ||= Boolean(document.querySelector(".cpll-brand"))), true);
  }
  addEventListener("cpll-change", ({ detail }) => (hasJumped = Boolean(detail.link)));
  addEventListener("popstate", () => (hasActed = hasJumped = false));
  history.addEntry = history.pushState;
  history.pushState = (state, title, address) => {
    const isNew = new URL(address, location.href).search !== location.search;
    const isStep = hasActed && isNew && (hasJumped || withoutSliders(address) !== withoutSliders(location.href));
    hasJumped = false;
    history[isStep ? "addEntry" : "replaceState"](state, title, address);
  };
}
