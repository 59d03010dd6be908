// The chart is a grid of panels, each between markers, so that a scenario can redraw its own and leave the rest.

const PANELS = ["cost", "doomed", "latency", "large", "small", "memory", "kill", "start"];
const [WIDTH, HEIGHT, LABELS, BARS, ROW, TOP] = [440, 216, 150, 205, 21, 56];

export function emptyChart() {
  const [width, height] = [WIDTH * 2, TOP + (HEIGHT * PANELS.length) / 2];
  const slots = PANELS.map((name, index) => {
    const place = `translate(${20 + (index % 2) * WIDTH} ${TOP + Math.floor(index / 2) * HEIGHT})`;
    return `<g transform="${place}">\n<!-- ${name} -->\n<!-- /${name} -->\n</g>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img">
<title>Legato and its peers on a scripted model</title>
<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 }
.page { fill: #fff } .legato { fill: #0969da } .peer { fill: #8c959f } .floor { fill: #d0d7de }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .page { fill: #0d1117 } .legato { fill: #4493f8 } .peer { fill: #768390 } .floor { fill: #3d444d }
}
</style>
<rect class="page" width="${width}" height="${height}" rx="6"/>
<text x="20" y="30">The model is scripted. Shorter is better. Legato runs as it comes, and each peer at its best settings.</text>
${slots.join("\n")}
</svg>
`;
}

/** The scale is linear and starts at zero. A contestant that timed out has no bar. */
export function panel({ title, bars, show }) {
  const most = Math.max(...bars.map(({ value }) => value).filter(Number.isFinite)) || 1;
  const rows = bars.map(({ label, side, value }, index) => {
    const y = 24 + index * ROW;
    const length = Number.isFinite(value) ? Math.max(value > 0 ? 1 : 0, Math.round((value / most) * BARS)) : 0;
    const weight = side === "legato" ? ' class="strong"' : "";
    return (
      `<text${weight} x="${LABELS - 8}" y="${y + 12}" text-anchor="end">${label}</text>` +
      `<rect class="${side}" x="${LABELS}" y="${y}" width="${length}" height="15"/>` +
      `<text${weight} x="${LABELS + length + 6}" y="${y + 12}">${show(value)}</text>`
    );
  });
  return [`<text class="strong" y="12">${title}</text>`, ...rows].join("\n");
}
