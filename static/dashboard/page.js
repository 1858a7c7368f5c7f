// What every page does: local times, refreshing, forms that apply themselves, and shortcuts.

const clock = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short",
});
const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const offline = document.getElementById("offline");
const live = document.getElementById("live");
let refreshedAt = new Date();

function age(time) {
  const seconds = Math.max((Date.now() - time) / 1000, 0);
  const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
  return `${Math.floor(seconds / size)}${unit}`;
}

function showTimes() {
  for (const element of document.querySelectorAll("time[data-style]")) {
    const time = new Date(element.dateTime);
    if (Number.isNaN(time.getTime())) continue;
    const text = element.dataset.style === "age" ? age(time) : clock.format(time);
    if (element.textContent !== text) element.textContent = text;
  }
}

function showOffline(cause) {
  offline.textContent = `${cause} What you see is from ${clock.format(refreshedAt)}. This page keeps trying.`;
  offline.hidden = false;
  live.classList.add("dated");
}

showTimes();
setInterval(showTimes, 1000);

document.addEventListener("htmx:before:request", (event) => {
  if (document.hidden && event.target.id === "refresh") event.preventDefault();
});
document.addEventListener("visibilitychange", () => htmx.trigger("#refresh", "refresh"));
document.addEventListener("htmx:error", () => showOffline("Headroom does not answer."));
document.addEventListener("htmx:after:request", (event) => {
  const { raw: response } = event.detail.ctx.response;
  if (response.ok && !response.redirected) return;
  event.preventDefault();
  // The session has ended or the object is gone, and the page that says so takes this one's place.
  if (response.redirected || [403, 404].includes(response.status)) location.reload();
  else showOffline(`Headroom answers with an error (${response.status}).`);
});
document.addEventListener("htmx:after:swap", () => {
  refreshedAt = new Date();
  offline.hidden = true;
  showTimes();
});

// A menu applies itself, and has the focus again on the page that follows.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-autosubmit] select")) return;
  sessionStorage.setItem("focus", target.id);
  target.form.requestSubmit();
});
document.getElementById(sessionStorage.getItem("focus"))?.focus();
sessionStorage.removeItem("focus");

document.addEventListener("formdata", ({ target, formData }) => {
  if (!target.matches("[data-autosubmit]")) return;
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
}, true);

document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || event.target.matches("input, select, textarea")) return;
  event.preventDefault();
  search.focus();
});
