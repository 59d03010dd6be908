import { runInNewContext } from "node:vm";
import type { FormatCallback, HtmlToTextOptions } from "html-to-text";
import { ToolError } from "../../core/errors.ts";
import { fetchWords } from "../../core/wording/web.ts";

const UNSEEN = ["script", "style", "template", "svg", "iframe", "select", "[hidden]"];
const HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"];
const DEEPEST = 256;

/** Readable text, in which each link is followed by its whole URL in brackets. */
export async function htmlToText(html: string, base: URL, limitMs: number): Promise<string> {
  const { convert } = await import("html-to-text");
  const work = () => convert(html, optionsFor(base));
  try {
    // Parsing takes quadratic time on deep nesting, and only a script's timeout can stop synchronous work.
    return (runInNewContext("work()", { work }, { timeout: limitMs }) as string).trim();
  } catch (cause) {
    throw new ToolError(fetchWords.tooIntricate, { cause });
  }
}

function optionsFor(base: URL): HtmlToTextOptions {
  const link: FormatCallback = (element, walk, builder) => {
    walk(element.children, builder);
    const href: string = element.attribs?.href ?? "#";
    const url = !href.startsWith("#") && URL.canParse(href, base.href) ? new URL(href, base) : undefined;
    if (url && /^(https?|mailto):$/.test(url.protocol)) builder.addInline(` [${url.href}]`);
  };
  const heading: FormatCallback = (element, walk, builder) => {
    builder.openBlock({ leadingLineBreaks: 2 });
    builder.addInline(`${"#".repeat(HEADINGS.indexOf(element.name ?? "") + 1)} `);
    walk(element.children, builder);
    builder.closeBlock({ trailingLineBreaks: 2 });
  };
  const image: FormatCallback = (element, _walk, builder) => builder.addInline(element.attribs?.alt ?? "");
  const cell: FormatCallback = (element, walk, builder) => {
    builder.addInline(" | ");
    walk(element.children, builder);
  };
  const each = (selectors: string[], format: string) => selectors.map((selector) => ({ selector, format }));
  return {
    wordwrap: false,
    limits: { maxDepth: DEEPEST },
    // The whole document, since a page may have a title and no body tag.
    baseElements: { selectors: [] },
    formatters: { link, heading, image, cell },
    selectors: [
      ...each(["a"], "link"),
      ...each(["img"], "image"),
      ...each(HEADINGS, "heading"),
      ...each(["td", "th"], "cell"),
      ...["title", "tr", "dt", "dd"].map((selector) => ({
        selector,
        format: "block",
        options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
      })),
      ...each(UNSEEN, "skip"),
    ],
  };
}
