// Lists what is wrong with the layout of the page in each frame.
const box = (element) => element.getBoundingClientRect();
const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

function faultsOf(figure) {
  const all = (selector) => [...figure.querySelectorAll(selector)];
  const frame = box(figure.querySelector("svg"));
  const ticks = all("svg text").map(box);
  const inside = (a) => a.left >= frame.left && a.right <= frame.right && a.top >= frame.top;
  const checks = {
    "too small": frame.width < 280 || ticks.some((tick) => tick.height < 10),
    "too few ticks": ticks.length < 4,
    "text overlaps": ticks.some((a, i) => ticks.slice(0, i).some((b) => overlap(a, b))),
    "text is cut off": !ticks.every(inside),
    "no marks": all("path[clip-path]:not([style*='#e7e9ed'])").every((m) => !overlap(box(m), frame)),
  };
  const title = figure.querySelector("b").textContent;
  return Object.keys(checks).filter((name) => checks[name]).map((name) => `${title}: ${name}`);
}

onload = () => {
  const results = {};
  for (const frame of document.querySelectorAll("iframe")) {
    const page = frame.contentDocument;
    const figures = [...page.querySelectorAll("figure")];
    results[frame.id] = {
      width: page.documentElement.scrollWidth,
      figures: figures.length,
      columns: new Set(figures.map((figure) => box(figure).left)).size,
      faults: figures.flatMap(faultsOf),
    };
  }
  document.body.textContent = encodeURIComponent(JSON.stringify(results));
};
