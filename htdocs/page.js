// Conveniences only: the page works without them.
"use strict";

// The style sheet shows the controls that need a script.
document.documentElement.classList.add("scripted");

// An action that cannot be undone asks first.
document.addEventListener("submit", (event) => {
  const question = event.target instanceof HTMLElement && event.target.dataset.confirm;
  if (question && !confirm(question)) {
    event.preventDefault();
  }
});

// After Back, a field would still hold what was typed to leave the page.
addEventListener("pageshow", (event) => {
  for (const form of event.persisted ? document.forms : []) {
    form.reset();
  }
});

// A link into a folded part opens it.
function unfoldTarget() {
  document.getElementById(location.hash.slice(1))?.closest("details")?.setAttribute("open", "");
}

addEventListener("hashchange", unfoldTarget);
unfoldTarget();
