// The maps of the documents and of the topics.
const NAMES_AMONG_DOCUMENTS = 30; // besides the user's labels; more would hide the points
const CLUSTERS = [...(DATA.documentMap?.clusters ?? [])].sort((a, b) => a.topic - b.topic || a.isNegative - b.isNegative);
// The map's documents, cluster by cluster and the most typical first.
const MAPPED = CLUSTERS.flatMap((cluster) =>
  cluster.members
    .map((point, i) => ({ point, cluster, score: cluster.scores[i], row: DATA.documentMap.rows[point] }))
    .sort((a, b) => Math.abs(b.score) - Math.abs(a.score)));
const clusterTitle = (cluster) => `${cluster.number} · ${cluster.name}`;
const clusterKey = (cluster) => `${cluster.isNegative ? "-" : ""}${cluster.topic}`;
const isPicked = (cluster) => isPrinting() || !view.pick || view.pick === clusterKey(cluster);
const heldDocument = () => MAPPED.find((each) => each.row === view.document);

// What both maps share. Their labels are placed again after each zoom.
function mapChart(box, points, marks, mostNames, file) {
  const axis = (values, pixels) => {
    const [low, high] = [Math.min(...values), Math.max(...values)], margin = ((high - low || 1) * 36) / (pixels - 72);
    return { visible: false, fixedrange: false, automargin: false, range: [low - margin, high + margin] };
  };
  const [xaxis, yaxis] = [axis(points.x, box.clientWidth), axis(points.y, box.clientHeight)];
  const relabel = (changes) => {
    if (!Object.keys(changes).some((name) => name.includes("axis"))) return;
    Plotly.relayout(box, { annotations: mapAnnotations(marks, mostNames, box.layout.xaxis.range, box.layout.yaxis.range, box) });
  };
  return {
    layout: {
      xaxis, yaxis, hovermode: "closest", margin: { l: 0, r: 0, t: 0, b: 0 },
      annotations: mapAnnotations(marks, mostNames, xaxis.range, yaxis.range, box),
      // On a touch screen, dragging must go on scrolling the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    },
    config: {
      displayModeBar: !isPrinting() && "hover", modeBarButtons: [["toImage", "zoomIn2d", "pan2d", "resetScale2d"]],
      doubleClick: "reset", toImageButtonOptions: { filename: file, scale: 3 },
    },
    listen: (handlers) => Object.entries({ relayout: relabel, ...handlers }).forEach(([name, handle]) => box.on(`plotly_${name}`, handle)),
  };
}

function heldRing() {
  const held = isPrinting() ? undefined : heldDocument(), { x, y } = DATA.documentMap;
  const ring = { type: "circle", xsizemode: "pixel", ysizemode: "pixel", x0: -8, x1: 8, y0: -8, y1: 8, line: { color: colours().ink, width: 2 } };
  return held ? [{ ...ring, xanchor: x[held.point], yanchor: y[held.point] }] : [];
}

function documentMap() {
  const map = DATA.documentMap, box = $("#document-map"), { accent, rule, ofTopic } = colours();
  const marks = map.clusters.filter(isPicked).map(({ topic, number, name, centre: [x, y] }) =>
    ({ number, name, x, y, radius: 5, isLabelled: Boolean(TOPICS[topic].label) }));
  const { layout, config, listen } = mapChart(box, map, marks, NAMES_AMONG_DOCUMENTS, "document_map");
  // A trace for each look draws far faster than a look for each point. The greyed points lie beneath.
  const byLook = new Map([[`${rule} circle`, []], [`${rule} circle-open`, []]]);
  MAPPED.forEach(({ cluster }, place) => {
    const color = !isPicked(cluster) ? rule : marks.length < CLUSTERS.length ? accent : ofTopic(cluster.topic);
    const look = `${color} ${cluster.isNegative ? "circle-open" : "circle"}`;
    (byLook.get(look) ?? byLook.set(look, []).get(look)).push(place);
  });
  const traces = [...byLook].filter(([, places]) => places.length).map(([look, places]) => {
    const [color, symbol] = look.split(" "), [x, y] = [map.x, map.y].map((values) => places.map((place) => values[MAPPED[place].point]));
    return {
      x, y, customdata: places, mode: "markers", marker: { color, symbol, size: map.x.length > 500 ? 6 : 9, opacity: 0.85 },
      hoverinfo: "text", hovertext: places.map((place) => plain(shortened(clusterTitle(MAPPED[place].cluster), 40))),
    };
  });
  const pointed = (event) => MAPPED[event.points[0].customdata];
  const drawn = () => listen({
    hover: (event) => view.document || showDocument(pointed(event)),
    click: (event) => go({ place: "maps", document: pointed(event).row }),
  });
  return { traces, layout: { ...layout, shapes: heldRing() }, config, drawn };
}

function showDocument(mapped) {
  const panel = $("#document"), { sources, texts } = DATA.documentMap;
  panel.ariaLive = view.document ? "polite" : "off";
  if (!mapped) return panel.replaceChildren(element("p", { className: "muted" }, "Point at a document to see it here, and click to hold it."));
  const { cluster, point, score } = mapped;
  panel.replaceChildren(
    element("p", {}, topicLink(cluster.topic, clusterTitle(cluster)), IS_SIGNED && ` (${cluster.isNegative ? "negative" : "positive"} pole)`),
    quotation({ source: sources[point], score, pieces: [texts[point]] }));
}

function showHeld() {
  showDocument(heldDocument());
  $("#release").ariaDisabled = String(!view.document); // a disabled button would drop the focus
  if ($("#document-map").layout) Plotly.relayout($("#document-map"), { shapes: heldRing() });
}

function stepThroughDocuments(step) {
  const picked = MAPPED.filter(({ cluster }) => isPicked(cluster)), place = picked.indexOf(heldDocument());
  const next = picked.at(place < 0 ? Math.min(step, 0) : (place + step) % picked.length);
  go({ place: "maps", document: next.row }, "stepping");
}

function startDocumentMap() {
  const release = () => view.document && go({ document: 0 });
  $("#highlight").append(new Option("All topics", ""), ...CLUSTERS.map((each) => new Option(shortened(clusterTitle(each), 50), clusterKey(each))));
  $("#highlight").onchange = (event) => go({ place: "maps", pick: event.target.value, document: 0 }, "picking");
  $("#previous").onclick = () => stepThroughDocuments(-1);
  $("#next").onclick = () => stepThroughDocuments(1);
  $("#release").onclick = release;
  addEventListener("keydown", (event) => event.key === "Escape" && view.place === "maps" && release());
  $(".map").after(numbers("the map of the documents", ["leading topic", "documents", "of the map"], () =>
    CLUSTERS.map((each) => [topicLink(each.topic, clusterTitle(each)), thousands(each.members.length), percent(each.members.length / MAPPED.length)])));
}

function topicMap() {
  const map = DATA.topicMap, box = $("#topic-map"), { edge, ofTopic } = colours();
  const largest = Math.max(...DATA.topics.map((topic) => topic.size)) || 1;
  const widest = Math.min(48, box.clientWidth / 12, 1500 / EVERY_TOPIC.length + 4);
  const sizes = DATA.topics.map(({ size }) => 4 + widest * Math.sqrt(size / largest));
  const marks = DATA.topics.map(({ number, name, label }, place) =>
    ({ number: String(number), isLink: true, name, x: map.x[place], y: map.y[place], radius: sizes[place] / 2, isLabelled: Boolean(label) }));
  marks.sort((a, b) => b.isLabelled - a.isLabelled || b.radius - a.radius);
  const { layout, config, listen } = mapChart(box, map, marks, Infinity, "topic_map");
  const along = (values) => map.links.flatMap(([one, other]) => [values[one], values[other], null]);
  const traces = [
    { x: along(map.x), y: along(map.y), mode: "lines", line: { color: edge, width: 2 }, opacity: 0.5, hoverinfo: "skip" },
    {
      x: map.x, y: map.y, mode: "markers", marker: { color: EVERY_TOPIC.map(ofTopic), size: sizes, line: { width: 0 } },
      hoverinfo: "text",
      hovertext: DATA.topics.map((topic) => `<b>${plain(shortened(titleOf(topic.number), 60))}</b><br>${plain(percent(topic.size))}`),
    },
  ];
  const drawn = () => listen({
    click: (event) => visit(`#topic-${EVERY_TOPIC[event.points[0].pointIndex]}`),
    clickannotation: (event) => visit(`#topic-${event.annotation.name}`),
  });
  return { traces, layout, config, drawn };
}

function startTopicMap() {
  chart($("#topic-map"), topicMap).after(numbers("the map of the topics", ["topic", "size", "closest", "cosine"], () =>
    DATA.topics.map(({ number, size, near: [[other, cosine]] }) => [topicLink(number), percent(size), String(other), cosine.toFixed(2)])));
}
