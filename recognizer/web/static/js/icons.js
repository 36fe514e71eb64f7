// The outlines of the icons, on a grid of 24. They are not files, so that they show when the server has gone.

export const OUTLINES = {
  close: "M6 6l12 12M18 6L6 18",
  delete: "M4.5 7h15M9.5 7V4h5v3M6.5 7l1 13h9l1-13",
  keyboard: "M3 6.5h18v11H3zM7 10.5h.1M10.3 10.5h.1M13.6 10.5h.1M17 10.5h.1M8 14h8",
  microphone: "M9 6a3 3 0 0 1 6 0v5a3 3 0 0 1-6 0zM5.5 11a6.5 6.5 0 0 0 13 0M12 17.5V21",
  move: "M3.5 12h11M10.5 7.5L15 12l-4.5 4.5M16 4.5h4v15h-4",
  play: "M8.5 6v12l10-6z",
  rename: "M4 20l1-4.5L16.5 4 20 7.5 8.5 19zM14 6.5l3.5 3.5",
  sliders: "M4 8h8M16 8h4M4 16h4M12 16h8M14 5.5v5M10 13.5v5",
  stop: "M7 7h10v10H7z",
  tick: "M5 12.5l4.5 4.5L19 7.5",
  upload: "M12 15V4M7.5 8.5L12 4l4.5 4.5M4.5 15v5h15v-5",
  warning: "M12 4l9 16H3zM12 10.5v3.5M12 17v.1",
};

export const SOLID = ["play", "stop"];
