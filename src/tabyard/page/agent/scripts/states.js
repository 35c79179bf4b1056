// What state a control is in.

function isDisabled(element) {
  if (matches(element, ":disabled")) return true;
  return [...upFrom(element)].some((above) => attr(above, "aria-disabled") === "true");
}

// What a combobox may hold besides its value.
const POPUP = "[role=listbox], [role=menu], [role=tree], [role=grid], [role=dialog]";

function valueOf(element, role) {
  if (element instanceof HTMLSelectElement) return [...element.selectedOptions].map((option) => option.label).join(", ");
  if (element instanceof HTMLInputElement && element.type === "file") return [...element.files].map((file) => file.name).join(", ");
  if (!FIELD_ROLES.has(role) || role === "listbox") return null;
  if (element.isContentEditable && !matches(element, "input, textarea")) return linesOf(element).replaceAll("\u00a0", " ");
  return typedValueOf(element) ?? attr(element, "aria-valuetext") ?? attr(element, "aria-valuenow") ?? textIn(element, { without: POPUP });
}

function checkedOf(element) {
  if (matches(element, "input:is([type=checkbox i], [type=radio i])")) return element.indeterminate ? "mixed" : element.checked;
  return { true: true, false: false, mixed: "mixed" }[attr(element, "aria-checked")];
}
