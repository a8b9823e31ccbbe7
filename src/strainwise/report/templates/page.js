// Draws each figure, and draws it again whenever its place gets another width.
const charts = [...document.querySelectorAll(".chart")];
// On a touch screen a swipe must scroll the page. The chart's own button turns zooming on.
const touch = matchMedia("(pointer: coarse)").matches;
// Plotly would otherwise offer a button that uploads the chart.
const config = { displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["select2d", "lasso2d"] };

for (const chart of charts) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const own = { title: undefined, width: chart.clientWidth, margin: { ...layout.margin, t: 26 } };
  Plotly.newPlot(chart, data, { ...layout, ...own, ...(touch && { dragmode: false }) }, config);
}
followZoom(charts.filter((chart) => chart.layout.meta?.signals));

function fit() {
  for (const chart of charts) {
    if (chart.clientWidth !== chart.layout.width) Plotly.relayout(chart, { width: chart.clientWidth });
  }
}
function onPaper(printing) {
  document.body.classList.toggle("paper", printing);
  fit();
}
new ResizeObserver(() => requestAnimationFrame(fit)).observe(document.body);
addEventListener("beforeprint", () => onPaper(true));
addEventListener("afterprint", () => onPaper(false));
