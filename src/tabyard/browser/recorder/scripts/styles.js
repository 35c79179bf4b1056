// Mends what rrweb would lose of a page's style sheets and fonts.
const MAX_FONTS = 100;
const sheets = new Map();
const fonts = new Set();
const editedSheets = new WeakSet();
const lossySheets = new WeakMap();
const asRules = (texts) => texts.map((cssText) => ({ cssText }));
const getter = (type, name) => Object.getOwnPropertyDescriptor(type.prototype, name).get;
const importedSheet = getter(CSSImportRule, "styleSheet");

// Chrome writes `font: 1em var(--face); font-weight: bold` back with empty values. The source is better then.
function needsSource(sheet) {
  const loses = (rule) =>
    rule instanceof CSSImportRule
      ? [...(importedSheet.call(rule)?.cssRules ?? [])].some(loses)
      : /[{;] [a-z][\w-]*: ;/.test(rule.cssText);
  if (editedSheets.has(sheet)) return false;
  try {
    if (!lossySheets.has(sheet)) lossySheets.set(sheet, [...sheet.cssRules].some(loses));
    return lossySheets.get(sheet);
  } catch {
    return Boolean(sheet.href); // Scripts cannot read another origin's.
  }
}

// rrweb reads `rules`, and puts an imported sheet's in place of the import without its conditions.
function shapeSheets() {
  Object.defineProperty(CSSStyleSheet.prototype, "rules", {
    get() {
      if (this.disabled) return asRules(["/* disabled */"]);
      const source = this.ownerNode?.textContent;
      return source?.includes("var(") && needsSource(this) ? asRules([source]) : this.cssRules;
    },
  });
  Object.defineProperty(CSSImportRule.prototype, "styleSheet", {
    get() {
      const sheet = importedSheet.call(this);
      const layer = this.layerName === null ? [] : [`@layer ${this.layerName} {`];
      const blocks = [...layer, ...(this.media.length ? [`@media ${this.media.mediaText} {`] : [])];
      return {
        href: sheet?.href,
        get rules() {
          return [...asRules(blocks), ...sheet.cssRules, ...asRules(blocks.map(() => "}"))];
        },
      };
    },
  });
}

// The server has the source, and answers with takeSheet.
function inlineSheet(link) {
  if (!stop || !(link instanceof HTMLLinkElement) || !link.sheet || link.sheet.disabled) return;
  if (!needsSource(link.sheet)) return;
  const [id, text] = [record.mirror.getId(link), sheets.get(link.href)];
  if (!sheets.has(link.href)) report("sheet", link.href);
  sheets.set(link.href, text);
  if (text && id > 0) {
    change(MUTATION, { texts: [], removes: [], adds: [], attributes: [{ id, attributes: { _cssText: text } }] });
  }
}

function takeSheet(url, text, finalUrl) {
  const absolute = (whole, quote, path) => `url("${URL.parse(path, finalUrl) ?? path}")`;
  text = text.replace(/@import\s*(["'])(.*?)\1/g, '@import url("$2")');
  sheets.set(url, text.replace(/url\((["']?)(?!data:|#|%23)([^"'()]+)\1\)/g, absolute));
  for (const link of document.querySelectorAll("link")) if (link.href === url) inlineSheet(link);
}

function noticeFont(font) {
  if (fonts.size >= MAX_FONTS || fonts.has(font)) return;
  fonts.add(font);
  sendFont(font);
}

function sendFont(font) {
  const { family, fontSource, descriptors } = JSON.parse(font);
  if (stop) change(FONT, { family, fontSource, descriptors, buffer: false });
}
