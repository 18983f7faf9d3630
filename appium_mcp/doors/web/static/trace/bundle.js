// One attempt's evidence, as appium_mcp/evidence.py packs it. What has its default is left out.

/**
 * @typedef {[left: number, top: number, right: number, bottom: number]} Box
 * @typedef {{ role: string, box: Box, label?: string, value?: string, states?: string[] }} Part
 * @typedef {{ width: number, height: number, parts: Part[], title?: string }} Drawing
 * @typedef {{ at: number, level: string, text: string }} LogLine
 *
 * @typedef {object} Step
 * @property {string} title
 * @property {"passed" | "warned" | "skipped" | "failed" | "unfinished"} status
 * @property {number} at Seconds into the attempt.
 * @property {number} seconds
 * @property {string} [where]
 * @property {number} [depth]
 * @property {string} [message]
 * @property {number} [screen]
 * @property {Box} [target]
 * @property {string} [picture]
 *
 * @typedef {object} Failure
 * @property {string} message
 * @property {number} [step]
 * @property {string[]} [nearest]
 * @property {string[]} [crashes]
 * @property {string} [snapshot]
 * @property {boolean} [pictureIsWithheld]
 *
 * @typedef {object} Trace
 * @property {number} seconds
 * @property {Step[]} steps
 * @property {Drawing[]} screens
 * @property {LogLine[]} log
 * @property {number} [stepsLeftOut]
 * @property {number} [lastScreen]
 * @property {Failure} [failure]
 * @property {number} [videoAt]
 *
 * @typedef {{ trace: Trace, picture: (name: string) => Promise<Blob | HTMLImageElement> }} Bundle
 */

const ENTRY = 0x04034b50;
const HEADER_BYTES = 30;
const DEFLATED = 8;

/**
 * @param {Uint8Array<ArrayBuffer>} zip
 * @returns {Promise<Bundle>}
 */
export async function readBundle(zip) {
  const files = entriesOf(zip);
  if (!files.has("trace.json")) throw new Error("The evidence has no trace in it.");
  const trace = { steps: [], screens: [], log: [], ...(await files.get("trace.json")().json()) };
  return { trace, picture: (name) => files.get(name)().blob() };
}

/**
 * @param {Uint8Array<ArrayBuffer>} zip
 * @returns {Map<string, () => Response>}
 */
function entriesOf(zip) {
  const numbers = new DataView(zip.buffer, zip.byteOffset, zip.byteLength);
  const files = new Map();
  for (let at = 0; at + HEADER_BYTES < zip.length && numbers.getUint32(at, true) === ENTRY; ) {
    const isDeflated = numbers.getUint16(at + 8, true) === DEFLATED;
    const nameEnd = at + HEADER_BYTES + numbers.getUint16(at + 26, true);
    const name = new TextDecoder().decode(zip.subarray(at + HEADER_BYTES, nameEnd));
    const start = nameEnd + numbers.getUint16(at + 28, true);
    at = start + numbers.getUint32(at + 18, true);
    const stored = new Blob([zip.subarray(start, at)]);
    const inflated = () => stored.stream().pipeThrough(new DecompressionStream("deflate-raw"));
    files.set(name, () => new Response(isDeflated ? inflated() : stored));
  }
  return files;
}
