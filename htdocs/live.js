// Refreshes the page in place. A reload would wipe what the reader has typed, opened or selected.
"use strict";

/**
 * Gives `element` the attributes of `model`. Whether it is folded is the reader's choice.
 * @param {Element} element
 * @param {Element} model
 */
function copyAttributes(element, model) {
  for (const name of new Set([...element.getAttributeNames(), ...model.getAttributeNames()])) {
    const value = model.getAttribute(name);
    if (name === "open" || value === element.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value);
    }
  }
}

/**
 * Nodes with the same identity stand for the same thing on the old page and on the new.
 * @param {Node} node
 */
function identity(node) {
  return node instanceof Element ? `${node.nodeName}#${node.id}` : node.nodeName;
}

/**
 * Makes `node` like `model` with few changes, taking from `model` the nodes that it lacks.
 * @param {Node} node
 * @param {Node} model
 */
function updateNode(node, model) {
  if (node instanceof Element && model instanceof Element) {
    copyAttributes(node, model);
  } else if (node.nodeValue !== model.nodeValue) {
    node.nodeValue = model.nodeValue;
  }
  /** @type {Map<string, ChildNode[]>} */
  const unused = new Map([...node.childNodes].map((child) => [identity(child), []]));
  for (const child of [...node.childNodes].reverse()) {
    unused.get(identity(child))?.push(child);
  }
  const children = [...model.childNodes].map((wanted) => {
    const child = unused.get(identity(wanted))?.pop();
    if (child) {
      updateNode(child, wanted);
    }
    return child ?? wanted;
  });
  for (const child of [...unused.values()].flat()) {
    child.remove();
  }
  arrangeChildren(node, children);
}

/**
 * Moving a node takes the focus from it, so the others move around the one that has it.
 * @param {Node} parent
 * @param {ChildNode[]} children
 */
function arrangeChildren(parent, children) {
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || child.contains(document.activeElement)) {
      next = child.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

// A request that has no answer is reported early, but given up late, so that a server which is
// only slow still gets to answer.
const LATE_SECONDS = 5;
const LOST_SECONDS = 60;

/** @param {"stale" | "gone"} id */
function showBanner(id) {
  document.getElementById(id)?.removeAttribute("hidden");
}

function stopForGoneRoute() {
  document.getElementById("stale")?.setAttribute("hidden", "");
  document.querySelector("main")?.removeAttribute("data-refresh");
  showBanner("gone");
}

/** @param {AbortSignal} signal */
async function refresh(signal) {
  const response = await fetch(location.href, { headers: { Accept: "text/html" }, signal });
  if (response.status === 404 && new URLSearchParams(location.search).has("route")) {
    stopForGoneRoute();
    return;
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok || !page.querySelector("main")) {
    throw new Error(response.statusText);
  }
  document.title = page.title;
  updateNode(document.body, page.body);
  document.dispatchEvent(new Event("refreshed"));
}

// The server says on each page whether, and when, to ask again.
function refreshSeconds() {
  return Math.min(Number(document.querySelector("main")?.dataset.refresh ?? 0), 86400);
}

async function keepRefreshing() {
  while (refreshSeconds()) {
    await new Promise((resolve) => setTimeout(resolve, refreshSeconds() * 1000));
    if (!document.hidden) {
      const request = new AbortController();
      const timers = [
        setTimeout(() => showBanner("stale"), LATE_SECONDS * 1000),
        setTimeout(() => request.abort(), LOST_SECONDS * 1000),
      ];
      await refresh(request.signal).catch(() => showBanner("stale"));
      timers.forEach((timer) => clearTimeout(timer));
    }
  }
}

if (refreshSeconds()) {
  // Stopping a page that has loaded cancels its Refresh header, which is for those without script.
  addEventListener("load", () => setTimeout(() => window.stop()));
  keepRefreshing();
}
