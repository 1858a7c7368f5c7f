// Draws the backtest of sizing advice: bursts absorbed against idle time, a point for each size.

import { CONFIG, baseLayout, colour, keepDrawn } from "./plotting.js";

function share({ idle, sizes }, name, values, tone, dash, marker) {
  return {
    mode: "lines+markers",
    name,
    x: idle,
    y: values,
    text: sizes,
    hovertemplate: "%{y:.0f}% with %{text}",
    line: { color: colour(tone), width: 2, dash },
    marker,
  };
}

// Each has a row of its own above the curve, and its label faces the middle.
function mark({ idle, sizes }, index, label, tone, height) {
  const x = idle[index];
  return {
    shape: { type: "line", layer: "below", x0: x, x1: x, y0: 0, y1: height + 4, line: { color: colour(tone), width: 1.5 } },
    annotation: {
      x, y: height, text: `${label}: ${sizes[index]}`, showarrow: false, borderpad: 3,
      xanchor: x > idle.at(-1) / 2 ? "right" : "left",
      font: { color: colour(tone), size: 12 },
    },
  };
}

keepDrawn(() => {
  const figure = document.querySelector("[data-curve]");
  if (!figure) return;
  const data = JSON.parse(figure.dataset.curve);
  const marks = [mark(data, data.recommended, "Recommended", "good", 120), mark(data, data.today, "Today", "text", 110)];
  const traces = [
    share(data, "Earlier bursts (fitted)", data.earlier, "accent", "solid", { size: 6 }),
    share(data, "Later bursts (scored)", data.later, "warn", "dot", { size: 9, symbol: "diamond-open" }),
  ];
  Plotly.react(figure.querySelector(".chart"), traces, {
    ...baseLayout(),
    xaxis: {
      title: { text: data.unit, standoff: 8 }, automargin: true, showgrid: false, showspikes: false, zeroline: false,
      linecolor: colour("line"), hoverformat: ",.3~r", exponentformat: "none",
    },
    yaxis: {
      range: [-5, 126], tickvals: [0, 25, 50, 75, 100], ticksuffix: "%",
      fixedrange: true, automargin: true, zeroline: false, gridcolor: colour("line"),
    },
    shapes: marks.map(({ shape }) => shape),
    annotations: marks.map(({ annotation }) => annotation),
  }, CONFIG);
});
