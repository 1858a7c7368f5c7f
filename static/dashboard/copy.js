// A button with data-copies copies the text of the element with that id.

document.addEventListener("click", async ({ target }) => {
  const source = document.getElementById(target.dataset.copies);
  if (!source) return;
  getSelection().selectAllChildren(source); // Over plain HTTP there is no clipboard, and this is all.
  await navigator.clipboard?.writeText(source.textContent);
});
