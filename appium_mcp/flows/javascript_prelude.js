// What Maestro gives a script. `__host` calls a function of javascript_worker.py.

const host = (name, ...given) => {
  const reply = JSON.parse(__host(name, JSON.stringify(given)));
  if ('error' in reply) throw new Error(reply.error);
  return reply.value;
};
let folder = null, logged = [], value;

globalThis.output = {};
globalThis.maestro = {};
globalThis.json = (text) => JSON.parse(text);
globalThis.relativePoint = (x, y) => `${Math.ceil(x * 100)}%,${Math.ceil(y * 100)}%`;
globalThis.console = {};
for (const level of ['log', 'info', 'debug', 'warn', 'error']) {
  console[level] = (...parts) => {
    if (logged.length < 50) logged.push(parts.join(' ').slice(0, 1000));
  };
}

globalThis.http = {request: (url, options) => host('send', String(url), options || {}, folder)};
for (const method of ['get', 'post', 'put', 'delete']) {
  http[method] = (url, options) => http.request(url, {...options, method});
}

const methods = (call) => new Proxy({}, {get: (_, name) => (...given) => call(String(name), given)});
globalThis.faker = methods((name, given) => given.length ? host('fake', name, given) :
  methods((method, more) => host('fake', `${name}.${method}`, more)));

// The engine does not tell of a rejection that nobody handles. Awaiting a promise of a subclass
// calls its `then`, so this class sees every promise that is handled.
const Native = Promise, rejected = new Map(), handled = new WeakSet();
let isWatching = false;
globalThis.Promise = class extends Native {
  constructor(executor) {
    super(executor);
    if (isWatching) return;
    isWatching = true;
    super.then(undefined, (reason) => rejected.set(this, reason));
    isWatching = false;
  }

  then(...handlers) {
    handled.add(this);
    return super.then(...handlers);
  }

  static [Symbol.hasInstance](thing) {
    return thing instanceof Native;
  }
};

// An async function's promise is always native, so a call that stands as a statement is wrapped.
const watched = (result) => result instanceof Native ? Promise.resolve(result) : result;
globalThis.__watching = (work) => (...given) => watched(work(...given));
function withCallsWatched(code) {
  const declared = code.matchAll(/\basync\s+function\s+(\w+)|(\w+)\s*=\s*async\b/g);
  const names = [...declared].map((found) => found[1] || found[2]);
  const call = new RegExp(`((?:^|;)[ \\t]*)(?:\\((?=async\\b)|(${names.join('|') || '(?!)'})(?=\\())`, 'gm');
  return code.replace(call, (_, start, name) => `${start}__watching(${name ? `${name})` : ''}`);
}

globalThis.__start = (line) => {
  const {code, env, facts, directory} = JSON.parse(line);
  [folder, logged] = [directory, []];
  rejected.clear();
  Object.assign(maestro, facts);
  // A name that was never set is undefined and no error, which `${NAME || "default"}` relies on.
  const scope = new Proxy(env, {
    has: (_, name) => name !== '__code' && (name in env || !(name in globalThis)),
    set: (_, name, given) => Reflect.set(name in env ? env : globalThis, name, given),
  });
  // The inner function keeps what a script declares in front of that scope.
  const body = 'with (__scope) { return (function () { return eval(__code); })(); }';
  value = new Function('__scope', '__code', body)(scope, withCallsWatched(code));
  if (value instanceof Native) watched(value).then((result) => { value = result; });
};

globalThis.__finish = () => {
  for (const [promise, reason] of rejected) if (!handled.has(promise)) throw reason;
  if (value instanceof Native) throw new Error('its promise was never settled');
  const text = String(value).slice(0, 200000).toWellFormed();
  return JSON.stringify({value: text, logged, copied: maestro.copiedText ?? null});
};
