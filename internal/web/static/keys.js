// Keyboard shortcuts. Every page works without them.
document.addEventListener("keydown", (event) => {
  // The search box is a textarea, in which Enter would start a new line. Shift+Enter still does.
  if (event.target.id === "search" && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select, textarea")) return;
  if (event.key === "/") {
    event.preventDefault();
    const search = document.getElementById("search");
    if (search) search.focus();
    else location.assign("/cases#search");
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll("[data-row]")];
    rows[Math.max(rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1), 0)]?.focus();
  }
});
