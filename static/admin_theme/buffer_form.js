// A preview that could not be renewed says so.

const failed = document.getElementById("preview-failed");

function showFailure(hasFailed) {
  failed.hidden = !hasFailed;
  document.getElementById("preview").classList.toggle("dated", hasFailed);
}

document.addEventListener("htmx:error", () => showFailure(true));
document.addEventListener("htmx:after:request", (event) => {
  const { raw: response } = event.detail.ctx.response;
  const hasFailed = !response.ok || response.redirected;
  showFailure(hasFailed);
  if (hasFailed) event.preventDefault();
});
