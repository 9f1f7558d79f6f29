const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
const thousands = (number) => number.toLocaleString("en");

// A list of words loses whole words.
function shortened(text, most) {
  const characters = [...text], start = characters.slice(0, most - 1).join("");
  return characters.length <= most ? text : `${start.replace(/^(.*(, | vs )).*$/, "$1")}…`;
}

// Strings among the children become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(2).filter((child) => child !== null && child !== undefined && child !== false));
  return made;
}

// A chart's numbers, folded away. `rows()` is called when they are first opened; each row begins with its name.
function numbers(subject, header, rows) {
  const summary = element("summary", { ariaLabel: `Numbers: ${subject}` }, "Numbers");
  const cell = (content, i) => (i ? element("td", { className: "number" }, content) : element("th", { scope: "row" }, content));
  const details = element("details", { className: "numbers" }, summary);
  details.addEventListener("toggle", () => {
    const table = element("table", { ariaLabel: subject },
      element("thead", {}, element("tr", {}, header.map((name, i) => element("th", { scope: "col", style: i ? "text-align:right" : "" }, name)))),
      element("tbody", {}, rows().map((row) => element("tr", {}, row.map(cell)))));
    details.append(element("div", { className: "scrolls", tabIndex: 0 }, table));
  }, { once: true });
  return details;
}

// A section may hold hundreds of links.
for (const section of $$("main > section").slice(1, -1)) {
  section.prepend(element("a", { className: "skip", href: `#${section.nextElementSibling.id}` }, "Skip to the next section"));
}
