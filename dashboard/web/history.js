// Moving a slider renews the address, but adds no entry to the history.

if (!history.addEntry) {
  const withoutSliders = (address) => {
    const parameters = new URL(address, location.href).searchParams;
    for (const name of ["alpha", "epsilon", "lesson_epsilon"]) parameters.delete(name);
    return String(parameters);
  };
  history.addEntry = history.pushState;
  history.pushState = (state, title, address) => {
    const isSameView = !location.search || withoutSliders(address) === withoutSliders(location.href);
    history[isSameView ? "replaceState" : "addEntry"](state, title, address);
  };
}
