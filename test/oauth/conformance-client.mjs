// The suite starts a client for each scenario. This one hands the scenario to the test, which has Legato loaded already.
import { request } from "node:http";

const [test, url] = process.argv.slice(2);
const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
request(test, { method: "POST" }, (answer) => answer.resume()).end(
  JSON.stringify({ scenario, url, context: JSON.parse(context) }),
);
