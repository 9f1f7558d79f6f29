// The tree of topics across K. The address has the K that is listed, the K that the picture reaches, and the
// topic that is followed, as in #tree&k=20&topic=5-3&upto=100. report/study/tree.py places the bars and bands.
const TREE = DATA.tree ? topicTree(DATA.tree) : { settings: {}, show() {} };

function topicTree({ tiers, k: firstK, upto: firstUpto }) {
  const BAR = 8, MARGIN = 28, STEP = 62, LAST_WORDS = 230, FONT = 11, LINE = 14; // pixels
  const TALL = 950; // a taller picture scrolls under its headings
  const picture = $("#tree-picture"), tip = $("#tree-tip");
  const byK = new Map(tiers.map((tier) => [tier.k, tier])), byId = new Map();
  const ends = tiers.filter((tier) => tier.tops.length); // the K as far as which there is a layout
  let drawn = [], drawnFor;

  tiers.forEach((tier, at) => {
    const before = tiers[at - 1]?.topics;
    tier.topics.forEach((topic, number) => {
      const sources = topic.sources.map(([source, share]) => [before[source], share]);
      Object.assign(topic, { tier, number, sources, id: `${tier.k}-${number}`, parent: sources[0]?.[0], parts: [] });
      byId.set(topic.id, topic);
    });
    tier.inOrder = tier.order.map((number) => tier.topics[number]);
    for (const topic of tier.inOrder) topic.parent?.parts.push(topic);
  });

  const percentOf = (share, digits = 0) => `${(100 * share).toFixed(digits)}%`;
  const nameOf = (topic) => topic.label || topic.words;
  const titleOf = (topic) => `Topic ${topic.number} at K = ${topic.tier.k}${topic.label && ` (${topic.label})`}`;
  const reportOf = (topic) => topic.tier.link && `${topic.tier.link}#topic-${topic.number}`;
  const ancestors = (topic) => (topic.parent ? [topic.parent, ...ancestors(topic.parent)] : []);
  const descendants = (topic) => topic.parts.flatMap((part) => [part, ...descendants(part)]);
  const kinOf = (topic) => new Set(topic ? [topic, ...ancestors(topic), ...descendants(topic)] : []);

  function stabilityOf({ tier, found, parts, isStable }) {
    const kind = isStable === null ? "Splits" : isStable ? "Stable split" : "Unstable split";
    return [
      tier.folds ? `Found in ${found} of ${tier.folds} folds.` : "",
      parts.length > 1 ? `${kind} into ${parts.length} at K\u00a0=\u00a0${parts[0].tier.k}.` : "",
    ].filter(Boolean);
  }
  const factsOf = (topic) => [`${percentOf(topic.size, 1)} of the tokens.`, ...stabilityOf(topic)].join(" ");

  function shape(tag, attributes, ...children) {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children.filter(Boolean));
    return made;
  }

  // At most `most` lines of whole words. Only a word that is longer than a line is cut.
  const ruler = element("canvas").getContext("2d");
  function linesOf(words, room, most) {
    if (!most || !words.length) return [];
    const fits = (text) => ruler.measureText(text).width <= room;
    let count = 1;
    while (count < words.length && fits(words.slice(0, count + 1).join(", "))) count++;
    let line = words.slice(0, count).join(", ");
    for (const letters = [...line].slice(0, 80); line && !fits(line); letters.pop()) line = letters[1] ? `${letters.join("")}…` : "";
    return [line, ...linesOf(words.slice(count), room, most - 1)];
  }

  function nodeOf(topic) {
    const { top, height, isFound, isStable, tier: { left, room } } = topic, middle = top + height / 2;
    const reach = Math.max(height + 4, LINE), indent = BAR + (isStable ? 12 : 4);
    const most = room < STEP ? 0 : Math.min(3, Math.floor(height / LINE) || 1); // on paper, a column may be too narrow
    const lines = linesOf(nameOf(topic).split(", "), room - indent - 3, most);
    const node = shape("g", {
      class: `node ${isFound ? "found" : isFound === null ? "" : "lost"}`,
      role: "button",
      tabindex: -1,
      "data-topic": topic.id,
      "aria-label": `${titleOf(topic)}: ${topic.words}. ${factsOf(topic)}`,
    },
      shape("rect", { class: "reach", x: left - 4, y: middle - reach / 2, width: Math.max(room - 2, BAR), height: reach }),
      shape("rect", { class: "bar", x: left, y: top, width: BAR, height }),
      isStable && shape("path", { class: "diamond", d: `M${left + BAR + 1} ${middle}l4.5 -4.5l4.5 4.5l-4.5 4.5z` }),
      ...lines.map((line, i) => shape("text", { x: left + indent, y: middle + LINE * (i - (lines.length - 1) / 2) }, line)));
    return (topic.node = node);
  }

  function bandOf(source, target, [a, b, c, d]) {
    const from = source.tier.left + BAR, to = target.tier.left, half = (from + to) / 2;
    [a, b, c, d] = [source.top + a, source.top + b, target.top + c, target.top + d];
    const kind = target.parent !== source ? "minor" : source.isFound && target.isFound ? "found" : "";
    const outline = `M${from} ${a}C${half} ${a} ${half} ${c} ${to} ${c}V${d}C${half} ${d} ${half} ${b} ${from} ${b}z`;
    return Object.assign(shape("path", { class: `band ${kind}`, d: outline }), { source, target });
  }

  // Levels get more room for their words. On a screen too narrow for the rest, the picture scrolls.
  function placeColumns() {
    const weights = drawn.slice(0, -1).map((tier) => (tier.mark ? 2 : 1)), total = weights.reduce((a, b) => a + b, 0);
    const last = isPrinting() ? 0.6 * LAST_WORDS : LAST_WORDS, spare = picture.clientWidth - MARGIN - last;
    const step = Math.min(3 * STEP, Math.max(isPrinting() ? 0 : STEP, spare / total));
    let left = MARGIN;
    drawn.forEach((tier, at) => {
      Object.assign(tier, { left, room: weights[at] * step || Math.max(last, picture.clientWidth - left) });
      tier.topics.forEach((topic) => (topic.top = drawn.at(-1).tops[at][topic.number]));
      left += tier.room;
    });
    return Math.floor(left + 0.01);
  }

  // As far as the view needs, and on paper no further than at first. Says whether anything changed.
  function draw() {
    const asked = Math.max(view.upto, view.k, byId.get(view.topic)?.tier.k ?? 0);
    const upto = ends.find(({ k }) => k >= (isPrinting() ? Math.min(asked, firstUpto) : asked)).k;
    const wanted = `${upto} ${picture.clientWidth} ${isPrinting()}`;
    if (wanted === drawnFor) return false;
    const focused = topicAt(document.activeElement);
    drawnFor = wanted;
    drawn = tiers.filter((tier) => tier.k <= upto);
    const font = isPrinting() ? FONT - 2 : FONT, width = placeColumns(), topics = drawn.flatMap((tier) => tier.inOrder);
    const height = Math.max(...topics.map((topic) => topic.top + topic.height)) + 8;
    ruler.font = `${font}px ${getComputedStyle(picture).fontFamily}`;
    const heads = drawn.map(({ k, mark, left }, at) =>
      element("button", { type: "button", tabIndex: -1, value: k, ariaLabel: `List K = ${k} ${mark}`.trim(), style: `left:${left + BAR / 2}px` },
        mark && element("small", {}, mark), at ? String(k) : `K = ${k}`));
    const columns = drawn.filter((tier) => tier.mark).map(({ left }) => shape("rect", { class: "column", x: left - 8, width: BAR + 16, height }));
    const bands = drawn.flatMap((tier, at) =>
      tier.bands.map(([source, target, ...ends]) => bandOf(tiers[at - 1].topics[source], tier.topics[target], ends)));
    const svg = shape("svg", { width, height, role: "group", "aria-label": "The tree of topics", style: `font-size:${font}px` });
    for (const part of [...columns, ...bands, ...topics.map(nodeOf)]) svg.append(part);
    picture.replaceChildren(element("div", { className: "tree-heads", style: `width:${width}px` }, heads), svg);
    picture.classList.toggle("tall", height > TALL);
    $("#tree-upto").value = upto;
    if (focused?.node.isConnected) focused.node.focus({ preventScroll: true });
    return true;
  }

  // The picture is one stop for Tab.
  function makeStop(topic) {
    picture.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
    topic.node.setAttribute("tabindex", 0);
  }

  function markPicture() {
    const picked = byId.get(view.topic), kin = kinOf(picked);
    picture.classList.toggle("following", Boolean(picked));
    for (const head of picture.querySelectorAll("button")) head.ariaPressed = Number(head.value) === view.k;
    for (const topic of drawn.flatMap((tier) => tier.topics)) {
      topic.node.classList.toggle("kin", kin.has(topic));
      topic.node.setAttribute("aria-pressed", topic === picked);
    }
    for (const band of picture.querySelectorAll(".band")) {
      const ends = [band.source, band.target];
      band.classList.toggle("kin", ends.includes(picked) || ends.every((end) => kin.has(end)));
    }
    makeStop([picked, byK.get(view.k).inOrder[0], tiers[0].inOrder[0]].find((topic) => topic?.node?.isConnected));
  }

  // Only the picture scrolls, and only to what is out of its sight.
  function bringIntoSight({ left, room }, topic) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = picture;
    if (left < scrollLeft || left + room > scrollLeft + clientWidth) picture.scrollLeft = left + (room - clientWidth) / 2;
    if (topic?.top < scrollTop || topic?.top + STEP > scrollTop + clientHeight) picture.scrollTop = topic.top - clientHeight / 2;
  }

  const linkTo = (topic, text) =>
    element("a", { href: `#tree&k=${topic.tier.k}&topic=${topic.id}&upto=${drawn.at(-1).k}` }, text);

  function showList() {
    const tier = byK.get(view.k), picked = byId.get(view.topic), kin = kinOf(picked);
    const source = ([topic, share]) =>
      element("div", {}, linkTo(topic, shortened(nameOf(topic), 32).replace(/, …$/, "")), ` (${percentOf(share)})`);
    const rows = tier.inOrder.map((topic) =>
      element("tr", { className: kin.has(topic) ? "kin" : "" },
        element("th", { scope: "row" }, Object.assign(linkTo(topic, String(topic.number)), { ariaLabel: `Follow topic ${topic.number}` })),
        element("td", {},
          topic.label && element("b", {}, `${topic.label}: `), element("bdi", {}, topic.words), " ",
          tier.link && element("a", { href: reportOf(topic), className: "open on-screen", ariaLabel: `Open topic ${topic.number}` }, "Open")),
        element("td", { className: "number" }, percentOf(topic.size, 1)),
        element("td", {}, stabilityOf(topic).map((line) => element("div", {}, line))),
        element("td", {}, topic.sources.map(source))));
    $("#tree-list tbody").replaceChildren(...rows);
    $("#tree-list thead th:last-child").textContent = `Comes from, at K = ${tier.topics[0].parent?.tier.k ?? "–"}`;
    $("#tree-title").textContent = `The topics at K = ${tier.k}`;
    $("#tree-k").value = tier.k;
    $("#tree-saved").replaceChildren(tier.link ? element("a", { href: tier.link }, "Open this model's report") : "No model was saved at this K.");
    $("#tree-clear").disabled = !picked;
    $("#tree-picked").replaceChildren(...(!picked ? [] : [
      element("b", {}, `${titleOf(picked)}: `), `${picked.words}. ${factsOf(picked)} `,
      picked.tier.link ? element("a", { href: reportOf(picked) }, "Open it in its report") : "",
    ]));
  }

  function showTip(topic) {
    tip.hidden = !topic;
    if (!topic) return;
    tip.replaceChildren(element("b", {}, titleOf(topic)), element("div", {}, topic.words), element("div", { className: "muted" }, factsOf(topic)));
    const { left, top, bottom } = topic.node.getBoundingClientRect(), below = bottom + 4;
    tip.style.left = `${Math.max(8, Math.min(left + 16, document.documentElement.clientWidth - tip.offsetWidth - 8))}px`;
    tip.style.top = `${below + tip.offsetHeight < innerHeight ? below : Math.max(0, top - tip.offsetHeight - 4)}px`;
  }

  const topicAt = (target) => byId.get(target?.closest?.(".node")?.dataset.topic);
  const change = (changes) => go({ place: "tree", upto: drawn.at(-1).k, ...changes }); // the picture stays as it is
  const pick = (topic) => change(view.topic === topic.id ? { topic: "" } : { topic: topic.id, k: topic.tier.k });

  function neighbour(topic, key) {
    const { inOrder } = topic.tier, at = inOrder.indexOf(topic), next = drawn[drawn.indexOf(topic.tier) + 1];
    const distance = (other) => Math.abs(other.top - topic.top);
    return {
      ArrowUp: inOrder[at - 1] ?? topic,
      ArrowDown: inOrder[at + 1] ?? topic,
      Home: inOrder[0],
      End: inOrder.at(-1),
      ArrowLeft: topic.parent ?? topic,
      ArrowRight: next ? (topic.parts[0] ?? next.topics.reduce((a, b) => (distance(b) < distance(a) ? b : a))) : topic,
    }[key];
  }

  picture.addEventListener("click", ({ target }) => {
    const topic = topicAt(target), head = target.closest("button");
    if (topic) pick(topic);
    if (head) change({ k: Number(head.value) });
  });
  picture.addEventListener("keydown", (event) => {
    const topic = topicAt(event.target), next = topic && neighbour(topic, event.key);
    if (!topic || event.altKey || event.ctrlKey || event.metaKey) return;
    if (next) next.node.focus();
    else if (event.key === "Enter" || event.key === " ") pick(topic);
    else if (event.key === "Escape") change({ topic: "" });
    else return;
    event.preventDefault();
  });
  // On the section, since Chrome makes any SVG element that listens for focus a stop for Tab.
  $("#tree").addEventListener("focusin", ({ target }) => {
    if (topicAt(target)) makeStop(topicAt(target));
    showTip(topicAt(target));
  });
  $("#tree").addEventListener("focusout", () => showTip());
  picture.addEventListener("pointerover", ({ target }) => showTip(topicAt(target)));
  picture.addEventListener("pointerleave", ({ pointerType }) => pointerType === "touch" || showTip());
  addEventListener("keydown", ({ key }) => key === "Escape" && showTip());
  addEventListener("scroll", () => tip.hidden || showTip(topicAt($(".node:focus-visible"))), true);

  const optionOf = ({ k, mark }) => element("option", { value: k }, mark ? `${k} (${mark})` : String(k));
  $("#tree-k").append(...tiers.map(optionOf));
  $("#tree-upto").append(...ends.map(optionOf));
  $("#tree-k").addEventListener("change", ({ target }) => change({ k: Number(target.value) }));
  $("#tree-upto").addEventListener("change", ({ target }) => {
    const upto = Number(target.value);
    change({ upto, k: Math.min(view.k, upto), topic: byId.get(view.topic)?.tier.k <= upto ? view.topic : "" });
  });
  $("#tree-clear").addEventListener("click", () => {
    picture.querySelector("[tabindex='0']").focus({ preventScroll: true }); // the button is about to go
    change({ topic: "" });
    showTip();
  });
  const redraw = () => draw() && markPicture();
  addEventListener("resize", redraw);
  addEventListener("medium", redraw);

  const isK = (k) => byK.has(k);
  return {
    settings: {
      k: { initial: firstK, isValid: isK },
      topic: { initial: "", isValid: (id) => byId.has(id) },
      upto: { initial: firstUpto, isValid: isK },
    },
    show(changed) {
      if (!changed("k", "topic", "upto")) return;
      if (draw()) draw(); // a scroll bar may have come or gone
      markPicture();
      showList();
      const picked = byId.get(view.topic), kin = kinOf(picked), tier = (changed("topic") && picked?.tier) || byK.get(view.k);
      bringIntoSight(tier, tier.inOrder.find((topic) => kin.has(topic)));
    },
  };
}
