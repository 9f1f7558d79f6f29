// A topic's mean by period and by group.
const DAY = 86_400_000;
const DATE_STEPS = [
  ...[1, 2, 4, 7, 14].map((days) => ({ days, dtick: days * DAY })),
  ...[1, 2, 3, 6, 12, 24, 60, 120, 240, 600, 1200, 2400, 6000, 12000].map((months) => ({ days: months * 30.44, months, dtick: `M${months}` })),
];

// The first start of a month, or of a year, on or after a day.
function nextStart(day, isYear) {
  const before = new Date(Date.parse(day) - DAY);
  before.setUTCMonth(isYear ? 12 : before.getUTCMonth() + 1, 1);
  return before.toISOString().slice(0, 10);
}

// Left to itself, Plotly would mark months between years, and hours between days.
function dateAxis(width) {
  const { days, names, periodDays } = DATA.trends, [first, last] = [days[0], days.at(-1)].map(Date.parse);
  const span = (last - first) / DAY, margin = DAY * (span ? span * 0.04 : periodDays);
  const hasRoom = (step) => ((width - 50) * step.days) / span >= (step.months >= 12 ? 40 : 62);
  const step = DATE_STEPS.find((each) => each.days >= periodDays && hasRoom(each)) ?? DATE_STEPS.at(-1);
  // Round dates, if two of them are sure to be in range.
  const tick0 = !step.months ? days[0] : span >= 2 * step.days ? "2000-01-01" : nextStart(days[0], step.months >= 12);
  const ticks = span ? { dtick: step.dtick, tick0 } : { tickvals: days, ticktext: names };
  const range = [first - margin, last + margin].map((time) => new Date(time).toISOString());
  return { type: "date", range, ...ticks, showgrid: false, tickangle: 0, ticks: "outside", tickcolor: colours().rule };
}

function trendTraces(points) {
  const { days, names, n, clusters } = DATA.trends, { accent, paper } = colours();
  const has = (i) => (points[i]?.[0] ?? null) !== null; // a gap is a point of nulls
  // One closed shape for each stretch of periods that have an interval.
  const bands = [[]];
  points.forEach((point, i) => (point[1] === null ? bands.push([]) : bands.at(-1).push(i)));
  const traces = bands.filter((band) => band.length).map((band) => ({
    x: [...band, ...[...band].reverse()].map((i) => days[i]),
    y: [...band.map((i) => points[i][1]), ...band.map((i) => points[i][2]).reverse()],
    mode: "lines", fill: "toself", fillcolor: `${accent}33`, hoverinfo: "skip",
    line: { width: band.length > 1 ? 0 : 4, color: `${accent}33` },
  }));
  const line = { x: days, y: points.map((point) => point[0]), line: { color: accent, width: 1.8 } };
  traces.push({
    ...line, mode: days.length < 30 ? "lines+markers" : "lines", marker: { size: 4 }, cliponaxis: false, hoverinfo: "text",
    hovertext: points.map((point, i) => (has(i) ? [`<b>${names[i]}</b>`, ...meanLines(point, n[i], clusters[i]).map(plain)].join("<br>") : "")),
  });
  const mark = (isMarked, marker) => {
    const places = days.map((_, i) => i).filter((i) => has(i) && isMarked(i));
    const [x, y] = [days, line.y].map((values) => places.map((i) => values[i]));
    if (places.length) traces.push({ x, y, mode: "markers", marker, hoverinfo: "skip", cliponaxis: false });
  };
  mark((i) => !has(i - 1) && !has(i + 1), { size: 4, color: accent });
  // A lone document's spike would otherwise look like the surest point of all.
  if (bands.flat().length) mark((i) => points[i][1] === null, { size: 6, color: paper, line: { color: accent, width: 1 } });
  return traces;
}

function trendChart(topic) {
  const { period, values } = DATA.trends, points = values[TOPICS[topic].place];
  const box = element("div", { className: "trend", role: "img", ariaLabel: `Chart of topic ${topic} by ${period}` });
  chart(box, () => {
    const yaxis = { tickformat: AS_SHARES ? "~%" : "~g", rangemode: "tozero", nticks: 4, zerolinecolor: colours().edge };
    return { traces: trendTraces(points), layout: { xaxis: dateAxis(box.clientWidth), yaxis, hovermode: "closest", hoverdistance: 60 } };
  });
  const rows = () => points.map((point, place) => [place, ...point]).filter(([, mean]) => mean !== null);
  return [box, meanNumbers(topic, period, DATA.trends, rows)];
}

function groupDots(rows) {
  const { names, n, clusters } = DATA.groups;
  const rowOf = ([group, ...point]) => ({
    name: [element("bdi", {}, names[group]), ` (${thousands(n[group])})`],
    point,
    title: [names[group], ...meanLines(point, n[group], clusters[group])].join("\n"),
    isOpen: point[1] === null,
  });
  return dotRows(rows.map(rowOf), (tick) => `${Number((SCALE * tick).toPrecision(3))}${UNIT}`);
}

// As in trends.leading_groups.
function leadingGroups(rows, count) {
  const floor = rows.reduce((least, row) => Math.min(least, row[2]), 0), lowOf = (row) => row[2] ?? floor;
  return [...rows].sort((a, b) => lowOf(b) - lowOf(a) || b[1] - a[1]).slice(0, count).sort((a, b) => b[1] - a[1]);
}

function groupChart(topic) {
  const { column, count, held, shown, values } = DATA.groups, rows = values[TOPICS[topic].place];
  const box = element("div", { className: "chart dots" }), said = element("span"), toggle = element("button");
  const show = (isWhole) => {
    const drawn = isWhole ? rows : leadingGroups(rows, shown);
    box.replaceChildren(...groupDots(drawn));
    said.textContent = drawn.length < count ? `The highest ${thousands(drawn.length)} of ${thousands(count)} groups. ` : "";
    toggle.textContent = isWhole ? `Show the highest ${shown}` : `Show ${held < count ? "" : "all "}${thousands(held)}`;
    toggle.onclick = () => {
      show(!isWhole);
      if (isWhole) box.scrollIntoView({ block: "nearest" });
    };
  };
  show(shown === count);
  const more = shown < count && element("p", { className: "muted" }, said, shown < held && toggle);
  return [box, more, meanNumbers(topic, column, DATA.groups, () => rows)];
}
