// Streamlit adds an entry to the browser's history for every change of address. With this script, only
// a choice of the user's adds one. Moving a slider, or completing an address, replaces the current entry.

window.completeAddress = (link) => {
  if (!window.isAddressComplete) history.replaceState({}, "", link);
  window.isAddressComplete = true;
};

if (!history.addEntry) {
  const withoutSliders = (address) => {
    const parameters = new URL(address, location.href).searchParams;
    for (const name of ["alpha", "epsilon", "lesson_epsilon"]) parameters.delete(name);
    return String(parameters);
  };
  let hasActed = false;
  let hasJumped = false; // to a story's view, which is a choice even if only its sliders differ
  for (const type of ["pointerdown", "keydown", "click", "input", "drop"]) {
    addEventListener(type, () => (hasActed = true), true);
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
