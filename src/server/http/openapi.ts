import { toJsonSchema } from "@valibot/to-json-schema";
import type * as v from "valibot";
import manifest from "../../../package.json" with { type: "json" };
import { CALLBACKS_PATH } from "../callbacks.ts";
import answers from "./answers.json" with { type: "json" };
import type { Route } from "./route.ts";

const referenceTo = (name: string) => ({ $ref: `#/components/schemas/${name}` });
const json = (schema: object) => ({ "application/json": { schema } });

const CREDENTIALS =
  "A key or an OIDC token. Legato-Tenant may name the tenant. A service key acts for the end user in Legato-User, with the roles in Legato-Roles, both percent-encoded.";

const CALLBACK = {
  operationId: "reportJob",
  summary: "Report on a job, at the URL that its tool gave out. PUT does the same",
  description: "Needs no key, since the token is signed.",
  security: [],
  parameters: [{ name: "token", in: "path", required: true, schema: { type: "string" } }],
  requestBody: { content: { "*/*": {} } },
  responses: {
    200: { description: "A repeat, or too late. Nothing has changed.", content: json(referenceTo("Ok")) },
    202: { description: "Stored.", content: json(referenceTo("Ok")) },
    default: { description: "A refusal, with its reason.", content: json(referenceTo("Failure")) },
  },
};

function schemaOf(schema: v.GenericSchema) {
  const { $schema: _dialect, ...rest } = toJsonSchema(schema, {
    errorMode: "ignore",
    typeMode: "input",
    target: "draft-2020-12",
    overrideSchema: ({ valibotSchema }) => (valibotSchema.type === "custom" ? { type: "object" } : undefined),
  });
  return rest;
}

/** Requests are described by the schemas that check them, and answers by schemas that are generated from their types. */
export function openApiDocument(routes: Route[]): object {
  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const path = `/v1${route.path}`;
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operationOf(route) };
  }
  paths[`${CALLBACKS_PATH}/{token}`] = { post: CALLBACK };
  return {
    openapi: "3.1.0",
    info: { title: "Legato", version: manifest.version, description: manifest.description },
    servers: [{ url: "/" }],
    security: [{ key: [] }],
    paths,
    components: {
      securitySchemes: { key: { type: "http", scheme: "bearer", description: CREDENTIALS } },
      schemas: answers,
    },
  };
}

function operationOf({ name, path, summary, roles, headers = {}, query, body, returns, status = 200 }: Route): object {
  const text = { type: "string" };
  const { properties = {}, required = [] } = query ? schemaOf(query) : {};
  const bodySchema = body && schemaOf(body);
  const isStream = returns === "text/event-stream";
  const streamed = isStream ? referenceTo("StreamEvent") : text;
  return {
    operationId: name,
    summary,
    description: roles ? `Needs the role ${[...roles, "admin"].join(" or ")}.` : "Any role.",
    parameters: [
      ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({ name, in: "path", required: true, schema: text })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
      ...Object.entries(headers).map(([name, description]) => ({ name, in: "header", description, schema: text })),
    ],
    requestBody: bodySchema && { required: Boolean(bodySchema.required?.length), content: json(bodySchema) },
    responses: {
      [status]: {
        description: "Success.",
        content: returns.includes("/") ? { [returns]: { schema: streamed } } : json(referenceTo(returns)),
      },
      ...(isStream && { 204: { description: "There are no more events." } }),
      default: { description: "A refusal, with its reason.", content: json(referenceTo("Failure")) },
    },
  };
}
