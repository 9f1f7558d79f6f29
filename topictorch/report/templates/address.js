// What the page shows is `view`, and the address spells it: #place&setting=value. A place is an element's id,
// or, as in #topic-7, a setting and its value, for the element that has data-shows="topic".
const view = {};
const SECTIONS = $$("main > section"), SHOWER = $("[data-shows]");
let settings, showView, lastCause;

function addressOf({ place, ...values }) {
  if (SHOWER?.closest("section").id === place) {
    place = `${SHOWER.dataset.shows}-${values[SHOWER.dataset.shows]}`;
    delete values[SHOWER.dataset.shows];
  }
  const changed = Object.entries(values).filter(([name, value]) => value !== settings[name].initial);
  return `#${[place, String(new URLSearchParams(changed))].filter(Boolean).join("&")}`;
}

// The valid settings that an address gives, and the element that it leads to.
function readAddress(address) {
  const [head, ...rest] = address.slice(1).split("&"), given = new URLSearchParams(rest.join("&"));
  let target = document.getElementById(head), changes = target ? { place: head } : {};
  if (SHOWER && head.startsWith(`${SHOWER.dataset.shows}-`)) {
    given.set(...head.split("-"));
    [target, changes] = [SHOWER, { place: SHOWER.closest("section").id }];
  }
  for (const [name, { initial, isValid = () => true }] of Object.entries(settings)) {
    const value = typeof initial === "number" ? Number(given.get(name)) : given.get(name);
    if (given.has(name) && isValid(value)) changes[name] = value;
  }
  return { changes, target };
}

function setView(changes) {
  const changed = Object.keys(changes).filter((name) => changes[name] !== view[name]);
  Object.assign(view, changes);
  showView((...names) => names.some((name) => changed.includes(name)));
}

// A notebook's frame has no address of its own.
function record(method, address) {
  if (window === window.top) history[method]({ isVisited: true }, "", address);
}

// Steps with one `cause`, such as the letters of a search, are one step for Back.
function go(changes, cause) {
  const address = addressOf({ ...view, ...changes });
  if (address !== location.hash) {
    record(cause && cause === lastCause ? "replaceState" : "pushState", address);
    lastCause = cause;
  }
  setView(changes);
}

function reveal(target) {
  const { top } = target.getBoundingClientRect();
  if (SECTIONS.includes(target) || top < $("nav").offsetHeight || top > innerHeight * 0.6) target.scrollIntoView();
}

function focusOn(target) {
  if (target.tabIndex < 0) target.tabIndex = -1;
  target.focus({ preventScroll: true });
}

function visit(address) {
  const { changes, target } = readAddress(address);
  go(changes);
  focusOn(target);
  reveal(target);
}

function showAddress() {
  const { changes, target } = readAddress(location.hash);
  const initial = Object.entries(settings).map(([name, setting]) => [name, setting.initial]);
  lastCause = undefined;
  setView({ place: SECTIONS[0].id, ...Object.fromEntries(initial), ...changes });
  if (target && !history.state) reveal(target); // the browser scrolls back to a place that was visited
  record("replaceState", target ? addressOf(view) : undefined);
  return target;
}

function followScrolling() {
  const { top, bottom } = document.getElementById(view.place).getBoundingClientRect();
  if (isPrinting() || (top < innerHeight * 0.9 && (top >= 0 || bottom > innerHeight / 3))) return;
  const section = SECTIONS.find((each) => each.getBoundingClientRect().bottom > innerHeight / 3) ?? SECTIONS.at(-1);
  if (section.id === view.place) return;
  setView({ place: section.id });
  record("replaceState", addressOf(view));
}

// In a frame, a plain link would load the notebook's own address. With a key held, it opens a new tab.
function takesOver(event) {
  if (event.defaultPrevented || (window === window.top && (event.ctrlKey || event.metaKey || event.shiftKey))) return false;
  event.preventDefault();
  return true;
}

// `pageSettings` has each setting's {initial, isValid}. `show(changed)` may ask changed("topic", "order").
function followAddress(pageSettings, show) {
  [settings, showView] = [pageSettings, show];
  showAddress();
  addEventListener("popstate", () => focusOn(showAddress() ?? SHOWER ?? SECTIONS[0]));
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[href^='#']");
    if (link && takesOver(event)) visit(link.getAttribute("href"));
  });
  document.addEventListener("focusout", (event) => event.target.matches("input") && (lastCause = undefined));
  let resting;
  addEventListener("scroll", () => {
    clearTimeout(resting);
    resting = setTimeout(followScrolling, 150);
  });
}
