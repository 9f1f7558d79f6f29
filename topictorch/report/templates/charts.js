// When charts are drawn: as they near the screen, so that a page of hundreds opens at once; and all for paper.
const charts = new Map(); // by box: how to describe it, and its size when it was last drawn
let chartsStarted = false;
const sizeOf = (box) => `${box.clientWidth} ${box.clientHeight}`;
const isPrinting = () => document.documentElement.classList.contains("printing");

// Plotly reads tags and %{...} in its labels, so users' text goes through this first.
const plain = (text) => String(text).replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

// Read anew for each drawing, since they follow the system's dark mode.
function colours() {
  const style = getComputedStyle(document.documentElement), value = (name) => style.getPropertyValue(`--${name}`).trim();
  const names = ["ink", "muted", "rule", "edge", "tint", "paper", "accent", "contrast"], palette = value("palette").split(" ");
  return { ...Object.fromEntries(names.map((name) => [name, value(name)])), ofTopic: (topic) => palette[topic % palette.length] };
}

const nearing = new IntersectionObserver(
  (entries) => entries.forEach((entry) => entry.isIntersecting && drawChart(entry.target)),
  { rootMargin: "200px" },
);
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) if (charts.get(target)?.size !== sizeOf(target)) drawWhenNear(target);
});

// `describe` returns {traces, layout, config, drawn}; `drawn()` runs once the chart exists.
function chart(box, describe) {
  box.classList.add("chart");
  charts.set(box, { describe });
  drawWhenNear(box);
  return box;
}

function drawWhenNear(box) {
  nearing.unobserve(box);
  if (chartsStarted) nearing.observe(box);
}

function drawChart(box) {
  nearing.unobserve(box);
  if (!charts.has(box) || !box.clientWidth) return;
  const { traces, layout = {}, config = {}, drawn } = charts.get(box).describe();
  const { ink, muted, rule, tint, paper } = colours();
  const axis = { gridcolor: tint, zerolinecolor: rule, automargin: true, fixedrange: true };
  const look = {
    width: box.clientWidth,
    height: box.clientHeight,
    font: { family: getComputedStyle(document.body).fontFamily, size: 11, color: muted },
    margin: { l: 4, r: 10, t: 6, b: 4 },
    paper_bgcolor: paper,
    plot_bgcolor: paper,
    hoverlabel: { bgcolor: paper, bordercolor: muted, font: { color: ink, size: 12 }, align: "left" },
    showlegend: false,
    dragmode: false,
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
  charts.get(box).size = sizeOf(box);
  resizing.observe(box);
  Plotly.newPlot(box, traces, look, { displaylogo: false, displayModeBar: false, showTips: false, ...config });
  drawn?.();
}

// Empty a part of the page, and free its charts.
function clear(part) {
  for (const box of part.querySelectorAll(".chart")) {
    nearing.unobserve(box);
    resizing.unobserve(box);
    if (charts.get(box)?.size) Plotly.purge(box);
    charts.delete(box);
  }
  part.replaceChildren();
  return part;
}

// A page hears "medium" when it goes to paper or comes back, and adds or removes what only paper needs.
let onScreen;
function setPrinting(isOn) {
  if (isOn === isPrinting()) return;
  if (isOn) onScreen = { top: scrollY, folded: $$("details:not([open], .numbers)"), focused: document.activeElement };
  document.documentElement.classList.toggle("printing", isOn);
  onScreen.folded.forEach((details) => (details.open = isOn));
  dispatchEvent(new Event("medium"));
  [...charts.keys()].forEach(isOn ? drawChart : drawWhenNear);
  if (isOn) return;
  onScreen.focused?.focus({ preventScroll: true });
  scrollTo(0, onScreen.top);
}

function startCharts() {
  const drawAgain = () => [...charts.keys()].forEach(drawWhenNear);
  chartsStarted = true;
  drawAgain();
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAgain);
  addEventListener("beforeprint", () => setPrinting(true));
  addEventListener("afterprint", () => setPrinting(false));
  // Some converters to PDF only switch the medium.
  let hasSwitched = false;
  matchMedia("print").addEventListener("change", ({ matches }) => {
    if (matches) hasSwitched = !isPrinting();
    if (hasSwitched) setPrinting(matches);
  });
}
