// oidc-provider on loopback: node issuer.js PORT. Whoever signs in is "first", and consents.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";

const port = Number(process.argv[2]);
const scopes = ["appium:use", "appium:read", "appium:admin"];
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const machine = (name) => ({
  client_id: name,
  client_secret: `${name} secret:1`,
  grant_types: ["client_credentials"],
  response_types: [],
  redirect_uris: [],
});

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: ["signed-bot", "opaque-bot", "lab"].map(machine),
  cookies: { keys: ["for tests only"] },
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  scopes: ["openid", "offline_access", ...scopes],
  findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    introspection: { enabled: true, allowedPolicy: (_, client) => client.clientId === "lab" },
    registration: { enabled: true },
    revocation: { enabled: true },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (_, resource, client) => ({
        audience: resource,
        scope: scopes.join(" "),
        accessTokenFormat: client.clientId === "opaque-bot" ? "opaque" : "jwt",
      }),
    },
  },
});

async function signIn(request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "first", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  await provider.interactionFinished(request, response, {
    login: { accountId: "first" },
    consent: { grantId: await grant.save() },
  });
}

const protocol = provider.callback();
createServer((request, response) =>
  (request.url.startsWith("/interaction/") ? signIn : protocol)(request, response),
).listen(port, "127.0.0.1");
