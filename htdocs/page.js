// Conveniences only: the page works without them.
"use strict";

// A choice in the view's form applies at once.
for (const select of document.querySelectorAll("form.view select")) {
  select.addEventListener("change", () => select.closest("form")?.requestSubmit());
}

// An action that cannot be undone asks first.
for (const form of document.querySelectorAll("form[data-confirm]")) {
  form.addEventListener("submit", (event) => {
    if (!confirm(form.getAttribute("data-confirm") ?? "")) {
      event.preventDefault();
    }
  });
}

// A finding that the reader has opened stays open when the page refreshes itself.
for (const details of document.querySelectorAll(".findings details")) {
  const key = `memtrack.${details.id}`;
  details.toggleAttribute("open", sessionStorage.getItem(key) === "true");
  details.addEventListener("toggle", () => {
    sessionStorage.setItem(key, String(details.hasAttribute("open")));
  });
}
