// The list of topics, and a topic in full.
const LISTED_WORDS = 8;
const currentSearch = () => search(isPrinting() ? "" : view.search);
const ranked = (pole) => pole.rankings[view.lean];
const soughtFit = (word) => Math.min(...currentSearch().terms.map((term) => fitOf(term, word)));
const sought = (word) => (soughtFit(word) < ABSENT ? element("mark", {}, word) : word);
const joined = (items, between) => items.flatMap((item, i) => (i ? [between, item] : [item]));
const badges = (topic) => TOPICS[topic].flags.map((flag) => [" ", element("span", { className: "badge" }, flag)]);
const ORDERS = {
  number: () => 0, // as they come: by number, or the best match first
  size: (topic) => -TOPICS[topic].size,
  coherence: (topic) => -(TOPICS[topic].c_npmi ?? -2),
  flags: (topic) => -TOPICS[topic].flags.length,
};
const shownTopics = () => [...currentSearch().topics].sort((a, b) => ORDERS[view.order](a) - ORDERS[view.order](b));

// The first words, and the best match if it is not among them.
function listedWords(pole, count) {
  const top = ranked(pole).slice(0, count).map((place) => pole.words[place]);
  const fits = pole.words.map(soughtFit), best = Math.min(...fits);
  const further = best < Math.min(...top.map(soughtFit)) ? [" … ", sought(pole.words[fits.indexOf(best)])] : [];
  return [...joined(top.map(sought), ", "), ...further];
}

function showList() {
  const largest = Math.max(...DATA.topics.map((topic) => topic.size)) || 1;
  const rows = shownTopics().map((number) => {
    const { label, poles, size } = TOPICS[number];
    const words = poles.map((pole, i) =>
      element("span", { className: i ? "against" : "" }, listedWords(pole, poles.length > 1 ? 5 : LISTED_WORDS)));
    return element("a", { href: `#topic-${number}`, tabIndex: -1 },
      element("span", { className: "index" }, String(number)),
      element("span", {},
        label && element("b", { className: "label" }, label),
        element("span", { className: "words" }, joined(words, element("i", { className: "muted" }, " vs "))),
        badges(number)),
      element("span", { className: "size" }, percent(size), element("i", { style: `width:${(100 * size) / largest}%` })));
  });
  const none = element("p", { className: "muted" }, "No topic has that among its top words.");
  $("#list").replaceChildren(...(rows.length ? rows : [none]));
  markCurrent();
}

// The list is one stop for Tab, so that the open topic is the next.
function markCurrent() {
  const list = $("#list"), row = $(`#list a[href="#topic-${view.topic}"]`);
  $("#list [aria-current]")?.removeAttribute("aria-current");
  $("#list [tabindex='0']")?.setAttribute("tabindex", "-1");
  (row ?? $("#list a"))?.setAttribute("tabindex", "0");
  row?.setAttribute("aria-current", "true");
  if (row && (row.offsetTop < list.scrollTop || row.offsetTop + row.offsetHeight > list.scrollTop + list.clientHeight)) {
    list.scrollTop = row.offsetTop - list.clientHeight / 3;
  }
}

function wordBars(number, side) {
  const { poles } = TOPICS[number], { words, weights, exclusivity } = poles[side], places = ranked(poles[side]);
  const heaviest = Math.max(...poles.map((each) => each.weights[0])) || 1;
  const name = `${IS_SIGNED ? ["Positive", "Negative"][side] : "Top"} words`;
  const bars = places.flatMap((place) => [
    element("a", { href: addressOf({ place: "topics", topic: number, search: words[place] }), title: "Find the topics that have this word" },
      sought(words[place])),
    element("span", { title: `weight ${weights[place]}` }, element("i", { style: `width:${Math.max(0.5, (100 * weights[place]) / heaviest)}%` })),
    element("small", { title: "The part of this word's weight that is in this topic" }, `${exclusivity[place]}%`),
  ]);
  return element("div", { className: "pole" },
    element("h4", {}, name, element("small", {}, "part in this topic")),
    element("div", { className: side ? "bars negative" : "bars" }, bars),
    numbers(`${name.toLowerCase()} of topic ${number}`, ["word", "weight", "part in this topic"], () =>
      places.map((place) => [words[place], String(side ? -weights[place] : weights[place]), `${exclusivity[place]}%`])));
}

function showWords() {
  $$("#detail .pole").forEach((pole, side) => pole.replaceWith(wordBars(view.topic, side)));
}

function quotation({ source, score, pieces }) {
  const text = pieces.map((piece, i) => (i % 2 ? element("mark", {}, piece) : piece));
  return element("blockquote", {},
    element("cite", {}, `${source} · ${DATA.scoreName} ${scoreText(score)}`), element("div", { dir: "auto" }, text));
}

// On paper a topic has no charts of its own, since all of them follow in their sections.
function topicInFull(number) {
  const topic = TOPICS[number];
  const part = (heading, content) => element("div", {}, element("h4", {}, heading), content);
  const figure = (name, value) => element("div", {}, element("dt", {}, name), element("dd", {}, value));
  const words = topic.poles.map((_, side) => wordBars(number, side));
  const means = isPrinting() ? [] : [
    DATA.trends && part(`Mean ${DATA.scoreName} by ${DATA.trends.period}`, trendChart(number)),
    DATA.groups && part(`Mean ${DATA.scoreName} by ${DATA.groups.column} (n)`, groupChart(number)),
  ].filter(Boolean);
  const near = topic.near.length > 0 && part("Closest topics", topic.near.map(([other, cosine]) =>
    element("div", { className: "note" }, topicLink(other), ` (cosine ${cosine.toFixed(2)})`)));
  const typical = topic.poles.map((pole, side) => pole.typical.length > 0 &&
    part(IS_SIGNED ? `Most ${side ? "negative" : "positive"} documents` : "Typical documents", pole.typical.map(quotation)));
  const isWide = words.length > 1 || means.length > 0;
  return element("div", { className: "topic" },
    element("h3", {}, titleOf(number), badges(number)),
    element("dl", { className: "figures" },
      figure(`of ${DATA.sizeName}`, percent(topic.size)),
      figure("NPMI coherence", topic.c_npmi?.toFixed(3) ?? "–"),
      figure("C_v", topic.c_v?.toFixed(2) ?? "–"),
      topic.recurs !== null && figure("of refits find it again", `${Math.round(100 * topic.recurs)}%`),
      topic.members.length > 1 && figure("topics added up", topic.members.join(" + "))),
    element("div", { className: "parts" },
      element("div", { className: "columns" }, words, words.length > 1 ? means : element("div", {}, isWide ? means : near)),
      element("div", {}, typical, isWide && near)));
}
