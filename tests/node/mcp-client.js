// An official TypeScript client: node mcp-client.js KIND '{"url": ..., "headers": ...}'.
// It prints the tool list, and then the result of each call that arrives as a line on stdin.
import { createInterface } from "node:readline";

const [kind, entry] = process.argv.slice(2);
const { url, headers } = JSON.parse(entry);
const sdk = (module) => import(`@modelcontextprotocol/sdk/client/${module}.js`);

const library =
  kind === "modern"
    ? await import("@modelcontextprotocol/client")
    : { ...(await sdk("index")), ...(await sdk(kind === "sse" ? "sse" : "streamableHttp")) };
const Transport = library[kind === "sse" ? "SSEClientTransport" : "StreamableHTTPClientTransport"];
const options = kind === "modern" ? { versionNegotiation: { mode: { pin: "2026-07-28" } } } : {};

const client = new library.Client({ name: "test", version: "1" }, options);
client.onerror = (error) => {
  console.error(error);
  process.exit(1);
};
await client.connect(new Transport(new URL(url), { requestInit: { headers } }));
console.log(JSON.stringify(await client.listTools()));
for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await client.callTool(JSON.parse(line))));
}
client.onerror = undefined;
await client.close();
