// Topics and terms are known by their place in DATA. Shares are in percent already.
const UNIT = DATA.scoreName === "share" ? "%" : "";
const CARDS_AT_FIRST = 12, ROWS_AT_FIRST = 200;
const tickText = (tick) => String(Number(tick.toPrecision(3)));
const pointTexts = (point, places, unit = "") => point.map((value) => (value === null ? "–" : `${value.toFixed(places)}${unit}`));

function pointText(point, places, unit) {
  const [value, low, high] = pointTexts(point, places, unit);
  return point[1] === null ? value : `${value} (95% interval ${low} to ${high})`;
}

function titleOf(topic) {
  const { number, name, isFragile } = DATA.topics[topic];
  return [`${number} · `, element("bdi", {}, name), ...(isFragile ? [" ", element("span", { className: "badge" }, "fragile")] : [])];
}

function effectRow(name, point, places, isOpen, className = isOpen ? "unfilled" : "") {
  return { name, point, title: pointText(point, places), isOpen, className };
}

const effectDots = (rows) => dotRows(rows, tickText, innerWidth < 600 ? 4 : 7);

function coefficientPlot({ rows, places }) {
  const sorted = [...rows].sort((a, b) => b[1] - a[1]);
  return effectDots(sorted.map(([topic, ...row]) => effectRow(titleOf(topic), row.slice(0, 3), places, !row[3])));
}

function specificationPlot(topic, term) {
  const { rows, places, varied } = DATA.terms[term], main = rows.find((row) => row[0] === topic).slice(1, 4), others = varied[topic] ?? [];
  const drawn = others.map(([name, estimate, low, high, isWeak, similarity, words]) => {
    const match = element("small", {}, similarity !== null && `r = ${similarity.toFixed(2)}: `, shortened(words ?? "", 50));
    return effectRow([name, match], [estimate, low, high], places, isWeak);
  });
  const all = [effectRow("Main estimate", main, places, false, "main"), ...drawn];
  const names = ["Main estimate", ...others.map(([name]) => name)];
  return [
    element("h4", {}, titleOf(topic), ". ", $$("#effects summary")[term].firstChild.textContent),
    element("div", { className: "chart dots wide" }, effectDots(all)),
    $(".axis-name").cloneNode(true),
    numbers("specifications", ["specification", "estimate", "95% low", "95% high"], () => all.map(({ point }, i) => [names[i], ...pointTexts(point, places)])),
  ];
}

function bandChart({ kind, values, places }, points) {
  const { accent, edge } = colours(), x = kind === "date" ? values : values.map(Number);
  const side = (end) => ({ x, y: points.map((point) => point[end]), mode: "lines", line: { width: 0 }, hoverinfo: "skip" });
  const hovertext = points.map((point, i) => `<b>${plain(values[i])}</b><br>${plain(pointText(point, places, UNIT))}`);
  const line = { ...side(0), line: { color: accent, width: 1.8 }, hoverinfo: "text", hovertext };
  return {
    traces: [side(1), { ...side(2), fill: "tonexty", fillcolor: `${accent}33` }, line],
    layout: {
      xaxis: { ...(kind === "date" ? { type: "date", nticks: 4 } : { type: "linear", nticks: 6 }), showgrid: false, zeroline: false, tickangle: 0 },
      yaxis: { ticksuffix: UNIT, tickformat: "~g", rangemode: "tozero", nticks: 4, zerolinecolor: edge },
      hovermode: "closest", hoverdistance: 60,
    },
  };
}

function predictionCard(variable, [topic, points]) {
  const { name, kind, values, places } = variable, subject = `topic ${DATA.topics[topic].number} by ${name}`;
  const rowOf = (point, i) => ({ name: element("bdi", {}, values[i]), point, title: pointText(point, places, UNIT) });
  const plot = kind === "category"
    ? element("div", { className: "chart dots" }, dotRows(points.map(rowOf), (tick) => tickText(tick) + UNIT))
    : chart(element("div", { className: "trend", role: "img", ariaLabel: `Chart of ${subject}` }), () => bandChart(variable, points));
  const rows = () => points.map((point, i) => [values[i], ...pointTexts(point, places, UNIT)]);
  return element("div", {}, element("h4", {}, titleOf(topic)), plot, numbers(subject, [name, "mean", "95% low", "95% high"], rows));
}

$$("#effects .dots").forEach((box, term) => box.append(...coefficientPlot(DATA.terms[term])));

$$("#predictions > details").forEach((details, place) => {
  const variable = DATA.variables[place], cards = details.querySelector(".cards"), more = details.querySelector("button");
  const showUpTo = (count) => {
    cards.append(...variable.topics.slice(cards.children.length, count).map((each) => predictionCard(variable, each)));
    more.hidden = count >= variable.topics.length;
  };
  more.textContent = `Show all ${thousands(variable.topics.length)} topics`;
  more.onclick = () => showUpTo(Infinity);
  showUpTo(CARDS_AT_FIRST);
});

const isPlaceIn = (list) => (place) => place in list;
const isLong = DATA.terms.length > 1 && DATA.terms.length * DATA.topics.length > ROWS_AT_FIRST;
const pageSettings = {
  topic: { initial: DATA.first?.topic ?? 0, isValid: isPlaceIn(DATA.topics) },
  term: { initial: DATA.first?.term ?? 0, isValid: isPlaceIn(DATA.terms) },
  rows: { initial: isLong ? 0 : -1, isValid: (place) => place === -1 || place in DATA.terms },
};
for (const select of $$("select")) {
  select.onchange = () => go({ place: select.closest("section").id, [select.name]: Number(select.value) });
}
followAddress(pageSettings, (changed) => {
  for (const select of $$("select")) select.value = view[select.name];
  if (DATA.first && changed("topic", "term")) $("#varied").replaceChildren(...specificationPlot(view.topic, view.term));
  if (changed("rows")) $$("#estimates tbody").forEach((body, term) => (body.hidden = view.rows >= 0 && term !== view.rows));
});
