// A run's page: its controls change `view`, and `show` brings the page into line with it.
const CARDS_AT_FIRST = innerWidth > 760 ? 20 : 6;
const SETTINGS = {
  topic: { initial: EVERY_TOPIC[0], isValid: (topic) => topic in TOPICS },
  search: { initial: "" },
  order: { initial: "number", isValid: (order) => Object.hasOwn(ORDERS, order) },
  lean: { initial: 0, isValid: (step) => step in DATA.topics[0].poles[0].rankings },
  pick: { initial: "", isValid: (key) => CLUSTERS.map(clusterKey).includes(key) },
  document: { initial: 0, isValid: (row) => MAPPED.some((each) => each.row === row) },
};
const unfolded = new Set(); // the sections whose cards were all asked for

function addCards(section, draw) {
  const cards = section.querySelector(".cards"), more = section.querySelector(":scope > button"), topics = shownTopics();
  const count = isPrinting() || unfolded.has(section) ? Infinity : CARDS_AT_FIRST;
  const added = topics.slice(cards.children.length, count).map((topic) => element("div", {}, topicLink(topic), draw(topic)));
  cards.append(...added);
  more.hidden = count >= topics.length;
  more.textContent = `Show all ${thousands(topics.length)} ${currentSearch().terms.length ? "matching " : ""}topics`;
  more.onclick = () => {
    unfolded.add(section);
    addCards(section, draw)[0].querySelector("a").focus();
  };
  return added;
}

function showCards() {
  for (const [section, draw] of [[$("#trends"), trendChart], [$("#groups"), groupChart]].filter(([section]) => section)) {
    clear(section.querySelector(".cards"));
    addCards(section, draw);
  }
}

function showControls() {
  const { terms, topics, isPartial } = currentSearch();
  const values = { "#search": view.search, "#order": view.order, "#slider": String(view.lean), "#highlight": view.pick };
  for (const [control, value] of Object.entries(values)) if ($(control) && $(control).value !== value) $(control).value = value;
  $("#order option").textContent = terms.length ? "best match first" : "by number";
  $("#found").textContent = terms.length ? `${topics.length} of ${EVERY_TOPIC.length} topics match${isPartial ? " some of the words; none has all" : ""}` : "";
}

function show(changed) {
  if (changed("search", "order", "lean", "pick")) showControls();
  if (changed("search", "order", "lean")) showList();
  else if (changed("topic")) markCurrent();
  if (changed("topic")) clear($("#detail")).append(topicInFull(view.topic));
  else if (changed("search", "lean")) showWords();
  if (changed("search", "order")) showCards();
  if (DATA.documentMap && changed("pick")) chart($("#document-map"), documentMap);
  if (DATA.documentMap && changed("document")) showHeld();
}

function find(query, cause) {
  const { terms, topics } = search(query);
  go({ place: "topics", search: query, topic: (terms.length ? topics[0] : undefined) ?? view.topic }, cause);
}

$("#search").oninput = (event) => find(event.target.value, "typing");
$("#search").onkeydown = (event) => {
  if (event.key === "Enter" && !event.isComposing) visit(`#topic-${view.topic}`);
};
$("#order").onchange = (event) => go({ place: "topics", order: event.target.value });
$("#slider").oninput = (event) => go({ place: "topics", lean: Number(event.target.value) }, "sliding");

$("#detail").onclick = (event) => {
  const word = event.target.closest(".bars a");
  if (!word || !takesOver(event)) return;
  find(word.textContent);
  focusOn($("#list [aria-current]") ?? $("#search"));
  $("#topics").scrollIntoView();
};

// A click leaves the focus in the list, for the arrows. Enter follows the link into the topic.
$("#list").onclick = (event) => {
  const row = event.target.closest("a");
  if (!row || !event.detail || !takesOver(event)) return;
  go(readAddress(row.getAttribute("href")).changes);
  reveal($("#detail"));
};
$("#list").onkeydown = (event) => {
  const rows = $$("#list a"), place = rows.indexOf(event.target);
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: Infinity, Home: -Infinity }[event.key];
  if (!step || place < 0 || event.altKey || !takesOver(event)) return;
  const row = rows[Math.max(0, Math.min(place + step, rows.length - 1))];
  go(readAddress(row.getAttribute("href")).changes, "arrows");
  row.focus();
};

addEventListener("medium", () => {
  showList();
  showCards();
  clear($("#every-topic")).append(...(isPrinting() ? EVERY_TOPIC.map(topicInFull) : []));
});

if (DATA.documentMap) startDocumentMap();
if (DATA.topicMap) startTopicMap();
followAddress(SETTINGS, show);
