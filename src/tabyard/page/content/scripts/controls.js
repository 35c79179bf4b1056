// What fields, icons, pictures and formulas show, as text.

const MAX_LABEL = 200;
const FORMULAS = "math, mjx-container, .katex, .MathJax, .mwe-math-element";

const tickOf = (checked, round) => (round ? (checked ? "(x)" : "( )") : checked === "mixed" ? "[-]" : checked ? "[x]" : "[ ]");
const isTickBox = (element) => element instanceof HTMLInputElement && /^(checkbox|radio)$/.test(element.type);

// Undefined for an element that is not a field.
function fieldText(element) {
  if (isTickBox(element)) return tickOf(element.indeterminate ? "mixed" : element.checked, element.type === "radio");
  if (element instanceof HTMLSelectElement) return choicesOf(element);
  if (element instanceof HTMLProgressElement) return element.position < 0 ? "" : `${Math.round(element.position * 100)}%`;
  if (element instanceof HTMLMeterElement) return `${element.value}/${element.max}`;
  if (!(element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement)) return undefined;
  if (element.type === "file") return [...element.files].map((file) => file.name).join(", ");
  if (element.type === "image") return element.alt;
  if (element.value) return isSecret(element) ? "••••••••" : element.value;
  return element.placeholder || ({ submit: "Submit", reset: "Reset" }[element.type] ?? "");
}

function choicesOf(select) {
  if (!select.multiple && select.size <= 1) return select.selectedOptions[0]?.label ?? "";
  return [...select.options].filter((option) => !option.hidden).map((option) => `${tickOf(option.selected)} ${option.label}`).join(", ");
}

// The state of a control that the page draws itself.
function drawnState(element, role) {
  if (/^(checkbox|switch|radio|menuitemcheckbox|menuitemradio)$/.test(role) && !query(element, "input")) {
    const checked = attr(element, "aria-checked");
    return tickOf(checked === "mixed" ? checked : checked === "true", role.endsWith("radio"));
  }
  const isGauge = /^(slider|progressbar|meter)$/.test(role) && !hasWords(textContentOf(element));
  const [now, most] = [attr(element, "aria-valuenow"), attr(element, "aria-valuemax") ?? "100"];
  return isGauge ? (attr(element, "aria-valuetext") ?? (now && role === "progressbar" && most === "100" ? `${now}%` : now)) : null;
}

// The words for something that is drawn without any, such as an icon.
function iconLabel(element, tag, role) {
  const isControl = /^(a|button|summary|td|th)$/.test(tag) || /^(img|button|link)$/.test(role);
  const label = tidy(
    attr(element, "aria-label") ||
      (element instanceof SVGElement && query(element, ":scope > title")?.textContent) ||
      attr(element, "title") ||
      ((isControl || tag === "canvas") && element instanceof HTMLElement ? element.innerText : ""),
  );
  return label && label.length <= MAX_LABEL && hasArea(rectOf(element)) ? label : "";
}

// The address that the picture was loaded from, or will be once it is scrolled to.
function imageAddress(image) {
  const waiting = image.naturalWidth <= 1 || image.currentSrc.startsWith("data:");
  const lazy = waiting ? ["data-src", "data-original", "data-lazy-src"].map((name) => attr(image, name)).find(Boolean) : null;
  return absolute(lazy ?? (image.currentSrc || attr(image, "src") || null));
}

// A formula as TeX. Typesetters keep its source or its MathML beside what they draw.
function formulaText(element) {
  const math = tagOf(element) === "math" ? element : query(element, "math");
  const script = element.parentElement?.nextElementSibling ?? null;
  const source = [element.nextElementSibling, script].find((next) => next?.type?.startsWith?.("math/tex"));
  const given = source?.textContent ?? (math && (query(math, 'annotation[encoding*="tex" i]')?.textContent ?? attr(math, "alttext")));
  const tex = tidy(given ?? (math ? texOf(math) : ""));
  const fence = attr(math ?? element, "display") === "block" || source?.type.includes("display") ? "$$" : "$";
  return tex && fence + tex + fence;
}

function texOf(element) {
  if (!element.children.length) return element.textContent;
  const parts = [...element.children].map(texOf);
  const [first, second, third] = parts.map((part) => `{${part}}`);
  const base = [...parts[0]].length === 1 ? parts[0] : first;
  switch (element.localName) {
    case "mfrac": return `\\frac${first}${second}`;
    case "msqrt": return `\\sqrt{${parts.join("")}}`;
    case "mroot": return `\\sqrt[${parts[1]}]${first}`;
    case "msup": case "mover": return `${base}^${second}`;
    case "msub": case "munder": return `${base}_${second}`;
    case "msubsup": case "munderover": return `${base}_${second}^${third}`;
    case "mtable": return `\\begin{matrix}${parts.join(" \\\\ ")}\\end{matrix}`;
    case "mtr": return parts.join(" & ");
    case "semantics": return parts[0];
    default: return parts.join("");
  }
}
