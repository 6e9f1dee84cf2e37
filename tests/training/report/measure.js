// Lists what is wrong with the layout of the page in each frame.
const box = (element) => element.getBoundingClientRect();
const middle = (start, end) => (start + end) / 2;
const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

function faultsOf(figure) {
  const all = (selector) => [...figure.querySelectorAll(selector)];
  const across = all(".across span").map(box);
  const up = all(".up span span").map(box);
  const grid = all("line.grid").map(box);
  const plot = box(figure.querySelector("svg"));
  const texts = [...across, ...up, ...all(".label, figcaption, p").map(box)];
  const offsets = [
    ...across.map((label, i) => middle(label.left, label.right) - middle(grid[i].left, grid[i].right)),
    ...up.map((label, i) => middle(label.top, label.bottom) - grid[across.length + i].top),
  ];
  const checks = {
    "too small": plot.width < 170 || plot.height < 150,
    "too few ticks": across.length < 2 || up.length < 2,
    "text overlaps": texts.some((a, i) => texts.slice(0, i).some((b) => overlap(a, b))),
    "a label is off its line": offsets.some((offset) => Math.abs(offset) > 2),
    "no rows": !overlap(box(figure.querySelector(".dots")), plot),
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
