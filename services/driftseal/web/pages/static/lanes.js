// A lane's link is to its whole time. The pointer, or the arrow keys, narrow that to one cell.

const CELL_STEPS = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10 };
const LANE_STEPS = { ArrowUp: -1, ArrowDown: 1 };

function setUpLanes(lanes) {
  const cells = Number(lanes.dataset.cells);
  const links = all("a.cells", lanes);
  const wholes = new Map(links.map((link) => [link, link.href]));
  const tip = Object.assign(document.createElement("p"), { className: "tip", hidden: true });
  const cursor = Object.assign(document.createElement("div"), { className: "cursor", hidden: true });
  tip.ariaLive = "polite";
  lanes.append(cursor, tip);
  let current = cells;

  function aim(link, cell) {
    current = Math.max(0, Math.min(cells - 1, cell));
    const address = new URL(wholes.get(link));
    const start = Date.parse(address.searchParams.get("since"));
    const length = (Date.parse(address.searchParams.get("until")) - start) / cells;
    const edge = (at) => new Date(start + at * length).toISOString();
    address.searchParams.set("since", edge(current));
    address.searchParams.set("until", edge(current + 1));
    link.href = address;
    show(link, edge(current).slice(0, 16).replace("T", " "));
  }

  function show(link, time) {
    const box = link.getBoundingClientRect();
    const frame = lanes.getBoundingClientRect();
    const width = box.width / cells;
    const middle = box.left + (current + 0.5) * width;
    const under = document.elementsFromPoint(middle, box.top + box.height / 2);
    const says = under.find((each) => each.dataset.says)?.dataset.says ?? "no result";
    tip.textContent = `${time} UTC: ${says}`;
    tip.hidden = cursor.hidden = false;
    const room = frame.width - tip.offsetWidth;
    const left = Math.max(0, Math.min(room, middle - frame.left - tip.offsetWidth / 2));
    place(tip, { left, top: box.top - frame.top - tip.offsetHeight - 6 });
    const corner = { left: middle - width / 2 - frame.left - 1, top: box.top - frame.top - 1 };
    place(cursor, { ...corner, width, height: box.height });
  }

  function place(element, pixels) {
    for (const [side, value] of Object.entries(pixels)) element.style[side] = `${value}px`;
  }

  function leave(link) {
    link.href = wholes.get(link);
    tip.hidden = cursor.hidden = true;
  }

  function point(link, event) {
    const box = link.getBoundingClientRect();
    aim(link, Math.floor((cells * (event.clientX - box.left)) / box.width));
  }

  function move(link, event) {
    const neighbour = links[links.indexOf(link) + LANE_STEPS[event.key]];
    if (event.key in CELL_STEPS) {
      aim(link, current + CELL_STEPS[event.key]);
    } else if (neighbour) {
      neighbour.focus();
      aim(neighbour, current);
    } else {
      return;
    }
    event.preventDefault();
  }

  for (const link of links) {
    link.addEventListener("pointermove", (event) => point(link, event));
    link.addEventListener("pointerdown", (event) => point(link, event));
    link.addEventListener("keydown", (event) => event.altKey || move(link, event));
    link.addEventListener("blur", () => leave(link));
    // A finger leaves before its tap counts as a click.
    link.addEventListener("pointerleave", (event) => event.pointerType === "touch" || leave(link));
  }
}
