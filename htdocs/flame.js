// Zoom, search and keys for flame graphs, which without this are still pictures with tooltips.
"use strict";

/**
 * @typedef {object} FlameBox
 * @property {Element} element
 * @property {number} left In percent of the whole graph, as is `width`.
 * @property {number} width
 * @property {number} top
 * @property {string} title Its function, its amount and its origin, a line each.
 * @property {string} path The functions that lead to it, by which it is found after a refresh.
 * @property {FlameBox | undefined} caller
 */

/**
 * @typedef {object} Flame
 * @property {Element} figure
 * @property {FlameBox[]} boxes Each is followed by all that it calls.
 * @property {FlameBox} zoomed
 * @property {FlameBox} chosen
 */

/** @type {WeakMap<Element, Flame>} */
const flames = new WeakMap();

/** @param {Element} figure */
function readFlameBoxes(figure) {
  /** @type {FlameBox[]} */
  const boxes = [];
  for (const element of figure.querySelectorAll("svg svg")) {
    const [left, width, top] = ["x", "width", "y"].map((name) =>
      parseFloat(element.getAttribute(name) ?? ""),
    );
    /** @type {FlameBox | undefined} */
    let caller = boxes[boxes.length - 1];
    while (caller && caller.top >= top) {
      caller = caller.caller;
    }
    const title = element.querySelector("title")?.textContent ?? "";
    const path = `${caller?.path}\n${title.split("\n")[0]}`;
    boxes.push({ element, left, width, top, title, path, caller });
  }
  return boxes;
}

/**
 * @param {FlameBox | undefined} box
 * @returns {FlameBox[]} The box and its callers.
 */
function flameStack(box) {
  return box ? [box, ...flameStack(box.caller)] : [];
}

/** @param {Flame} flame */
function drawFlame({ figure, boxes, zoomed, chosen }) {
  const scale = 100 / zoomed.width;
  const callers = flameStack(zoomed.caller);
  for (const box of boxes) {
    const isCaller = callers.includes(box);
    box.element.classList.toggle("caller", isCaller);
    box.element.classList.toggle("outside", !isCaller && !flameStack(box).includes(zoomed));
    box.element.classList.toggle("chosen", box === chosen);
    box.element.setAttribute("x", `${isCaller ? 0 : (box.left - zoomed.left) * scale}%`);
    box.element.setAttribute("width", `${isCaller ? 100 : box.width * scale}%`);
  }
  figure.querySelector(".readout")?.replaceChildren(chosen.title.trim().split("\n").join(" · "));
}

/** @param {Flame} flame */
function searchFlame({ figure, boxes }) {
  const text = figure.querySelector("input")?.value.trim().toLowerCase() ?? "";
  /** @param {string} words */
  const hasText = (words) => text !== "" && words.toLowerCase().includes(text);
  let percent = 0;
  for (const box of boxes) {
    const [name, , origin] = box.title.split("\n");
    const matches = box.top > 0 && hasText(`${name}\n${origin}`);
    box.element.classList.toggle("match", matches);
    box.element.classList.toggle("holds", hasText(box.element.querySelector("desc")?.textContent ?? ""));
    if (matches && !flameStack(box.caller).some((outer) => outer.element.matches(".match"))) {
      percent += box.width;
    }
  }
  const narrow = figure.querySelector(".holds") ? " Dashed boxes call more, too small to draw." : "";
  figure.querySelector("output")?.replaceChildren(text && `${percent.toFixed(1)} % matches.${narrow}`);
}

/**
 * The box to which an arrow key leads.
 * @param {Flame} flame
 * @param {string} key
 */
function flameNeighbour({ boxes, chosen }, key) {
  const shown = boxes.filter((box) => !box.element.matches(".outside"));
  const row = shown.filter((box) => box.top === chosen.top);
  return {
    ArrowUp: chosen.caller,
    ArrowDown: shown.filter((box) => box.caller === chosen).sort((a, b) => b.width - a.width)[0],
    ArrowLeft: row[row.indexOf(chosen) - 1],
    ArrowRight: row[row.indexOf(chosen) + 1],
  }[key];
}

/**
 * @param {"click" | "input" | "keydown"} type
 * @param {string} selector
 * @param {(flame: Flame, target: Element, event: Event) => void} change
 */
function onFlame(type, selector, change) {
  document.addEventListener(type, (event) => {
    const target = event.target instanceof Element ? event.target.closest(`.flame ${selector}`) : null;
    const flame = target && flames.get(target.closest(".flame") ?? target);
    if (flame) {
      change(flame, target, event);
      drawFlame(flame);
    }
  });
}

onFlame("input", "input", searchFlame);
onFlame("click", "button", (flame) => {
  flame.zoomed = flame.chosen = flame.boxes[0];
});
onFlame("click", "svg svg", (flame, target) => {
  flame.zoomed = flame.chosen = flame.boxes.find((box) => box.element === target) ?? flame.chosen;
});
onFlame("keydown", ".graph", (flame, _, event) => {
  const key = event instanceof KeyboardEvent && !event.altKey ? event.key : "";
  if (key === "Enter" || key === "Escape") {
    flame.zoomed = key === "Enter" ? flame.chosen : flame.boxes[0];
  } else if (key.startsWith("Arrow")) {
    flame.chosen = flameNeighbour(flame, key) ?? flame.chosen;
    flame.chosen.element.scrollIntoView({ block: "nearest" });
    event.preventDefault();
  }
});

// A refresh brings new boxes, among which the reader keeps their place.
function openFlames() {
  for (const figure of document.querySelectorAll(".flame")) {
    const boxes = readFlameBoxes(figure);
    const before = flames.get(figure);
    const [zoomed, chosen] = [before?.zoomed, before?.chosen].map(
      (old) => boxes.find((box) => box.path === old?.path) ?? boxes[0],
    );
    const flame = { figure, boxes, zoomed, chosen };
    flames.set(figure, flame);
    drawFlame(flame);
    searchFlame(flame);
  }
}

document.addEventListener("refreshed", openFlames);
openFlames();
