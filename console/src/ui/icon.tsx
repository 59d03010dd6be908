import logo from "../../icon.svg";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  new: "M12 5v14M5 12h14",
  sessions: "M4 6h10M8 12h12M6 18h9",
  approvals: "M3 13l3-8h12l3 8v6H3zM3 13h5l1.5 3h5l1.5-3h5",
  blame: "M4 10.5a6.5 6.5 0 1 0 13 0a6.5 6.5 0 1 0-13 0M15.5 15.5L20 20",
  usage: "M5 20v-7M12 20V4M19 20V9",
  audit: "M12 3l8 3v6c0 4.5-3.5 7.5-8 9c-4.5-1.5-8-4.5-8-9V6zM9 12l2 2l4-4",
  catalogue: "M12 3l8 4.5v9L12 21l-8-4.5v-9zM4 7.5l8 4.5l8-4.5M12 12v9",
  stops: "M8 3h8l5 5v8l-5 5H8l-5-5V8zM8.5 12h7",
  keys: "M3 16a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0-9 0M11 12.5L20 4M16.5 7.5l3 3",
  connections: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  system: `${RING}M12 3v18M12 8h8M12 12h9M12 16h8`,
  light: "M8 12a4 4 0 1 0 8 0a4 4 0 1 0-8 0M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1 1M18 18l1 1M5 19l1-1M18 6l1-1",
  dark: "M20 14.5A8.5 8.5 0 1 1 9.5 4A7 7 0 0 0 20 14.5",
  keyboard: "M3 6h18v12H3zM7 10h.01M12 10h.01M17 10h.01M8 14h8",
  leave: "M10 4H5v16h5M10 12h10M16 8l4 4l-4 4",
  close: "M6 6l12 12M18 6L6 18",
  ring: RING,
  check: "M5 12.5l4.5 4.5L19 7.5",
  alert: `${RING}M12 7.5v5.5M12 16.5h.01`,
  info: `${RING}M12 11v5.5M12 7.5h.01`,
  clock: `${RING}M12 7v5l3 2`,
  skip: "M6 12h12",
  undo: "M8 4L4 8l4 4M4 8h10a6 6 0 0 1 0 12H9",
  cut: "M3 6a3 3 0 1 0 6 0a3 3 0 1 0-6 0M3 18a3 3 0 1 0 6 0a3 3 0 1 0-6 0M8.5 8L21 18M8.5 16L21 6",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

export function Brand() {
  return (
    <p class="brand">
      <img src={logo} alt="" width="26" height="26" />
      Legato
    </p>
  );
}
