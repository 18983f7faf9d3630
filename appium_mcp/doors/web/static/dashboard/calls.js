// Tool calls over MCP: the dashboard's only way to the server.

import { Failure, jsonOf, send } from "../shared/failures.js";

const REVISION = "2026-07-28";
const ENVELOPE = {
  "io.modelcontextprotocol/protocolVersion": REVISION,
  "io.modelcontextprotocol/clientCapabilities": {},
  appiumFacts: true,
  appiumByHand: true,
};

let way = null;
let nextId = 1;

/** The tool's data, or else its `text` and its facts. A picture is there as `image`. */
export async function callTool(credential, name, args = {}) {
  const result = await request(credential, "tools/call", { name, arguments: args });
  const image = result.content.find((each) => each.type === "image");
  const data = result.isError ? JSON.parse(result.content[0].text) : result.structuredContent;
  const error = result.isError ? data.error : data?.taskId && data.result?.error;
  if (error) error.message = result._meta?.appiumFacts?.for_people ?? error.message;
  if (!result.isError) return image || !data ? { ...dataBeside(result), image } : data;
  // An earlier click was held, and has been approved since. Nothing was done this time.
  const { state, confirmationId } = error;
  if (state === "approved" && !args.confirmationId) {
    return callTool(credential, name, { ...args, confirmationId });
  }
  throw new Failure(error);
}

/** Beside a picture, data comes only as JSON text. */
function dataBeside({ content, _meta }) {
  const text = content.find((each) => each.type === "text")?.text;
  return text?.startsWith("{") ? JSON.parse(text) : { text, ..._meta?.appiumFacts };
}

/** What this credential may call, each as `tool` and as `tool.action`. */
export async function listOperations(credential) {
  const { tools } = await request(credential, "tools/list", {});
  const actions = ({ inputSchema }) => inputSchema.properties.action?.enum ?? [];
  return new Set(
    tools.flatMap((tool) => [tool.name, ...actions(tool).map((each) => `${tool.name}.${each}`)]),
  );
}

async function request(credential, method, given) {
  // A server reads the credential from an argument, and a gateway from a header.
  way ??= await credentialWay();
  const params = { ...given, _meta: { ...ENVELOPE } };
  const headers = {
    Accept: "application/json",
    "Content-Type": "application/json",
    "MCP-Protocol-Version": REVISION,
    "Mcp-Method": method,
    ...(params.name && { "Mcp-Name": params.name }),
  };
  if (way.header) headers[way.header] = `Bearer ${credential}`;
  else if (params.arguments) params.arguments = { ...params.arguments, [way.argument]: credential };
  else params._meta[way.argument] = credential;

  const body = JSON.stringify({ jsonrpc: "2.0", id: nextId++, method, params });
  const { result, error } = await jsonOf(await send("/mcp", { method: "POST", headers, body }));
  if (error) throw new Failure({ ...error, ...error.data });
  return result;
}

async function credentialWay() {
  const answer = await jsonOf(await send("/static/credential.json"));
  if (answer.error) throw new Failure(answer.error.data ?? answer.error);
  return answer;
}
