// Conveniences only: the page works without them.
"use strict";

// A choice in the view's form applies at once.
for (const select of document.querySelectorAll("form.view select")) {
  select.addEventListener("change", () => select.closest("form")?.requestSubmit());
}

// What the reader has opened or closed stays so when the page refreshes itself.
for (const details of document.querySelectorAll("details")) {
  const key = `memtrack.${details.id}`;
  if (details.id && sessionStorage.getItem(key)) {
    details.open = sessionStorage.getItem(key) === "true";
  }
  if (details.id) {
    details.addEventListener("toggle", () => sessionStorage.setItem(key, String(details.open)));
  }
}
