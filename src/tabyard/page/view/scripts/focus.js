// Describes the field that has the focus, or whose list or picker is open.

const MAX_OPTIONS = 2000;
const MAX_SUGGESTIONS = 100;
const MAX_SUGGESTED_LENGTH = 2000;
const PICKED = "input:is([type=date], [type=time], [type=datetime-local], [type=month], [type=week], [type=color])";
const MODES = { email: "email", number: "decimal", search: "search", tel: "tel", url: "url" };
const { attr, matches } = probe;
const short = (text) => (text ?? "").slice(0, 200);

function openField(focus, tapped) {
  // On a phone, a tap anywhere in such a field opens its picker.
  if (tapped && matches(focus, `${PICKED}:hover:not([readonly])`)) return focus;
  // A select with the other appearance is drawn by the page, so frames already show it.
  const isOpen = (each) => matches(each, `:is(select, ${PICKED}):open`) && getComputedStyle(each).appearance !== "base-select";
  return [focus, ...focus.getRootNode().querySelectorAll(":open")].find(isOpen);
}

function optionsOf(select) {
  return [...select.options]
    .filter((option) => !option.hidden && getComputedStyle(option).display !== "none")
    .slice(0, MAX_OPTIONS)
    .map((option) => ({
      label: short(option.label),
      index: option.index,
      group: short(option.closest("optgroup")?.label),
      disabled: option.matches(":disabled"),
      selected: option.selected,
    }));
}

function pickerOf(input) {
  const [min, max, step] = [input.min, input.max, input.step].map(short);
  return { type: input.type, min, max, step, required: input.required };
}

// As in Chrome, a suggestion's value or label must contain what has been typed.
function suggestionsOf(input) {
  const typed = input.value.trim().toLowerCase();
  return [...input.list.options]
    .filter(({ value, disabled }) => value && value.length <= MAX_SUGGESTED_LENGTH && !disabled)
    .filter(({ value, label }) => [value, label].some((text) => text.toLowerCase().includes(typed)))
    .slice(0, MAX_SUGGESTIONS)
    .map(({ value, label }) => ({ value, label: label === value ? "" : short(label) }));
}

function textFieldOf(element) {
  if (!probe.isTextField(element) || element.readOnly || matches(element, `${PICKED}, [type=range]`)) return null;
  const suggests = element instanceof HTMLInputElement && element.list;
  return { input_mode: element.inputMode.replace("none", "") || MODES[element.type] || "text", suggestions: suggests ? suggestionsOf(element) : [] };
}

// Of a tall field, only the line with the caret need be in view.
function boxOf(element) {
  const { left, top, right, bottom } = probe.rectOf(element);
  const caret = element.isContentEditable && getSelection().rangeCount ? getSelection().getRangeAt(0).getClientRects()[0] : null;
  return [left, caret?.top ?? top, right, caret?.bottom ?? bottom];
}

function main({ tapped, select }) {
  if (select) return probe.elementOf(select)?.isConnected ? optionsOf(probe.elementOf(select)) : [];
  const focus = probe.focused() ?? document.documentElement;
  const open = openField(focus, tapped);
  const element = open ?? focus;
  const { offsetLeft, offsetTop, scale, width, height } = visualViewport;
  return {
    id: probe.enter(element).id,
    box: boxOf(element),
    viewport: [offsetLeft, offsetTop, ...(scale === 1 ? [innerWidth, innerHeight] : [width, height])],
    isFrame: matches(element, "iframe, frame"),
    mayHide: probe.tagOf(element).includes("-") && !element.shadowRoot && attr(element, "tabindex") === null,
    isOpen: Boolean(open?.matches(":open")),
    options: open instanceof HTMLSelectElement ? optionsOf(open) : null,
    picker: open instanceof HTMLInputElement ? pickerOf(open) : null,
    value: open?.value,
    textField: textFieldOf(element),
  };
}
