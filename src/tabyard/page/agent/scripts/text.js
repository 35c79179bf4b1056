// The plain text that a person sees in an element.

const DRAWS_ITSELF = words("input textarea select img canvas video audio iframe frame progress meter");
const PICTURED = "img, svg, canvas, a, button, summary, i, span, [role=img], [role=button], [role=link], [role=progressbar]";
const MAX_TEXT_DEPTH = 500;

// The words for something that is drawn without any text nodes. What was typed into a field is not the page's text.
function standingTextOf(element, tag) {
  if (tag === "select") return element.selectedOptions[0]?.label;
  if (tag === "input") return /^(button|submit|reset|image)$/.test(element.type) && buttonTextOf(element);
  const label = attr(element, "aria-label") ?? attr(element, "alt") ?? (tag === "svg" && svgTitleOf(element));
  return label && matches(element, PICTURED) && label;
}

// The box that cuts off a carousel's other slides. A tall one may be scrolled by a script, so only its sides count.
function windowInside(element, style, outer) {
  if (style.overflow === "visible" || /^(inline|contents)$/.test(style.display)) return outOfFlow(style) && (style.position === "fixed" || outer?.isStatic) ? null : outer;
  if (!/^(hidden|clip)$/.test(style.overflowX) || matches(element, "html, body")) return null;
  const { left, right, top, bottom, height } = rectOf(element);
  const cutsBelow = /^(hidden|clip)$/.test(style.overflowY) && height < innerHeight / 2;
  return { left, right, top: cutsBelow ? top : -Infinity, bottom: cutsBelow ? bottom : Infinity, isStatic: style.position === "static" };
}

function isCutOff(node, { left, right, top, bottom }) {
  const range = new Range();
  range.selectNodeContents(node);
  const box = range.getBoundingClientRect();
  return hasArea(box) && (box.right <= left || box.left >= right || box.bottom <= top || box.top >= bottom);
}

// Whether the element itself is in sight is for `isSeen` to say. `labels` puts in the words for icons and buttons,
// `styled` what style sheets add or capitalise, and `patient` what a transition or a carousel has yet to bring in.
// `without` selects parts to leave out.
function textIn(element, { limit = MAX_NAME, labels = true, styled = false, patient = false, without = null } = {}) {
  let [text, seen, last, between] = ["", 0, null, []];

  function add(more, node = null) {
    text += more.replace(/[\u00ad\u200b]/g, "").replace(/\s+/g, " ");
    if (more.trim()) seen++;
    [last, between] = [node, []];
  }

  function addText(node, style, sight) {
    if (sight.window && isCutOff(node, sight.window)) return;
    if (last && standApart(last, node, between)) text += " ";
    const data = style.webkitTextSecurity === "none" ? node.data : node.data.replace(/\S/g, "•");
    add(styled ? transformed(data, style) : data, node);
  }

  function addContent(parent, style, sight, depth) {
    if (style.contentVisibility === "hidden" && style.display !== "inline") return;
    const isClosed = tagOf(parent) === "details" && !parent.open;
    const addGenerated = (pseudo) => {
      const generated = styled && !sight.clipped && generatedText(parent, pseudo);
      if (generated) add(generated);
    };
    let shows;
    addGenerated("::before");
    for (const node of isClosed ? elementsIn(parent).filter((child) => tagOf(child) === "summary") : childrenOf(parent)) {
      if (text.length > limit && seen) return;
      if (node instanceof Element) addElement(node, sight, depth + 1);
      else if (!(node instanceof Text) || sight.clipped) continue;
      else if (!node.data.trim()) node.data && add(" ");
      else if ((shows ??= showsText(parent, style))) addText(node, style, sight);
    }
    addGenerated("::after");
  }

  function addElement(node, around, depth) {
    const tag = tagOf(node);
    if (NEVER_SHOWN.has(tag) || depth > MAX_TEXT_DEPTH || (without && matches(node, without))) return;
    const style = getComputedStyle(node);
    const { display } = style;
    if (display === "none" || isOutOfSight(node, style, around)) return;
    const sight = display === "inline" ? around : { ...sightInside(node, style, around), window: patient ? null : windowInside(node, style, around.window) };
    const isBlock = tag === "br" || DRAWS_ITSELF.has(tag) || !/^(inline|contents|ruby|math)/.test(display);
    const edge = () => (isBlock ? sight.clipped || add(" ") : between.push(node));
    const seenBefore = seen;
    edge();
    if (!DRAWS_ITSELF.has(tag)) addContent(node, style, sight, depth);
    const standing = labels && seen === seenBefore && !sight.clipped && standingTextOf(node, tag);
    if (standing && style.visibility === "visible" && (tag === "img" || hasArea(rectOf(node)))) add(` ${standing} `);
    edge();
  }

  const style = getComputedStyle(element);
  if (style.display !== "none" && !matches(element, "canvas, video, audio, iframe")) addContent(element, style, { patient, scrolled: isScrolled(element) }, 0);
  return tidy(text);
}

// What lies above or beside the page in a pane that has been scrolled is not hidden.
function isScrolled(element) {
  if (!elementCountOf(element) || element === document.documentElement) return false;
  const { top, left } = rectOf(element);
  return top + scrollY < 0 || left + scrollX < 0 || element.scrollTop > 0 || element.scrollLeft > 0;
}

const pageText = (all) => (document.documentElement ? textIn(document.documentElement, { limit: 4_000_000, labels: all, styled: all }) : "");
const soughtText = (text) => tidy(text.replace(/[\u00ad\u200b]/g, ""));

// What `shows` compares, for a server that must mask the page's text first.
const comparedTexts = (text) => [soughtText(text), pageText(true), pageText(false)];

// A caller may quote the words of the markup, or those on the screen.
function shows(text) {
  const [wanted, drawn] = [soughtText(text), pageText(true)];
  if (drawn.includes(wanted)) return true;
  const lowered = drawn.toLowerCase();
  return wanted.toLowerCase().split(" ").every((word) => lowered.includes(word)) && pageText(false).includes(wanted);
}

// A title, a script or an option is never drawn in the page, so whoever selects one wants what it holds.
function matchedTextOf(element) {
  if (NEVER_SHOWN.has(tagOf(element)) || matches(element, "select, optgroup, option")) return tidy(childrenOf(element).map(textContentOf).join(" "));
  return isSeen(element, { patient: true }) ? textIn(element, { limit: 10_000, patient: true }) : "";
}

function transformed(text, { textTransform }) {
  if (textTransform === "capitalize") return text.replace(/(?<![\p{L}\p{N}'’])\p{L}/gu, (letter) => letter.toUpperCase());
  return textTransform === "uppercase" ? text.toUpperCase() : textTransform === "lowercase" ? text.toLowerCase() : text;
}

// One line for each block and line break. `innerText` would add empty lines between paragraphs.
function linesOf(editor) {
  const lines = [];
  let line = "";
  const endLine = (evenIfEmpty) => {
    if (line || evenIfEmpty) lines.push(line.replaceAll("\ufeff", ""));
    line = "";
  };
  const gather = (parent) => {
    const keepsBreaks = getComputedStyle(parent).whiteSpaceCollapse !== "collapse";
    for (const node of childrenOf(parent)) {
      if (node instanceof Text) {
        if (!keepsBreaks && !line && !/[^ \t\n]/.test(node.data)) continue;
        (keepsBreaks ? node.data : node.data.replace(/[ \t\n]+/g, " ")).split("\n").forEach((part, index) => {
          if (index) endLine(true);
          line += part;
        });
      } else if (node instanceof HTMLBRElement) {
        endLine(true);
      } else if (node instanceof Element) {
        const { display, userSelect } = getComputedStyle(node);
        if (display === "none" || (!node.isContentEditable && userSelect === "none")) continue; // Such as a placeholder.
        const isBlock = !/^(inline|contents)/.test(display);
        if (isBlock) endLine(false);
        if (node instanceof HTMLImageElement && /\p{Extended_Pictographic}/u.test(node.alt)) line += node.alt;
        gather(node);
        if (isBlock) endLine(false);
      }
    }
  };
  gather(editor);
  endLine(false);
  return lines.join("\n");
}
