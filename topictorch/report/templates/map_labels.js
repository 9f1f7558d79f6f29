// Labels for a map that never overprint. Lengths are in pixels, and a box is {x, y, width, height} about its centre.
const LABEL_HEIGHT = 16, LABEL_PADDING = 5, LONGEST_MOVE = 150;
const ruler = element("canvas").getContext("2d");
// Where a label may lie from its point, nearest first.
const MOVES = [[0, 0]];
for (let distance = 6; distance <= LONGEST_MOVE; distance += 6) {
  const count = 4 * Math.ceil(distance / 6);
  for (let i = 0; i < count; i++) MOVES.push([Math.sin, Math.cos].map((along) => Math.round(distance * along((2 * Math.PI * i) / count))));
}

const overlap = (a, b) => 2 * Math.abs(a.x - b.x) < a.width + b.width && 2 * Math.abs(a.y - b.y) < a.height + b.height;

// `marks` are {x, y, radius, number, name, isLabelled, isLink}, the most deserving first. A radius is kept clear.
// The user's labels are placed first, then every other number, and then the names that still have room.
function placeLabels(marks, mostNames, width, height) {
  const { fontFamily } = getComputedStyle(document.body);
  const sized = (text, weight = 400) => {
    ruler.font = `${weight} 11px ${fontFamily}`;
    return { text, weight, width: ruler.measureText(text).width + LABEL_PADDING, height: LABEL_HEIGHT };
  };
  const titled = ({ number, name, isLabelled }) => sized(shortened(`${number} · ${name}`, isLabelled ? 40 : 28), isLabelled ? 700 : 400);
  const discs = marks.map(({ x, y, radius }) => ({ x, y, width: 2 * radius, height: 2 * radius }));
  const labels = [];
  const isFree = (box, others) =>
    2 * Math.min(box.x, width - box.x) >= box.width && 2 * Math.min(box.y, height - box.y) >= box.height &&
    !others.some((other) => overlap(box, other));
  const place = (mark, label, obstacles) => {
    const reach = { ...mark, width: label.width + 2 * LONGEST_MOVE, height: label.height + 2 * LONGEST_MOVE };
    const others = [...obstacles, ...labels].filter((other) => overlap(reach, other));
    const box = { ...label, mark };
    const hasRoom = MOVES.some(([dx, dy]) => isFree(Object.assign(box, { x: mark.x + dx, y: mark.y + dy }), others));
    return hasRoom && labels.push(box);
  };
  // Names must leave room for everyone's number.
  let spare = (width * height) / 2 / LABEL_HEIGHT - marks.reduce((sum, mark) => sum + sized(mark.number).width, 0);
  for (const mark of marks) {
    const label = titled(mark), isNamed = mark.isLabelled && (spare -= label.width) > 0 && place(mark, label, discs);
    if (!isNamed && !place(mark, sized(mark.number), discs)) place(mark, sized(mark.number), []);
  }
  let names = 0;
  for (const label of labels.filter((each) => each.text === each.mark.number)) {
    const { x, y, radius } = label.mark, longer = titled(label.mark);
    const [across, down] = [longer.width, longer.height].map((length) => length / 2 + radius + 1);
    const others = [...discs, ...labels].filter((other) => other !== label);
    const sides = [[0, down], [across, 0], [0, -down], [across - 2 * radius, down], [-across, 0]];
    const box = sides.map(([dx, dy]) => ({ ...longer, x: x + dx, y: y + dy })).find((each) => isFree(each, others));
    if (box && names++ < mostNames) Object.assign(label, box);
  }
  return labels;
}

// Plotly's annotations for the `marks` within the ranges, whose x and y are the map's own.
function mapAnnotations(marks, mostNames, [left, right], [bottom, top], box) {
  const { ink, muted, paper } = colours(), [width, height] = [box.clientWidth, box.clientHeight];
  const inPixels = marks
    .map((mark) => ({ ...mark, at: mark, x: (width * (mark.x - left)) / (right - left), y: (height * (top - mark.y)) / (top - bottom) }))
    .filter(({ x, y }) => x >= 0 && x <= width && y >= 0 && y <= height);
  // The most deserving last, so that no other's line is drawn over it.
  return placeLabels(inPixels, mostNames, width, height).reverse().map(({ mark, text, weight, ...label }) => {
    const [dx, dy] = [label.x - mark.x, label.y - mark.y];
    const isApart = Math.hypot(Math.max(Math.abs(dx) - label.width / 2, 0), Math.max(Math.abs(dy) - label.height / 2, 0)) > mark.radius + 6;
    const line = { ax: dx, ay: dy, arrowhead: 0, arrowwidth: 0.8, arrowcolor: muted, standoff: mark.radius };
    return {
      x: mark.at.x, y: mark.at.y, text: plain(text), name: mark.number, captureevents: Boolean(mark.isLink),
      showarrow: isApart, ...(isApart ? line : { xshift: dx, yshift: -dy }), xanchor: "center", yanchor: "middle",
      font: { color: ink, weight }, bgcolor: `${paper}c0`, borderpad: 0, borderwidth: 0, height: LABEL_HEIGHT - 2,
    };
  });
}
