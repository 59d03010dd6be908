import { gzipSync } from "node:zlib";
import fc from "fast-check";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { decodeText, encodeText } from "../../src/workspace/encoding.ts";

const mixed = "naïve 汉字 😀\r\nsecond line\n";

test.each(["utf-8", "utf-16le", "utf-16be", "utf-32le", "utf-32be"])("%s with a BOM", (encoding) => {
  const bytes = iconv.encode(mixed, encoding, { addBOM: true });
  expect(decodeText(bytes)).toEqual({ text: mixed, encoding, bom: true });
  expect(encodeText(mixed, { encoding, bom: true })).toEqual(bytes);
});

test.each([
  ["utf-8", ""],
  ["utf-8", mixed],
  ["utf-8", "\x1b[31mred\x1b[0m a\x01b\n"],
  ["utf-8", "BMW cars\n"],
  ["utf-16le", mixed],
  ["utf-16be", mixed],
  ["utf-16le", "hello\n"],
  ["utf-16le", "Привет, мир\r\n"],
  ["utf-16be", "这是中文。\n第二行。\n第三行也是中文。\n"],
  ["gbk", "你好"],
  ["gbk", "name = '张三'  # 用户名\n"],
  ["gbk", `${"// ASCII\n".repeat(5000)}// 中文注释\n`],
  ["gb18030", "表情😀也可以保存"],
  ["big5", "這是繁體中文的檔案。\n"],
  ["shift_jis", "こんにちは、世界\n"],
  ["euc-jp", "これは日本語のファイルです\n"],
  ["euc-kr", "안녕하세요\n"],
  ["windows-1252", "café\n"],
  ["windows-1252", "“Größe” – 5 €\n"],
  ["windows-1252", "it’s a déjà vu"],
  ["windows-1252", "// © 2020 José\n"],
  ["windows-1252", "price = '5 £'\n"],
  ["windows-1250", "Zażółć gęślą jaźń\n"],
  ["windows-1251", "Привет, мир\n"],
  ["koi8-r", "Привет, мир\n"],
  ["windows-1253", "Καλημέρα σε όλους τους φίλους\n"],
])("%s without a BOM (%#)", (encoding, text) => {
  expect(decodeText(iconv.encode(text, encoding))).toEqual({ text, encoding, bom: false });
});

test("UTF-8 with a stray byte is still UTF-8", () => {
  const bytes = Buffer.concat([Buffer.from("第一章：开始"), Buffer.from([0xff])]);
  expect(decodeText(bytes)).toEqual({ text: "第一章：开始\uFFFD", encoding: "utf-8", bom: false });
});

test.each([
  ["a PNG", Buffer.from("89504e470d0a1a0a0000000d49484452", "hex")],
  ["gzip", gzipSync(mixed.repeat(40))],
  ["zeros", Buffer.alloc(64)],
  ["small integers", Buffer.from(Uint16Array.from([1, 2, 3, 70, 80]).buffer)],
])("%s is binary", (_, bytes) => {
  expect(decodeText(bytes)).toBeUndefined();
});

test("text that an encoding cannot hold is not encoded", () => {
  expect(encodeText("a汉?", { encoding: "windows-1252", bom: false })).toBeUndefined();
  expect(encodeText("😀", { encoding: "gbk", bom: false })).toBeUndefined();
  expect(encodeText("\ud83d", { encoding: "utf-8", bom: false })).toBeUndefined();
});

test("any bytes are binary, or visibly damaged, or come back exactly", () => {
  const property = fc.property(fc.uint8Array({ maxLength: 24 }), (bytes) => {
    const decoded = decodeText(bytes);
    fc.pre(decoded !== undefined && !decoded.bom && !decoded.text.includes("\uFFFD"));
    // These spell some characters in two ways. `edit_file` refuses a file whose bytes would not come back.
    fc.pre(!["shift_jis", "euc-jp", "big5"].includes(decoded.encoding));
    expect(encodeText(decoded.text, decoded)).toEqual(Buffer.from(bytes));
  });
  fc.assert(property, { seed: 11, numRuns: 300 });
});
