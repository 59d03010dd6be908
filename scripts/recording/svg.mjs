const [CELL, LINE, MARGIN] = [8.4, 19, 16];
const COLOURS = { 31: "#ff7b72", 32: "#7ee787", 33: "#e3b341", 34: "#79c0ff", 35: "#d2a8ff", 36: "#56d4dd" };
// biome-ignore lint/suspicious/noControlCharactersInRegex: these are a terminal's style codes
const STYLE_CODE = /\x1b\[([\d;]*)m/;

/**
 * An SVG that plays `frames` in a loop. Each is a `screen` from `tmux capture-pane -e` and its `time`. A reader who has
 * turned animation off sees the frame at the index `still`.
 */
export function animatedSvg(frames, { end, still, columns, rows }) {
  const [width, height] = [Math.ceil(columns * CELL) + 2 * MARGIN, rows * LINE + 2 * MARGIN];
  const length = end - frames[0].time;
  // Most lines stay from one frame to the next, so each is drawn once and then referred to.
  const ids = new Map();
  const idOf = (line) => ids.get(line) ?? ids.set(line, `l${ids.size}`).get(line);
  const strip = frames.flatMap(({ screen }, frame) =>
    linesOf(screen).flatMap((line, row) =>
      line ? `<use href="#${idOf(line)}" y="${frame * height + MARGIN + (row + 1) * LINE - 5}"/>` : [],
    ),
  );
  const steps = frames.map(
    ({ time }, frame) =>
      `${((100 * (time - frames[0].time)) / length).toFixed(2)}%{transform:translateY(${-frame * height}px)}`,
  );
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<title>The terminal agent at work, on a scripted model</title>
<style>
text{font:14px ui-monospace,SFMono-Regular,Menlo,Consolas,"DejaVu Sans Mono",monospace;fill:#e6edf3;white-space:pre}
@keyframes play{${steps.join("")}}
g{transform:translateY(${-still * height}px)}
@media (prefers-reduced-motion:no-preference){g{animation:play ${length}ms step-end infinite}}
</style>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<defs>${[...ids].map(([line, id]) => `<text id="${id}" x="${MARGIN}">${line}</text>`).join("\n")}</defs>
<g>${strip.join("")}</g>
</svg>
`;
}

function linesOf(screen) {
  let style = {};
  return screen.split("\n").map((line) =>
    line
      .split(STYLE_CODE)
      .map((part, index) => {
        if (index % 2 === 0) return part && span(part, style);
        style = part.split(";").map(Number).reduce(restyled, style);
        return "";
      })
      .join(""),
  );
}

function restyled(style, code) {
  if (code === 0) return {};
  if (code === 1) return { ...style, "font-weight": "bold" };
  if (code === 2) return { ...style, "fill-opacity": 0.6 };
  return code in COLOURS || code === 39 ? { ...style, fill: COLOURS[code] } : style;
}

function span(text, style) {
  const attributes = Object.entries(style).map(([name, value]) => (value ? ` ${name}="${value}"` : ""));
  return `<tspan${attributes.join("")}>${text.replaceAll("&", "&amp;").replaceAll("<", "&lt;")}</tspan>`;
}
