export const STYLESHEET = `
:root { color-scheme: light dark;
  --page: #f6f6f4; --card: #fff; --well: #f7f7f8; --line: #e4e4e7; --text: #1c1c21; --soft: #63636e;
  --stream: #5558d9; --writing: #b9bbf2; --good: #15803d; --bad: #c62828; --warn: #a15c07; --wait: #eab040;
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, "DejaVu Sans Mono", monospace; }
@media (prefers-color-scheme: dark) { :root {
  --page: #101014; --card: #19191f; --well: #131318; --line: #2c2c35; --text: #ececf1; --soft: #9d9daa;
  --stream: #8b8df7; --writing: #45478a; --good: #4ac97e; --bad: #f87979; --warn: #eab040; } }
* { box-sizing: border-box; margin: 0; min-width: 0; }
body { background: var(--page); color: var(--text); font: 14px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
main { max-width: 1180px; margin: auto; padding: 36px 24px; display: grid; gap: 16px; }
code, pre, .id { font-family: var(--mono); font-size: .9em; }
a { color: inherit; white-space: nowrap; }
h1 { font-size: 24px; font-weight: 600; letter-spacing: -.01em; }
h2 { font-size: 17px; }
h3, .detail summary { font-size: 12px; font-weight: 600; color: var(--soft); }
.brand { color: var(--stream); font-weight: 700; letter-spacing: .1em; text-transform: uppercase; font-size: 12px; }
.note, footer, .legend, .axis, .gap, .ending { color: var(--soft); font-size: 12px; }
.good { --tone: var(--good); } .bad { --tone: var(--bad); } .warn { --tone: var(--warn); } .quiet { --tone: var(--soft); }
.pill, .banner { background: color-mix(in srgb, var(--tone) 11%, transparent); }
.pill { color: var(--tone); border-radius: 99px; padding: 1px 10px; font-size: 12px; font-weight: 600; }
.banner { border-radius: 8px; padding: 10px 14px; } .banner strong { color: var(--tone); }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(150px, 1fr)); gap: 12px; }
.figures > div, section { background: var(--card); border: 1px solid var(--line); border-radius: 12px; }
.figures > div { padding: 12px 16px; } .figures dt, .facts dt { color: var(--soft); }
.figures dd:not(.note) { font-size: 24px; font-weight: 600; font-variant-numeric: tabular-nums; }
.legend { display: flex; flex-wrap: wrap; gap: 4px 18px; padding: 0; list-style: none; }
.legend li::before { content: ""; display: inline-block; width: 14px; height: 9px; margin-right: 6px; border-radius: 2px; background: var(--fill); }
.streaming { --fill: var(--stream); } .writing { --fill: var(--writing); } .waiting { --fill: var(--wait); }
.running { --fill: var(--tone, var(--good)); } .cut { --fill: var(--bad); } .legend .cut::before { width: 2px; }
section { overflow: hidden; } section > .banner, blockquote { margin: 0 20px 14px; }
.title { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 10px; padding: 16px 20px 10px; }
blockquote { border-left: 3px solid var(--line); padding-left: 12px; white-space: pre-wrap; max-height: 12em; overflow: auto; }
.row { display: grid; grid-template-columns: minmax(0, 5fr) minmax(0, 6fr) 64px 84px; gap: 0 14px; padding: 0 20px; }
.row > div { padding: 6px 0; }
.axis { border-top: 1px solid var(--line); background: var(--well); } .axis > div { display: flex; justify-content: space-between; }
.round { border-top: 1px solid var(--line); } .round .ending { color: var(--bad); }
.figure { white-space: nowrap; text-align: right; padding-top: 11px; font-size: 12px; font-variant-numeric: tabular-nums; color: var(--soft); }
.axis .figure { padding-top: 6px; } .round .figure { color: var(--text); }
svg { width: 100%; height: 0; min-height: 100%; } rect { fill: var(--fill); }
.band { fill: var(--stream); opacity: .08; } line { stroke: var(--bad); stroke-width: 1.5; stroke-dasharray: 4 3; }
summary { cursor: pointer; } summary.row:hover, details[open] > summary.row, :target > summary { background: var(--well); }
summary:focus-visible { outline: 2px solid var(--stream); outline-offset: -2px; }
.row > .call { position: relative; padding-left: 18px; min-height: 42px; }
.call::before { content: ""; position: absolute; left: 2px; top: 13px; border: 4px solid transparent; border-left: 6px solid var(--soft); }
details[open] > summary > .call::before { transform: translate(-2px, 3px) rotate(90deg); }
.id { color: var(--tone); font-weight: 700; } .call .ending { color: var(--tone); }
.detail { display: grid; gap: 8px; padding: 4px 20px 16px 38px; background: var(--well); }
pre { white-space: pre-wrap; max-height: 32em; overflow: auto; padding: 8px 12px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; tab-size: 4; }
.diff pre { padding: 6px 0; margin-top: 4px; } .diff span { display: block; padding: 0 12px; }
.added { background: color-mix(in srgb, var(--good) 13%, transparent); }
.removed { background: color-mix(in srgb, var(--bad) 13%, transparent); } .hunk { color: var(--soft); }
.event, .gap { padding: 7px 20px; border-top: 1px solid var(--line); } .gap { text-align: center; }
.event { font-size: 13px; box-shadow: inset 3px 0 var(--wait); } .crash { box-shadow: inset 3px 0 var(--bad); }
.facts { display: grid; grid-template-columns: max-content 1fr; gap: 4px 20px; padding: 14px 20px; border-top: 1px solid var(--line); }
.facts p { white-space: pre-wrap; }
@media (max-width: 720px) {
  main { padding: 20px 10px; } .row { grid-template-columns: minmax(0, 1fr) 52px 80px; gap: 0 8px; }
  .row > :first-child { grid-column: 1 / -1; } svg { min-height: 36px; } .facts { grid-template-columns: 1fr; } }
`;
