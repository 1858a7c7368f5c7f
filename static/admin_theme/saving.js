// A form is sent once, and only while the session holds. Leaving it asks first. So nothing typed is lost.

const unsent = document.getElementById("unsent");
let isSending = false;
let isChecked = false;
// A form that came back with an error holds what was typed, too.
let isEdited = Boolean(document.querySelector("#main > .stack:has(#buffer-form) > [role=alert]:not([hidden])"));

// Signing in again renews the token, so it is taken from a page of the present session.
async function currentToken() {
  const response = await fetch(document.body.querySelector("[data-tokens]").href).catch(() => null);
  if (!response?.ok || response.redirected) return null;
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return page.querySelector("[name=csrfmiddlewaretoken]").value;
}

document.getElementById("main").addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post" || isChecked) return;
  event.preventDefault();
  if (isSending) return;
  isSending = true;
  const token = await currentToken();
  isSending = unsent.hidden = Boolean(token);
  if (!token) return unsent.scrollIntoView();
  form.elements.csrfmiddlewaretoken.value = token;
  isChecked = true;
  form.requestSubmit(submitter);
  isChecked = false;
});

document.getElementById("main").addEventListener("input", ({ target }) => {
  isEdited ||= target.form?.method === "post" && target.type !== "checkbox";
});
addEventListener("beforeunload", (event) => {
  if (isEdited && !isSending) event.preventDefault();
});

addEventListener("pageshow", () => (isSending = false));
