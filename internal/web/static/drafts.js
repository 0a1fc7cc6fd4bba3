// Submits a decision without a reload, and shows the result in place of the buttons. Nothing moves, so the second
// click of a double-click cannot reach another draft's button, whatever the delay.
// Without this script, the form leads to a confirmation page that has no decision buttons.
document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".actions")) return;
  event.preventDefault();
  const { submitter } = event;
  // The buttons named "action" hide the property form.action.
  const path = form.getAttribute("action");
  const body = new URLSearchParams(new FormData(form, submitter));
  const notice = document.createElement("p");
  notice.className = "notice";
  notice.setAttribute("role", "status");
  notice.textContent = "Saving…";
  // The message may wrap. Growth moves later forms away from the pointer, never under it.
  form.style.minHeight = `${form.getBoundingClientRect().height}px`;
  form.replaceChildren(notice);

  try {
    await fetchAPI(path, { method: "POST", body });
    notice.textContent = submitter.dataset.result;
    if (path !== "/drafts") return;
    const counter = document.getElementById("draft-count");
    counter.textContent = (--counter.dataset.count).toLocaleString("en-US");
    if (submitter.value === "approve") await showDelivery(body, notice, submitter.dataset.result);
  } catch (error) {
    notice.setAttribute("role", "alert");
    notice.textContent = `${error.message} Reload the page.`;
  }
});

async function fetchAPI(path, options) {
  const response = await fetch(`/api${path}`, options);
  if (!response.ok) throw new Error((await response.json()).error);
  return response;
}

// Shows the delivery of the revision that body names in notice, until it no longer changes without the operator.
async function showDelivery(body, notice, confirmation) {
  const query = new URLSearchParams({ case: body.get("case"), revision: body.get("revision") });
  for (let delay = 100; ; delay = Math.min(2 * delay, 3000)) {
    const delivery = await (await fetchAPI(`/delivery?${query}`)).json();
    const text = `${confirmation} ${delivery.description}`;
    // The form never shrinks, which would move a later form toward the pointer.
    notice.parentNode.style.minHeight = `${notice.parentNode.getBoundingClientRect().height}px`;
    // Rewriting an unchanged text would make a screen reader repeat it.
    if (notice.firstChild.data !== text) notice.textContent = text;
    notice.dataset.state = delivery.state;
    if (["withdrawn", "failed", "held"].includes(delivery.state) && !notice.querySelector("a")) {
      const link = document.createElement("a");
      link.href = `/case?${new URLSearchParams({ id: body.get("case") })}`;
      link.textContent = "Open the case";
      notice.append(" ", link);
    }
    if (delivery.state !== "sending" && (!delivery.job || delivery.job.set_aside)) return;
    await new Promise((resolve) => setTimeout(resolve, delay));
  }
}
