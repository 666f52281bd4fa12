// Keeps the reader's place when a link reloads the page with other options, and on the way back
// from a route. Without this, such a link leads to the top of its section.
"use strict";

/**
 * @typedef {object} Place
 * @property {number} top How far the page is scrolled.
 * @property {number} left How far the table of routes is.
 * @property {string[]} unfolded The ids of the open <details>.
 */

/** @returns {Place} */
function presentPlace() {
  return {
    top: scrollY,
    left: document.querySelector(".routes")?.scrollLeft ?? 0,
    unfolded: [...document.querySelectorAll("details[id][open]")].map((part) => part.id),
  };
}

/** @param {Place} place */
function returnTo({ top, left, unfolded }) {
  for (const id of unfolded) {
    document.getElementById(id)?.setAttribute("open", "");
  }
  document.querySelector(".routes")?.scrollTo(left, 0);
  scrollTo(0, top);
}

/** @param {{search: string}} address */
function routeOf({ search }) {
  return new URLSearchParams(search).get("route");
}

/**
 * The place at which the link's page should open, as JSON; null to leave that to the browser.
 * @param {HTMLAnchorElement} link
 */
function placeAfter(link) {
  const here = JSON.stringify(presentPlace());
  if (routeOf(link) === routeOf(location)) {
    return here;
  }
  if (!routeOf(location)) {
    sessionStorage.setItem("memtrack-overview", here);
  }
  return link.matches(".back") ? sessionStorage.getItem("memtrack-overview") : null;
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element && event.target.closest("main a, #refresh");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!(link instanceof HTMLAnchorElement) || opensElsewhere || link.search === location.search) {
    return;
  }
  const place = link.matches("[download], .elsewhere") ? null : placeAfter(link);
  if (place) {
    sessionStorage.setItem("memtrack-place", place);
    event.preventDefault();
    location.assign(link.search || "?");
  }
}

try {
  const place = sessionStorage.getItem("memtrack-place");
  sessionStorage.removeItem("memtrack-place");
  if (place) {
    returnTo(JSON.parse(place));
  }
  document.addEventListener("click", followLink);
} catch (refusal) {
  // A browser that blocks cookies blocks this storage too. The links work without it.
}
