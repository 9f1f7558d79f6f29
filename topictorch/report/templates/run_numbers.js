// How a run's topics and numbers are written.
// By number, which has gaps where topics are merged or hidden. The charts' lists go by `place`.
const TOPICS = Object.fromEntries(DATA.topics.map((topic, place) => [topic.number, { ...topic, place }]));
const EVERY_TOPIC = DATA.topics.map((topic) => topic.number);
const AS_SHARES = DATA.scoreName === "share", IS_SIGNED = DATA.scoreName === "score";
const [SCALE, UNIT] = AS_SHARES ? [100, "%"] : [1, ""];
const titleOf = (topic) => `${topic} · ${TOPICS[topic].name}`;
const topicLink = (topic, text = titleOf(topic)) => element("a", { href: `#topic-${topic}` }, text);
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const scoreText = (value) => (AS_SHARES ? percent(value) : String(Number(value.toPrecision(3))));

// A mean and its interval, all to the decimals that show two digits of the interval's width.
function meanTexts([mean, low, high]) {
  const decimalsFor = (value, digits) => (value ? digits - 1 - Math.floor(Math.log10(Math.abs(value) * SCALE)) : 1);
  const wanted = high > low ? decimalsFor(high - low, 2) : decimalsFor(mean, 3);
  const known = decimalsFor(Math.max(Math.abs(low ?? mean), Math.abs(high ?? mean)), DATA.digits);
  const decimals = Math.max(Math.min(wanted, known, 8), AS_SHARES ? 1 : 0);
  return [mean, low, high].map((value) => (value === null ? "–" : `${(SCALE * value).toFixed(decimals)}${UNIT}`));
}

function meanLines(point, n, clusters) {
  const [mean, low, high] = meanTexts(point);
  const within = clusters < n ? ` in ${thousands(clusters)} cluster${clusters > 1 ? "s" : ""}` : "";
  const interval = point[1] === null ? "no interval from one cluster" : `95% interval ${low} to ${high}`;
  return [`mean ${DATA.scoreName} ${mean}`, interval, `n = ${thousands(n)}${within}`];
}

// `rows()` gives each point with its place among the `source`'s names.
function meanNumbers(topic, by, source, rows) {
  const isClustered = source.n.some((n, place) => source.clusters[place] < n);
  const sizes = (place) => [source.n[place], ...(isClustered ? [source.clusters[place]] : [])].map(thousands);
  const header = [by, "mean", "95% low", "95% high", "n", ...(isClustered ? ["clusters"] : [])];
  return numbers(`topic ${topic} by ${by}`, header, () =>
    rows().map(([place, ...point]) => [source.names[place], ...meanTexts(point), ...sizes(place)]));
}
