// Zoom and search for flame graphs, which without this are still pictures with tooltips.
"use strict";

/**
 * @typedef {object} FlameBox
 * @property {Element} element
 * @property {number} left In percent of the whole graph, as is `width`.
 * @property {number} width
 * @property {number} top
 * @property {string} text Its function and its file or module, in lower case.
 */

/**
 * @param {Element} element
 * @returns {FlameBox}
 */
function readFlameBox(element) {
  const [left, width, top] = ["x", "width", "y"].map((name) =>
    parseFloat(element.getAttribute(name) ?? ""),
  );
  const [name, , origin] = (element.querySelector("title")?.textContent ?? "").split("\n");
  return { element, left, width, top, text: `${name}\n${origin}`.toLowerCase() };
}

/**
 * Whether `inner` lies within the span of `outer`. Middles are safe from rounding; edges are not.
 * @param {FlameBox} outer
 * @param {FlameBox} inner
 */
function flameSpans(outer, inner) {
  const middle = inner.left + inner.width / 2;
  return inner.top >= outer.top && middle > outer.left && middle < outer.left + outer.width;
}

/**
 * @param {FlameBox[]} boxes
 * @param {FlameBox} focus
 */
function zoomFlame(boxes, focus) {
  const scale = 100 / focus.width;
  for (const box of boxes) {
    const isCaller = box !== focus && flameSpans(box, focus);
    box.element.classList.toggle("caller", isCaller);
    box.element.classList.toggle("outside", !isCaller && !flameSpans(focus, box));
    box.element.setAttribute("x", `${isCaller ? 0 : (box.left - focus.left) * scale}%`);
    box.element.setAttribute("width", `${isCaller ? 100 : box.width * scale}%`);
  }
}

/**
 * Marks the boxes that contain `text`, and returns the share of the bytes below them.
 * @param {FlameBox[]} boxes Callers before the functions that they call.
 * @param {string} text
 */
function searchFlame(boxes, text) {
  /** @type {FlameBox[]} */
  const outermost = [];
  for (const box of boxes) {
    const matches = text !== "" && box.top > 0 && box.text.includes(text.toLowerCase());
    box.element.classList.toggle("match", matches);
    if (matches && !outermost.some((outer) => flameSpans(outer, box))) {
      outermost.push(box);
    }
  }
  return outermost.reduce((percent, box) => percent + box.width, 0);
}

for (const figure of document.querySelectorAll(".flame")) {
  const boxes = [...figure.querySelectorAll("svg svg")].map(readFlameBox);
  const search = figure.querySelector("input");
  figure.querySelector("figcaption")?.removeAttribute("hidden");
  figure.querySelector("button")?.addEventListener("click", () => zoomFlame(boxes, boxes[0]));
  for (const box of boxes) {
    box.element.addEventListener("click", () => zoomFlame(boxes, box));
  }
  search?.addEventListener("input", () => {
    const percent = searchFlame(boxes, search.value);
    const result = search.value ? `${percent.toFixed(1)} % of the bytes match.` : "";
    figure.querySelector("output")?.replaceChildren(result);
  });
}
