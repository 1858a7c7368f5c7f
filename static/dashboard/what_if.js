// The form always ends in an empty row, and leaves what is empty out of the address.

const form = document.getElementById("question");

form?.addEventListener("input", ({ target }) => {
  const row = target.closest(".scale");
  if (!row || row.nextElementSibling.matches(".scale")) return;
  const next = row.cloneNode(true);
  for (const input of next.children) input.value = "";
  row.after(next);
});

form?.addEventListener("formdata", ({ formData }) => {
  const replicas = formData.getAll("replicas");
  const rows = formData.getAll("workload").map((workload, index) => [workload, replicas[index]]);
  formData.delete("workload");
  formData.delete("replicas");
  for (const [workload, count] of rows.filter((row) => row.some(Boolean))) {
    formData.append("workload", workload);
    formData.append("replicas", count);
  }
  if (!formData.get("without_nodes")) formData.delete("without_nodes");
});
