// Up to `most` round values from `low` to `high`, which lie on either side of zero.
function roundTicks(low, high, most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((times) => times * power).find((each) => (high - low) / each < most) ?? 10 * power;
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step);
}

// The children of a .dots box: points with intervals, in HTML, where a long name can wrap.
// Each row is {name, point: [value, low, high], title, isOpen, className}.
function dotRows(rows, tickText, mostTicks = 3) {
  const ends = rows.flatMap((row) => row.point);
  const least = ends.reduce((a, b) => Math.min(a, b), 0), most = ends.reduce((a, b) => Math.max(a, b), 0) || Number(!least);
  const at = (value) => (100 * (value - least)) / (most - least), ticks = roundTicks(least, most, mostTicks);
  const placed = (className, value, ...text) => element("span", { className, style: `left:${at(value)}%` }, text);
  const drawn = rows.map(({ name, point: [value, low, high], isOpen, ...properties }) =>
    element("div", properties,
      element("span", { className: "name" }, name),
      element("span", { className: "track" },
        ticks.map((tick) => placed(tick ? "rule" : "rule zero", tick)),
        low !== null && element("span", { className: "interval", style: `left:${at(low)}%;right:${100 - at(high)}%` }),
        value !== null && placed(isOpen ? "dot open" : "dot", value))));
  const axis = ticks.map((tick) => placed("tick", tick, tickText(tick)));
  return [...drawn, element("span"), element("span", { className: "track axis", ariaHidden: "true" }, axis)];
}
