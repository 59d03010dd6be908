import { randomUUID } from "node:crypto";
import { isObject, type Json } from "../../core/json.ts";
import { objectOf, textOf } from "./document.ts";
import { type Body, isJsonType, styleOf } from "./operation.ts";
import { asText, encode, joined, type Pair, pairsOf } from "./styles.ts";

export function encodeBody(body: Body, value: Json): { type: string; bytes: Buffer } {
  const plain = (text: string) => ({ type: body.mediaType, bytes: Buffer.from(text) });
  const fields = Object.entries(objectOf(value));
  switch (body.kind) {
    case "json":
      return plain(JSON.stringify(value));
    case "text":
      return plain(asText(value));
    case "form":
      return plain(
        joined(
          fields.flatMap(([name, field]) => formPairs(body, name, field)),
          "&",
        ),
      );
    case "multipart":
      return multipart(body, fields);
  }
}

/** An object is sent as JSON, unless the document gives its field a style. */
function formPairs({ encoding }: Body, name: string, value: Json): Pair[] {
  const given = objectOf(encoding[name]);
  const hasStyle = given.style !== undefined || given.explode !== undefined;
  const isJson = !hasStyle && (isObject(value) || isJsonType(textOf(given.contentType)));
  return isJson ? [[encode(name), encode(JSON.stringify(value))]] : pairsOf(styleOf(name, given), value);
}

/** `FormData` would rewrite the line endings of every text field, and cannot give one a type. */
function multipart(body: Body, fields: [string, Json][]): { type: string; bytes: Buffer } {
  const boundary = `legato-${randomUUID()}`;
  const parts = fields.flatMap(([name, value]) =>
    [value].flat().flatMap((item) => (item === null ? [] : partOf(body, name, item))),
  );
  const chunks = parts.flatMap(({ headers, content }) => [
    `--${boundary}\r\n${headers.join("\r\n")}\r\n\r\n`,
    content,
    "\r\n",
  ]);
  return {
    type: `multipart/form-data; boundary=${boundary}`,
    bytes: Buffer.concat([...chunks, `--${boundary}--\r\n`].map((chunk) => Buffer.from(chunk))),
  };
}

function partOf({ encoding, files }: Body, name: string, value: Json): { headers: string[]; content: Buffer | string } {
  const quoted = (text: string) => `"${text.replace(/["\\\r\n]/g, encode)}"`;
  const disposition = `Content-Disposition: form-data; name=${quoted(name)}`;
  // The document may list several types, or a wildcard.
  const [declared] = /^[\w.+-]+\/[\w.+-]+/.exec(textOf(objectOf(encoding[name]).contentType)) ?? [];
  if (files.includes(name) && isObject(value)) {
    const type = `Content-Type: ${declared ?? "application/octet-stream"}`;
    return {
      headers: [`${disposition}; filename=${quoted(textOf(value.filename))}`, type],
      content: Buffer.from(textOf(value.content), value.encoding === "base64" ? "base64" : "utf8"),
    };
  }
  const type = declared ?? (typeof value === "object" ? "application/json" : undefined);
  return { headers: [disposition, ...(type ? [`Content-Type: ${type}`] : [])], content: asText(value) };
}
