const axisTitle = (text) => ({ text, standoff: 4 });

function curveChart(panel) {
  const { accent, contrast, paper } = colours();
  const isScree = panel.ticks === null, at = panel.k.indexOf(panel.marked);
  const curve = {
    x: panel.k,
    y: panel.mean,
    mode: isScree && panel.k.length > 30 ? "lines" : "lines+markers",
    line: { color: accent, width: 1.5 },
    marker: { size: 5, color: panel.k.map((k) => (panel.out.includes(k) ? paper : accent)), line: { color: accent, width: 1 } },
    error_y: { array: panel.error, thickness: 1, width: isScree ? 0 : 2, color: accent },
    hovertemplate: "%{x}: %{y:.5~g}<extra></extra>",
  };
  const ring = {
    x: [panel.marked],
    y: [panel.mean[at]],
    mode: "markers",
    marker: { symbol: "circle-open", size: 12, color: contrast, line: { width: 2 } },
    hoverinfo: "skip",
  };
  const shading = { type: "rect", yref: "paper", y0: 0, y1: 1, fillcolor: contrast, opacity: 0.1, line: { width: 0 } };
  return {
    traces: at < 0 ? [curve] : [curve, ring],
    layout: {
      xaxis: { title: axisTitle(panel.x), ...(isScree ? {} : { type: "log", tickvals: panel.ticks, tickangle: 0 }) },
      yaxis: { title: axisTitle(panel.y), exponentformat: "none" },
      shapes: panel.band ? [{ ...shading, x0: panel.band[0], x1: panel.band[1] }] : [],
    },
  };
}

function priorsChart({ alphas, etas, values }) {
  const best = Math.min(...values.flat().filter((value) => value !== null));
  const excess = (value) => (value === null ? null : Math.log(Math.max(value / best - 1, 0.002)));
  const map = {
    type: "heatmap",
    x: etas.map(String),
    y: alphas.map(String),
    z: values.map((row) => row.map(excess)),
    text: values.map((row) => row.map((value) => (value === null ? "" : value.toFixed(value < 100 ? 1 : 0)))),
    texttemplate: "%{text}",
    colorscale: "Cividis",
    reversescale: true,
    showscale: false,
    hovertemplate: "alpha %{y}, eta %{x}: %{text}<extra></extra>",
  };
  const axis = (name) => ({ type: "category", title: axisTitle(name) });
  return { traces: [map], layout: { xaxis: axis("eta"), yaxis: axis("alpha") } };
}

function curveNumbers({ k, mean, error, x, y }) {
  const text = (value, digits) => String(Number(value.toPrecision(digits)));
  return numbers(`${y} by ${x}`, [x, y, "Standard error"], () => k.map((each, i) => [String(each), text(mean[i], 5), text(error[i], 2)]));
}

for (const [id, panel] of Object.entries(DATA.panels)) {
  document.getElementById(id).append(chart(element("div", { style: "height:200px" }), () => curveChart(panel)), curveNumbers(panel));
}
for (const priors of DATA.priors) {
  const box = element("div", { style: `height:${70 + 40 * priors.alphas.length}px` });
  $(`#priors-${priors.k}`).append(chart(box, () => priorsChart(priors)));
}

followAddress(TREE.settings, (changed) => {
  $$("figure").forEach((figure) => figure.classList.toggle("picked", figure.id === view.place));
  TREE.show(changed);
});
