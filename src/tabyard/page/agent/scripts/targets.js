// Finds what a target describes among the nodes that a snapshot would show, or else what comes nearest.

const MAX_MATCHES = 50;
const MAX_NEAREST = 10;
const MAX_RANKED = 5000;
const [EXACT, WHOLE_WORDS, WORD_STARTS, UNLIKE] = [0, 1, 2, 3];
// Scripts that are written without spaces have no words to keep whole.
const IN_A_WORD = /[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\p{N}]/u;

const shownRoleOf = (node) => node.shownAs ?? node.role;
const hasRole = (node, role) => shownRoleOf(node) === role || (node.role !== "text" && node.role !== "grip" && roleOf(node.element) === role);
const simplified = (text) => tidy(text.normalize("NFKC").replace(/[\u200b-\u200f\u00ad]/g, "").replace(/[‘’]/g, "'").replace(/[“”]/g, '"')).toLowerCase();

// "Subscribe" is not a part of "Unsubscribe", nor "Invoice 4" of "Invoice 42".
function likeness(wanted, shown) {
  const text = simplified(shown);
  if (!text || !wanted) return UNLIKE;
  if (text.replaceAll(" ", "") === wanted.replaceAll(" ", "")) return EXACT;
  const part = wanted.replace(/(?<=.)\.\.\.$/, ""); // A snapshot cuts a long name short.
  const splitsAWord = (at) => IN_A_WORD.test(text[at - 1] ?? "") && IN_A_WORD.test(text[at] ?? "");
  let best = UNLIKE;
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + 1)) {
    const end = at + part.length;
    if (splitsAWord(at)) continue;
    if (!splitsAWord(end)) return WHOLE_WORDS;
    if (part !== wanted || !/\d\d/.test(text.slice(end - 1, end + 1))) best = WORD_STARTS;
  }
  return best;
}

function nodesIn(withinId, withText) {
  const root = withinId ? regionAround(elementOf(withinId)) : document.documentElement;
  return { root, nodes: root ? walk(root, viewport(), withText, true) : [] };
}

// Dialogs, tables and the like are found by their roles too, though a snapshot gives them no refs.
function nodesOfRole(root, nodes, role) {
  const listed = nodes.filter((node) => hasRole(node, role));
  if (!root || (listed.length && CONTROL_ROLES.has(role))) return listed;
  const known = new Set(listed.map((node) => node.element));
  const others = selectEverywhere("*").filter((element) => roleOf(element) === role && !known.has(element));
  const isOffered = (element) => holds(root, element) && isShown(canvasAround(element) ?? element) && ![...upFrom(element)].some((above) => matches(above, "[inert], [aria-hidden=true]"));
  return [...listed, ...others.filter(isOffered).map((element) => ({ element, role, shownAs: role === "row" ? role : undefined }))];
}

// A run of text may hold several things to click. The piece that has the words stands for it.
function narrowed(node, wanted) {
  if (!wanted || !node.run || node.run[0] === node.run[1] || likeness(wanted, labelOf(node)) === UNLIKE) return [node];
  const [range, pieces] = [textRange(...node.run), []];
  for (const texts = Document.prototype.createTreeWalker.call(document, node.element, NodeFilter.SHOW_TEXT); texts.nextNode(); ) {
    const piece = texts.currentNode;
    if (range.intersectsNode(piece) && likeness(wanted, piece.data) !== UNLIKE && isShown(parentOf(piece))) pieces.push(piece);
  }
  const narrow = (piece) => ({ ...node, element: parentOf(piece), run: [piece, piece], text: piece.data, label: undefined, whole: node.text });
  return pieces.length ? pieces.map(narrow) : [node];
}

// What is typed into a field is never compared, or a password could be guessed a letter at a time.
function wordsShownBy({ element, role }) {
  if (role === "combobox" && tagOf(element) !== "select" && typedValueOf(element) === null) return textIn(element, { without: `${POPUP}, [contenteditable]` });
  return role === "text" || FIELD_ROLES.has(role) ? "" : textIn(element);
}

function hitOn(element) {
  const box = overlap(rectOf(shownSurfaceOf(element) ?? element), viewport());
  return isEmpty(box) ? null : hitAt((box.left + box.right) / 2, (box.top + box.bottom) / 2);
}

// The topmost modal dialog, or the veil of one that does not say what it is.
function openModal() {
  const declared = selectEverywhere("dialog:modal, [aria-modal=true]").filter(isShown);
  const isVeil = (element) => {
    const [{ position, zIndex }, { width, height }] = [getComputedStyle(element), rectOf(element)];
    return position === "fixed" && zIndex > 0 && width > 0.95 * innerWidth && height > 0.95 * innerHeight;
  };
  return declared.findLast((each) => holds(each, hitOn(each))) ?? [...upFrom(hitAt(2, innerHeight / 2))].find(isVeil);
}

// A menu that was opened from a modal often lies outside it in the document, and above it on the screen.
function isBehind(modal, { element, layer }) {
  if (!modal || holds(modal, element)) return false;
  const hit = hitOn(element);
  return hit ? !takerOf(hit, element) : !layer;
}

function candidateOf(node, more) {
  const { text, id, near } = lineOf({ ...node, hasRef: true }, 40);
  return { id, line: text, near, compared: `${node.whole ?? labelOf(node)} ${wordsShownBy(node)}`, ...more };
}

const framesAmong = (nodes, isCovered) => nodes.filter((node) => node.role === "iframe").map((node) => ({ id: enter(node.element, "iframe").id, isBehind: isCovered(node) }));

// The lowest rank is the best. Its parts are, in turn: covered, unfit for typing, inexact, and not a control.
function findDescribed({ role, name, text, wantsField }, withinId, frameIsBehind) {
  const { root, nodes } = nodesIn(withinId, role ? role === "text" || role === "img" : Boolean(text));
  const [wantedName, wantedText] = [name, text].map((each) => each && simplified(each));
  const pool = (role ? nodesOfRole(root, nodes, role) : nodes).flatMap((node) => narrowed(node, wantedText ?? wantedName));
  const likenessOf = (node) => Math.max(
    name ? likeness(wantedName, labelOf(node)) : EXACT,
    text ? Math.min(likeness(wantedText, labelOf(node)), likeness(wantedText, wordsShownBy(node))) : EXACT,
  );
  // A click on a list would choose whatever is in its middle.
  const isPane = (node) => (node.role === "scrollarea" || (node.role === "listbox" && tagOf(node.element) !== "select")) && !role && text;
  const alike = pool.filter((node) => !isPane(node)).map((node) => ({ node, like: likenessOf(node) })).filter(({ like }) => like !== UNLIKE);
  const modal = openModal();
  const isCovered = (node) => frameIsBehind || isBehind(modal, node);
  const found = alike.sort((a, b) => a.like - b.like).slice(0, MAX_RANKED).map(({ node, like }) => {
    const rank = [isCovered(node), wantsField && !FIELD_ROLES.has(node.role) && !matches(node.element, "input"), like, !node.isControl];
    return { node, rank: rank.map(Number), isExact: like === EXACT };
  });
  // A row and the link in it show the same words, and the link is what they name.
  const ranksInside = new Map();
  for (const { node, rank } of found) {
    for (const above of upFrom(parentOf(node.element))) ranksInside.set(above, (ranksInside.get(above) ?? new Set()).add(`${rank}`));
  }
  const innermost = found.filter(({ node, rank }) => node.run || !ranksInside.get(node.element)?.has(`${rank}`));
  innermost.sort((a, b) => `${a.rank}`.localeCompare(`${b.rank}`));
  return { found: innermost.slice(0, MAX_MATCHES).map(({ node, ...more }) => candidateOf(node, more)), frames: framesAmong(nodes, isCovered) };
}

function candidatesOf(elements) {
  const listed = new Map(nodesIn(0, false).nodes.map((node) => [node.element, node]));
  return elements.map((element) => candidateOf(listed.get(element) ?? { element, role: "clickable", isControl: true, cursor: "", shownAs: roleOf(element) || undefined }));
}

const findOwn = (id) => candidatesOf([elementOf(id)]);
const findSelected = (selector, count) => candidatesOf(selectEverywhere(selector).filter(shownSurfaceOf).slice(0, count));

function trigramsOf(text) {
  const padded = ` ${simplified(text.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2")).replace(/[^\p{L}\p{N}]+/gu, " ").trim()} `;
  return new Set(Array.from({ length: padded.length - 2 }, (_, at) => padded.slice(at, at + 3)));
}

// From 0 to 1: mostly how much of what is wanted is there, and partly how little else is.
function similarity(wanted, text) {
  const shown = trigramsOf(text);
  const shared = [...wanted].filter((each) => shown.has(each)).length;
  return shared && (0.6 * shared) / wanted.size + (0.8 * shared) / (wanted.size + shown.size);
}

function bestOf(nodes, scoreOf) {
  const scored = nodes.filter((node) => node.role !== "iframe").slice(0, MAX_RANKED).map((node) => ({ node, score: scoreOf(node) })).filter(({ score }) => score > 0);
  return scored.sort((a, b) => b.score - a.score).slice(0, MAX_NEAREST).map(({ node, score }) => candidateOf(node, { rank: [-score] }));
}

function findNearest({ role, words, near, withText }, withinId) {
  const { root, nodes } = nodesIn(withinId, withText);
  const [wanted, beside, modal] = [trigramsOf(words), trigramsOf(near), openModal()];
  const found = bestOf([...new Set([...(role ? nodesOfRole(root, nodes, role) : []), ...nodes])], (node) => {
    const hints = node.isControl ? ["id", "name", "data-testid"].map((each) => attr(node.element, each) ?? "") : [];
    if (node.role === "combobox") hints.push(wordsShownBy(node));
    const own = Math.max(...[labelOf(node), ...hints].map((text) => similarity(wanted, text)));
    const isSameKind = role ? hasRole(node, role) : withText && /^(alert|status)$/.test(node.role);
    if (own < 0.3 && !isSameKind) return 0;
    const inRecord = near && node.isControl ? similarity(beside, recordOf(node.element)?.pieces.join(" ") ?? "") : 0;
    return own + 0.2 * isSameKind + 0.5 * inRecord + 0.1 * !isBehind(modal, node);
  });
  return { found, frames: framesAmong(nodes, () => false) };
}

// The controls of whatever lies over an element, such as the buttons of a banner.
function findOver(id) {
  const [element, modal] = [elementOf(id), openModal()];
  const around = [...upFrom(hitOn(element))].filter((above) => !holds(above, element));
  const cover = around.findLast((each) => /^(fixed|absolute|sticky)$/.test(getComputedStyle(each).position)) ?? around[0];
  const isOver = (node) => holds(cover, node.element) || (modal && !holds(modal, element) && !isBehind(modal, node));
  return bestOf(nodesIn(0, false).nodes, (node) => (node.isControl && isOver(node) ? 1 + hasRole(node, "button") : 0));
}

// A disabled control, and the fields near it that may be why.
function findUnfilled(id) {
  const element = elementOf(id);
  const form = [...upFrom(element)].find((above) => matches(above, "form, dialog, [role=dialog], [role=form], main, body"));
  const isEmptyField = (node) => (FIELD_ROLES.has(node.role) && !valueOf(node.element, node.role)) || (node.role === "checkbox" && !checkedOf(node.element));
  const scoreOf = (node) => (node.element === element ? 3 : matches(node.element, ":is(input, select, textarea):invalid, [aria-invalid=true], [role=alert]") ? 2 : Number(isEmptyField(node)));
  return bestOf(walk(form ?? element, viewport(), false), scoreOf);
}
